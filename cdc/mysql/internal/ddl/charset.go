package ddl

import (
	"cmp"
	"strings"
	"unicode/utf8"

	textencoding "golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/korean"
	"golang.org/x/text/encoding/simplifiedchinese"
)

const binaryCharset = "binary"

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

// holds reports whether a character set is known to have a character.
func holds(charset string, r rune) bool {
	switch {
	case r == utf8.RuneError:
		return false
	case r < utf8.RuneSelf, holdsAllUnicode(charset):
		return true
	case holdsBasicPlane(charset):
		return r <= 0xFFFF
	}
	codec := legacyCodec(charset)
	if codec == nil {
		return false
	}
	_, err := codec.NewEncoder().String(string(r))
	return err == nil
}

// decode returns bytes of a character set in UTF-8, where that is sure.
func decode(charset, raw string) (string, bool) {
	fewest, most := bytesPerChar(charset)
	switch codec := legacyCodec(charset); {
	case fewest > 1 || charset == "swe7":
		return "", false
	case isASCII(raw), strings.HasPrefix(charset, "utf8"), charset == binaryCharset:
		return raw, utf8.ValidString(raw)
	case codec != nil && most == 1:
		text, err := codec.NewDecoder().String(raw)
		return text, err == nil && !strings.ContainsRune(text, utf8.RuneError)
	}
	return "", false
}

func legacyCodec(charset string) textencoding.Encoding {
	switch charset {
	case "latin1":
		return charmap.Windows1252
	case "latin2":
		return charmap.ISO8859_2
	case "latin5":
		return charmap.ISO8859_9
	case "latin7":
		return charmap.ISO8859_13
	case "cp1250":
		return charmap.Windows1250
	case "cp1251":
		return charmap.Windows1251
	case "cp1257":
		return charmap.Windows1257
	case "cp850":
		return charmap.CodePage850
	case "koi8r":
		return charmap.KOI8R
	case "cp932":
		return japanese.ShiftJIS
	case "euckr":
		return korean.EUCKR
	case "gbk":
		return simplifiedchinese.GBK
	}
	return nil
}
