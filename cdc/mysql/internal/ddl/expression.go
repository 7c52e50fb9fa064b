package ddl

import (
	"encoding/hex"
	"strings"
)

// expression reads "(...)" in a spelling that ignores case, spacing, needless
// quotes and outer parentheses, so that most repeats of an expression compare equal.
func (p *parser) expression() string {
	if !p.at("(") {
		p.unexpected()
	}
	var tokens []token
	p.visit(func(t token) {
		if last := len(tokens) - 1; t.kind == tokenString && last >= 0 && (tokens[last].is("_utf8mb4") || tokens[last].is("_utf8mb3")) {
			tokens = tokens[:last]
		}
		tokens = append(tokens, t)
	})
	if p.err != nil {
		return ""
	}
	outer := outerParentheses(tokens)
	if 2*outer >= len(tokens) {
		p.unexpected()
		return ""
	}
	return spell(tokens[outer : len(tokens)-outer])
}

// outerParentheses counts the pairs that enclose all the other tokens.
func outerParentheses(tokens []token) int {
	start, end := 0, len(tokens)
	for start < end && tokens[start].is("(") {
		start++
	}
	for start < end && tokens[end-1].is(")") {
		end--
	}
	depth, least := start, start
	for _, t := range tokens[start:end] {
		if t.is("(") {
			depth++
		} else if t.is(")") {
			depth--
			least = min(least, depth)
		}
	}
	return least
}

func spell(tokens []token) string {
	words := make([]string, len(tokens))
	for i, t := range tokens {
		words[i] = strings.ToLower(t.text)
		switch {
		case t.kind == tokenString:
			words[i] = "'" + strings.ReplaceAll(t.text, "'", "''") + "'"
		case t.kind == tokenBytes:
			words[i] = "x'" + hex.EncodeToString([]byte(t.text)) + "'"
		case t.kind == tokenName && (t.text == "" || span(t.text, isWordByte) < len(t.text) || isDigit(t.text[0])):
			words[i] = "`" + strings.ReplaceAll(words[i], "`", "``") + "`"
		}
	}
	return strings.ToValidUTF8(strings.Join(words, " "), "?")
}

// tokensOf undoes spell.
func tokensOf(expression string) (tokens []token) {
	l := lexer{session: Session{SQLMode: modeNoBackslashEscapes}, rest: expression}
	for t := l.next(); t.kind != tokenEnd; t = l.next() {
		tokens = append(tokens, t)
	}
	return tokens
}

// namesIn returns the words of a spelled expression, among them its columns.
func namesIn(expression string) []string {
	var names []string
	for _, t := range tokensOf(expression) {
		if t.kind == tokenWord || t.kind == tokenName {
			names = append(names, t.text)
		}
	}
	return names
}
