package protobuf

import (
	"math"
	"strconv"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/internal/values"
	"github.com/weir/weir/cdc/stream/internal/doc"
	"github.com/weir/weir/cdc/stream/internal/typed"
)

var scalars = [...]struct {
	wire protowire.Type
	kind cdc.Kind
}{
	protoreflect.BoolKind:     {protowire.VarintType, cdc.Boolean},
	protoreflect.EnumKind:     {protowire.VarintType, cdc.String},
	protoreflect.Int32Kind:    {protowire.VarintType, cdc.Int},
	protoreflect.Sint32Kind:   {protowire.VarintType, cdc.Int},
	protoreflect.Uint32Kind:   {protowire.VarintType, cdc.Long},
	protoreflect.Int64Kind:    {protowire.VarintType, cdc.Long},
	protoreflect.Sint64Kind:   {protowire.VarintType, cdc.Long},
	protoreflect.Uint64Kind:   {protowire.VarintType, cdc.Decimal},
	protoreflect.Sfixed32Kind: {protowire.Fixed32Type, cdc.Int},
	protoreflect.Fixed32Kind:  {protowire.Fixed32Type, cdc.Long},
	protoreflect.FloatKind:    {protowire.Fixed32Type, cdc.Float},
	protoreflect.Sfixed64Kind: {protowire.Fixed64Type, cdc.Long},
	protoreflect.Fixed64Kind:  {protowire.Fixed64Type, cdc.Decimal},
	protoreflect.DoubleKind:   {protowire.Fixed64Type, cdc.Double},
	protoreflect.StringKind:   {protowire.BytesType, cdc.String},
	protoreflect.BytesKind:    {protowire.BytesType, cdc.Binary},
	protoreflect.MessageKind:  {wire: protowire.BytesType},
	protoreflect.GroupKind:    {wire: protowire.StartGroupType},
}

// scalar converts a value as it is on the wire.
func (f *field) scalar(bits uint64, bytes []byte) (doc.Node, error) {
	switch f.kind {
	case protoreflect.BoolKind:
		return doc.Node{Kind: doc.Bool, Int: int64(min(bits, 1))}, nil
	case protoreflect.EnumKind:
		if value := f.descriptor.Enum().Values().ByNumber(protoreflect.EnumNumber(bits)); value != nil {
			return doc.Node{Kind: doc.String, Text: string(value.Name())}, nil
		}
		return doc.Node{Kind: doc.String, Text: strconv.Itoa(int(int32(bits)))}, nil
	case protoreflect.Int32Kind, protoreflect.Sfixed32Kind:
		return doc.Node{Kind: doc.Int, Int: int64(int32(bits))}, nil
	case protoreflect.Sint32Kind:
		return doc.Node{Kind: doc.Int, Int: protowire.DecodeZigZag(bits & math.MaxUint32)}, nil
	case protoreflect.Uint32Kind, protoreflect.Fixed32Kind:
		return doc.Node{Kind: doc.Long, Int: int64(uint32(bits))}, nil
	case protoreflect.Int64Kind, protoreflect.Sfixed64Kind:
		return doc.Node{Kind: doc.Long, Int: int64(bits)}, nil
	case protoreflect.Sint64Kind:
		return doc.Node{Kind: doc.Long, Int: protowire.DecodeZigZag(bits)}, nil
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		return doc.Node{Kind: doc.Decimal, Text: strconv.FormatUint(bits, 10)}, nil
	case protoreflect.FloatKind:
		return doc.Node{Kind: doc.Float, Int: int64(math.Float64bits(float64(math.Float32frombits(uint32(bits)))))}, nil
	case protoreflect.DoubleKind:
		return doc.Node{Kind: doc.Double, Int: int64(bits)}, nil
	case protoreflect.StringKind:
		if !utf8.Valid(bytes) {
			return doc.Node{}, values.ErrUTF8
		}
		return doc.Node{Kind: doc.String, Text: typed.View(bytes)}, nil
	default:
		return doc.Node{Kind: doc.Bytes, Text: typed.View(bytes)}, nil
	}
}

// byDefault returns the default of a singular scalar, or null if that is text but not UTF-8.
func (f *field) byDefault() doc.Node {
	var bits uint64
	var bytes []byte
	switch value := f.descriptor.Default(); held := value.Interface().(type) {
	case bool:
		bits = protowire.EncodeBool(held)
	case protoreflect.EnumNumber:
		bits = uint64(held)
	case int32, int64:
		if bits = uint64(value.Int()); f.kind == protoreflect.Sint32Kind || f.kind == protoreflect.Sint64Kind {
			bits = protowire.EncodeZigZag(value.Int())
		}
	case uint32, uint64:
		bits = value.Uint()
	case float32:
		bits = uint64(math.Float32bits(held))
	case float64:
		bits = math.Float64bits(held)
	case string:
		bytes = []byte(held)
	case []byte:
		bytes = held
	}
	node, _ := f.scalar(bits, bytes)
	return node
}

// consume reads one value, and returns its size, which is negative if it is malformed.
func consume(number protowire.Number, wire protowire.Type, from []byte) (bits uint64, bytes []byte, size int) {
	switch wire {
	case protowire.VarintType:
		bits, size = protowire.ConsumeVarint(from)
	case protowire.Fixed32Type:
		var short uint32
		short, size = protowire.ConsumeFixed32(from)
		bits = uint64(short)
	case protowire.Fixed64Type:
		bits, size = protowire.ConsumeFixed64(from)
	case protowire.BytesType:
		bytes, size = protowire.ConsumeBytes(from)
	case protowire.StartGroupType:
		bytes, size = protowire.ConsumeGroup(number, from)
	default:
		size = -1
	}
	return bits, bytes, size
}
