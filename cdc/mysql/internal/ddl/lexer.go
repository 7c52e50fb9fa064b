package ddl

import (
	"encoding/hex"
	"math/big"
	"strconv"
	"strings"
)

type tokenKind int

const (
	tokenEnd    tokenKind = iota
	tokenBroken           // an unfinished quote or comment
	tokenWord             // a keyword or a bare name
	tokenName             // a quoted name
	tokenString
	tokenBytes // a hexadecimal or bit literal, decoded
	tokenNumber
	tokenSymbol
)

type token struct {
	kind tokenKind
	text string
}

// is reports whether t is the given keyword or symbol.
func (t token) is(text string) bool {
	return (t.kind == tokenWord || t.kind == tokenSymbol) && len(t.text) == len(text) && strings.EqualFold(t.text, text)
}

// A lexer splits a statement on demand. Copy it to look ahead.
type lexer struct {
	session Session
	rest    string
	// inCode is set inside a versioned comment that the server ran.
	inCode bool
	// qualified is set between the parts of a dotted name, which may look like
	// numbers or keywords.
	qualified bool
}

func (l *lexer) next() token {
	qualified := l.qualified
	if !l.skipBlanks() {
		l.rest = ""
		return token{kind: tokenBroken}
	}
	if l.rest == "" {
		return token{}
	}
	t := l.scan(qualified)
	l.qualified = (t.kind == tokenWord || t.kind == tokenName) && strings.HasPrefix(l.rest, ".") || qualified && t.is(".")
	return t
}

func (l *lexer) scan(qualified bool) token {
	switch c := l.rest[0]; {
	case c == '`', c == '"' && l.session.has(modeANSIQuotes):
		return l.quoted(tokenName, false)
	case c == '\'', c == '"':
		return l.quoted(tokenString, !l.session.has(modeNoBackslashEscapes))
	case strings.IndexByte("xXbB", c) >= 0 && strings.HasPrefix(l.rest[1:], "'"):
		l.take(1)
		if digits := l.quoted(tokenString, false); digits.kind == tokenString {
			if decoded, ok := decodeDigits(c|' ', digits.text); ok {
				return token{tokenBytes, decoded}
			}
		}
		return token{kind: tokenBroken}
	}
	word := span(l.rest, isWordByte)
	if !qualified {
		if word > 2 && l.rest[0] == '0' {
			if decoded, ok := decodeDigits(l.rest[1], l.rest[2:word]); ok {
				l.take(word)
				return token{tokenBytes, decoded}
			}
		}
		if n := numberLength(l.rest); n > 0 && n >= word {
			return token{tokenNumber, l.take(n)}
		}
	}
	if word > 0 && qualified {
		return token{tokenName, l.take(word)}
	}
	if word > 0 {
		return token{tokenWord, l.take(word)}
	}
	return token{tokenSymbol, l.take(1)}
}

func (l *lexer) take(n int) string {
	taken := l.rest[:n]
	l.rest = l.rest[n:]
	return taken
}

// skipBlanks passes spaces and comments. It fails on a comment that never ends.
func (l *lexer) skipBlanks() bool {
	for {
		l.take(span(l.rest, func(c byte) bool { return c == ' ' || '\t' <= c && c <= '\r' }))
		switch {
		case strings.HasPrefix(l.rest, "#"), strings.HasPrefix(l.rest, "--") && (len(l.rest) == 2 || l.rest[2] <= ' '):
			_, l.rest, _ = strings.Cut(l.rest, "\n")
		case l.inCode && strings.HasPrefix(l.rest, "*/"):
			l.take(2)
			l.inCode = false
		case strings.HasPrefix(l.rest, "/*"):
			l.take(2)
			if l.enterCode() {
				continue
			}
			var closed bool
			if _, l.rest, closed = strings.Cut(l.rest, "*/"); !closed {
				return false
			}
		default:
			return true
		}
	}
}

// enterCode passes the mark of a versioned comment, if the server ran its text.
func (l *lexer) enterCode() bool {
	body, marked := strings.CutPrefix(l.rest, "!")
	forMariaDB := false
	if !marked && l.session.MariaDB {
		body, forMariaDB = strings.CutPrefix(l.rest, "M!")
	}
	if !marked && !forMariaDB {
		return false
	}
	if digits := min(span(body, isDigit), 6); digits >= 5 {
		version, _ := strconv.Atoi(body[:digits]) // At most six digits.
		onlyMySQL := !forMariaDB && 50700 <= version && version <= 99999
		if !l.session.reaches(version) || l.session.MariaDB && onlyMySQL {
			return false
		}
		body = body[digits:]
	}
	l.rest, l.inCode = body, true
	return true
}

func (l *lexer) quoted(kind tokenKind, escapes bool) token {
	quote := l.rest[0]
	var text strings.Builder
	for i := 1; i < len(l.rest); i++ {
		c, last := l.rest[i], i == len(l.rest)-1
		switch {
		case c == '\\' && escapes && !last:
			i++
			text.WriteString(unescape(l.rest[i-1 : i+1]))
		case c != quote:
			text.WriteByte(c)
		case !last && l.rest[i+1] == quote:
			i++
			text.WriteByte(c)
		default:
			l.take(i + 1)
			return token{kind, text.String()}
		}
	}
	l.rest = ""
	return token{kind: tokenBroken}
}

func unescape(pair string) string {
	const letters, meanings = "0bnrtZ", "\x00\b\n\r\t\x1a"
	if i := strings.IndexByte(letters, pair[1]); i >= 0 {
		return meanings[i : i+1]
	}
	if pair == `\%` || pair == `\_` {
		return pair
	}
	return pair[1:]
}

// decodeDigits reads hexadecimal ('x') or binary ('b') digits as big-endian bytes.
func decodeDigits(base byte, digits string) (string, bool) {
	switch {
	case base == 'x':
		decoded, err := hex.DecodeString(strings.Repeat("0", len(digits)%2) + digits)
		return string(decoded), err == nil
	case base != 'b' || strings.Trim(digits, "01") != "":
		return "", false
	}
	value, _ := new(big.Int).SetString("0"+digits, 2) // The digits were checked.
	return string(value.FillBytes(make([]byte, (len(digits)+7)/8))), true
}

func numberLength(s string) int {
	n := span(s, isDigit)
	if strings.HasPrefix(s[n:], ".") {
		if fraction := span(s[n+1:], isDigit); n+fraction > 0 {
			n += 1 + fraction
		}
	}
	if n == 0 || n+1 >= len(s) || s[n]|' ' != 'e' {
		return n
	}
	exponent := n + 1
	if s[exponent] == '+' || s[exponent] == '-' {
		exponent++
	}
	if digits := span(s[exponent:], isDigit); digits > 0 {
		return exponent + digits
	}
	return n
}

// span counts the leading bytes of s that are in a class.
func span(s string, in func(byte) bool) int {
	n := 0
	for n < len(s) && in(s[n]) {
		n++
	}
	return n
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isWordByte(c byte) bool {
	return isDigit(c) || 'a' <= c|' ' && c|' ' <= 'z' || c == '_' || c == '$' || c >= 0x80
}

func isASCII(s string) bool { return span(s, func(c byte) bool { return c < 0x80 }) == len(s) }
