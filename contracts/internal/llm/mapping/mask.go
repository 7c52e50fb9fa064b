package mapping

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/steps"
)

const (
	// fewestWitnesses is how many records have to fill a field before its name counts as structure.
	fewestWitnesses = 3
	longestName     = 48
)

var (
	// standIn ends in a letter, so that it can be found within a name that flatten has made.
	standIn = regexp.MustCompile(`(?i)hidden[0-9]+x`)
	// wordy has no room for an address, a date, an id or a chat template's marker: it has at most one short number.
	wordy = regexp.MustCompile(`^[\pL_]+([0-9]{1,2}[\pL_]*)?$`)
)

func sortedKeys[V any](entries map[string]V) []string { return slices.Sorted(maps.Keys(entries)) }

// mask gives stand-ins to the names that may be data.
type mask struct {
	// vouched has the names that are structure by their place, and values the records' short texts in lower case.
	vouched, values map[string]bool
	standIns, names map[string]string
}

func newMask(expected *cdc.Schema, schema *cdc.Schema, rows []arrow.Array) *mask {
	m := &mask{map[string]bool{}, map[string]bool{}, map[string]string{}, map[string]string{}}
	for _, c := range expected.Columns {
		m.vouched[c.Name] = true
	}
	for i, c := range schema.Columns {
		m.witness(c.Name, rows[i], rows[i].Len())
	}
	return m
}

// witness vouches for a field that most of its holders fill. A key that is data differs from record to record.
func (m *mask) witness(name string, values arrow.Array, holders int) {
	filled := values.Len() - values.NullN()
	if filled >= fewestWitnesses && 2*filled > holders {
		m.vouched[name] = true
	}
	switch values := values.(type) {
	case *array.String:
		for row := range values.Len() {
			if text := values.Value(row); len(text) <= longestName && wordy.MatchString(text) {
				m.values[strings.ToLower(text)] = true
			}
		}
	case *array.Struct:
		for i, field := range values.DataType().(*arrow.StructType).Fields() {
			m.witness(field.Name, values.Field(i), holders)
		}
	case array.ListLike:
		m.witness("", values.ListValues(), max(holders, values.ListValues().Len()))
	}
}

func (m *mask) name(name string) string {
	if m.vouched[name] && len(name) <= longestName && wordy.MatchString(name) && !m.values[strings.ToLower(name)] && !standIn.MatchString(name) {
		return name
	}
	if m.standIns[name] == "" {
		m.standIns[name] = fmt.Sprintf("hidden%dx", len(m.names)+1)
		m.names[m.standIns[name]] = name
	}
	return m.standIns[name]
}

// schema keeps nothing but ids, names and types: a default is a value.
func (m *mask) schema(s *cdc.Schema) *cdc.Schema {
	return &cdc.Schema{Columns: m.columns(s.Columns, true)}
}

func (m *mask) columns(columns []cdc.Column, named bool) (masked []cdc.Column) {
	for _, c := range columns {
		if named {
			c.Name = m.name(c.Name)
		}
		c.Type.Fields = cdc.FieldsOf(m.columns(c.Type.Fields.All(), c.Type.Kind == cdc.Struct)...)
		masked = append(masked, cdc.Column{ID: c.ID, Name: c.Name, Type: c.Type})
	}
	return masked
}

// reveal puts the real names into steps.
func (m *mask) reveal(masked []steps.Step) []steps.Step {
	name := func(text string) string {
		return standIn.ReplaceAllStringFunc(text, func(found string) string { return cmp.Or(m.names[strings.ToLower(found)], found) })
	}
	revealed := make([]steps.Step, len(masked))
	for i, s := range masked {
		revealed[i] = steps.Step{
			Rename: mapEntries(s.Rename, name, name), Cast: mapEntries(s.Cast, name, name), ParseJSON: mapEntries(s.ParseJSON, name, name),
			Scale: mapEntries(s.Scale, name, same), ParseTime: mapEntries(s.ParseTime, name, same), Compute: mapEntries(s.Compute, name, same),
			Flatten: name(s.Flatten),
		}
		for _, dropped := range s.Drop {
			revealed[i].Drop = append(revealed[i].Drop, name(dropped))
		}
	}
	return revealed
}

func same[V any](value V) V { return value }

func mapEntries[V any](entries map[string]V, key func(string) string, value func(V) V) map[string]V {
	if entries == nil {
		return nil
	}
	mapped := map[string]V{}
	for _, k := range sortedKeys(entries) {
		mapped[key(k)] = value(entries[k])
	}
	return mapped
}
