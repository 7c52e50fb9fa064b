package follow

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/mysql/internal/rows"
)

// Action is what a statement costs the lake.
type Action int

// The actions.
const (
	// Keep leaves the lake as it is.
	Keep Action = iota
	// Alter changes a schema and no file.
	Alter
	// Empty starts a table with no rows.
	Empty
	// Rewrite makes a table from rows that the lake has.
	Rewrite
	// Reread takes a table's rows from MySQL again.
	Reread
	// Drop ends a table.
	Drop
)

// step is how one followed table meets its fate.
type step struct {
	fate
	name   cdc.TableName
	action Action
	cause  string
	// layout is nil if the definition is not known or cannot be copied.
	layout *rows.Layout
	// source and fields are set for alter and rewrite.
	source *table
	fields []carried
	copy   *lakeCopy
}

// plan changes nothing. Drops come last, so that a table that is renamed is known under its old name first.
func (c *catalog) plan(all fates, follows func(cdc.TableName) bool) []*step {
	var steps []*step
	for _, name := range slices.SortedFunc(maps.Keys(all), cdc.TableName.Compare) {
		if so := all[name]; c.tables[name] != nil || follows(name) && !so.gone {
			steps = append(steps, c.planStep(name, so))
		}
	}
	slices.SortStableFunc(steps, func(a, b *step) int { return cmp.Compare(a.action/Drop, b.action/Drop) })
	for _, s := range steps {
		for _, heir := range steps {
			if s.action == Drop && heir.from == s.name && heir != s {
				s.cause = "it was renamed to " + heir.name.String()
			}
		}
	}
	return steps
}

func (c *catalog) planStep(name cdc.TableName, so fate) *step {
	s := &step{fate: so, name: name, source: c.tables[so.from]}
	var unfit error
	if so.definition != nil {
		s.layout, unfit = rows.NewLayout(so.definition)
	}
	renamed := so.from != name && so.from != cdc.TableName{}
	switch {
	case so.gone:
		s.action, s.cause = Drop, "it was dropped"
	case so.onlyValues && so.doubt != "" && !renamed && s.layout != nil && s.source != nil && s.source.Unused:
		s.action, s.cause = Empty, "it was altered while it had no rows"
	case so.doubt != "":
		s.action, s.cause = Reread, so.doubt
	case unfit != nil:
		s.action, s.cause = Reread, unfit.Error()
	case so.from == (cdc.TableName{}) && s.layout != nil:
		s.action, s.cause = Empty, "it was truncated"
		if so.created {
			s.cause = "it was created"
		}
	case renamed && (s.layout == nil || s.source == nil || !s.source.Flowing):
		s.action, s.cause = Reread, fmt.Sprintf("%s, whose rows the lake does not hold, was renamed to it", so.from)
	case s.layout == nil || s.source == nil || !s.source.Flowing:
		s.action, s.cause = Reread, "it changed while its definition was being read"
	default:
		s.planCarry(renamed)
	}
	return s
}

func (s *step) planCarry(renamed bool) {
	if s.fields, s.cause = carry(s.source, s.fate, s.layout); s.cause != "" {
		s.action = Reread
		return
	}
	was := s.source
	inOrder := slices.IsSortedFunc(s.fields, func(a, b carried) int { return cmp.Compare(a.From, b.From) }) &&
		!slices.ContainsFunc(s.fields, func(c carried) bool { return c.From < 0 })
	switch s.cause = rewriteCause(was, s.fields, s.layout); {
	case renamed:
		s.action, s.cause = Rewrite, s.from.String()+" was renamed to it"
	case s.cause != "" && was.Unused:
		s.action, s.cause = Empty, "it was altered while it had no rows"
	case s.cause != "":
		s.action = Rewrite
	case inOrder && reflect.DeepEqual(was.Definition.Columns, s.definition.Columns) && slices.Equal(was.layout.Key(), s.layout.Key()):
		s.action = Keep
	default:
		s.action = Alter
	}
}

// schema returns the table's schema after an alter or a rewrite.
func (s *step) schema(t *table) *cdc.Schema {
	var schema *cdc.Schema
	if s.source != t {
		schema = t.schemaByName(s.layout)
	} else {
		schema = t.schemaFor(s.layout, func(place int) *cdc.Column {
			if from := s.fields[place].From; from >= 0 {
				return &t.Schema.Columns[from]
			}
			return nil
		})
		for place, field := range s.fields {
			schema.Columns[place].Default = cmp.Or(field.initial, schema.Columns[place].Default)
		}
	}
	if s.copy != nil {
		schema.Partial = s.copy.Schema.Partial
	} else {
		schema.Partial = s.source.Schema.Partial
	}
	return schema
}
