// Package charset turns text in any of MySQL's character sets into UTF-8, as
// the server's CONVERT(text USING utf8mb4) does.
//
// The result is always valid UTF-8. What has no Unicode equivalent becomes "?",
// as on the server. So does a lone surrogate, which the server would pass on.
//
// The tables come from a real server: `go generate` writes them, and the tests
// compare every character. Write them from MySQL, and add MariaDB's collations by
// running TestCollations with -update against it.
package charset

//go:generate go test -run TestEveryCharacter|TestCollations -update

import (
	"fmt"
	"sync"
	"unicode/utf8"
)

// Binary is the character set of bytes. As text, they are read as UTF-8.
const Binary = "binary"

// Charset converts one character set. It is safe for concurrent use.
type Charset struct {
	// MaxBytes is the size of the longest character.
	MaxBytes int
	// Space is the character that pads a CHAR column.
	Space string
	// OneToOne says that different stored values never convert to the same text,
	// apart from the surrogates that MySQL 5.7 and MariaDB let into UTF-8.
	OneToOne bool

	// keepsASCII says that bytes below 0x80 stand for themselves.
	keepsASCII bool
	next       decodeFunc
	encode     encodeFunc
}

// A decodeFunc reads the first character of text, which is not empty. A blurred
// character is one that converts to the same rune as an earlier one.
type decodeFunc func(text []byte) (r rune, size int, blurred bool)

var loaded sync.Map // By name, each loaded on first use and never changed.

// Lookup returns the character set of this name.
func Lookup(name string) (*Charset, error) {
	if c, ok := loaded.Load(name); ok {
		return c.(*Charset), nil
	}
	c := unicodeCharset(name)
	if c == nil {
		var err error
		if c, err = loadTable(name); err != nil {
			return nil, fmt.Errorf("the character set %q is not known: %w", name, err)
		}
	}
	loaded.Store(name, c)
	return c, nil
}

// ToUTF8 converts text from the character set of this name.
func ToUTF8(name string, text []byte) (string, error) {
	c, err := Lookup(name)
	if err != nil {
		return "", err
	}
	converted, _ := c.Append(nil, text)
	return string(converted), nil
}

// Append converts text and appends it to dst. Texts that are not blurred convert
// to different results.
func (c *Charset) Append(dst, text []byte) (_ []byte, blurred bool) {
	if c.next == nil {
		if utf8.Valid(text) {
			return append(dst, text...), false
		}
		return appendDecoded(dst, text, nextUTF8, true)
	}
	return appendDecoded(dst, text, c.next, c.keepsASCII)
}

func appendDecoded(dst, text []byte, next decodeFunc, keepsASCII bool) (_ []byte, blurred bool) {
	for len(text) > 0 {
		if keepsASCII && text[0] < utf8.RuneSelf {
			n := 1
			for n < len(text) && text[n] < utf8.RuneSelf {
				n++
			}
			dst, text = append(dst, text[:n]...), text[n:]
			continue
		}
		r, size, lost := next(text)
		dst, text, blurred = utf8.AppendRune(dst, r), text[size:], blurred || lost
	}
	return dst, blurred
}

// TrimPadding removes the spaces that end a CHAR value.
func (c *Charset) TrimPadding(text []byte) []byte {
	for n := len(c.Space); len(text) >= n && string(text[len(text)-n:]) == c.Space; {
		text = text[:len(text)-n]
	}
	return text
}
