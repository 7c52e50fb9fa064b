package expr

import (
	"cmp"
	"math"
	"math/big"
	"strconv"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/internal/values"
)

func tenTo(exponent int) *big.Int {
	if exponent <= values.MaxPrecision {
		return decimal128.GetScaleMultiplier(exponent).BigInt()
	}
	return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(exponent)), nil)
}

func shifted(value decimal128.Num, digits int) *big.Int {
	return new(big.Int).Mul(value.BigInt(), tenTo(digits))
}

func narrow(value *big.Int, to cdc.Type) (decimal128.Num, error) {
	if value.CmpAbs(tenTo(to.Precision)) >= 0 {
		return decimal128.Num{}, values.ErrRange
	}
	return decimal128.FromBigInt(value), nil
}

func nearestDouble(value decimal128.Num, scale int) float64 {
	near, _ := strconv.ParseFloat(string(values.AppendDecimal(nil, value, scale)), 64) // Every decimal is in range.
	return near
}

func compareDecimals(x decimal128.Num, xScale int, y decimal128.Num, yScale int) int {
	if xScale > yScale {
		return -compareDecimals(y, yScale, x, xScale)
	}
	aligned, err := values.Rescale(x, xScale, values.MaxPrecision, yScale)
	if err != nil {
		return x.Sign() // It is further from zero than y can be.
	}
	return aligned.Cmp(y)
}

func addDecimals(a, b node, subtract bool) (node, error) {
	scale := max(a.of.Scale, b.of.Scale)
	of := decimalType(max(wholeDigits(a), wholeDigits(b))+1+scale, scale)
	return binary(of, a, b, func(first, second any) (decimal128.Num, error) {
		x, y := unscaled(first), unscaled(second)
		if subtract {
			y = y.Negate()
		}
		return addUnscaled(x, a.of.Scale, y, b.of.Scale, of)
	})
}

func addUnscaled(x decimal128.Num, xScale int, y decimal128.Num, yScale int, of cdc.Type) (decimal128.Num, error) {
	left, err := values.Rescale(x, xScale, values.MaxPrecision, of.Scale)
	right, other := values.Rescale(y, yScale, values.MaxPrecision, of.Scale)
	if err != nil || other != nil { // The sum may fit though an operand does not.
		return narrow(new(big.Int).Add(shifted(x, of.Scale-xScale), shifted(y, of.Scale-yScale)), of)
	}
	// A sum that wraps around 128 bits still has more than 38 digits.
	return values.Rescale(left.Add(right), 0, of.Precision, 0)
}

func multiplyDecimals(a, b node) (node, error) {
	scale := a.of.Scale + b.of.Scale
	if scale > values.MaxPrecision {
		return node{}, problemf("round() an operand, or the product", "a product would have %d digits after the point, and a decimal has at most %d", scale, values.MaxPrecision)
	}
	of := decimalType(wholeDigits(a)+wholeDigits(b)+scale, scale)
	return binary(of, a, b, func(x, y any) (decimal128.Num, error) { return values.Multiply(unscaled(x), unscaled(y), of.Precision) })
}

// divideExactly takes only a constant divisor, such as 100 or 8, by which every quotient ends.
func divideExactly(a, b node) (node, error) {
	if b.value != nil {
		if unscaled(b.value).Sign() == 0 {
			return node{}, problemf("correct the constant", "the expression divides by zero")
		}
		inverse := new(big.Rat).SetFrac(tenTo(b.of.Scale), unscaled(b.value).BigInt())
		if scale, ends := inverse.FloatPrec(); ends && scale <= values.MaxPrecision {
			if factor, err := values.ParseDecimal(inverse.FloatString(scale), values.MaxPrecision, scale); err == nil {
				return multiplyDecimals(a, constant(decimalType(digitsOf(factor), scale), factor))
			}
		}
	}
	return node{}, problemf("write round(a / b, 2) for a decimal, div(a, b) for a whole number, or double(a) / double(b)",
		"a quotient of %s and %s may have no last digit", a.of, b.of)
}

// rounding says whether a result that is not exact goes away from zero.
// half compares what is cut off with a half, and odd is about the last digit that is kept.
type rounding func(negative, odd bool, half int) bool

func roundingOf(mode string) rounding {
	return map[string]rounding{
		"half_up":   func(_, _ bool, half int) bool { return half >= 0 },
		"half_down": func(_, _ bool, half int) bool { return half > 0 },
		"half_even": func(_, odd bool, half int) bool { return half > 0 || half == 0 && odd },
		"up":        func(_, _ bool, _ int) bool { return true },
		"down":      func(_, _ bool, _ int) bool { return false },
		"ceiling":   func(negative, _ bool, _ int) bool { return !negative },
		"floor":     func(negative, _ bool, _ int) bool { return negative },
	}[mode]
}

