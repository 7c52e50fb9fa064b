package column

import (
	"encoding/base64"
	"fmt"
	"strconv"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weir/weir/cdc/internal/values"
)

// printer appends the text of a row.
type printer = func(to []byte, row int) ([]byte, error)

// printerOf prints values that are not null: nested ones as JSON, and binary ones in base64.
func printerOf(in arrow.Array) printer {
	switch in := in.(type) {
	case *array.Boolean:
		return func(to []byte, row int) ([]byte, error) { return strconv.AppendBool(to, in.Value(row)), nil }
	case *array.Int32:
		return func(to []byte, row int) ([]byte, error) { return strconv.AppendInt(to, int64(in.Value(row)), 10), nil }
	case *array.Int64:
		return func(to []byte, row int) ([]byte, error) { return strconv.AppendInt(to, in.Value(row), 10), nil }
	case *array.Float32:
		return func(to []byte, row int) ([]byte, error) {
			return values.AppendFloat(to, float64(in.Value(row)), 32), nil
		}
	case *array.Float64:
		return func(to []byte, row int) ([]byte, error) { return values.AppendFloat(to, in.Value(row), 64), nil }
	case *array.Decimal128:
		scale := int(in.DataType().(*arrow.Decimal128Type).Scale)
		return func(to []byte, row int) ([]byte, error) { return values.AppendDecimal(to, in.Value(row), scale), nil }
	case *array.Date32:
		return func(to []byte, row int) ([]byte, error) { return values.AppendDate(to, int32(in.Value(row))), nil }
	case *array.Timestamp:
		zoned := in.DataType().(*arrow.TimestampType).TimeZone != ""
		return func(to []byte, row int) ([]byte, error) {
			return values.AppendTimestamp(to, int64(in.Value(row)), zoned), nil
		}
	case *array.String:
		return func(to []byte, row int) ([]byte, error) { return append(to, in.Value(row)...), nil }
	case *array.Binary:
		return func(to []byte, row int) ([]byte, error) {
			return base64.StdEncoding.AppendEncode(to, in.Value(row)), nil
		}
	case *array.Struct:
		return structPrinter(in)
	case *array.Map:
		key, item := quoted(printerOf(in.Keys())), jsonPrinter(in.Items())
		return listPrinter(in, "{}", func(to []byte, i int) ([]byte, error) {
			to, err := key(to, i)
			if err != nil {
				return to, err
			}
			return item(append(to, ':'), i)
		})
	}
	return listPrinter(in, "[]", jsonPrinter(in.(array.ListLike).ListValues()))
}

func structPrinter(in *array.Struct) printer {
	names, fields := make([][]byte, in.NumField()), make([]printer, in.NumField())
	for i, field := range in.DataType().(*arrow.StructType).Fields() {
		names[i], fields[i] = append(appendQuoted(nil, []byte(field.Name)), ':'), jsonPrinter(in.Field(i))
	}
	return func(to []byte, row int) (_ []byte, err error) {
		before := byte('{')
		for i, field := range fields {
			if to, err = field(append(append(to, before), names[i]...), row); err != nil {
				return to, err
			}
			before = ','
		}
		return append(to, '}'), nil
	}
}

func listPrinter(in arrow.Array, brackets string, element printer) printer {
	offsets := offsetsOf(in)
	return func(to []byte, row int) (_ []byte, err error) {
		to = append(to, brackets[0])
		for i := offsets[row]; i < offsets[row+1]; i++ {
			if i > offsets[row] {
				to = append(to, ',')
			}
			if to, err = element(to, int(i)); err != nil {
				return to, err
			}
		}
		return append(to, brackets[1]), nil
	}
}

func jsonPrinter(in arrow.Array) printer {
	plain := printerOf(in)
	text, id := quoted(plain), in.DataType().ID()
	return func(to []byte, row int) ([]byte, error) {
		switch {
		case in.IsNull(row):
			return append(to, "null"...), nil
		case id == arrow.STRING || id == arrow.BINARY || id == arrow.DATE32 || id == arrow.TIMESTAMP:
			return text(to, row)
		}
		longer, err := plain(to, row)
		if arrow.IsFloating(id) && longer[len(longer)-1] > '9' { // JSON has no number for NaN or Infinity.
			return text(to, row)
		}
		return longer, err
	}
}

func quoted(plain printer) printer {
	var text []byte
	return func(to []byte, row int) (_ []byte, err error) {
		if text, err = plain(text[:0], row); err == nil && !utf8.Valid(text) {
			err = values.ErrUTF8
		}
		return appendQuoted(to, text), err
	}
}

func appendQuoted(to, text []byte) []byte {
	to = append(to, '"')
	for _, c := range text {
		switch {
		case c == '"' || c == '\\':
			to = append(to, '\\', c)
		case c == '\n':
			to = append(to, `\n`...)
		case c < ' ':
			to = fmt.Appendf(to, `\u%04x`, c)
		default:
			to = append(to, c)
		}
	}
	return append(to, '"')
}
