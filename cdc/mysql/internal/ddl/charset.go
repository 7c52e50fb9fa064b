package ddl

import (
	"cmp"
	"strings"
	"unicode/utf8"

	charsets "github.com/weir/weir/cdc/mysql/internal/charset"
)

const binaryCharset = charsets.Binary

// An encoding is a character set and a collation as written: either may be
// missing, or be the word "default".
type encoding struct{ charset, collation string }

func (p *parser) encodingOption(e *encoding) bool {
	switch {
	case p.accept("CHARACTER SET", "CHAR SET", "CHARSET"):
		e.charset = p.setting()
	case p.accept("COLLATE"):
		e.collation = p.setting()
	default:
		return false
	}
	return true
}

// inherited reads the name of either a character set or a collation.
func inherited(name string) encoding {
	if charset, _, ok := strings.Cut(name, "_"); ok {
		return encoding{charset, name}
	}
	return encoding{charset: name}
}

// resolve fills in what was left out, and spells the result as tabledef does.
func (e encoding) resolve(s Session, outer encoding) (charset, collation string) {
	charset, collation = e.charset, e.collation
	if charset == "default" {
		charset = ""
	}
	if charset == "" && collation == "" {
		charset, collation = outer.charset, outer.collation
	}
	switch prefix, _, _ := strings.Cut(collation, "_"); prefix {
	case "", "default":
		charset, collation = cmp.Or(charset, outer.charset), ""
	case "uca1400": // MariaDB's collations that suit several character sets.
		charset = cmp.Or(charset, outer.charset)
		collation = charset + "_" + collation
	default:
		charset = prefix
	}
	if charset == "utf8" {
		charset = "utf8mb3"
	}
	if suffix, ok := strings.CutPrefix(collation, "utf8_"); ok {
		collation = "utf8mb3_" + suffix
	}
	if collation == defaultCollation(charset, s) {
		collation = ""
	}
	return charset, collation
}

func defaultCollation(charset string, s Session) string {
	switch charset {
	case binaryCharset:
		return binaryCharset
	case "latin1", "dec8", "swe7":
		return charset + "_swedish_ci"
	case "big5", "gb2312", "gbk", "gb18030":
		return charset + "_chinese_ci"
	case "ujis", "sjis", "cp932", "eucjpms":
		return charset + "_japanese_ci"
	case "hp8":
		return "hp8_english_ci"
	case "tis620":
		return "tis620_thai_ci"
	case "euckr":
		return "euckr_korean_ci"
	case "latin5":
		return "latin5_turkish_ci"
	case "utf8mb4":
		if s.mysqlSince(80000) {
			return "utf8mb4_0900_ai_ci"
		}
	}
	return charset + "_general_ci"
}

// bytesPerChar returns the fewest and the most bytes that a character takes.
func bytesPerChar(charset string) (fewest, most int) {
	switch charset {
	case "utf32":
		return 4, 4
	case "utf16", "utf16le":
		return 2, 4
	case "ucs2":
		return 2, 2
	case "utf8mb4", "gb18030":
		return 1, 4
	case "utf8mb3", "ujis", "eucjpms":
		return 1, 3
	case "big5", "sjis", "cp932", "euckr", "gb2312", "gbk":
		return 1, 2
	}
	return 1, 1
}

// holdsAllUnicode reports whether a character set goes beyond the basic plane.
func holdsAllUnicode(charset string) bool {
	_, most := bytesPerChar(charset)
	return most == 4
}

func holdsBasicPlane(charset string) bool {
	return holdsAllUnicode(charset) || charset == "utf8mb3" || charset == "ucs2"
}

// sameBytes reports whether two character sets are known to store text alike.
func sameBytes(text, a, b string) bool {
	fewestA, _ := bytesPerChar(a)
	fewestB, _ := bytesPerChar(b)
	return a == b || a == "utf8mb3" && b == "utf8mb4" || isASCII(text) && fewestA == 1 && fewestB == 1 && a != "swe7" && b != "swe7"
}

// A repertoire says which characters a character set is known to have.
type repertoire struct {
	charset string
	// legacy is filled when first needed, from the codes of one and two bytes.
	legacy map[rune]bool
}

func (r *repertoire) has(c rune) bool {
	switch {
	case c == utf8.RuneError: // It stands for an invalid byte.
		return false
	case holdsBasicPlane(r.charset):
		return c <= 0xFFFF || holdsAllUnicode(r.charset)
	case c < utf8.RuneSelf && r.charset != "swe7":
		return true
	case r.legacy == nil:
		r.legacy = legacyCharacters(r.charset)
	}
	return r.legacy[c]
}

func legacyCharacters(name string) map[rune]bool {
	found := map[rune]bool{}
	charset, err := charsets.Lookup(name)
	if err != nil {
		return found
	}
	var text []byte
	for code := range 1 << (8 * min(charset.MaxBytes, 2)) {
		text, _ = charset.Append(text[:0], []byte{byte(code), byte(code >> 8)})
		c, _ := utf8.DecodeRune(text)
		found[c] = true
	}
	return found
}

// decode returns bytes of a character set in UTF-8, where that is sure.
func decode(name, raw string) (string, bool) {
	charset, err := charsets.Lookup(name)
	if fewest, _ := bytesPerChar(name); err != nil || len(raw)%fewest != 0 {
		return "", false
	}
	text, blurred := charset.Append(nil, []byte(raw))
	return string(text), !blurred
}
