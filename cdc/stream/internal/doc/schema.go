package doc

import "github.com/weir/weir/cdc"

// Schema is what a writer's schema says of a value, with what an envelope needs beyond its type.
type Schema struct {
	Name string
	// Type has no Fields. Those of a Struct, a List or a Map are in Inner.
	Type  cdc.Type
	Inner []*Schema
	// Meaning and Parameters are those of a Kafka Connect schema, such as io.debezium.time.Date.
	Meaning    string
	Parameters map[string]string
}

// Declared returns the whole type, with ids of 0.
func (s *Schema) Declared() cdc.Type {
	declared, fields := s.Type, make([]cdc.Column, len(s.Inner))
	for i, inner := range s.Inner {
		fields[i] = cdc.Column{Name: inner.Name, Type: inner.Declared()}
	}
	declared.Fields = cdc.FieldsOf(fields...)
	return declared
}
