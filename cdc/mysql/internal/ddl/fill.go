package ddl

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"net/netip"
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
	plainUUID       = regexp.MustCompile(`^[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}$`)
)

// fill returns what old rows hold in an added column, which is nil for NULL, or
// else why that is not known.
func fill(c tabledef.Column, spec columnSpec, s Session) (cell []byte, why string) {
	value := spec.defaultValue
	emptyString := value.kind == literalText && value.text == ""
	switch {
	case c.Generated != "":
		return nil, "was added with computed values"
	case c.AutoIncrement:
		return nil, "was added with AUTO_INCREMENT"
	case value.kind == literalExpression:
		return nil, "was added with a default that is an expression"
	case emptyString && s.MariaDB && s.has(modeEmptyStringIsNull),
		emptyString && !s.MariaDB && !spec.enclosedDefault && (largeCapacity(c.Type) > 0 || c.Type == "json"): // MySQL ignores this default.
		value = literal{}
	}
	var text string
	var sure bool
	switch {
	case value.kind == literalNow:
		text, sure = storedNow(c, value, s)
	case value.kind == literalText && value.text != "" && mayRepeatLabels(c, s):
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

// mayRepeatLabels reports whether the collation may hold two labels equal, such as e and é.
// The server then stores the first for either. In strict mode it refuses such a column.
func mayRepeatLabels(c tabledef.Column, s Session) bool {
	beyondASCII := func(r rune) bool { return r < ' ' || r > '~' }
	return !s.has(modeStrictAllTables|modeStrictTransTables) && len(c.Labels) > 1 && strings.ContainsFunc(strings.Join(c.Labels, ""), beyondASCII)
}

func implicitDefault(c tabledef.Column) (string, bool) {
	switch {
	case c.Type == "enum":
		return c.Labels[0], !c.LabelsLossy || !strings.Contains(c.Labels[0], "?")
	case c.Type == "json":
		return "null", true
	case c.Type == "uuid", c.Type == "inet4", c.Type == "inet6":
		return map[string]string{"uuid": "00000000-0000-0000-0000-000000000000", "inet4": "0.0.0.0", "inet6": "::"}[c.Type], true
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
	case value.kind != literalText:
		return "", false
	case c.Type == "json":
		return value.text, slices.Contains([]string{"[]", "{}", "null"}, value.text)
	case c.Type == "uuid":
		return strings.ToLower(value.text), plainUUID.MatchString(value.text)
	case c.Type == "inet4", c.Type == "inet6":
		address, err := netip.ParseAddr(value.text)
		return address.String(), err == nil && (c.Type == "inet4" && address.Is4() || value.text == "::" || value.text == "::1")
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
