// Package protobuf reads Protocol Buffers straight into a doc, by the text of the writer's schema.
package protobuf

import (
	"context"
	"embed"
	"errors"
	"io"
	"path"
	"regexp"
	"strings"

	"github.com/bufbuild/protocompile"
	"github.com/twmb/franz-go/pkg/sr"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/stream/internal/doc"
	"github.com/weir/weir/cdc/stream/internal/registry"
	"github.com/weir/weir/cdc/stream/internal/typed"
)

// imports are files that Confluent's serializers take for granted, and do not register.
//
//go:embed imports
var imports embed.FS

var errIndexes = errors.New("the record does not name a message of its schema")

// Confluent's Java client registers a map as a list of messages with an option that no compiler takes.
// One that has no bearing on the wire marks them in its place.
var entryOption = regexp.MustCompile(`\boption\s+map_entry\s*=\s*true\b`)

const entryMark = "option no_standard_descriptor_accessor = true"

func isEntry(m protoreflect.MessageDescriptor) bool {
	options, _ := m.Options().(*descriptorpb.MessageOptions)
	fields := m.Fields()
	return m.IsMapEntry() || options.GetNoStandardDescriptorAccessor() && strings.HasSuffix(string(m.Name()), "Entry") &&
		fields.Len() == 2 && fields.Get(0).Name() == "key" && fields.Get(0).Message() == nil && fields.Get(0).Kind() != protoreflect.BytesKind &&
		!fields.Get(0).IsList() && fields.Get(1).Cardinality() != protoreflect.Repeated
}

// Format returns the format.
func Format() registry.Format { return registry.Format{Kind: sr.TypeProtobuf, Compile: compile} }

func compile(source *registry.Source) (registry.Reader, error) {
	const name = "(schema)"
	texts := map[string]string{name: source.Text}
	for _, reference := range source.References {
		texts[reference.Name] = reference.Text
	}
	compiler := protocompile.Compiler{MaxParallelism: 1, Resolver: protocompile.WithStandardImports(&protocompile.SourceResolver{
		Accessor: func(name string) (io.ReadCloser, error) {
			if text, ok := texts[name]; ok {
				return io.NopCloser(strings.NewReader(entryOption.ReplaceAllLiteralString(text, entryMark))), nil
			}
			return imports.Open(path.Join("imports", name))
		},
	})}
	files, err := compiler.Compile(context.Background(), name)
	if err != nil {
		return nil, err
	}
	return &reader{file: files[0], messages: map[protoreflect.FullName]*message{}}, nil
}

// message is a type. Those of a recursive schema form a cycle.
type message struct {
	fields   []field
	byNumber map[protowire.Number]int
	oneofs   int
	known    *wellKnown
	// open counts the messages of this type that are being walked.
	open int
	// schema or unusable is set once a record has been of this type.
	schema   *doc.Schema
	unusable error
}

type field struct {
	descriptor protoreflect.FieldDescriptor
	name       string
	kind       protoreflect.Kind
	wire       protowire.Type
	list, maps bool
	// oneof is the place of its oneof, or -1.
	oneof   int
	message *message
	// unset is the value of a singular field that is not in the record.
	unset doc.Node
}

// choose follows the indexes that lead a payload, through the file's messages and those nested in them.
func (r *reader) choose(payload []byte) (*message, []byte, error) {
	next := func() int64 {
		value, size := protowire.ConsumeVarint(payload)
		if size < 0 {
			return -1
		}
		payload = payload[size:]
		return protowire.DecodeZigZag(value)
	}
	count, among := next(), r.file.Messages()
	if count < 0 {
		return nil, nil, errIndexes
	}
	var chosen protoreflect.MessageDescriptor
	for range max(1, count) {
		var index int64
		if count > 0 {
			index = next()
		}
		// Only messages that the schema's text shows are counted, and not those that a map implies.
		chosen = nil
		for i := 0; i < among.Len() && index >= 0; i++ {
			if !among.Get(i).IsMapEntry() {
				if index--; index < 0 {
					chosen = among.Get(i)
				}
			}
		}
		if chosen == nil {
			return nil, nil, errIndexes
		}
		among = chosen.Messages()
	}
	m := r.messageOf(chosen)
	if m.schema == nil && m.unusable == nil {
		if m.schema, m.unusable = m.describe("", 0, new(typed.Budget)); m.unusable != nil {
			m.unusable = errors.New("the record's schema cannot be used: " + m.unusable.Error())
		}
	}
	return m, payload, m.unusable
}

func (r *reader) messageOf(descriptor protoreflect.MessageDescriptor) *message {
	if m := r.messages[descriptor.FullName()]; m != nil {
		return m
	}
	m := &message{byNumber: map[protowire.Number]int{}, oneofs: descriptor.Oneofs().Len(), known: wellKnownAs(descriptor)}
	r.messages[descriptor.FullName()] = m
	for i := range descriptor.Fields().Len() {
		d := descriptor.Fields().Get(i)
		f := field{descriptor: d, name: string(d.Name()), kind: d.Kind(), wire: scalars[d.Kind()].wire, list: d.IsList(), maps: d.IsMap(), oneof: -1}
		if oneof := d.ContainingOneof(); oneof != nil {
			f.oneof = oneof.Index()
		}
		if d.Message() != nil {
			f.message = r.messageOf(d.Message())
			if f.list && isEntry(d.Message()) {
				f.list, f.maps = false, true
			}
		} else if !f.list && (!d.HasPresence() || isEntry(descriptor) || d.HasDefault() && f.oneof < 0) {
			f.unset = f.byDefault()
		}
		m.byNumber[d.Number()], m.fields = i, append(m.fields, f)
	}
	return m
}

// describe gives the schema of what [reader.message] makes.
func (m *message) describe(name string, depth int, budget *typed.Budget) (*doc.Schema, error) {
	if err := budget.Spend(depth); err != nil {
		return nil, err
	}
	switch {
	case m.known != nil && m.known.kind == "":
		return m.fields[0].describeOne(name, depth, budget)
	case m.known != nil:
		return typed.Of(name, m.known.kind), nil
	case m.open > 0:
		return typed.Of(name, cdc.String), nil
	case len(m.fields) == 0:
		return typed.Of(name, cdc.Boolean), nil
	}
	m.open++
	defer func() { m.open-- }()
	described := typed.Of(name, cdc.Struct)
	for _, f := range m.fields {
		var inner *doc.Schema
		var err error
		switch {
		case f.maps:
			inner, err = f.message.fields[1].describeOne("value", depth+2, budget)
			inner = typed.Of(f.name, cdc.Map, typed.Of("key", cdc.String), inner)
		case f.list:
			inner, err = f.describeOne("element", depth+2, budget)
			inner = typed.Of(f.name, cdc.List, inner)
		default:
			inner, err = f.describeOne(f.name, depth+1, budget)
		}
		if err != nil {
			return nil, err
		}
		described.Inner = append(described.Inner, inner)
	}
	return described, nil
}

func (f *field) describeOne(name string, depth int, budget *typed.Budget) (*doc.Schema, error) {
	if f.message != nil {
		return f.message.describe(name, depth, budget)
	}
	described := typed.Of(name, scalars[f.kind].kind)
	if described.Type.Kind == cdc.Decimal {
		described.Type.Precision = 20
	}
	return described, budget.Spend(depth)
}
