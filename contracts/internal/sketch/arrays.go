package sketch

import (
	"math"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
)

const microsPerDay = 86_400e6

// Numbers reads numbers as they are, and times as days. Anything else is 0. It ignores nulls.
func Numbers(values arrow.Array) func(row int) float64 {
	switch v := values.(type) {
	case *array.Int32:
		return func(row int) float64 { return float64(v.Value(row)) }
	case *array.Int64:
		return func(row int) float64 { return float64(v.Value(row)) }
	case *array.Float32:
		return func(row int) float64 { return float64(v.Value(row)) }
	case *array.Float64:
		return v.Value
	case *array.Decimal128:
		unit := unitOf(v)
		return func(row int) float64 { return unscaled(v.Value(row)) / unit }
	case *array.Date32:
		return func(row int) float64 { return float64(v.Value(row)) }
	case *array.Timestamp:
		return func(row int) float64 { return float64(v.Value(row)) / microsPerDay }
	}
	return func(int) float64 { return 0 }
}

func unitOf(values *array.Decimal128) float64 {
	return math.Pow10(int(values.DataType().(*arrow.Decimal128Type).Scale))
}

func unscaled(n decimal128.Num) float64 {
	if low := int64(n.LowBits()); n.HighBits() == low>>63 {
		return float64(low)
	}
	return float64(n.HighBits())*0x1p64 + float64(n.LowBits())
}

// Peak returns the largest finite magnitude among numbers.
func Peak(values arrow.Array) (peak float64) {
	switch v := values.(type) {
	case *array.Int32:
		return peakOf(v, v.Int32Values())
	case *array.Int64:
		return peakOf(v, v.Int64Values())
	case *array.Float32:
		return peakOf(v, v.Float32Values())
	case *array.Float64:
		return peakOf(v, v.Float64Values())
	case *array.Decimal128:
		for row, n := range v.Values() {
			if size := math.Abs(unscaled(n)); size > peak && v.IsValid(row) {
				peak = size
			}
		}
		return peak / unitOf(v)
	}
	return 0
}

func peakOf[T int32 | int64 | float32 | float64](values arrow.Array, all []T) (peak float64) {
	for row, value := range all {
		if size := math.Abs(float64(value)); size > peak && size <= math.MaxFloat64 && values.IsValid(row) {
			peak = size
		}
	}
	return peak
}

func (c *Column) gather(values arrow.Array, rows []int) {
	if c.Class == Text {
		c.gatherText(values, rows)
		return
	}
	read, nullable := Numbers(values), values.NullN() > 0
	for _, row := range rows {
		value := read(row)
		if nullable && values.IsNull(row) || math.IsInf(value, 0) {
			value = math.NaN()
		}
		c.Values = append(c.Values, value)
	}
}

func (c *Column) gatherText(values arrow.Array, rows []int) {
	read := values.ValueStr
	switch v := values.(type) {
	case *array.String:
		read = v.Value
	case *array.Boolean:
		read = func(row int) string { return strconv.FormatBool(v.Value(row)) }
	}
	for _, row := range rows {
		hash, shape, text := math.NaN(), Shape(0), read(row)
		if values.IsValid(row) && strings.TrimSpace(text) != "" {
			hash, shape = hashOf(text), shapeOf(text)
		}
		c.Values, c.shapes, c.sizes = append(c.Values, hash), append(c.shapes, shape), append(c.sizes, float64(len(text)))
	}
}
