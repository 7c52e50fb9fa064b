package ddl

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/weir/weir/cdc/mysql/internal/tabledef"
)

var (
	plainNumber     = regexp.MustCompile(`^([+-]?)(\d*)(?:\.(\d*))?$`)
	canonicalNumber = regexp.MustCompile(`^(0|-?[1-9]\d{0,17})(\.\d{1,18})?$`)
	plainDateTime   = regexp.MustCompile(`^(\d{4})-(\d\d?)-(\d\d?)(?:[ T](\d\d?):(\d\d?)(?::(\d\d?)(?:\.(\d*))?)?)?$`)
	plainTime       = regexp.MustCompile(`^(-?)(\d{1,3}):(\d\d?)(?::(\d\d?)(?:\.(\d*))?)?$`)
)

// fill returns what old rows hold in an added column, which is nil for NULL, or
// else why that is not known.
func fill(c tabledef.Column, value literal, s Session) (cell []byte, why string) {
	emptyString := value.kind == literalText && value.text == ""
	switch {
	case c.Generated != "":
		return nil, "was added with computed values"
	case c.AutoIncrement:
		return nil, "was added with AUTO_INCREMENT"
	case value.kind == literalExpression:
		return nil, "was added with a default that is an expression"
	case emptyString && s.MariaDB && s.has(modeEmptyStringIsNull),
		emptyString && !s.MariaDB && (largeCapacity(c.Type) > 0 || c.Type == "json"): // MySQL ignores this default.
		value = literal{}
	}
	var text string
	var sure bool
	switch {
	case value.kind != literalAbsent && value.kind != literalNull:
		text, sure = stored(c, value)
	case c.NotNull:
		text, sure = implicitDefault(c)
	default:
		return nil, ""
	}
	if !sure {
		return nil, "was added with a default whose stored value is not certain"
	}
	return append([]byte{}, text...), ""
}

func implicitDefault(c tabledef.Column) (string, bool) {
	switch {
	case c.Type == "enum":
		return c.Labels[0], !c.LabelsLossy || !strings.Contains(c.Labels[0], "?")
	case c.Type == "json":
		return "null", true
	case c.Type == "set", isString(c):
		return stored(c, literal{kind: literalText})
	}
	return stored(c, literal{literalNumber, "0"})
}

// stored returns a literal as a column would show it, where that is sure.
func stored(c tabledef.Column, value literal) (string, bool) {
	switch of := familyOf(c.Type); {
	case isExactNumber(c), of == familyFloat:
		return storedNumber(c, value)
	case of == familyTemporal:
		return storedTime(c, value)
	case c.Type == "year":
		year, err := strconv.Atoi(value.text)
		zero := value == literal{literalNumber, "0"} || value.text == "0000"
		return fmt.Sprintf("%04d", year), value.kind != literalBytes && err == nil && (zero || 1901 <= year && year <= 2155)
	case c.Type == "bit":
		return storedBits(c, value)
	case of == familyLabels:
		return storedLabels(c, value)
	case isString(c):
		return storedString(c, value)
	}
	return "", false
}

func storedNumber(c tabledef.Column, value literal) (string, bool) {
	if value.kind == literalBytes {
		// Only one byte is read as the same number by every server and type.
		if len(value.text) != 1 || isDigit(value.text[0]) {
			return "", false
		}
		value.text = strconv.Itoa(int(value.text[0]))
	}
	parts := plainNumber.FindStringSubmatch(value.text)
	if parts == nil || parts[2]+parts[3] == "" {
		return "", false
	}
	sign, whole, fraction := strings.TrimPrefix(parts[1], "+"), strings.TrimLeft(parts[2], "0"), strings.TrimRight(parts[3], "0")
	if whole+fraction == "" && sign != "" {
		return "", false
	}
	scale := c.Scale
	if familyOf(c.Type) == familyFloat {
		if c.Length == 0 {
			scale = len(fraction)
		}
		// Beyond these digits a value is rounded or shown with an exponent.
		exactDigits := map[string]int{"float": 6, "double": 15}[c.Type]
		if len(whole)+scale > exactDigits && whole+fraction != "" {
			return "", false
		}
	}
	digits, exact := fractionAt(fraction, scale)
	return sign + cmp.Or(whole, "0") + digits, exact
}

