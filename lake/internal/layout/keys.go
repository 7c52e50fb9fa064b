package layout

import (
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
)

// Fields are the terms of a partition spec or a sort order, or of one after the other.
type Fields []field

type field struct {
	Term
	// place is that of the source among the columns, and id that of a partition field.
	place, id int
}

// PartitionFields binds a spec to columns with these field ids, which include its sources.
func PartitionFields(spec iceberg.PartitionSpec, ids []int) (fields Fields) {
	for _, f := range spec.Fields() {
		fields = append(fields, field{Term{Transform: f.Transform}, slices.Index(ids, f.SourceID()), f.FieldID})
	}
	return fields
}

// SortFields does the same for a sort order.
func SortFields(order table.SortOrder, ids []int) (fields Fields) {
	for _, f := range order.Fields() {
		term := Term{Transform: f.Transform, Descending: f.Direction == table.SortDESC, NullsLast: f.NullOrder == table.NullsLast}
		fields = append(fields, field{Term: term, place: slices.Index(ids, f.SourceID())})
	}
	return fields
}

// Bound reports whether every source is among the columns, and every transform is known.
func (fields Fields) Bound() bool {
	return !slices.ContainsFunc(fields, func(f field) bool {
		_, unknown := f.Transform.(iceberg.UnknownTransform)
		return f.place < 0 || unknown
	})
}

// Keys returns bytes for each row that sort as the rows do, and are equal within a partition.
func (fields Fields) Keys(rows int, columns []arrow.Array) *array.Binary {
	keys := array.NewBinaryBuilder(memory.NewGoAllocator(), arrow.BinaryTypes.Binary)
	keys.Reserve(rows)
	var key []byte
	for row := range rows {
		key = key[:0]
		for _, f := range fields {
			key = f.appendKey(key, f.value(columns, row))
		}
		keys.Append(key)
	}
	return keys.NewBinaryArray()
}

// Partition returns a row's partition, as a manifest holds it.
func (fields Fields) Partition(columns []arrow.Array, row int) map[int]any {
	values := make(map[int]any, len(fields))
	for _, f := range fields {
		switch value := f.value(columns, row).(type) {
		case nil:
			values[f.id] = nil
		case iceberg.StringLiteral: // A view would keep the whole column in memory.
			values[f.id] = string([]byte(value))
		default:
			values[f.id] = value.Any()
		}
	}
	return values
}

// value is nil for null.
func (f field) value(columns []arrow.Array, row int) iceberg.Literal {
	if columns[f.place].IsNull(row) {
		return nil
	}
	result := f.Transform.Apply(iceberg.Optional[iceberg.Literal]{Valid: true, Val: Literal(columns[f.place], row)})
	if !result.Valid {
		return nil
	}
	return result.Val
}

// Literal returns a value that is not null.
func Literal(column arrow.Array, row int) iceberg.Literal {
	switch c := column.(type) {
	case *array.Boolean:
		return iceberg.BoolLiteral(c.Value(row))
	case *array.Int32:
		return iceberg.Int32Literal(c.Value(row))
	case *array.Int64:
		return iceberg.Int64Literal(c.Value(row))
	case *array.Float32:
		return iceberg.Float32Literal(c.Value(row))
	case *array.Float64:
		return iceberg.Float64Literal(c.Value(row))
	case *array.Date32:
		return iceberg.DateLiteral(c.Value(row))
	case *array.Timestamp:
		return iceberg.TimestampLiteral(c.Value(row))
	case *array.String:
		return iceberg.StringLiteral(c.Value(row))
	case *array.Binary:
		return iceberg.BinaryLiteral(c.Value(row))
	case *array.Decimal128:
		t, _ := c.DataType().(*arrow.Decimal128Type)
		return iceberg.DecimalLiteral{Val: c.Value(row), Scale: int(t.Scale)}
	}
	panic(fmt.Sprintf("no column has the type %s", column.DataType()))
}

func (f field) appendKey(key []byte, value iceberg.Literal) []byte {
	const nullFirst, present, nullLast = 0, 1, 2
	switch {
	case value == nil && f.NullsLast:
		return append(key, nullLast)
	case value == nil:
		return append(key, nullFirst)
	}
	start := len(key) + 1
	key = appendOrdered(append(key, present), value)
	for i := start; f.Descending && i < len(key); i++ {
		key[i] = ^key[i]
	}
	return key
}

// appendOrdered goes by a value's kind, since manifests give the same one in several types.
func appendOrdered(key []byte, value any) []byte {
	const sign = 1 << 63
	be := binary.BigEndian
	switch v := value.(type) {
	case iceberg.Decimal:
		return appendOrdered(key, iceberg.DecimalLiteral(v))
	case iceberg.DecimalLiteral:
		return be.AppendUint64(be.AppendUint64(key, uint64(v.Val.HighBits())^sign), v.Val.LowBits())
	}
	switch v := reflect.ValueOf(value); {
	case v.CanInt():
		return be.AppendUint64(key, uint64(v.Int())^sign)
	case v.CanFloat():
		bits := math.Float64bits(v.Float())
		return be.AppendUint64(key, bits^(uint64(int64(bits)>>63)|sign))
	case v.Kind() == reflect.String:
		return appendEscaped(key, v.String())
	case v.Kind() == reflect.Slice:
		return appendEscaped(key, v.Bytes())
	}
	return appendEscaped(key, fmt.Sprint(value))
}

// appendEscaped ends a text with bytes that sort below any continuation.
func appendEscaped[T string | []byte](key []byte, text T) []byte {
	for i := range len(text) {
		if key = append(key, text[i]); text[i] == 0 {
			key = append(key, 1)
		}
	}
	return append(key, 0, 0)
}

// PartitionOf is equal for the files of one partition of one spec.
func PartitionOf(file iceberg.DataFile) string {
	key, values := binary.AppendVarint(nil, int64(file.SpecID())), file.Partition()
	for _, id := range slices.Sorted(maps.Keys(values)) {
		if value := values[id]; value != nil {
			key = appendOrdered(binary.AppendVarint(key, int64(id)), value)
		}
	}
	return string(key)
}
