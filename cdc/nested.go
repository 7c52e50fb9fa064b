package cdc

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
)

// The kinds that hold other values.
const (
	// Struct has at least one field.
	Struct Kind = "struct"
	// List has one field, named "element".
	List Kind = "list"
	// Map has two fields, named "key" and "value". No key is null.
	Map Kind = "map"
)

// Fields are the columns inside a nested type. They are kept encoded, so that types can be compared with ==.
type Fields struct{ encoded string }

// FieldsOf is the inverse of [Fields.All].
func FieldsOf(columns ...Column) Fields {
	if len(columns) == 0 {
		return Fields{}
	}
	encoded, _ := json.Marshal(columns) // Strings and numbers always encode.
	return Fields{string(encoded)}
}

// All returns the fields in order. It decodes them, and so is not for a loop over rows.
func (f Fields) All() (columns []Column) {
	if f.encoded != "" {
		_ = json.Unmarshal([]byte(f.encoded), &columns) // FieldsOf wrote it.
	}
	return columns
}

// MarshalJSON writes an array of columns.
func (f Fields) MarshalJSON() ([]byte, error) { return []byte(cmp.Or(f.encoded, "[]")), nil }

// UnmarshalJSON is the inverse of MarshalJSON.
func (f *Fields) UnmarshalJSON(data []byte) error {
	var columns []Column
	err := json.Unmarshal(data, &columns)
	*f = FieldsOf(columns...)
	return err
}

// Nested reports whether the type is a Struct, a List or a Map.
func (t Type) Nested() bool { return t.Kind == Struct || t.Kind == List || t.Kind == Map }

// Inner returns the fields at every depth of a type, each before those inside it.
func (t Type) Inner() (fields []Column) {
	for _, field := range t.Fields.All() {
		fields = append(append(fields, field), field.Type.Inner()...)
	}
	return fields
}

func (t Type) nestedString() string {
	var parts []string
	for _, field := range t.Fields.All() {
		if t.Kind == Struct {
			parts = append(parts, field.Name+": "+field.Type.String())
		} else {
			parts = append(parts, field.Type.String())
		}
	}
	return string(t.Kind) + "<" + strings.Join(parts, ", ") + ">"
}

// nestedWidensTo goes by ids, so a struct's fields may also come, go, move and be renamed.
// Inside a map's key none may come or go, since that changes which keys are equal.
func (t Type) nestedWidensTo(wider Type) bool {
	fields, others := t.Fields.All(), wider.Fields.All()
	if t.Kind != wider.Kind {
		return false
	}
	if t.Kind != Struct {
		return slices.EqualFunc(fields, others, func(field, other Column) bool {
			return field.ID == other.ID && field.Type.WidensTo(other.Type)
		}) && (t.Kind == List || len(fields) > 0 && slices.Equal(fields[0].Type.innerIDs(), others[0].Type.innerIDs()))
	}
	return !slices.ContainsFunc(fields, func(field Column) bool {
		i := slices.IndexFunc(others, func(other Column) bool { return other.ID == field.ID })
		return i >= 0 && !field.Type.WidensTo(others[i].Type)
	})
}

func (t Type) innerIDs() (ids []int) {
	for _, field := range t.Inner() {
		ids = append(ids, field.ID)
	}
	slices.Sort(ids)
	return ids
}

// nestedArrow carries no ids, so values can be built before their fields have any.
func (t Type) nestedArrow() arrow.DataType {
	var fields []arrow.Field
	for _, field := range t.Fields.All() {
		inner := field.Type.Arrow()
		if inner == nil {
			return nil
		}
		fields = append(fields, arrow.Field{Name: field.Name, Type: inner, Nullable: true})
	}
	switch {
	case t.Kind == Struct && len(fields) > 0:
		return arrow.StructOf(fields...)
	case t.Kind == List && len(fields) == 1:
		return arrow.ListOfField(fields[0])
	case t.Kind == Map && len(fields) == 2:
		return arrow.MapOf(fields[0].Type, fields[1].Type)
	}
	return nil
}
