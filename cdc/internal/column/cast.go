package column

import (
	"fmt"
	"math"
	"time"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/internal/values"
)

var (
	intType    = cdc.Type{Kind: cdc.Int}
	longType   = cdc.Type{Kind: cdc.Long}
	stringType = cdc.Type{Kind: cdc.String}
)

// Cast converts values exactly. Its error says that no value of the one type is one of the other.
func Cast(from, to cdc.Type) (Kernel, error) {
	if from.Nested() && from.Kind == to.Kind {
		return castNested(from, to)
	}
	if kernel := cast(from, to); kernel != nil {
		return kernel, nil
	}
	return nil, fmt.Errorf("%s cannot be cast to %s", from, to)
}

func cast(from, to cdc.Type) Kernel {
	switch {
	case from == to:
		return identity
	case to.Kind == cdc.String:
		return toText(from)
	case from.Kind == cdc.String:
		return fromText(to)
	case isTime(from) && isTime(to):
		return castTime(from, to)
	case isNumber(from) && isNumber(to):
		return castNumber(from, to)
	case from.Kind == cdc.Boolean && isNumber(to):
		return chain(booleanToInt, cast(intType, to))
	case isNumber(from) && to.Kind == cdc.Boolean:
		return chain(cast(from, intType), intToBoolean)
	}
	return nil
}

func isTime(t cdc.Type) bool {
	return t.Kind == cdc.Date || t.Kind == cdc.Timestamp || t.Kind == cdc.TimestampTZ
}

func isFloat(t cdc.Type) bool { return t.Kind == cdc.Float || t.Kind == cdc.Double }

func isNumber(t cdc.Type) bool {
	return t.Kind == cdc.Int || t.Kind == cdc.Long || t.Kind == cdc.Decimal || isFloat(t)
}

func castTime(from, to cdc.Type) Kernel {
	switch {
	case from.Kind == cdc.Date:
		return convert(to.Arrow(), values.Midnight)
	case to.Kind == cdc.Date:
		return convert(to.Arrow(), values.Date)
	}
	return relabel(to.Arrow())
}

func castNumber(from, to cdc.Type) Kernel {
	of := to.Arrow()
	switch pair := [2]cdc.Kind{from.Kind, to.Kind}; pair {
	case [2]cdc.Kind{cdc.Int, cdc.Long}:
		return convert(of, func(v int32) (int64, error) { return int64(v), nil })
	case [2]cdc.Kind{cdc.Long, cdc.Int}:
		return convert(of, values.Int)
	case [2]cdc.Kind{cdc.Float, cdc.Double}:
		return convert(of, func(v float32) (float64, error) { return float64(v), nil })
	case [2]cdc.Kind{cdc.Double, cdc.Float}:
		return convert(of, narrow)
	case [2]cdc.Kind{cdc.Long, cdc.Double}:
		return convert(of, longToFloat[float64])
	case [2]cdc.Kind{cdc.Long, cdc.Float}:
		return convert(of, longToFloat[float32])
	case [2]cdc.Kind{cdc.Double, cdc.Long}:
		return convert(of, floatToLong[float64])
	case [2]cdc.Kind{cdc.Float, cdc.Long}:
		return convert(of, floatToLong[float32])
	case [2]cdc.Kind{cdc.Long, cdc.Decimal}:
		return convert(of, func(v int64) (decimal128.Num, error) {
			return values.Rescale(decimal128.FromI64(v), 0, to.Precision, to.Scale)
		})
	case [2]cdc.Kind{cdc.Decimal, cdc.Long}:
		return convert(of, func(v decimal128.Num) (int64, error) {
			whole, err := values.Rescale(v, from.Scale, values.MaxPrecision, 0)
			if err != nil {
				return 0, err
			}
			return values.Long(whole)
		})
	case [2]cdc.Kind{cdc.Decimal, cdc.Decimal}:
		if from.WidensTo(to) {
			return relabel(of)
		}
		return convert(of, func(v decimal128.Num) (decimal128.Num, error) {
			return values.Rescale(v, from.Scale, to.Precision, to.Scale)
		})
	}
	if from.Kind == cdc.Int || to.Kind == cdc.Int {
		return chain(castNumber(from, longType), castNumber(longType, to))
	}
	// Between binary and decimal fractions, a value is the digits that it prints as.
	return chain(toText(from), fromText(to))
}

func narrow(v float64) (float32, error) {
	if float64(float32(v)) == v {
		return float32(v), nil
	}
	return parseFloat32(string(values.AppendFloat(nil, v, 64)))
}

func parseFloat32(text string) (float32, error) {
	v, err := values.ParseFloat(text, 32)
	return float32(v), err
}

func longToFloat[F float32 | float64](v int64) (F, error) {
	if back, err := floatToLong(F(v)); err != nil || back != v {
		return 0, values.ErrDigits
	}
	return F(v), nil
}

func floatToLong[F float32 | float64](v F) (int64, error) {
	switch {
	case math.IsNaN(float64(v)) || v < -(1<<63) || v >= 1<<63:
		return 0, values.ErrRange
	case F(int64(v)) != v:
		return 0, values.ErrDigits
	}
	return int64(v), nil
}

func booleanToInt(in arrow.Array, _ Fail) arrow.Array {
	bits, out := in.(*array.Boolean), make([]int32, in.Len())
	for row := range out {
		if bits.Value(row) {
			out[row] = 1
		}
	}
	return fixed(arrow.PrimitiveTypes.Int32, validityOf(in), out)
}

func intToBoolean(in arrow.Array, fail Fail) arrow.Array {
	all, valid := valuesOf[int32](in), validityOf(in)
	return booleans(len(all), valid, func(row int) bool {
		if uint32(all[row]) > 1 && valid.has(row) {
			fail(row, values.ErrBoolean)
		}
		return all[row] == 1
	})
}

func fromText(to cdc.Type) Kernel {
	of := to.Arrow()
	switch to.Kind {
	case cdc.Boolean:
		return chain(parse(arrow.PrimitiveTypes.Int32, func(text string) (int32, error) {
			if truth, err := values.ParseBoolean(text); !truth {
				return 0, err
			}
			return 1, nil
		}), intToBoolean)
	case cdc.Int:
		return parse(of, values.ParseInt)
	case cdc.Long:
		return parse(of, values.ParseLong)
	case cdc.Float:
		return parse(of, parseFloat32)
	case cdc.Double:
		return parse(of, func(text string) (float64, error) { return values.ParseFloat(text, 64) })
	case cdc.Decimal:
		return parse(of, func(text string) (decimal128.Num, error) { return values.ParseDecimal(text, to.Precision, to.Scale) })
	case cdc.Date:
		return parse(of, values.ParseDate)
	case cdc.Timestamp, cdc.TimestampTZ:
		return parse(of, func(text string) (int64, error) { return values.ParseTimestamp(text, time.UTC) })
	case cdc.String, cdc.Binary:
		return relabel(of)
	}
	return ParseJSON(to)
}

func toText(from cdc.Type) Kernel {
	if from.Kind == cdc.Binary {
		return func(in arrow.Array, fail Fail) arrow.Array {
			blobs := in.(*array.Binary)
			for row := range in.Len() {
				if in.IsValid(row) && !utf8.Valid(blobs.Value(row)) {
					fail(row, values.ErrUTF8)
				}
			}
			return relabel(arrow.BinaryTypes.String)(in, fail)
		}
	}
	return func(in arrow.Array, fail Fail) arrow.Array {
		const usualBytes = 12
		return write(arrow.BinaryTypes.String, in.Len(), usualBytes*in.Len(), validityOf(in), fail, printerOf(in))
	}
}
