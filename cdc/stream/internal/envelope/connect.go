package envelope

import (
	"errors"
	"fmt"
	"strings"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/stream/internal/doc"
	"github.com/weir/weir/cdc/stream/internal/typed"
)

var errConnect = errors.New("a field has no name of its own, or no type that Kafka Connect knows")

// connectKinds has the names that Connect's JSON converter writes, and those of its enumeration.
var connectKinds = map[string]cdc.Kind{
	"int8": cdc.Int, "int16": cdc.Int, "int32": cdc.Int, "int64": cdc.Long,
	"float": cdc.Float, "float32": cdc.Float, "double": cdc.Double, "float64": cdc.Double,
	"boolean": cdc.Boolean, "string": cdc.String, "bytes": cdc.Binary,
	"struct": cdc.Struct, "array": cdc.List, "map": cdc.Map,
}

// parseConnect reads a schema as Kafka Connect's JSON converter writes it.
func parseConnect(name string, spelled doc.Doc, budget *typed.Budget) (*doc.Schema, error) {
	if err := budget.Spend(0); err != nil {
		return nil, err
	}
	s := typed.Of(strings.Clone(name), connectKinds[textOf(spelled, "type")])
	s.Meaning, s.Parameters = strings.Clone(textOf(spelled, "name")), map[string]string{}
	for parameter := range typed.Inner(spelled.Member("parameters")) {
		s.Parameters[strings.Clone(parameter.Nodes[0].Name)] = strings.Clone(parameter.Nodes[0].Text)
	}
	var err error
	seen := map[string]bool{"": true}
	add := func(name string, spelled doc.Doc) {
		if err == nil && seen[name] {
			err = errConnect
		}
		if seen[name] = true; err == nil {
			var inner *doc.Schema
			inner, err = parseConnect(name, spelled, budget)
			s.Inner = append(s.Inner, inner)
		}
	}
	switch s.Type.Kind {
	case "":
		return nil, errConnect
	case cdc.Struct:
		for field := range typed.Inner(spelled.Member("fields")) {
			add(textOf(field, "field"), field)
		}
	case cdc.List:
		add("element", spelled.Member("items"))
	case cdc.Map:
		add("key", spelled.Member("keys"))
		add("value", spelled.Member("values"))
	}
	return s, err
}

// spelledTable returns the table of a Struct in the schema that a JSON message brings.
func (ts *tables) spelledTable(spelled doc.Doc) (*table, error) {
	fields := spelled.Member("fields")
	if typed.Top(fields).Kind != doc.Array || textOf(spelled, "type") != "struct" {
		return nil, nil
	}
	return ts.spelled(fields, func() (*table, error) {
		schema, err := parseConnect("", spelled, new(typed.Budget))
		if err != nil {
			return nil, fmt.Errorf("the message's schema cannot be used: %w", err)
		}
		return connectTable(schema), nil
	})
}

func connectTable(schema *doc.Schema) *table {
	if schema.Type.Kind != cdc.Struct {
		return nil
	}
	columns := make([]*column, len(schema.Inner))
	for i, field := range schema.Inner {
		if isSpatial(field) {
			columns[i] = &column{schema: typed.Of(field.Name, cdc.Binary), spatial: connectSpatial}
		} else {
			columns[i] = connectColumn(field).named(field.Name)
		}
	}
	return newTable(columns)
}

func connectColumn(s *doc.Schema) *column {
	if c := semanticColumn(s); c != nil {
		return c
	}
	if c := sourceColumn(s); c != nil {
		return c
	}
	switch kind := s.Type.Kind; {
	case kind == cdc.Boolean:
		return plain(kind, readBool)
	case kind == cdc.Int:
		return plain(kind, readInt)
	case kind == cdc.Long:
		return plain(kind, readLong)
	case kind == cdc.Float || kind == cdc.Double:
		return floating(kind)
	case kind == cdc.String:
		return plain(kind, readString)
	case kind == cdc.Binary:
		return plain(kind, readBytes)
	case !s.Type.Nested():
		// Only a format with such types of its own declares one, and it has checked the value.
		return scalar(s.Type, func(n doc.Node) (doc.Node, error) { n.Size = 0; return n, nil })
	case len(s.Inner) == 0:
		return plain(cdc.Boolean, func(doc.Node) (doc.Node, error) { return doc.Node{Kind: doc.Bool, Int: 1}, nil })
	case kind == cdc.Map && s.Inner[0].Type.Kind != cdc.String:
		// JSON has such a map as pairs, and no database gives one.
		return &column{schema: typed.Of("", cdc.String), read: func(value doc.Doc) (doc.Node, error) {
			return doc.Node{Kind: doc.String, Text: typed.View(typed.AppendJSON(nil, value.Nodes))}, nil
		}}
	}
	inner := make([]*column, len(s.Inner))
	for i, field := range s.Inner {
		inner[i] = connectColumn(field).named(field.Name)
	}
	return nested(s.Type.Kind, inner...)
}
