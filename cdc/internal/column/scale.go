package column

import (
	"errors"
	"fmt"
	"math/big"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/internal/values"
)

// Factor is an exact number other than zero: coefficient × 10^exponent.
type Factor struct {
	coefficient decimal128.Num
	exponent    int
}

// ParseFactor reads a number that a decimal can hold.
func ParseFactor(text string) (Factor, error) {
	coefficient, exponent, err := values.ParseExact(text)
	switch {
	case err != nil:
		return Factor{}, err
	case coefficient.Sign() == 0:
		return Factor{}, errors.New("it is zero")
	}
	if _, err := values.ParseDecimal(text, values.MaxPrecision, min(max(0, -exponent), values.MaxPrecision)); err != nil {
		return Factor{}, err
	}
	return Factor{coefficient, exponent}, nil
}

// Scale multiplies exactly. Integers times a whole factor are longs. Any other result is
// the narrowest decimal that holds every product, or the widest that there is.
func Scale(from cdc.Type, factor Factor) (Kernel, cdc.Type, error) {
	precision, exact := map[cdc.Kind]int{cdc.Int: 10, cdc.Long: 19, cdc.Decimal: from.Precision}[from.Kind]
	if !exact {
		return nil, from, fmt.Errorf("%s cannot be scaled exactly", from)
	}
	to := cdc.Type{Kind: cdc.Decimal, Scale: max(0, from.Scale-factor.exponent)}
	if to.Scale > values.MaxPrecision {
		return nil, from, fmt.Errorf("the product would have %d digits after the point, and a decimal has at most %d", to.Scale, values.MaxPrecision)
	}
	by := factor.coefficient.IncreaseScaleBy(int32(max(0, factor.exponent-from.Scale)))
	largest := decimal128.GetMaxValue(int32(precision)).BigInt()
	digits := len(new(big.Int).Mul(largest, by.Abs().BigInt()).String())
	to.Precision = min(max(digits, to.Scale), values.MaxPrecision)

	if from.Kind == cdc.Decimal {
		if by == decimal128.FromI64(1) {
			return relabel(to.Arrow()), to, nil
		}
		if digits <= values.MaxPrecision {
			return multiplyDecimals(to.Arrow(), by), to, nil
		}
		return convert(to.Arrow(), func(v decimal128.Num) (decimal128.Num, error) { return values.Multiply(v, by, to.Precision) }), to, nil
	}
	if to.Scale == 0 {
		return chain(cast(from, longType), convert(longType.Arrow(), func(v int64) (int64, error) {
			product, err := values.Multiply(decimal128.FromI64(v), by, values.MaxPrecision)
			if err != nil {
				return 0, err
			}
			return values.Long(product)
		})), longType, nil
	}
	if digits <= values.MaxPrecision {
		return chain(cast(from, longType), multiplyLongs(to.Arrow(), by)), to, nil
	}
	return chain(cast(from, longType), convert(to.Arrow(), func(v int64) (decimal128.Num, error) {
		return values.Multiply(decimal128.FromI64(v), by, to.Precision)
	})), to, nil
}

// multiplyLongs and multiplyDecimals check nothing, so they are for a type that holds every product.
func multiplyLongs(to arrow.DataType, by decimal128.Num) Kernel {
	return func(in arrow.Array, _ Fail) arrow.Array {
		out := make([]decimal128.Num, in.Len())
		for row, value := range valuesOf[int64](in) {
			out[row] = decimal128.New(value>>63, uint64(value)).Mul(by)
		}
		return fixed(to, validityOf(in), out)
	}
}

func multiplyDecimals(to arrow.DataType, by decimal128.Num) Kernel {
	return func(in arrow.Array, _ Fail) arrow.Array {
		out := make([]decimal128.Num, in.Len())
		for row, value := range valuesOf[decimal128.Num](in) {
			out[row] = value.Mul(by)
		}
		return fixed(to, validityOf(in), out)
	}
}
