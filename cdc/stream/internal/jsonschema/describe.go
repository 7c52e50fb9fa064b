package jsonschema

import (
	"maps"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/internal/values"
	"github.com/weir/weir/cdc/stream/internal/doc"
	"github.com/weir/weir/cdc/stream/internal/typed"
)

// shape says what becomes of a value.
type shape struct {
	schema *doc.Schema
	// asText says that it has no one type, and is kept as JSON.
	asText bool
	fields map[string]*shape
	// item is that of a list's elements or a map's values.
	item *shape
}

type describer struct {
	sources *sources
	open    map[*jsonschema.Schema]bool
	budget  typed.Budget
}

func (d *describer) root(schema *jsonschema.Schema) (*shape, error) {
	parts := partsOf(schema)
	if types := typesOf(parts); len(types) > 1 || len(types) == 1 && types[0] != "object" {
		return d.describe("", 0, schema)
	}
	// The members of a record are columns, even if its schema lists none.
	return d.object("", 0, parts)
}

// partsOf returns some schemas with all that they refer to or are composed of. Together those may allow more
// than the schemas do, which does no harm: it is the validator that refuses records.
func partsOf(schemas ...*jsonschema.Schema) (parts []*jsonschema.Schema) {
	seen := map[*jsonschema.Schema]bool{nil: true}
	var add func(schemas ...*jsonschema.Schema)
	add = func(schemas ...*jsonschema.Schema) {
		for _, s := range schemas {
			if !seen[s] {
				seen[s], parts = true, append(parts, s)
				add(slices.Concat([]*jsonschema.Schema{s.Ref}, s.AllOf, s.OneOf, s.AnyOf, []*jsonschema.Schema{s.Then, s.Else})...)
			}
		}
	}
	add(schemas...)
	return parts
}

func typesOf(parts []*jsonschema.Schema) []string {
	types := map[string]bool{}
	for _, s := range parts {
		var listed []any
		switch {
		case s.Types != nil:
			for _, name := range s.Types.ToStrings() {
				types[name] = true
			}
		case s.Enum != nil:
			listed = s.Enum.Values
		case s.Const != nil:
			listed = []any{*s.Const}
		case len(s.Properties) > 0:
			types["object"] = true
		}
		for _, value := range listed {
			types[typeOf(value)] = true
		}
	}
	if delete(types, "null"); types["number"] {
		delete(types, "integer")
	}
	return slices.Collect(maps.Keys(types))
}

func (d *describer) describe(name string, depth int, schemas ...*jsonschema.Schema) (*shape, error) {
	if err := d.budget.Spend(depth); err != nil {
		return nil, err
	}
	text := &shape{schema: typed.Of(name, cdc.String), asText: true}
	parts := partsOf(schemas...)
	types := typesOf(parts)
	if len(types) != 1 || slices.ContainsFunc(parts, func(s *jsonschema.Schema) bool { return d.open[s] }) {
		return text, nil
	}
	var items []*jsonschema.Schema
	for _, s := range parts {
		_, tuple := s.Items.([]*jsonschema.Schema)
		switch item, _ := s.Items.(*jsonschema.Schema); {
		case types[0] == "object" && len(s.Properties) > 0:
			return d.object(name, depth, parts)
		case tuple || len(s.PrefixItems) > 0:
			return text, nil
		case types[0] == "array":
			items = append(items, item, s.Items2020)
		case types[0] == "object" && len(s.PatternProperties) == 0:
			item, _ = s.AdditionalProperties.(*jsonschema.Schema)
			items = append(items, item)
		}
	}
	if types[0] != "array" && types[0] != "object" {
		return &shape{schema: d.scalar(name, types[0], parts)}, nil
	}
	if items = slices.DeleteFunc(items, func(s *jsonschema.Schema) bool { return s == nil }); len(items) == 0 {
		return text, nil
	}
	defer d.enter(parts)()
	container, itemName := typed.Of(name, cdc.List), "element"
	if types[0] == "object" {
		container, itemName = typed.Of(name, cdc.Map, typed.Of("key", cdc.String)), "value"
	}
	item, err := d.describe(itemName, depth+1, items...)
	if err != nil {
		return nil, err
	}
	container.Inner = append(container.Inner, item.schema)
	return &shape{schema: container, item: item}, nil
}

