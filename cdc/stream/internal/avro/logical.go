package avro

import (
	"encoding/binary"

	"github.com/google/uuid"
	"github.com/twmb/avro"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/internal/values"
	"github.com/weir/weir/cdc/stream/internal/doc"
	"github.com/weir/weir/cdc/stream/internal/typed"
)

// noteLogical ignores a logical type that is unknown or does not suit its type, as the specification says.
// Those in nanoseconds stay numbers too, since the lake's times would lose digits.
func (s *shape) noteLogical(node *avro.SchemaNode) {
	switch node.LogicalType + " " + node.Type {
	case "decimal bytes", "decimal fixed":
		if node.Precision > 0 {
			s.decimal(node.Precision, node.Scale)
		}
	case "big-decimal bytes":
		s.schema.Type, s.logical = cdc.Type{Kind: cdc.String}, bigDecimal
	case "uuid fixed":
		if node.Size == len(uuid.UUID{}) {
			s.schema.Type = cdc.Type{Kind: cdc.String}
			s.logical = func(n doc.Node) (doc.Node, error) {
				return doc.Node{Kind: doc.String, Text: uuid.UUID([]byte(n.Text)).String()}, nil
			}
		}
	case "date int":
		s.schema.Type = cdc.Type{Kind: cdc.Date}
		s.logical = func(n doc.Node) (doc.Node, error) { return typed.DateNode(n.Int) }
	case "time-millis int":
		s.schema.Type = cdc.Type{Kind: cdc.Long}
		s.logical = func(n doc.Node) (doc.Node, error) { return doc.Node{Kind: doc.Long, Int: n.Int * 1000}, nil }
	case "timestamp-millis long":
		s.timestamp(cdc.TimestampTZ, doc.TimestampTZ, values.Millis)
	case "timestamp-micros long":
		s.timestamp(cdc.TimestampTZ, doc.TimestampTZ, values.Micros)
	case "local-timestamp-millis long":
		s.timestamp(cdc.Timestamp, doc.Timestamp, values.Millis)
	case "local-timestamp-micros long":
		s.timestamp(cdc.Timestamp, doc.Timestamp, values.Micros)
	}
}

func (s *shape) decimal(precision, scale int) {
	s.schema.Type = typed.DecimalType(precision, scale)
	s.logical = func(n doc.Node) (doc.Node, error) {
		digits, err := typed.Digits(n.Text, scale)
		if err != nil {
			return n, err
		}
		return typed.DecimalNode(digits, s.schema.Type)
	}
}

func (s *shape) timestamp(kind cdc.Kind, held doc.Kind, unit values.Unit) {
	s.schema.Type = cdc.Type{Kind: kind}
	s.logical = func(n doc.Node) (doc.Node, error) {
		micros, err := values.FromUnix(n.Int, unit)
		return doc.Node{Kind: held, Int: micros}, err
	}
}

// bigDecimal reads bytes that hold the unscaled value as bytes, and then the scale as an int.
func bigDecimal(n doc.Node) (doc.Node, error) {
	r := reader{rest: []byte(n.Text)}
	unscaled, err := r.sized()
	scale, size := binary.Varint(r.rest)
	if err != nil || size <= 0 {
		return n, typed.ErrShort
	}
	digits, err := typed.Digits(typed.View(unscaled), int(scale))
	return doc.Node{Kind: doc.String, Text: digits}, err
}
