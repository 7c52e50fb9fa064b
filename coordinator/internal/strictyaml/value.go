package strictyaml

import "maps"

// Value tells where and how a part of the file was written.
type Value struct {
	// Line is the line of the value's key, or of a list's item.
	Line int
	// Written is a map[string]any, an []any, an int64 or a string. Numbers and durations have one
	// spelling each, and text is as it stood before expansion. It is nil for a key that is absent.
	Written any

	fields map[string]Value
	items  []Value
}

// Field returns the value of a key. An absent one has the line of v.
func (v Value) Field(key string) Value {
	if field, ok := v.fields[key]; ok {
		return field
	}
	return Value{Line: v.Line}
}

// Item returns an item of a list.
func (v Value) Item(index int) Value { return v.items[index] }

// Refuse returns an error at the value's line.
func (v Value) Refuse(cause, remedy string) error { return &Error{v.Line, cause, remedy} }

// With returns a group of keys in which one has another value, or none if that is not written.
func (v Value) With(key string, value Value) Value {
	old, _ := v.Written.(map[string]any)
	written, fields := map[string]any{}, map[string]Value{}
	maps.Copy(written, old)
	maps.Copy(fields, v.fields)
	if written[key], fields[key] = value.Written, value; value.Written == nil {
		delete(written, key)
		delete(fields, key)
	}
	return Value{Line: v.Line, Written: written, fields: fields}
}
