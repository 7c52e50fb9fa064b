package expr

import (
	"cmp"
	"errors"
	"math"
	"math/big"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/internal/values"
)

var errUndefined = errors.New("the result is not a number")

func addLongs(x, y int64) (int64, error) {
	if sum := x + y; (sum > x) == (y > 0) {
		return sum, nil
	}
	return 0, values.ErrRange
}

func subtractLongs(x, y int64) (int64, error) {
	if difference := x - y; (difference < x) == (y > 0) {
		return difference, nil
	}
	return 0, values.ErrRange
}

func multiplyLongs(x, y int64) (int64, error) {
	return values.Long(decimal128.FromI64(x).Mul(decimal128.FromI64(y)))
}

// operands gives a null the type of the other operand.
func operands(args []node) (a, b node) {
	a, b = args[0], args[1]
	if a.of == nullType {
		a.of = b.of
	} else if b.of == nullType {
		b.of = a.of
	}
	return a, b
}

// finite refuses a result that is not, unless an operand was not either.
func finite(result float64, operands ...float64) (float64, error) {
	odd := func(v float64) bool { return math.IsInf(v, 0) || math.IsNaN(v) }
	switch {
	case !odd(result) || slices.ContainsFunc(operands, odd):
		return result, nil
	case math.IsNaN(result):
		return 0, errUndefined
	}
	return 0, values.ErrRange
}

func ofDoubles(a, b node, f func(x, y float64) (float64, error)) (node, error) {
	pair, of, err := unify(a, b)
	if err != nil || !isFloat(of) {
		return node{}, cmp.Or(err, errArguments)
	}
	return binary(doubleType, pair[0], pair[1], f)
}

func add(args []node) (node, error) {
	switch a, b := operands(args); {
	case isInteger(a.of) && isInteger(b.of):
		return binary(longType, a, b, addLongs)
	case isExact(a.of) && isExact(b.of):
		return addDecimals(a, b, false)
	case a.of == b.of && isText(a.of):
		return binary(a.of, a, b, func(x, y string) (string, error) { return x + y, nil })
	case a.of == durationType && isTime(b.of):
		return shift(b, a, addLongs)
	case b.of == durationType:
		return shift(a, b, addLongs)
	case a.of.Kind == cdc.List:
		pair, of, err := unify(a, b)
		if err != nil {
			return node{}, err
		}
		return binary(of, pair[0], pair[1], func(x, y []any) ([]any, error) { return append(x[:len(x):len(x)], y...), nil })
	default:
		return ofDoubles(a, b, func(x, y float64) (float64, error) { return finite(x+y, x, y) })
	}
}

func subtract(args []node) (node, error) {
	switch a, b := operands(args); {
	case isInteger(a.of) && isInteger(b.of):
		return binary(longType, a, b, subtractLongs)
	case isExact(a.of) && isExact(b.of):
		return addDecimals(a, b, true)
	case isTime(a.of) && isTime(b.of):
		return binary(durationType, a, b, subtractLongs)
	case b.of == durationType:
		return shift(a, b, subtractLongs)
	default:
		return ofDoubles(a, b, func(x, y float64) (float64, error) { return finite(x-y, x, y) })
	}
}

func multiply(args []node) (node, error) {
	switch a, b := operands(args); {
	case isInteger(a.of) && isInteger(b.of):
		return binary(longType, a, b, multiplyLongs)
	case a.of == durationType && isInteger(b.of), isInteger(a.of) && b.of == durationType:
		return binary(durationType, a, b, multiplyLongs)
	case isExact(a.of) && isExact(b.of):
		return multiplyDecimals(a, b)
	default:
		return ofDoubles(a, b, func(x, y float64) (float64, error) { return finite(x*y, x, y) })
	}
}

func divide(args []node) (node, error) {
	a, b := operands(args)
	if isExact(a.of) && isExact(b.of) {
		return divideExactly(a, b)
	}
	return ofDoubles(a, b, func(x, y float64) (float64, error) {
		if y == 0 {
			return 0, errByZero
		}
		return finite(x/y, x, y)
	})
}

func remainder(args []node) (node, error) {
	a, b := operands(args)
	switch {
	case isInteger(a.of) && isInteger(b.of):
		return binary(longType, a, b, func(x, y int64) (int64, error) {
			if y == 0 {
				return 0, errByZero
			}
			return x % y, nil
		})
	case !isExact(a.of) || !isExact(b.of):
		return node{}, errArguments
	}
	scale := max(a.of.Scale, b.of.Scale)
	of := decimalType(min(wholeDigits(a), wholeDigits(b))+scale, scale)
	return binary(of, a, b, func(x, y any) (decimal128.Num, error) {
		if unscaled(y).Sign() == 0 {
			return decimal128.Num{}, errByZero
		}
		return narrow(new(big.Int).Rem(shifted(unscaled(x), scale-a.of.Scale), shifted(unscaled(y), scale-b.of.Scale)), of)
	})
}

func negate(args []node) (node, error) { return flip(args[0], func(int) bool { return true }) }

func absolute(args []node) (node, error) {
	return flip(args[0], func(sign int) bool { return sign < 0 })
}

// flip negates the values whose sign calls for it.
func flip(n node, when func(sign int) bool) (node, error) {
	of := n.of
	if isInteger(of) {
		of = longType
	} else if !isExact(of) && !isFloat(of) && of != durationType {
		return node{}, errArguments
	}
	return unary(of, n, func(value any) (any, error) {
		switch v := value.(type) {
		case int64:
			if when(cmp.Compare(v, 0)) {
				return subtractLongs(0, v)
			}
		case float64:
			if when(int(math.Copysign(1, v))) {
				return -v, nil
			}
		case decimal128.Num:
			if when(v.Sign()) {
				return v.Negate(), nil
			}
		}
		return value, nil
	})
}

// ofDouble is a function that has no exact result, and so takes any number as a double.
func ofDouble(f func(float64) float64) function {
	return func(args []node) (node, error) {
		x, err := numberAsDouble(args[0])
		if err != nil {
			return node{}, err
		}
		return unary(doubleType, x, func(v float64) (float64, error) { return finite(f(v), v) })
	}
}

func power(args []node) (node, error) {
	base, err := numberAsDouble(args[0])
	exponent, other := numberAsDouble(args[1])
	if err = cmp.Or(err, other); err != nil {
		return node{}, err
	}
	return binary(doubleType, base, exponent, func(x, y float64) (float64, error) { return finite(math.Pow(x, y), x, y) })
}
