package shape

import (
	"bytes"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/internal/values"
	"github.com/weir/weir/cdc/stream/internal/doc"
)

// recast converts a column's values as if they were a record's. It is nil if one does not fit.
func (t *Table) recast(from arrow.Array, of cdc.Type, to *field) arrow.Array {
	twin := to.clone()
	twin.walk(func(f *field) { f.required = false })
	out, read := newColumn(twin), readerOf(from, of)
	out.reserve(false)
	im := images{table: t, manner: examined | loosely, maxNulls: math.MaxInt}
	var value doc.Doc
	for row := range from.Len() {
		value.Reset()
		if read(&value, "", row); !im.value(out, value.Nodes) {
			return nil
		}
	}
	return array.MakeFromData(out.finish())
}

// reader adds a row's value to a doc.
type reader func(into *doc.Doc, name string, row int)

func readerOf(from arrow.Array, of cdc.Type) reader {
	read := valueReader(from, of)
	return func(into *doc.Doc, name string, row int) {
		if from.IsNull(row) {
			into.Add(doc.Node{Name: name})
		} else {
			read(into, name, row)
		}
	}
}

func valueReader(from arrow.Array, of cdc.Type) reader {
	fields := of.Fields.All()
	switch from := from.(type) {
	case *array.Struct:
		members := make([]reader, len(fields))
		for i, column := range fields {
			members[i] = readerOf(from.Field(i), column.Type)
		}
		return func(into *doc.Doc, name string, row int) {
			place := into.Add(doc.Node{Kind: doc.Object, Name: name})
			for i, read := range members {
				// As a map or as text, it has only the members that the record had.
				if from.Field(i).IsValid(row) {
					read(into, fields[i].Name, row)
				}
			}
			into.Close(place)
		}
	case *array.Map:
		return entriesReader(from, doc.Map, readerOf(from.Items(), fields[1].Type), func(i int) string {
			return Text([]doc.Node{scalarAt(from.Keys(), i)})
		})
	case *array.List:
		return entriesReader(from, doc.Array, readerOf(from.ListValues(), fields[0].Type), func(int) string { return "" })
	}
	return func(into *doc.Doc, name string, row int) {
		node := scalarAt(from, row)
		node.Name = name
		into.Add(node)
	}
}

func entriesReader(from array.ListLike, kind doc.Kind, read reader, nameAt func(int) string) reader {
	return func(into *doc.Doc, name string, row int) {
		place := into.Add(doc.Node{Kind: kind, Name: name})
		for i, end := from.ValueOffsets(row); i < end; i++ {
			read(into, nameAt(int(i)), int(i))
		}
		into.Close(place)
	}
}

func scalarAt(from arrow.Array, row int) doc.Node {
	switch from := from.(type) {
	case *array.Boolean:
		if from.Value(row) {
			return doc.Node{Kind: doc.Bool, Int: 1}
		}
		return doc.Node{Kind: doc.Bool}
	case *array.Int32:
		return doc.Node{Kind: doc.Int, Int: int64(from.Value(row))}
	case *array.Int64:
		return doc.Node{Kind: doc.Long, Int: from.Value(row)}
	case *array.Float32:
		return doc.Node{Kind: doc.Float, Int: int64(math.Float64bits(float64(from.Value(row))))}
	case *array.Float64:
		return doc.Node{Kind: doc.Double, Int: int64(math.Float64bits(from.Value(row)))}
	case *array.Decimal128:
		return doc.Node{Kind: doc.Decimal, Text: shortest(values.AppendDecimal(nil, from.Value(row), int(from.DataType().(*arrow.Decimal128Type).Scale)))}
	case *array.Date32:
		return doc.Node{Kind: doc.Date, Int: int64(from.Value(row))}
	case *array.Timestamp:
		if from.DataType().(*arrow.TimestampType).TimeZone == "" {
			return doc.Node{Kind: doc.Timestamp, Int: int64(from.Value(row))}
		}
		return doc.Node{Kind: doc.TimestampTZ, Int: int64(from.Value(row))}
	case *array.Binary:
		return doc.Node{Kind: doc.Bytes, Text: from.ValueString(row)}
	default:
		return doc.Node{Kind: doc.String, Text: from.ValueStr(row)}
	}
}

// shortest drops the zeros that only a column's scale gave a number.
func shortest(digits []byte) string {
	if bytes.IndexByte(digits, '.') >= 0 {
		digits = bytes.TrimSuffix(bytes.TrimRight(digits, "0"), []byte("."))
	}
	return string(digits)
}
