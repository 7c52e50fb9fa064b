package flow

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/steps"
	"github.com/weir/weir/cdc/stream/internal/doc"
	"github.com/weir/weir/cdc/stream/internal/jsondoc"
	"github.com/weir/weir/cdc/stream/internal/shape"
)

// maxGroups bounds the kinds of waiting records that are made rows.
const maxGroups = 4

// Waiting is records that lack the same fields, and would fit their table otherwise.
type Waiting struct {
	// Lacking has dotted paths of columns. It is empty for records that fit now.
	Lacking []string
	// Rows are as the table would have them, with null for what they lack. Their schema has no key.
	Rows *cdc.Batch
}

// withMoves returns a table's options with what its steps put right.
func withMoves(options *shape.Options, moves []steps.Move) *shape.Options {
	if len(moves) == 0 {
		return options
	}
	own := *options
	own.Moves = moves
	return &own
}

func (r *run) optionsOf(name cdc.TableName, options *shape.Options) *shape.Options {
	if r.moves == nil {
		return options
	}
	return withMoves(options, r.moves(r.screen.Into(name)))
}

// Waiting sorts the letters of one table by what they lack, the most numerous first. It takes the State of a bookmark, and changes nothing.
func (c Config) Waiting(ctx context.Context, encoded []byte, letters []cdc.DeadLetter) ([]Waiting, error) {
	restore, err := c.restorer(encoded, letters[0])
	if restore == nil {
		return nil, err
	}
	strict, err := restore()
	if err != nil {
		return nil, err
	}
	groups := map[string][]doc.Doc{}
	for _, letter := range letters {
		var row doc.Doc
		if jsondoc.Parse(&row, []byte(letter.Record)) != nil || row.Nodes[0].Kind != doc.Object {
			continue
		}
		row = strict.WithKey(&doc.Doc{}, row)
		if drift := strict.Put(row, nil, true, cdc.Origin{Rows: 1}); drift == nil {
			groups[""] = append(groups[""], row)
		} else if lacking, only := strict.Lacking(drift); only {
			name := strings.Join(slices.Sorted(slices.Values(lacking)), "\n")
			groups[name] = append(groups[name], row)
		}
	}
	var names []string
	for name := range groups {
		names = append(names, name)
	}
	slices.SortFunc(names, func(a, b string) int { return cmp.Or(len(groups[b])-len(groups[a]), cmp.Compare(a, b)) })
	var all []Waiting
	for i, name := range names {
		if i >= maxGroups && name != "" {
			continue
		}
		rows, err := rowsOf(ctx, restore, groups[name])
		if err != nil {
			return nil, err
		} else if rows != nil {
			all = append(all, Waiting{strings.FieldsFunc(name, func(r rune) bool { return r == '\n' }), rows})
		}
	}
	return all, nil
}

// restorer returns what makes copies of a letter's table, or nil if that is not known. The rules have treated the letter already.
func (c Config) restorer(encoded []byte, letter cdc.DeadLetter) (func() (*shape.Table, error), error) {
	rules, err := c.compile()
	var stored state
	if err = cmp.Or(err, stored.read(encoded)); err != nil {
		return nil, err
	}
	i := slices.IndexFunc(stored.Tables, func(t storedTable) bool { return t.Name == letter.Table })
	if i < 0 && c.Into != nil {
		i = slices.IndexFunc(stored.Tables, func(t storedTable) bool { return c.Into(t.Name) == letter.Table })
	}
	if i < 0 {
		return nil, nil
	}
	t := stored.Tables[i]
	options := ruleOf(rules, t.Stream).options
	if c.Moves != nil {
		options = withMoves(options, c.Moves(letter.Table))
	}
	return func() (*shape.Table, error) {
		return shape.Restore(t.Name, t.Shape, options, func(string) cdc.Cover { return cdc.Shown })
	}, nil
}

// rowsOf passes over the records twice, so that all have the types that the last has left.
func rowsOf(ctx context.Context, restore func() (*shape.Table, error), records []doc.Doc) (rows *cdc.Batch, _ error) {
	t, err := restore()
	if err != nil {
		return nil, err
	}
	t.Relax()
	for range 2 {
		t.Discard()
		for _, record := range records {
			t.Put(record, nil, true, cdc.Origin{Rows: 1}) // One that does not fit the others is left out.
		}
	}
	err = t.Drain(ctx, func(batch *cdc.Batch) error {
		rows = cmp.Or(rows, batch)
		return nil
	})
	return rows, err
}
