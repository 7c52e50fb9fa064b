package filter

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

type tokenKind int

const (
	endToken    tokenKind = iota
	wordToken             // a keyword, a bare name or a number
	nameToken             // `a name`
	textToken             // 'text'
	symbolToken           // an operator, a parenthesis or a comma
)

type token struct {
	kind tokenKind
	// text is without its quotes.
	text string
	// at counts characters from 1.
	at int
}

// is reports whether the token is a keyword or a symbol.
func (t token) is(text string) bool {
	return (t.kind == wordToken || t.kind == symbolToken) && strings.EqualFold(t.text, text)
}

// tokenize ends its result with an endToken.
func tokenize(text string) ([]token, error) {
	var tokens []token
	for at := 1; ; {
		rest := strings.TrimLeftFunc(text, unicode.IsSpace)
		at += utf8.RuneCountInString(text[:len(text)-len(rest)])
		if rest == "" {
			return append(tokens, token{at: at}), nil
		}
		next, size, err := firstToken(rest, at)
		if err != nil {
			return nil, err
		}
		tokens = append(tokens, next)
		at += utf8.RuneCountInString(rest[:size])
		text = rest[size:]
	}
}

func firstToken(text string, at int) (first token, size int, err error) {
	switch text[0] {
	case '`':
		return quotedToken(text, nameToken, at)
	case '\'', '"':
		return quotedToken(text, textToken, at)
	}
	for _, symbol := range []string{"<=", ">=", "<>", "!=", "=", "<", ">", "(", ")", ","} {
		if strings.HasPrefix(text, symbol) {
			return token{symbolToken, symbol, at}, len(symbol), nil
		}
	}
	size = len(text) - len(strings.TrimLeftFunc(text, inWord))
	if size == 0 {
		stray, _ := utf8.DecodeRuneInString(text)
		return token{}, 0, invalid(fmt.Sprintf("has a stray %q at character %d", stray, at),
			"put text in 'straight single quotes' and odd column names in `backticks`")
	}
	return token{wordToken, text[:size], at}, size, nil
}

func inWord(r rune) bool {
	return unicode.In(r, unicode.Letter, unicode.Digit, unicode.Mark) || strings.ContainsRune("_$.+-", r)
}

// quotedToken reads up to the closing quote. A doubled quote stands for itself.
func quotedToken(text string, kind tokenKind, at int) (token, int, error) {
	quote := text[:1]
	for i := 1; i < len(text); i++ {
		if text[i] != quote[0] {
			continue
		}
		if !strings.HasPrefix(text[i+1:], quote) {
			return token{kind, strings.ReplaceAll(text[1:i], quote+quote, quote), at}, i + 1, nil
		}
		i++
	}
	return token{}, 0, invalid(fmt.Sprintf("never closes the %s at character %d", quote, at), "close it, and double one that is part of the text")
}
