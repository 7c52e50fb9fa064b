package jsondoc

import (
	"math/bits"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// plainUntil returns the first place from i on that holds a quote, a backslash, a control character or a byte beyond ASCII.
func plainUntil(s string, i int) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for ; i+8 <= len(s); i += 8 {
		b := s[i : i+8]
		w := uint64(b[0]) | uint64(b[1])<<8 | uint64(b[2])<<16 | uint64(b[3])<<24 |
			uint64(b[4])<<32 | uint64(b[5])<<40 | uint64(b[6])<<48 | uint64(b[7])<<56
		// A borrow can mark a byte wrongly, but only after one that is marked rightly.
		if marks := (w | (w - ones*' ') | (w ^ ones*'"' - ones) | (w ^ ones*'\\' - ones)) & highs; marks != 0 {
			return i + bits.TrailingZeros64(marks)/8
		}
	}
	for i < len(s) && s[i] >= ' ' && s[i] < utf8.RuneSelf && s[i] != '"' && s[i] != '\\' {
		i++
	}
	return i
}

// quoted reads a string from after its opening quote.
func (p *parser) quoted(start int) (string, int) {
	i := plainUntil(p.text, start)
	if p.is(i, '"') {
		return p.text[start:i], i + 1
	}
	return p.unusual(start, i)
}

func (p *parser) unusual(start, i int) (string, int) {
	s, into := p.text, p.into
	first, copied := len(into.Spelled), start
	for i < len(s) {
		switch c := s[i]; {
		case c == '"' && copied == start:
			return s[start:i], i + 1
		case c == '"':
			into.Spelled = append(into.Spelled, s[copied:i]...)
			return view(into.Spelled[first:]), i + 1
		case c == '\\':
			r, end := p.escape(i)
			if end == failed {
				return "", failed
			}
			into.Spelled = utf8.AppendRune(append(into.Spelled, s[copied:i]...), r)
			i, copied = end, end
		case c < ' ':
			return "", p.fail(i, "a string holds a line break or another control character")
		case c < utf8.RuneSelf:
			i = plainUntil(s, i)
		default:
			_, size := utf8.DecodeRuneInString(s[i:])
			if size == 1 {
				return "", p.fail(i, "a string is not in UTF-8")
			}
			i += size
		}
	}
	return "", p.fail(i, "")
}

func (p *parser) escape(i int) (rune, int) {
	if i+1 < len(p.text) {
		if short := strings.IndexByte(`"\/bfnrt`, p.text[i+1]); short >= 0 {
			return rune("\"\\/\b\f\n\r\t"[short]), i + 2
		}
	}
	r, ok := codeUnit(p.text[i:])
	if !ok {
		return 0, p.fail(i, "a string holds an unknown escape")
	}
	if !utf16.IsSurrogate(r) {
		return r, i + 6
	}
	low, _ := codeUnit(p.text[i+6:])
	if r = utf16.DecodeRune(r, low); r == utf8.RuneError {
		return 0, p.fail(i, "a string holds half of a surrogate pair")
	}
	return r, i + 12
}

func codeUnit(s string) (rune, bool) {
	if len(s) < 6 || s[:2] != `\u` {
		return 0, false
	}
	unit, err := strconv.ParseUint(s[2:6], 16, 16)
	return rune(unit), err == nil
}