// fractionAt spells the point and the digits after it, unless that would round them.
func fractionAt(digits string, scale int) (string, bool) {
	const maxScale = 38
	digits = strings.TrimRight(digits, "0")
	if len(digits) > scale || scale > maxScale {
		return "", false
	}
	if scale == 0 {
		return "", true
	}
	return "." + digits + strings.Repeat("0", scale-len(digits)), true
}

func storedTime(c tabledef.Column, value literal) (string, bool) {
	const zeroDate = "0000-00-00"
	if value == (literal{literalNumber, "0"}) {
		if value.text = zeroDate; c.Type == "time" {
			value.text = "0:0"
		}
	}
	if value.kind == literalBytes {
		return "", false
	}
	if c.Type == "time" {
		parts := plainTime.FindStringSubmatch(value.text)
		if parts == nil {
			return "", false
		}
		fraction, exact := fractionAt(parts[5], c.Scale)
		clock := fmt.Sprintf("%02s:%02s:%02s%s", strings.TrimLeft(parts[2], "0"), parts[3], parts[4], fraction)
		negativeZero := parts[1] != "" && strings.Trim(clock, "0:.") == ""
		return parts[1] + clock, exact && !negativeZero
	}
	parts := plainDateTime.FindStringSubmatch(value.text)
	if parts == nil {
		return "", false
	}
	date := fmt.Sprintf("%s-%02s-%02s", parts[1], parts[2], parts[3])
	fraction, exact := fractionAt(parts[7], c.Scale)
	if c.Type == "date" {
		return date, exact
	}
	// The instant that a TIMESTAMP literal means depends on the session's zone.
	return fmt.Sprintf("%s %02s:%02s:%02s%s", date, parts[4], parts[5], parts[6], fraction),
		exact && (c.Type != "timestamp" || date == zeroDate)
}

func storedBits(c tabledef.Column, value literal) (string, bool) {
	raw := []byte(value.text)
	if value.kind == literalNumber {
		n, err := strconv.ParseUint(value.text, 10, 64)
		if err != nil {
			return "", false
		}
		raw = binary.BigEndian.AppendUint64(nil, n)
	}
	raw = bytes.TrimLeft(raw, "\x00")
	size := (c.Length + 7) / 8
	if len(raw) > size || size > 8 || value.kind == literalText && !isASCII(value.text) {
		return "", false
	}
	return strings.Repeat("\x00", size-len(raw)) + string(raw), true
}

func storedString(c tabledef.Column, value literal) (string, bool) {
	const maxPadded = 255
	text, sure := value.text, value.kind != literalNumber || canonicalNumber.MatchString(value.text)
	if familyOf(c.Type) == familyBinary {
		// Other characters are stored in the client's character set, which is not known.
		sure = sure && (value.kind == literalBytes || isASCII(text))
		if c.Type == "binary" && len(text) < c.Length && c.Length <= maxPadded {
			text += strings.Repeat("\x00", c.Length-len(text))
		}
		return text, sure && len(text) <= max(c.Length, largeCapacity(c.Type))
	}
	if value.kind == literalBytes {
		text, sure = decode(c.Charset, text)
	}
	if c.Type == "char" {
		text = strings.TrimRight(text, " ")
	}
	characters := repertoire{charset: c.Charset}
	held := !strings.ContainsFunc(text, func(r rune) bool { return !characters.has(r) })
	return text, sure && held && utf8.RuneCountInString(text) <= max(c.Length, largeCapacity(c.Type))
}

func storedLabels(c tabledef.Column, value literal) (string, bool) {
	if value.kind != literalText || c.LabelsLossy && value.text != "" {
		return "", false
	}
	members := []string{value.text}
	if c.Type == "set" {
		if value.text == "" {
			return "", true
		}
		members = strings.Split(value.text, ",")
	}
	var places []int
	for _, member := range members {
		alike := func(label string) bool { return strings.EqualFold(label, member) }
		place := slices.IndexFunc(c.Labels, alike)
		// Between labels that differ only in case, the collation decides.
		if place < 0 || slices.ContainsFunc(c.Labels[place+1:], alike) {
			return "", false
		}
		places = append(places, place)
	}
	slices.Sort(places)
	var labels []string
	for _, place := range slices.Compact(places) {
		labels = append(labels, c.Labels[place])
	}
	return strings.Join(labels, ","), true
}
