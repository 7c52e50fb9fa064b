package shape

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/internal/values"
)

// field is a path of the records, and the column that it fills. A list has one field and a map two, as in [cdc.Type].
type field struct {
	// ID is 0 until it has a column.
	ID int `json:"id,omitempty"`
	// Source is its name in the records, and Name that of its column.
	Source string `json:"source"`
	Name   string `json:"name"`
	// Aliases are the names that it had before, which fill it too.
	Aliases []string `json:"aliases,omitempty"`
	// Kind is empty while it has only been null.
	Kind      cdc.Kind `json:"kind,omitempty"`
	Precision int      `json:"precision,omitempty"`
	Scale     int      `json:"scale,omitempty"`
	Fields    []*field `json:"fields,omitempty"`

	// Seen counts the records that had this struct, until they are evidence enough.
	Seen int `json:"seen,omitempty"`
	// Optional says that its struct has come without it.
	Optional bool `json:"optional,omitempty"`
	// Key is its place in the table's key, from 1.
	Key int `json:"key,omitempty"`
	// Loose says that its type was declared, so that values of other types are converted.
	Loose bool `json:"loose,omitempty"`
	// First is the type that a writer's schema first gave it.
	First *cdc.Type `json:"first,omitempty"`
	// Retired says that it holds the values from before a field had another type, and is no longer filled.
	Retired bool `json:"retired,omitempty"`
	// Suspects are the concealed fields that it may be under a new name.
	Suspects []string `json:"suspects,omitempty"`

	parent *field
	// formers are what it was under other ids, since the last drain.
	formers []*field

	// The rest follows from the options and the screen.
	pinned, required bool
	format           *values.TimeFormat
	cover            cdc.Cover
	// withheld says that the rules conceal its name in the records, but would show its column.
	withheld bool
	standIns []Path
}

func (f *field) nested() bool { return cdc.Type{Kind: f.Kind}.Nested() }

// solid reports whether it has a type throughout, or for a struct in some field.
func (f *field) solid() bool {
	switch f.Kind {
	case cdc.Struct:
		return slices.ContainsFunc(f.Fields, (*field).solid)
	case cdc.List, cdc.Map:
		return f.inner().solid()
	default:
		return f.Kind != ""
	}
}

// inner returns a list's element or a map's value.
func (f *field) inner() *field { return f.Fields[len(f.Fields)-1] }

func (f *field) columns() (columns []cdc.Column) {
	for _, child := range f.Fields {
		if child.solid() {
			columns = append(columns, cdc.Column{ID: child.ID, Name: child.Name, Type: child.columnType()})
		}
	}
	return columns
}

func (f *field) columnType() cdc.Type {
	return cdc.Type{Kind: f.Kind, Precision: f.Precision, Scale: f.Scale, Fields: cdc.FieldsOf(f.columns()...)}
}

// become gives it a type, without any of the fields that a struct of that type has.
func (f *field) become(t cdc.Type) {
	f.Kind, f.Precision, f.Scale, f.Fields, f.Seen = t.Kind, t.Precision, t.Scale, nil, 0
	switch t.Kind {
	case cdc.List:
		f.Fields = []*field{{Name: "element", parent: f}}
	case cdc.Map:
		f.Fields = []*field{{Name: "key", Kind: cdc.String, parent: f}, {Name: "value", parent: f}}
	default:
	}
}

func (f *field) walk(visit func(*field)) {
	visit(f)
	for _, child := range f.Fields {
		child.walk(visit)
	}
}

func (f *field) clone() *field {
	twin := *f
	twin.Fields, twin.formers = nil, nil
	for _, child := range f.Fields {
		child = child.clone()
		child.parent, twin.Fields = &twin, append(twin.Fields, child)
	}
	return &twin
}

// owner returns the nearest field, from this one up, that is a member of a struct.
func (f *field) owner() *field {
	for f.parent.Kind != cdc.Struct {
		f = f.parent
	}
	return f
}

// member returns the field of a struct that a name in the records fills, or nil.
func (f *field) member(name string) *field {
	for _, child := range f.Fields {
		if !child.Retired && (child.Source == name || slices.Contains(child.Aliases, name)) {
			return child
		}
	}
	return nil
}

func (f *field) add(name string, optional bool) *field {
	name = strings.Clone(name) // It may point into a record.
	child := &field{Source: name, Name: f.freeName(name), Optional: optional, parent: f}
	f.Fields = append(f.Fields, child)
	return child
}

const maxNameBytes = 200

// freeName returns a name that engines can address, and that no field of a struct has in any case.
func (f *field) freeName(source string) string {
	name := strings.Map(func(r rune) rune {
		if r == '.' || unicode.IsControl(r) {
			return '_'
		}
		return r
	}, strings.ToValidUTF8(source[:min(len(source), maxNameBytes)], ""))
	if strings.TrimSpace(name) == "" {
		name = "_empty"
	}
	// An envelope gives a spatial column the companion that it has from MySQL.
	subject, srid := strings.CutPrefix(source, cdc.ReservedPrefix+"srid_")
	if strings.HasPrefix(strings.ToLower(name)+"_", cdc.ReservedPrefix) && (!srid || f.parent != nil || f.member(subject) == nil) {
		name = "x" + name
	}
	for free, n := name, 2; ; free, n = fmt.Sprintf("%s_%d", name, n), n+1 {
		lower := strings.ToLower(free) // Engines lower names, and do not fold them.
		if !slices.ContainsFunc(f.Fields, func(other *field) bool { return strings.ToLower(other.Name) == lower }) {
			return free
		}
	}
}

func (f *field) path() Path {
	switch {
	case f.parent == nil:
		return nil
	case f.parent.Kind == cdc.Struct:
		return append(f.parent.path(), Step{Name: f.Source})
	}
	return append(f.parent.path(), Step{Inside: true})
}

// paths counts the members of structs from here down.
func (f *field) paths() (count int) {
	if f.Retired {
		return 0
	}
	if f.parent != nil && f.parent.Kind == cdc.Struct {
		count = 1
	}
	for _, child := range f.Fields {
		count += child.paths()
	}
	return count
}

// cells counts the values that a null of it takes.
func (f *field) cells() int {
	count := 1
	for i := 0; f.Kind == cdc.Struct && i < len(f.Fields); i++ {
		count += f.Fields[i].cells()
	}
	return count
}

// needed reports whether a record without it has to be examined.
func (f *field) needed() bool { return !f.Retired && (f.required || !f.Optional) }