// enter marks the parts that hold other values until its result is called. To meet one again is recursion.
func (d *describer) enter(parts []*jsonschema.Schema) (leave func()) {
	for _, s := range parts {
		_, maps := s.AdditionalProperties.(*jsonschema.Schema)
		d.open[s] = maps || len(s.Properties) > 0 || s.Items != nil || s.Items2020 != nil
	}
	return func() {
		for _, s := range parts {
			delete(d.open, s)
		}
	}
}

func (d *describer) object(name string, depth int, parts []*jsonschema.Schema) (*shape, error) {
	defer d.enter(parts)()
	var names []string
	properties := map[string][]*jsonschema.Schema{}
	for _, s := range parts {
		for written := range typed.Inner(d.sources.written(s).Member("properties")) {
			if name := written.Nodes[0].Name; s.Properties[name] != nil {
				if properties[name] = append(properties[name], s.Properties[name]); len(properties[name]) == 1 {
					names = append(names, name)
				}
			}
		}
	}
	object := &shape{schema: typed.Of(name, cdc.Struct), fields: map[string]*shape{}}
	for _, name := range names {
		field, err := d.describe(name, depth+1, properties[name]...)
		if err != nil {
			return nil, err
		}
		object.fields[name], object.schema.Inner = field, append(object.schema.Inner, field.schema)
	}
	if len(names) == 0 && depth > 0 {
		return &shape{schema: typed.Of(name, cdc.String), asText: true}, nil
	}
	d.noteMeaning(object.schema, parts)
	return object, nil
}

// scalar narrows a type only by what holds for every part that has a type.
func (d *describer) scalar(name, kind string, parts []*jsonschema.Schema) *doc.Schema {
	var found []cdc.Type
	for _, s := range parts {
		if types := typesOf([]*jsonschema.Schema{{Types: s.Types, Enum: s.Enum, Const: s.Const}}); len(types) > 0 {
			found = append(found, d.scalarType(kind, s))
		}
	}
	schema := &doc.Schema{Name: name, Type: found[0]}
	if len(slices.Compact(found)) > 1 {
		schema.Type = d.scalarType(kind, &jsonschema.Schema{})
	}
	d.noteMeaning(schema, parts)
	return schema
}

func (d *describer) scalarType(kind string, s *jsonschema.Schema) cdc.Type {
	written := d.sources.written(s)
	switch format, connect := typed.Top(written.Member("format")).Text, typed.Top(written.Member("connect.type")).Text; {
	case kind == "boolean":
		return cdc.Type{Kind: cdc.Boolean}
	case kind == "integer" && (connect == "int8" || connect == "int16" || connect == "int32"):
		return cdc.Type{Kind: cdc.Int}
	case kind == "integer" && s.Maximum != nil && s.Maximum.Cmp(new(big.Rat).SetUint64(1<<63)) >= 0:
		return cdc.Type{Kind: cdc.Decimal, Precision: values.MaxPrecision}
	case kind == "integer":
		return cdc.Type{Kind: cdc.Long}
	case kind == "number" && s.MultipleOf != nil:
		if scale, exact := s.MultipleOf.FloatPrec(); exact && scale <= values.MaxPrecision/2 {
			return cdc.Type{Kind: cdc.Decimal, Precision: values.MaxPrecision, Scale: scale}
		}
		return cdc.Type{Kind: cdc.Double}
	case kind == "number":
		return cdc.Type{Kind: cdc.Double}
	case connect == "bytes":
		return cdc.Type{Kind: cdc.Binary}
	case format == "date-time":
		return cdc.Type{Kind: cdc.TimestampTZ}
	case format == "date":
		return cdc.Type{Kind: cdc.Date}
	}
	return cdc.Type{Kind: cdc.String}
}

func (d *describer) noteMeaning(schema *doc.Schema, parts []*jsonschema.Schema) {
	for _, s := range parts {
		if strings.HasPrefix(s.Title, "io.debezium.") || strings.HasPrefix(s.Title, "org.apache.kafka.connect.") {
			schema.Meaning, schema.Parameters = s.Title, map[string]string{}
			for parameter := range typed.Inner(d.sources.written(s).Member("connect.parameters")) {
				schema.Parameters[parameter.Nodes[0].Name] = parameter.Nodes[0].Text
			}
		}
	}
}

// child is one step of a JSON pointer.
func child(parent doc.Doc, step string) doc.Doc {
	if index, err := strconv.Atoi(step); err == nil && typed.Top(parent).Kind == doc.Array {
		for element := range typed.Inner(parent) {
			if index--; index < 0 {
				return element
			}
		}
	}
	return parent.Member(step)
}
