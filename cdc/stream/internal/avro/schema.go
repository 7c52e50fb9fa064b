// Package avro reads Avro's binary encoding straight into a doc, by the writer's schema.
package avro

import (
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/stream/internal/doc"
	"github.com/weir/weir/cdc/stream/internal/registry"
	"github.com/weir/weir/cdc/stream/internal/typed"
)

// Format returns the format. For an envelope, values that have a meaning in Kafka Connect are left
// as they are written, since that says more than their logical type.
func Format(forEnvelope bool) registry.Format {
	return registry.Format{Kind: sr.TypeAvro, Compile: func(source *registry.Source) (registry.Reader, error) {
		return compile(source, forEnvelope)
	}}
}

type wire uint8

const (
	wireNull wire = iota
	wireBoolean
	wireInt
	wireLong
	wireFloat
	wireDouble
	wireString
	wireBytes
	wireFixed
	wireEnum
	wireArray
	wireMap
	wireRecord
	wireUnion
)

var wires = map[string]struct {
	wire wire
	kind cdc.Kind
}{
	"null": {wireNull, cdc.String}, "boolean": {wireBoolean, cdc.Boolean}, "int": {wireInt, cdc.Int}, "long": {wireLong, cdc.Long},
	"float": {wireFloat, cdc.Float}, "double": {wireDouble, cdc.Double}, "string": {wireString, cdc.String}, "bytes": {wireBytes, cdc.Binary},
	"fixed": {wireFixed, cdc.Binary}, "enum": {wireEnum, cdc.String}, "array": {wireArray, cdc.List}, "map": {wireMap, cdc.Map},
	"record": {wireRecord, cdc.Struct}, "error": {wireRecord, cdc.Struct}, "union": {wireUnion, cdc.Struct},
}

// shape is a type. Those of a recursive schema form a cycle.
type shape struct {
	wire wire
	// schema has neither a name nor what is inside.
	schema doc.Schema
	// label names it as a branch of a union.
	label string
	size  int
	// names are those of inner in a record or a union, and the symbols of an enum.
	names []string
	inner []*shape
	// logical converts a value as it is written, if it has a logical type.
	logical func(doc.Node) (doc.Node, error)
	// choices counts the branches of a union that are not null.
	choices int
	// open counts the records of this type that are being walked.
	open int
}

type compiler struct {
	named       map[string]*shape
	forEnvelope bool
}

func compile(source *registry.Source, forEnvelope bool) (registry.Reader, error) {
	var cache avro.SchemaCache
	// Registries hold names that the specification forbids, such as those with a hyphen.
	parse := func(text string) (*avro.Schema, error) { return cache.Parse(text, avro.WithLaxNames(nil)) }
	var parsed []string
	for _, reference := range source.References {
		if !slices.Contains(parsed, reference.Text) {
			if _, err := parse(reference.Text); err != nil {
				return nil, fmt.Errorf("in %s: %w", reference.Name, err)
			}
			parsed = append(parsed, reference.Text)
		}
	}
	schema, err := parse(source.Text)
	if err != nil {
		return nil, err
	}
	c := compiler{map[string]*shape{}, forEnvelope}
	root, err := c.shapeOf(schema.Root(), "")
	if err != nil {
		return nil, err
	}
	r := &reader{root: root}
	r.schema, err = root.describe("", 0, new(typed.Budget))
	return r, err
}

func (c *compiler) shapeOf(node *avro.SchemaNode, namespace string) (*shape, error) {
	known, ok := wires[node.Type]
	if !ok {
		for _, name := range []string{namespace + "." + node.Type, node.Type, "." + node.Type} {
			if s := c.named[name]; s != nil {
				return s, nil
			}
		}
		return nil, fmt.Errorf("the type %s is not defined", node.Type)
	}
	s := &shape{wire: known.wire, schema: doc.Schema{Type: cdc.Type{Kind: known.kind}}, label: node.Type, size: node.Size, names: node.Symbols}
	if node.Name != "" {
		namespace, s.label = node.Namespace, node.Name
		if dot := strings.LastIndexByte(node.Name, '.'); dot >= 0 {
			namespace, s.label = node.Name[:dot], node.Name[dot+1:]
		}
		c.named[namespace+"."+s.label] = s
	}
	if s.noteMeaning(node); s.schema.Meaning == "" || !c.forEnvelope {
		s.noteLogical(node)
	}

	var inner []*avro.SchemaNode
	switch s.wire {
	case wireArray:
		inner = append(inner, node.Items)
	case wireMap:
		inner = append(inner, node.Values)
	case wireRecord:
		for i, field := range node.Fields {
			s.names, inner = append(s.names, field.Name), append(inner, &node.Fields[i].Type)
		}
	case wireUnion:
		for i := range node.Branches {
			inner = append(inner, &node.Branches[i])
		}
	}
	for _, node := range inner {
		next, err := c.shapeOf(node, namespace)
		if err != nil {
			return nil, err
		}
		if s.inner = append(s.inner, next); s.wire == wireUnion {
			s.addBranch(next)
		}
	}
	return s, nil
}

func (s *shape) addBranch(branch *shape) {
	if branch.wire != wireNull {
		s.choices++
	}
	name := branch.label
	for slices.Contains(s.names, name) {
		name = fmt.Sprintf("%s_%d", name, len(s.names))
	}
	s.names = append(s.names, name)
}

func (s *shape) noteMeaning(node *avro.SchemaNode) {
	s.schema.Meaning, _ = node.Props["connect.name"].(string)
	parameters, _ := node.Props["connect.parameters"].(map[string]any)
	s.schema.Parameters = make(map[string]string, len(parameters))
	for name, value := range parameters {
		s.schema.Parameters[name] = fmt.Sprint(value)
	}
}

// describe gives the schema of what [reader.value] makes.
func (s *shape) describe(name string, depth int, budget *typed.Budget) (*doc.Schema, error) {
	described := s.schema
	described.Name = name
	names := s.names
	switch {
	case s.wire == wireUnion && s.choices == 1:
		return s.inner[slices.IndexFunc(s.inner, func(branch *shape) bool { return branch.wire != wireNull })].describe(name, depth, budget)
	case s.wire == wireUnion && s.choices == 0, s.open > 0:
		return typed.Of(name, cdc.String), budget.Spend(depth)
	case s.wire == wireRecord && len(s.inner) == 0:
		return typed.Of(name, cdc.Boolean), budget.Spend(depth)
	case s.wire == wireRecord:
		s.open++
		defer func() { s.open-- }()
	case s.wire == wireArray:
		names = []string{"element"}
	case s.wire == wireMap:
		names, described.Inner = []string{"value"}, []*doc.Schema{typed.Of("key", cdc.String)}
	}
	if err := budget.Spend(depth); err != nil {
		return nil, err
	}
	for i, inner := range s.inner {
		if s.wire != wireUnion || inner.wire != wireNull {
			field, err := inner.describe(names[i], depth+1, budget)
			if err != nil {
				return nil, err
			}
			described.Inner = append(described.Inner, field)
		}
	}
	return &described, nil
}
