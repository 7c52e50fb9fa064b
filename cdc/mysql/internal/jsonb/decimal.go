package jsonb

// MySQL stores a decimal, in JSON and in a column alike, as big-endian groups of
// nine digits counted outwards from the point, with shorter groups at the ends.
// The first bit is flipped, and all bits are flipped in a negative number.

const (
	groupDigits = 9
	// maxDigits is the room in the server's own arithmetic.
	maxDigits = 81
)

// DecimalGroup is a run of digits that is stored as one number.
type DecimalGroup struct {
	Digits, Bytes int
	// Limit is ten to the power of Digits.
	Limit uint64
}

// AppendDecimalGroups appends the groups of a decimal type, in stored order.
func AppendDecimalGroups(groups []DecimalGroup, precision, scale int) []DecimalGroup {
	add := func(digits int) {
		if digits > 0 {
			limits := [...]uint64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9}
			groups = append(groups, DecimalGroup{digits, min((digits+1)/2, 4), limits[digits]})
		}
	}
	whole := precision - scale
	add(whole % groupDigits)
	for range whole/groupDigits + scale/groupDigits {
		add(groupDigits)
	}
	add(scale % groupDigits)
	return groups
}

// AppendDecimal appends the digits of a stored decimal, with scale after the point.
func AppendDecimal(dst, data []byte, precision, scale int) ([]byte, error) {
	if precision > maxDigits || scale > precision || len(data) == 0 {
		return dst, ErrCorrupt
	}
	var flip byte
	if data[0] < 0x80 {
		flip = 0xFF
	}
	var digits [maxDigits]byte
	end, first, zero := 0, byte(0x80), true
	for _, group := range AppendDecimalGroups(make([]DecimalGroup, 0, maxDigits/groupDigits+2), precision, scale) {
		if len(data) < group.Bytes {
			return dst, ErrCorrupt
		}
		var n uint64
		for _, b := range data[:group.Bytes] {
			n, first = n<<8|uint64(b^flip^first), 0
		}
		if n >= group.Limit {
			return dst, ErrCorrupt
		}
		data, end, zero = data[group.Bytes:], end+group.Digits, zero && n == 0
		for i := 1; i <= group.Digits; i++ {
			digits[end-i], n = '0'+byte(n%10), n/10
		}
	}
	return AppendDigits(dst, flip != 0 && !zero, digits[:precision-scale], digits[precision-scale:precision]), nil
}

// AppendDigits spells a decimal without needless leading zeros.
func AppendDigits(dst []byte, negative bool, whole, fraction []byte) []byte {
	if negative {
		dst = append(dst, '-')
	}
	for len(whole) > 0 && whole[0] == '0' {
		whole = whole[1:]
	}
	if dst = append(dst, whole...); len(whole) == 0 {
		dst = append(dst, '0')
	}
	if len(fraction) > 0 {
		dst = append(append(dst, '.'), fraction...)
	}
	return dst
}
