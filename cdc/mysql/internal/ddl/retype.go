package ddl

import (
	"math/big"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/weir/weir/cdc/mysql/internal/tabledef"
)

const (
	whyNarrowed = "was narrowed"
	whyRounded  = "was rounded"
	whyRetyped  = "changed to another kind of type"
)

// A retyping judges whether a column's new definition kept every value. In strict
// mode a value that does not fit fails the statement, so a logged one lost none
// that way. Rounding, and mostly the trimming of spaces, are not errors.
type retyping struct {
	session Session
	strict  bool
}

// rewrites says why values may have changed, or "" if they cannot have.
func (r retyping) rewrites(old, c tabledef.Column) string {
	switch {
	case c.AutoIncrement && !old.AutoIncrement:
		return "became AUTO_INCREMENT, which numbers zeros and NULLs"
	case c.NotNull && !old.NotNull && (!r.strict || c.Type == "timestamp" || c.AutoIncrement):
		return "became NOT NULL"
	case old.Virtual:
		return "is no longer computed"
	}
	from, to := familyOf(old.Type), familyOf(c.Type)
	switch {
	case sameType(old, c) && old.LabelsLossy == c.LabelsLossy, from == familySpatial && to == familySpatial:
		return ""
	case isExactNumber(old) && isExactNumber(c):
		return r.exactNumber(old, c)
	case from == familyFloat && to == familyFloat:
		return r.float(old, c)
	case to == familyText && (from == familyText || from == familyLabels):
		return r.text(old, c)
	case from == familyBinary && to == familyBinary:
		return r.binary(old, c)
	case old.Type != c.Type:
		return whyRetyped
	case from == familyLabels:
		return r.labels(old, c)
	case c.Scale < old.Scale:
		return whyRounded
	case c.Length < old.Length:
		return whyNarrowed
	}
	return ""
}

func isExactNumber(c tabledef.Column) bool {
	return familyOf(c.Type) == familyInteger || familyOf(c.Type) == familyDecimal
}

func (r retyping) exactNumber(old, c tabledef.Column) string {
	switch {
	case c.Scale < old.Scale:
		return whyRounded
	case r.strict:
		return ""
	case c.Unsigned && !old.Unsigned, largest(c).Cmp(largest(old)) < 0:
		return whyNarrowed
	}
	return ""
}

// largest returns the greatest whole number that a column holds.
func largest(c tabledef.Column) *big.Int {
	const maxDigits = 65
	base, exponent := 10, min(c.Length-c.Scale, maxDigits)
	if familyOf(c.Type) == familyInteger {
		base, exponent = 2, map[string]int{"tinyint": 7, "smallint": 15, "mediumint": 23, "int": 31, "bigint": 63}[c.Type]
		if c.Unsigned {
			exponent++
		}
	}
	limit := new(big.Int).Exp(big.NewInt(int64(base)), big.NewInt(int64(exponent)), nil)
	return limit.Sub(limit, big.NewInt(1))
}

func (r retyping) float(old, c tabledef.Column) string {
	switch {
	case old.Type == "double" && c.Type == "float",
		c.Length > 0 && (old.Length == 0 || old.Type != c.Type || old.Scale != c.Scale),
		c.Length > 0 && c.Length != old.Length && r.session.MariaDB: // It may not have rounded them before.
		return whyRounded
	case c.Length > 0 && c.Length < old.Length, c.Unsigned && !old.Unsigned && !r.strict:
		return whyNarrowed
	}
	return ""
}

func (r retyping) text(old, c tabledef.Column) string {
	switch {
	case !r.keepsCharacters(old.Charset, c.Charset):
		return "changed to a character set that may lack its characters"
	case c.Type == "char" && old.Type != "char" && familyOf(old.Type) == familyText:
		return "became CHAR, which drops trailing spaces"
	case old.Type == "char" && c.Type != "char" && r.session.has(modePadChar):
		return "was padded with spaces"
	case textFits(old, c), r.strict && r.cutFails(old, c):
		return ""
	}
	return whyNarrowed
}

