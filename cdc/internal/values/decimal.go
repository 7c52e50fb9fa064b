package values

import (
	"math/bits"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
)

// MaxPrecision is the most digits that a decimal has.
const MaxPrecision = 38

// wordDigits is the most digits that always fit 64 bits without a sign.
const wordDigits = 19

func powerOfTen(exponent int) decimal128.Num { return decimal128.GetScaleMultiplier(exponent) }

// magnitude is right for the lowest 128-bit number too, since it has no sign.
func magnitude(value decimal128.Num) (high, low uint64, negative bool) {
	if negative = value.HighBits() < 0; negative {
		value = value.Negate()
	}
	return uint64(value.HighBits()), value.LowBits(), negative
}

func signed(high, low uint64, negative bool, precision int) (decimal128.Num, error) {
	limit := powerOfTen(precision)
	if top := uint64(limit.HighBits()); high > top || high == top && low >= limit.LowBits() {
		return decimal128.Num{}, ErrRange
	}
	if negative {
		return decimal128.New(int64(high), low).Negate(), nil
	}
	return decimal128.New(int64(high), low), nil
}

// Multiply returns the product of two unscaled values, if it has at most precision digits.
func Multiply(a, b decimal128.Num, precision int) (decimal128.Num, error) {
	aHigh, aLow, aNegative := magnitude(a)
	bHigh, bLow, bNegative := magnitude(b)
	high, low := bits.Mul64(aLow, bLow)
	if aHigh|bHigh != 0 {
		if aHigh == 0 {
			aHigh, bHigh, bLow = bHigh, 0, aLow
		}
		over, cross := bits.Mul64(aHigh, bLow)
		var carry uint64
		if high, carry = bits.Add64(high, cross, 0); bHigh|over|carry != 0 {
			return decimal128.Num{}, ErrRange
		}
	}
	return signed(high, low, aNegative != bNegative, precision)
}

func divide(high, low, by uint64) (quotientHigh, quotientLow, rest uint64) {
	if high == 0 {
		return 0, low / by, low % by
	}
	quotientLow, rest = bits.Div64(high%by, low, by)
	return high / by, quotientLow, rest
}

// Rescale moves an unscaled value from one scale to another.
func Rescale(value decimal128.Num, from, precision, scale int) (decimal128.Num, error) {
	if scale > from {
		return Multiply(value, powerOfTen(scale-from), precision)
	}
	high, low, negative := magnitude(value)
	for left := from - scale; left > 0; left -= wordDigits {
		var rest uint64
		if high, low, rest = divide(high, low, powerOfTen(min(left, wordDigits)).LowBits()); rest != 0 {
			return decimal128.Num{}, ErrDigits
		}
	}
	return signed(high, low, negative, precision)
}

// Long narrows an unscaled value.
func Long(value decimal128.Num) (int64, error) {
	if low := int64(value.LowBits()); value.HighBits() == low>>63 {
		return low, nil
	}
	return 0, ErrRange
}

// ParseDecimal reads a number such as -12.50 or 1.25e3, and returns it times 10^scale.
func ParseDecimal(text string, precision, scale int) (decimal128.Num, error) {
	if value, ok := parsePlain(text, min(precision, wordDigits-1), scale); ok {
		return decimal128.FromI64(value), nil
	}
	n, err := scanNumber(text)
	if err != nil {
		return decimal128.Num{}, err
	}
	return n.decimal(precision, scale)
}

// parsePlain is the quick way for the usual text: digits and a point, which plainly fit.
func parsePlain(text string, precision, scale int) (value int64, ok bool) {
	negative, text := cutSign(text)
	digits, point := 0, -1
	for i := range len(text) {
		switch digit := text[i] - '0'; {
		case digit <= 9:
			value, digits = value*10+int64(digit), digits+1
		case text[i] == '.' && point < 0:
			point = digits
		default:
			return 0, false
		}
	}
	if point < 0 {
		point = digits
	}
	if digits == 0 || point+scale > precision || digits-point > scale {
		return 0, false
	}
	if negative {
		value = -value
	}
	return value * int64(powerOfTen(scale-(digits-point)).LowBits()), true
}

// ParseExact reads a number as coefficient × 10^exponent. The coefficient does not end in a zero, unless it is zero.
func ParseExact(text string) (coefficient decimal128.Num, exponent int, err error) {
	n, err := scanNumber(text)
	if err != nil {
		return coefficient, 0, err
	}
	coefficient, err = n.decimal(MaxPrecision, -n.exponent)
	return coefficient, n.exponent, err
}

func (n number) decimal(precision, scale int) (value decimal128.Num, err error) {
	zeros := n.exponent + scale
	switch {
	case n.digits() == 0:
		return value, nil
	case n.digits()+zeros > precision:
		return value, ErrRange
	case zeros < 0:
		return value, ErrDigits
	}
	var high, low uint64
	for _, part := range [...]string{n.whole, n.fraction} {
		for i := range len(part) {
			over, tenfold := bits.Mul64(low, 10)
			var carry uint64
			low, carry = bits.Add64(tenfold, uint64(part[i]-'0'), 0)
			high = high*10 + over + carry
		}
	}
	if value, err = signed(high, low, n.negative, precision); zeros == 0 {
		return value, err
	}
	return Multiply(value, powerOfTen(zeros), precision)
}

// AppendDecimal writes an unscaled value with all digits of its scale.
func AppendDecimal(to []byte, value decimal128.Num, scale int) []byte {
	const zeros = "00000000000000000000000000000000000000"
	high, low, negative := magnitude(value)
	if negative {
		to = append(to, '-')
	}
	var room, tailRoom [40]byte
	var digits []byte
	if high == 0 {
		digits = strconv.AppendUint(room[:0], low, 10)
	} else {
		_, head, rest := divide(high, low, 1e19)
		tail := strconv.AppendUint(tailRoom[:0], rest, 10)
		digits = append(append(strconv.AppendUint(room[:0], head, 10), zeros[:wordDigits-len(tail)]...), tail...)
	}
	switch point := len(digits) - scale; {
	case scale == 0:
		return append(to, digits...)
	case point <= 0:
		return append(append(append(to, "0."...), zeros[:-point]...), digits...)
	default:
		return append(append(append(to, digits[:point]...), '.'), digits[point:]...)
	}
}
