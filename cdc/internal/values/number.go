package values

import (
	"errors"
	"math"
	"strconv"
	"strings"
)

// number is ±(whole followed by fraction) × 10^exponent. Its digits neither start
// nor end with a zero, so zero has none.
type number struct {
	negative        bool
	whole, fraction string
	exponent        int
}

func (n number) digits() int { return len(n.whole) + len(n.fraction) }

func (n number) equal(other number) bool {
	return n.negative == other.negative && n.exponent == other.exponent && n.whole+n.fraction == other.whole+other.fraction
}

func cutSign(text string) (negative bool, rest string) {
	if text != "" && (text[0] == '-' || text[0] == '+') {
		return text[0] == '-', text[1:]
	}
	return false, text
}

func cutDigits(text string) (digits, rest string) {
	i := 0
	for i < len(text) && text[i]-'0' <= 9 {
		i++
	}
	return text[:i], text[i:]
}

func scanNumber(text string) (n number, err error) {
	n.negative, text = cutSign(strings.TrimSpace(text))
	n.whole, text = cutDigits(text)
	if text != "" && text[0] == '.' {
		n.fraction, text = cutDigits(text[1:])
	}
	if n.digits() == 0 {
		return n, ErrNumber
	}
	if text != "" {
		negative, rest := cutSign(text[1:])
		digits, rest := cutDigits(rest)
		if text[0]|0x20 != 'e' || digits == "" || rest != "" {
			return n, ErrNumber
		}
		for i := range len(digits) {
			n.exponent = min(n.exponent*10+int(digits[i]-'0'), 1<<40) // No text is long enough to make up for more.
		}
		if negative {
			n.exponent = -n.exponent
		}
	}
	n.fraction = strings.TrimRight(n.fraction, "0")
	n.exponent -= len(n.fraction)
	if n.whole = strings.TrimLeft(n.whole, "0"); n.whole == "" {
		if n.fraction = strings.TrimLeft(n.fraction, "0"); n.fraction == "" {
			return number{}, nil
		}
	} else if n.fraction == "" {
		whole := strings.TrimRight(n.whole, "0")
		n.whole, n.exponent = whole, n.exponent+len(n.whole)-len(whole)
	}
	return n, nil
}

// ParseLong reads a whole number, which may be spelled as 12, 12.0 or 1.2e1.
func ParseLong(text string) (int64, error) {
	if value, ok := parsePlain(text, wordDigits-1, 0); ok {
		return value, nil
	}
	return parseScaled(text, 0)
}

// parseScaled returns the number times 10^scale.
func parseScaled(text string, scale int) (int64, error) {
	n, err := scanNumber(text)
	if err != nil {
		return 0, err
	}
	value, err := n.decimal(MaxPrecision, scale)
	if err != nil {
		return 0, err
	}
	return Long(value)
}

// ParseInt is [ParseLong] for 32 bits.
func ParseInt(text string) (int32, error) {
	value, err := ParseLong(text)
	if err != nil {
		return 0, err
	}
	return Int(value)
}

// Int narrows a long.
func Int(value int64) (int32, error) {
	if value != int64(int32(value)) {
		return 0, ErrRange
	}
	return int32(value), nil
}

// ParseFloat reads a number of 32 or 64 bits, NaN or Infinity. Digits count as lost
// if the result, printed with as many as the text has, shows other ones.
func ParseFloat(text string, bits int) (float64, error) {
	text = strings.TrimSpace(text)
	n, err := scanNumber(text)
	value, failure := strconv.ParseFloat(text, bits)
	switch {
	case err != nil && failure == nil && (math.IsNaN(value) || math.IsInf(value, 0)):
		return value, nil
	case err != nil:
		return 0, err
	case failure != nil || value == 0 && n.digits() > 0:
		return 0, ErrRange
	case bits == 64 && n.digits() <= 15 && n.exponent > -300, n.digits() <= 6 && n.exponent > -37:
		return value, nil // So few digits always survive.
	}
	const mostDigits = 767 // Of any double, printed in full.
	for _, decimals := range [...]int{-1, min(n.digits(), mostDigits) - 1} {
		if printed, _ := scanNumber(strconv.FormatFloat(value, 'e', decimals, bits)); printed.equal(n) {
			return value, nil
		}
	}
	return 0, ErrDigits
}

// NearestDouble is [ParseFloat] for a caller that has been asked to round.
func NearestDouble(text string) (float64, error) {
	value, err := ParseFloat(text, 64)
	if errors.Is(err, ErrDigits) {
		value, _ = strconv.ParseFloat(strings.TrimSpace(text), 64) // It is a number, and in range.
		return value, nil
	}
	return value, err
}

// AppendFloat writes the shortest digits that give the value back, with an exponent
// only where JSON encoders use one.
func AppendFloat(to []byte, value float64, bits int) []byte {
	switch size := math.Abs(value); {
	case math.IsInf(value, 1):
		return append(to, "Infinity"...)
	case math.IsInf(value, -1):
		return append(to, "-Infinity"...)
	case size != 0 && (size < 1e-6 || size >= 1e21):
		return strconv.AppendFloat(to, value, 'e', -1, bits)
	}
	return strconv.AppendFloat(to, value, 'f', -1, bits)
}

// ParseBoolean reads true, t, yes, y, on, 1 and their opposites, in any case.
func ParseBoolean(text string) (bool, error) {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "true", "t", "yes", "y", "on", "1":
		return true, nil
	case "false", "f", "no", "n", "off", "0":
		return false, nil
	}
	return false, ErrBoolean
}