// cutFails reports whether every cut of a text is an error in strict mode. A cut
// of trailing spaces is one only between VARCHARs that are stored alike.
func (r retyping) cutFails(old, c tabledef.Column) bool {
	if old.Type == "char" || familyOf(old.Type) == familyLabels {
		return true
	}
	const shortBytes = 255 // Up to here a length takes one byte.
	_, most := bytesPerChar(c.Charset)
	return !r.session.MariaDB && old.Type == "varchar" && c.Type == "varchar" && old.Charset == c.Charset &&
		old.Collation == c.Collation && (old.Length*most > shortBytes) == (c.Length*most > shortBytes)
}

func (r retyping) keepsCharacters(from, to string) bool {
	switch {
	case from == to:
		return true
	case from == binaryCharset || to == binaryCharset:
		return false
	case holdsAllUnicode(to), holdsBasicPlane(to) && !holdsAllUnicode(from), from == "ascii" && to == "latin1":
		return true
	}
	return r.strict && (holdsBasicPlane(to) || to == "latin1" || to == "ascii")
}

// textFits reports whether the longest value of old fits c.
func textFits(old, c tabledef.Column) bool {
	fewest, oldMost := bytesPerChar(old.Charset)
	_, most := bytesPerChar(c.Charset)
	chars, bytes := old.Length, old.Length*oldMost
	if capacity := largeCapacity(old.Type); capacity > 0 {
		chars, bytes = capacity/fewest, capacity
	}
	if familyOf(old.Type) == familyLabels {
		chars = longestLabels(old)
		bytes = chars * oldMost
	}
	if largeCapacity(c.Type) == 0 {
		return chars <= c.Length
	}
	if old.Charset != c.Charset && (!strings.HasPrefix(old.Charset, "utf8") || !strings.HasPrefix(c.Charset, "utf8")) {
		bytes = chars * most
	}
	// No packet can carry a value that would outgrow a LONGTEXT.
	return c.Type == "longtext" || bytes <= largeCapacity(c.Type)
}

func longestLabels(c tabledef.Column) int {
	if c.Type == "set" {
		return utf8.RuneCountInString(strings.Join(c.Labels, ","))
	}
	longest := 0
	for _, label := range c.Labels {
		longest = max(longest, utf8.RuneCountInString(label))
	}
	return longest
}

func (r retyping) binary(old, c tabledef.Column) string {
	switch {
	case c.Type == "binary":
		return "was padded to a new length"
	case r.strict && r.session.mysqlSince(80000): // 5.7 cuts a BLOB silently.
		return ""
	case max(c.Length, largeCapacity(c.Type)) < max(old.Length, largeCapacity(old.Type)):
		return whyNarrowed
	}
	return ""
}

// labels follows the server in carrying values over by their text.
func (r retyping) labels(old, c tabledef.Column) string {
	if old.LabelsLossy || c.LabelsLossy || (old.Charset == binaryCharset) != (c.Charset == binaryCharset) {
		return "has labels that are not fully known"
	}
	places := make(map[string]int, len(c.Labels))
	folded := make(map[string]bool, len(c.Labels))
	for i, label := range c.Labels {
		places[label], folded[strings.ToLower(label)] = i, true
	}
	// Only a lax session can declare labels that its collation holds equal.
	if !r.strict && len(folded) < len(c.Labels) && !strings.HasSuffix(c.Collation, "_bin") {
		return "has labels that may be taken for each other"
	}
	var kept []int
	numeric := false
	for _, label := range old.Labels {
		if place, ok := places[label]; ok {
			kept = append(kept, place)
		} else {
			numeric = numeric || label == "" || strings.ContainsAny(label[:1], "0123456789+- ")
		}
	}
	// A removed label can match a new one under the collation, or be read as a position.
	removalFails := r.strict && !numeric && len(kept) == len(c.Labels) && old.Charset == c.Charset && old.Collation == c.Collation
	switch {
	case len(kept) < len(old.Labels) && !removalFails:
		return "lost labels"
	case c.Type == "set" && !slices.IsSorted(kept):
		return "has its labels in a new order"
	}
	return ""
}
