package routing

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/rules/internal/reshape"
	"github.com/weir/weir/cdc/rules/internal/ruleset"
)

// form is how a column is concealed. It is part of what an id of the lake means.
type form string

const (
	plain    form = ""
	nulled   form = "null"
	excluded form = "excluded"
	// hashedWith is followed by the key's fingerprint.
	hashedWith form = "hash:"
)

func (f form) hashed() bool { return strings.HasPrefix(string(f), string(hashedWith)) }

type column struct {
	cdc.Column
	Form form `json:"form,omitempty"`
}

// canHold reports whether other's values may be stored under this column's id, once it is wide enough.
func (c column) canHold(other column) bool {
	return c.Form == other.Form && (c.Type.WidensTo(other.Type) || other.Type.WidensTo(c.Type))
}

func wider(a, b cdc.Type) cdc.Type {
	if a.WidensTo(b) {
		return b
	}
	return a
}

// shape is a schema without Weir's own columns. Its slices are replaced and not changed.
type shape struct {
	Columns    []column `json:"columns,omitempty"`
	Key        []int    `json:"key,omitempty"`
	Partial    bool     `json:"partial,omitempty"`
	AppendOnly bool     `json:"append_only,omitempty"`
	Sparse     bool     `json:"sparse,omitempty"`
}

func (s shape) equal(other shape) bool {
	return slices.Equal(s.Columns, other.Columns) && slices.Equal(s.Key, other.Key) &&
		s.Partial == other.Partial && s.AppendOnly == other.AppendOnly && s.Sparse == other.Sparse
}

func (s shape) byID() map[int]column {
	columns := make(map[int]column, len(s.Columns))
	for _, c := range s.Columns {
		columns[c.ID] = c
	}
	return columns
}

func (s shape) named(name string) (column, bool) {
	if i := slices.IndexFunc(s.Columns, func(c column) bool { return strings.EqualFold(c.Name, name) }); i >= 0 {
		return s.Columns[i], true
	}
	return column{}, false
}

func (s shape) ids() []int {
	ids := make([]int, len(s.Columns))
	for i, c := range s.Columns {
		ids[i] = c.ID
	}
	return ids
}

func (s shape) keyNames() string {
	columns, names := s.byID(), []string{}
	for _, id := range s.Key {
		names = append(names, columns[id].Name)
	}
	return "(" + strings.Join(names, ", ") + ")"
}

// column returns a source column as it is past the door.
func (f *feed) column(place int) column {
	c := column{f.Schema.Columns[place], f.Forms[f.Schema.Columns[place].ID]}
	if c.Form != plain {
		c.Default = ""
	}
	if c.Form.hashed() {
		c.Type = cdc.Type{Kind: cdc.String}
	}
	return c
}

// shape returns the feed's columns under the source's ids.
func (f *feed) shape() shape {
	s := shape{Key: f.Schema.Key, Partial: f.Schema.Partial, AppendOnly: f.Schema.AppendOnly, Sparse: f.Schema.Sparse}
	for place := range f.Schema.Columns {
		s.Columns = append(s.Columns, f.column(place))
	}
	return s
}

// schema returns what the sink is to have.
func (t *target) schema() *cdc.Schema {
	schema := &cdc.Schema{Key: t.shown.Key, Partial: t.shown.Partial, AppendOnly: t.shown.AppendOnly, Sparse: t.shown.Sparse}
	for _, c := range t.shown.Columns {
		schema.Columns = append(schema.Columns, c.Column)
	}
	add := func(id int, name string, kind cdc.Kind) {
		schema.Columns = append(schema.Columns, cdc.Column{ID: id, Name: cdc.ReservedPrefix + name, Type: cdc.Type{Kind: kind}})
	}
	if t.Merged {
		add(cdc.ShardColumn, "shard", cdc.String)
		schema.Key = slices.Concat([]int{cdc.ShardColumn}, schema.Key)
	}
	switch t.Mode {
	case ruleset.SoftDelete:
		add(cdc.DeletedColumn, "deleted", cdc.Boolean)
	case ruleset.History:
		add(reshape.OpColumn, "op", cdc.String)
		add(reshape.SequenceColumn, "sequence", cdc.Long)
		schema.Key, schema.Partial, schema.Sparse, schema.AppendOnly = nil, false, false, true
	case ruleset.Mirror:
	}
	return schema
}

// insertAfter puts c behind the column whose id is previous, or first if there is none.
func insertAfter(columns []column, previous int, c column) []column {
	return slices.Insert(columns, 1+slices.IndexFunc(columns, func(c column) bool { return c.ID == previous }), c)
}

// difference says in words what turns one shape into another. It is empty if nothing does.
func difference(from, to shape) string {
	before, after := from.byID(), to.byID()
	var changes []string
	say := func(format string, args ...any) { changes = append(changes, fmt.Sprintf(format, args...)) }
	for _, c := range from.Columns {
		if _, kept := after[c.ID]; !kept {
			say("column %s is dropped", c.Name)
		}
	}
	for _, c := range to.Columns {
		old, existed := before[c.ID]
		if !existed {
			say("column %s (%s) is added", c.Name, c.Type)
			continue
		}
		if old.Name != c.Name {
			say("column %s is renamed to %s", old.Name, c.Name)
		}
		if old.Type != c.Type {
			say("column %s goes from %s to %s", c.Name, old.Type, c.Type)
		}
	}
	if !slices.Equal(from.Key, to.Key) {
		say("the key goes from %s to %s", from.keyNames(), to.keyNames())
	}
	if len(changes) == 0 && !slices.Equal(from.ids(), to.ids()) {
		say("the columns are reordered")
	}
	return strings.Join(changes, ", ")
}
