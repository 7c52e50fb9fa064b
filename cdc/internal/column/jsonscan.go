package column

import (
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/weir/weir/cdc/internal/values"
)

const maxJSONDepth = 128

var (
	errJSON      = errors.New("the text is not JSON")
	errJSONDepth = fmt.Errorf("the JSON is nested more than %d deep", maxJSONDepth)
)

// checkJSON also refuses what package json would replace with U+FFFD. The rest of this file relies on it.
func checkJSON(text []byte) error {
	if !utf8.Valid(text) {
		return values.ErrUTF8
	}
	if !json.Valid(text) {
		return errJSON
	}
	escaped := func(at int) rune {
		if text[at] != '\\' || text[at+1] != 'u' {
			return 0
		}
		code, _ := strconv.ParseUint(string(text[at+2:at+6]), 16, 16)
		return rune(code)
	}
	depth, inString := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			if first := escaped(i); utf16.IsSurrogate(first) {
				if i += 6; utf16.DecodeRune(first, escaped(i)) == utf8.RuneError {
					return values.ErrUTF8
				}
			}
			i++
		case c == '"':
			inString = !inString
		case inString:
		case c == '{' || c == '[':
			if depth++; depth > maxJSONDepth {
				return errJSONDepth
			}
		case c == '}' || c == ']':
			depth--
		}
	}
	return nil
}

func separates(c byte) bool { return c <= ' ' || c == ',' || c == ':' }

// cutValue returns the next value, or nothing at a closing bracket.
func cutValue(text string) (value, rest string) {
	for separates(text[0]) {
		text = text[1:]
	}
	depth := 0
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			for i++; text[i] != '"'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
		case c == '{' || c == '[':
			depth++
		case depth == 0 && (separates(c) || c == '}' || c == ']'):
			return text[:i], text[i:]
		case c == '}' || c == ']':
			depth--
		}
	}
	return text, ""
}

// members yields the keys and values of an object, or the elements of an array with empty keys.
func members(raw string) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for value, rest := cutValue(raw[1:]); value != ""; value, rest = cutValue(rest) {
			var key string
			if raw[0] == '{' {
				key = value
				value, rest = cutValue(rest)
			}
			if !yield(key, value) {
				return
			}
		}
	}
}

func unquote(raw string) string {
	if !strings.Contains(raw, `\`) {
		return raw[1 : len(raw)-1]
	}
	var text string
	_ = json.Unmarshal([]byte(raw), &text) // It has been checked.
	return text
}