// quotient rounds x × 10^exponent / y to a whole number. It changes x and y.
func (away rounding) quotient(x, y *big.Int, exponent int) *big.Int {
	if exponent > 0 {
		x.Mul(x, tenTo(exponent))
	} else {
		y.Mul(y, tenTo(-exponent))
	}
	sign := x.Sign() * y.Sign()
	whole, rest := x.QuoRem(x, y, new(big.Int))
	if rest.Sign() != 0 && away(sign < 0, whole.Bit(0) == 1, rest.Lsh(rest, 1).CmpAbs(y)) {
		whole.Add(whole, big.NewInt(int64(sign)))
	}
	return whole
}

// rounded rounds a, a × b or a / b once, from its exact value. A negative scale rounds to tens, hundreds and so on.
func rounded(a node, operator string, b node, scale int, away rounding) (node, error) {
	digits, exponent := wholeDigits(a)+b.of.Scale, b.of.Scale-a.of.Scale
	if operator == operators.Multiply {
		digits, exponent = wholeDigits(a)+wholeDigits(b), -a.of.Scale-b.of.Scale
	}
	of := decimalType(max(digits, -scale)+1+max(scale, 0), max(scale, 0))
	return binary(of, a, b, func(first, second any) (decimal128.Num, error) {
		x, y := unscaled(first).BigInt(), unscaled(second).BigInt()
		if operator == operators.Multiply {
			x.Mul(x, y)
			y.SetInt64(1)
		} else if y.Sign() == 0 {
			return decimal128.Num{}, errByZero
		}
		whole := away.quotient(x, y, exponent+scale)
		return narrow(whole.Mul(whole, tenTo(of.Scale-scale)), of)
	})
}

// roundDouble rounds the digits that a double prints as.
func roundDouble(n node, scale int, away rounding) (node, error) {
	of := decimalType(values.MaxPrecision, max(scale, 0))
	return unary(of, n, func(v float64) (decimal128.Num, error) {
		if math.IsNaN(v) || math.IsInf(v, 0) {
			return decimal128.Num{}, values.ErrRange
		}
		coefficient, exponent, _ := values.ParseExact(floatText(v, n.of)) // It has at most 17 digits.
		whole := away.quotient(coefficient.BigInt(), big.NewInt(1), exponent+scale)
		return narrow(whole.Mul(whole, tenTo(of.Scale-scale)), of)
	})
}

func roundNumber(n node, scale int, away rounding) (node, error) {
	switch {
	case isFloat(n.of):
		return roundDouble(n, scale, away)
	case isExact(n.of):
		return rounded(n, operators.Divide, constant(longType, int64(1)), scale, away)
	}
	return node{}, errArguments
}

// round is round(x, scale, mode). It looks into x, since a quotient has no type until it is rounded.
func (c *compiler) round(e ast.Expr, exprs []ast.Expr) (node, error) {
	if len(exprs) < 1 || len(exprs) > 3 {
		return node{}, problemf("write round(x), round(x, 2) or round(x, 2, 'half_even')", "round() has %d arguments", len(exprs))
	}
	options, err := c.all(exprs[1:])
	if err != nil {
		return node{}, err
	}
	options = append(options, []node{constant(longType, int64(0)), constant(stringType, "half_up")}[len(options):]...)
	scale, err := literal[int64](options[0], "the scale of round()")
	mode, other := literal[string](options[1], "the mode of round()")
	away := roundingOf(mode)
	switch {
	case err != nil || other != nil:
		return node{}, cmp.Or(err, other)
	case scale < -values.MaxPrecision || scale > values.MaxPrecision:
		return node{}, problemf("write one from -38 to 38", "round() has the scale %d", scale)
	case away == nil:
		return node{}, problemf("write half_up, half_down, half_even, up, down, ceiling or floor", "%q is not a mode of round()", mode)
	}
	var x node
	if operator := exprs[0].AsCall().FunctionName(); operator == operators.Divide || operator == operators.Multiply {
		var pair []node
		if pair, err = c.all(exprs[0].AsCall().Args()); err != nil {
			return node{}, err
		}
		if isExact(pair[0].of) && isExact(pair[1].of) {
			return rounded(pair[0], operator, pair[1], int(scale), away)
		}
		x, err = c.apply(exprs[0], operator, pair)
	} else {
		x, err = c.compile(exprs[0])
	}
	if err != nil {
		return node{}, err
	}
	n, err := roundNumber(x, int(scale), away)
	return n, c.explain(e, "round", []node{x}, err)
}

// roundWhole keeps a double a double, and an integer an integer.
func roundWhole(mode string, ofFloat func(float64) float64) function {
	return func(args []node) (node, error) {
		switch {
		case isFloat(args[0].of):
			return ofDouble(ofFloat)(args)
		case isInteger(args[0].of):
			return args[0], nil
		}
		return roundNumber(args[0], 0, roundingOf(mode))
	}
}

func wholeQuotient(args []node) (node, error) {
	if !isExact(args[0].of) || !isExact(args[1].of) {
		return node{}, errArguments
	}
	n, err := rounded(args[0], operators.Divide, args[1], 0, roundingOf("down"))
	if err != nil {
		return node{}, err
	}
	return toLong([]node{n})
}
