package follow

import (
	"errors"
	"fmt"
	"slices"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/mysql/internal/ddl"
	"github.com/weir/weir/cdc/mysql/internal/rows"
	"github.com/weir/weir/cdc/mysql/internal/tabledef"
)

// Forecast is what a statement would do to one table.
type Forecast struct {
	Table cdc.TableName
	// From is the table whose rows it would have, if any.
	From   cdc.TableName
	Action Action
	// Unfit says that it could not be copied afterwards.
	Unfit bool
	// Retypes says that a column's type in the lake changes, or that the key is lost.
	Retypes bool
	Cause   string
	Changes []string
}

// Preview plans statements as a follower would, without a binlog or a lake.
type Preview struct {
	catalog
	follows func(cdc.TableName) bool
}

// NewPreview starts from the definitions of the tables that are followed, and databases' collations.
func NewPreview(definitions map[cdc.TableName]*tabledef.Table, collations map[string]string, follows func(cdc.TableName) bool) *Preview {
	p := &Preview{newCatalog(), follows}
	p.collations = collations
	for name, definition := range definitions {
		p.set(name, definition)
	}
	return p
}

func (p *Preview) set(name cdc.TableName, definition *tabledef.Table) {
	t := &table{name: name, Definition: definition, Doubted: definition == nil}
	if definition != nil {
		if t.layout, _ = rows.NewLayout(definition); t.layout != nil {
			t.Schema, t.Flowing = t.schemaByName(t.layout), true
		}
	}
	p.tables[name] = t
}

// Schemas returns those of the tables that can be copied.
func (p *Preview) Schemas() map[cdc.TableName]*cdc.Schema {
	schemas := map[cdc.TableName]*cdc.Schema{}
	for name, t := range p.tables {
		if t.Schema != nil {
			schemas[name] = t.Schema
		}
	}
	return schemas
}

// Apply returns a statement's forecasts, and takes it as done.
func (p *Preview) Apply(sql string, session ddl.Session) ([]Forecast, error) {
	statement := ddl.Interpret(sql, session, &p.catalog)
	if statement.Kind == ddl.Unknown {
		return nil, errors.New("it is not understood; if MySQL accepts it, every table will be read again")
	}
	if statement.Kind == ddl.Write {
		for _, t := range p.tables {
			t.Unused = false
		}
	}
	all := p.fatesOf(statement.Effects)
	for name, so := range all {
		switch {
		case name.Namespace == "":
			return nil, fmt.Errorf("it does not say which database %s is in", name.Name)
		case so.from != cdc.TableName{} && p.follows(so.from) && p.tables[so.from] == nil:
			return nil, fmt.Errorf("there is no table %s", so.from)
		}
	}
	var forecasts []Forecast
	steps := p.plan(all, p.follows)
	for _, s := range steps {
		forecast := Forecast{Table: s.name, From: s.from, Action: s.action, Cause: s.cause, Unfit: s.definition != nil && s.layout == nil}
		if forecast.Changes, forecast.Retypes = s.changes(); s.action != Keep || s.origin != nil {
			forecasts = append(forecasts, forecast)
		}
	}
	for _, s := range steps {
		unused := s.action == Empty || s.source != nil && s.source.Unused && s.action != Reread
		p.set(s.name, s.definition)
		if p.tables[s.name].Unused = unused && len(steps) == 1; s.gone {
			delete(p.tables, s.name)
		}
	}
	for _, e := range statement.Effects {
		p.noteCollation(e)
	}
	return forecasts, nil
}

// changes says how an altered table's columns differ in the lake.
func (s *step) changes() (changes []string, retypes bool) {
	if s.origin == nil || s.layout == nil || s.source == nil || s.source.layout == nil {
		return nil, false
	}
	say := func(format string, args ...any) { changes = append(changes, fmt.Sprintf(format, args...)) }
	old, fields := s.source.layout.Fields(), s.layout.Fields()
	for place, column := range s.source.Definition.Columns {
		if !slices.Contains(s.origin, place) {
			say("column %s is dropped", column.Name)
		}
	}
	for place, origin := range s.origin {
		field := fields[place]
		if origin < 0 {
			say("column %s (%s) is added", field.Name, field.Type)
			continue
		}
		if old[origin].Name != field.Name {
			say("column %s is renamed to %s", old[origin].Name, field.Name)
		}
		if old[origin].Type != field.Type {
			retypes = true
			say("column %s goes from %s to %s", field.Name, old[origin].Type, field.Type)
		}
	}
	if !slices.IsSorted(slices.DeleteFunc(slices.Clone(s.origin), func(origin int) bool { return origin < 0 })) {
		say("the columns are reordered")
	}
	switch key := s.definition.Key(); {
	case slices.EqualFunc(key, s.source.Definition.Key(), func(place, was int) bool { return s.origin[place] == was }):
	case len(key) == 0:
		retypes = true
		say("no key is left")
	default:
		say("the key changes")
	}
	return changes, retypes
}
