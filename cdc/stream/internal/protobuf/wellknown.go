package protobuf

import (
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/internal/values"
	"github.com/weir/weir/cdc/stream/internal/doc"
	"github.com/weir/weir/cdc/stream/internal/typed"
)

// wellKnown is a message that stands for a single value.
type wellKnown struct {
	// kind is empty if it is that of the first field.
	kind cdc.Kind
	// json says that it becomes JSON text.
	json bool
	// spells says that its text is made anew, and is not that of a field.
	spells bool
	// value finds or makes the value, given the message as an object.
	value func(doc.Doc) (doc.Doc, error)
}

// wellKnownAs also checks the fields that it goes by, since a registry may hold anything under these names.
func wellKnownAs(descriptor protoreflect.MessageDescriptor) *wellKnown {
	var kinds []string
	for i := range descriptor.Fields().Len() {
		field := descriptor.Fields().Get(i)
		if kinds = append(kinds, field.Kind().String()); field.Cardinality() == protoreflect.Repeated {
			kinds[i] += "s"
		}
	}
	switch strings.TrimPrefix(string(descriptor.FullName()), "google.protobuf") + " " + strings.Join(kinds, " ") {
	case ".Timestamp int64 int32":
		return &wellKnown{kind: cdc.TimestampTZ, value: timestamp}
	case ".Duration int64 int32":
		return &wellKnown{kind: cdc.Long, value: duration}
	case ".DoubleValue double", ".FloatValue float", ".Int64Value int64", ".UInt64Value uint64", ".Int32Value int32",
		".UInt32Value uint32", ".BoolValue bool", ".StringValue string", ".BytesValue bytes":
		return &wellKnown{value: onlyField}
	case ".Struct messages", ".ListValue messages":
		return &wellKnown{kind: cdc.String, json: true, value: onlyField}
	case ".Value enum double string bool message message":
		return &wellKnown{kind: cdc.String, json: true, value: chosenField}
	case "confluent.type.Decimal bytes uint32 int32":
		return &wellKnown{kind: cdc.String, spells: true, value: decimal}
	}
	return nil
}

func single(node doc.Node) doc.Doc { return doc.Doc{Nodes: []doc.Node{node}} }

func onlyField(object doc.Doc) (doc.Doc, error) { return doc.Doc{Nodes: object.Nodes[1:]}, nil }

func chosenField(object doc.Doc) (doc.Doc, error) {
	for member := range typed.Inner(object) {
		if top := member.Nodes[0]; top.Kind != doc.Null && top.Name != "null_value" {
			return member, nil
		}
	}
	return single(doc.Node{}), nil
}

// duration drops what is below a microsecond: most clocks give nanoseconds, and the lake has none.
func duration(object doc.Doc) (doc.Doc, error) {
	const maxSeconds = 315_576_000_000
	seconds, nanos := object.Nodes[1].Int, object.Nodes[2].Int
	if seconds < -maxSeconds || seconds > maxSeconds || nanos <= -1e9 || nanos >= 1e9 {
		return object, values.ErrRange
	}
	return single(doc.Node{Kind: doc.Long, Int: seconds*1e6 + nanos/1e3}), nil
}

func timestamp(object doc.Doc) (doc.Doc, error) {
	since, err := duration(object)
	if err != nil {
		return object, err
	}
	micros, err := values.Timestamp(since.Nodes[0].Int)
	return single(doc.Node{Kind: doc.TimestampTZ, Int: micros}), err
}

func decimal(object doc.Doc) (doc.Doc, error) {
	digits, err := typed.Digits(object.Nodes[1].Text, int(object.Nodes[3].Int))
	return single(doc.Node{Kind: doc.String, Text: digits}), err
}
