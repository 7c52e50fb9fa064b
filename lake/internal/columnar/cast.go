package columnar

import (
	"errors"
	"math"
	"math/big"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weir/weir/cdc"
)

// The errors of [Cast]. Unlike those of Arrow's kernels, they hold no value.
var (
	ErrNoCast = errors.New("there is no such conversion")
	ErrLossy  = errors.New("one of its values does not fit")
)

// Cast converts between types that tools choose for the same source type, and changes no value.
func Cast(values arrow.Array, to cdc.Type) (arrow.Array, error) {
	if to.Nested() {
		return castNested(values, to)
	}
	if widened := Widen(values, to); widened != nil {
		return widened, nil
	}
	if t, ok := values.DataType().(*arrow.TimestampType); ok && t.Unit == arrow.Microsecond && (to.Kind == cdc.Timestamp || to.Kind == cdc.TimestampTZ) {
		return Relabel(values, to.Arrow()), nil
	}
	builder := array.NewBuilder(memory.NewGoAllocator(), to.Arrow())
	appendRow := converter(values, builder, to)
	if appendRow == nil {
		return nil, ErrNoCast
	}
	for row := range values.Len() {
		if values.IsNull(row) {
			builder.AppendNull()
		} else if !appendRow(row) {
			return nil, ErrLossy
		}
	}
	return builder.NewArray(), nil
}

func converter(values arrow.Array, builder array.Builder, t cdc.Type) func(row int) (fits bool) {
	switch to := builder.(type) {
	case *array.StringBuilder:
		if from, ok := values.(*array.LargeString); ok {
			return func(row int) bool { to.Append(from.Value(row)); return true }
		}
	case *array.BinaryBuilder:
		if from, ok := values.(interface{ Value(int) []byte }); ok {
			return func(row int) bool { to.Append(from.Value(row)); return true }
		}
	case *array.Float32Builder:
		if from, ok := values.(*array.Float64); ok {
			return func(row int) bool { to.Append(float32(from.Value(row))); return isFloat32(from.Value(row)) }
		}
	}
	unscaled, scale := exactNumbers(values)
	appendNumber := numberAppender(builder, t)
	if unscaled == nil || appendNumber == nil {
		return nil
	}
	if scale == t.Scale {
		return func(row int) bool { return appendNumber(unscaled(row)) }
	}
	up, down := decimal128.GetScaleMultiplier(t.Scale).BigInt(), decimal128.GetScaleMultiplier(scale).BigInt()
	return func(row int) bool {
		number := unscaled(row).BigInt()
		number, rest := number.QuoRem(number.Mul(number, up), down, new(big.Int))
		return rest.Sign() == 0 && number.BitLen() < 128 && appendNumber(decimal128.FromBigInt(number))
	}
}

// isFloat32 accepts a float that was widened by its bits, or through its digits.
func isFloat32(value float64) bool {
	narrow := float64(float32(value))
	return narrow == value || math.IsNaN(value) || strconv.FormatFloat(narrow, 'g', -1, 32) == strconv.FormatFloat(value, 'g', -1, 64)
}

func exactNumbers(values arrow.Array) (unscaled func(row int) decimal128.Num, scale int) {
	switch from := values.(type) {
	case *array.Boolean:
		return func(row int) decimal128.Num {
			if from.Value(row) {
				return decimal128.FromI64(1)
			}
			return decimal128.Num{}
		}, 0
	case *array.Int32:
		return integers(from.Values()), 0
	case *array.Int64:
		return integers(from.Values()), 0
	case *array.Time64: // Iceberg's time is in microseconds, as Weir's durations are.
		return integers(from.Values()), 0
	case *array.Decimal128:
		t, _ := from.DataType().(*arrow.Decimal128Type)
		return from.Value, int(t.Scale)
	}
	return nil, 0
}

func integers[T ~int32 | ~int64](values []T) func(int) decimal128.Num {
	return func(row int) decimal128.Num { return decimal128.FromI64(int64(values[row])) }
}

func numberAppender(builder array.Builder, t cdc.Type) func(decimal128.Num) (fits bool) {
	within := func(n decimal128.Num, low, high int64) bool {
		return n.GreaterEqual(decimal128.FromI64(low)) && n.LessEqual(decimal128.FromI64(high))
	}
	switch to := builder.(type) {
	case *array.BooleanBuilder:
		return func(n decimal128.Num) bool { to.Append(n.Sign() != 0); return within(n, 0, 1) }
	case *array.Int32Builder:
		return func(n decimal128.Num) bool {
			to.Append(int32(n.LowBits()))
			return within(n, math.MinInt32, math.MaxInt32)
		}
	case *array.Int64Builder:
		return func(n decimal128.Num) bool {
			to.Append(int64(n.LowBits()))
			return within(n, math.MinInt64, math.MaxInt64)
		}
	case *array.Decimal128Builder:
		return func(n decimal128.Num) bool { to.Append(n); return n.FitsInPrecision(int32(t.Precision)) }
	}
	return nil
}
