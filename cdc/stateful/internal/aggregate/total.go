package aggregate

import (
	"fmt"
	"math"
	"math/big"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/stateful/internal/codec"
)

// total is an exact sum.
type total struct {
	// digits and scale are the sum of the integers, the decimals, and the doubles that are too large for parts.
	digits big.Int
	scale  int
	// parts add up to the sum of the other finite doubles, and do not overlap (Shewchuk's expansion).
	parts []float64
	// special is the sum of the infinities and NaNs.
	special float64
	term    big.Int
}

// hugeFloat is where doubles are whole numbers, and far enough from the largest that no count of smaller ones overflows.
const hugeFloat = 0x1p900

func tenTo(exponent int) *big.Int {
	return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(exponent)), nil)
}

func (t *total) add(v codec.Value) {
	switch low := int64(v.Number.LowBits()); {
	case v.Tag != codec.Float && v.Number.HighBits() == low>>63:
		t.addDigits(t.term.SetInt64(low), v.Scale)
	case v.Tag != codec.Float:
		t.addDigits(v.Number.BigInt(), v.Scale)
	case math.Abs(v.Float) < hugeFloat:
		t.addFloat(v.Float)
	case math.IsNaN(v.Float) || math.IsInf(v.Float, 0):
		t.special += v.Float
	default:
		whole, _ := big.NewFloat(v.Float).Int(nil)
		t.addDigits(whole, 0)
	}
}

func (t *total) addDigits(digits *big.Int, scale int) {
	if scale > t.scale {
		t.digits.Mul(&t.digits, tenTo(scale-t.scale))
		t.scale = scale
	} else if scale < t.scale {
		digits.Mul(digits, tenTo(t.scale-scale))
	}
	t.digits.Add(&t.digits, digits)
}

func (t *total) addFloat(x float64) {
	kept := t.parts[:0]
	for _, y := range t.parts {
		if math.Abs(x) < math.Abs(y) {
			x, y = y, x
		}
		high := x + y
		if low := y - (high - x); low != 0 {
			kept = append(kept, low)
		}
		x = high
	}
	kept = append(kept, x)
	t.parts = kept
}

// over returns the total divided by a count.
func (t *total) over(count int64, as cdc.Type) (any, error) {
	switch {
	case t.special != 0:
		return t.special, nil
	case as.Kind == cdc.Long && t.digits.IsInt64():
		return t.digits.Int64(), nil
	}
	value := new(big.Rat).SetFrac(&t.digits, tenTo(t.scale))
	for _, part := range t.parts {
		value.Add(value, new(big.Rat).SetFloat64(part))
	}
	return convert(value.Quo(value, big.NewRat(count, 1)), as)
}

func convert(value *big.Rat, to cdc.Type) (any, error) {
	if to.Kind == cdc.Double {
		if near, _ := value.Float64(); !math.IsInf(near, 0) {
			return near, nil
		}
	} else if to.Kind == cdc.Decimal {
		if value.Mul(value, new(big.Rat).SetInt(tenTo(to.Scale))); value.IsInt() && value.Num().CmpAbs(tenTo(to.Precision)) < 0 {
			return decimal128.FromBigInt(value.Num()), nil
		}
	}
	return nil, fmt.Errorf("the result is out of range for %s", to)
}
