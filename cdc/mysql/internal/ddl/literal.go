package ddl

import (
	"encoding/hex"
	"strings"
)

type literalKind int

const (
	literalAbsent literalKind = iota
	literalNull
	literalNumber
	literalText
	literalBytes
	literalExpression
)

// A literal is a default value or a label.
type literal struct {
	kind literalKind
	text string
}

func (p *parser) atText() bool {
	ahead := *p
	if ahead.token.is("N") || ahead.token.kind == tokenWord && ahead.token.text[0] == '_' {
		ahead.advance()
	}
	return ahead.token.kind == tokenString || ahead.token.kind == tokenBytes
}

// text reads a string, hexadecimal or bit literal.
func (p *parser) text() literal {
	introducer := ""
	if p.token.kind == tokenWord && p.atText() {
		introducer = strings.ToLower(p.advance().text)
	}
	value := literal{kind: literalText}
	switch p.token.kind {
	case tokenBytes:
		value = literal{literalBytes, p.advance().text}
	case tokenString:
		var joined strings.Builder
		for p.token.kind == tokenString {
			joined.WriteString(p.advance().text)
		}
		value.text = joined.String()
	default:
		p.unexpected()
	}
	if introducer == "" || introducer == "_binary" && value.kind == literalBytes {
		return value
	}
	// An introducer reads the bytes that the client sent anew, in its own character set.
	fewest, _ := bytesPerChar(introducer[1:])
	if fewest == 1 && isASCII(value.text) || introducer == "n" || strings.HasPrefix(introducer, "_utf8") {
		return literal{literalText, value.text}
	}
	return literal{kind: literalExpression}
}

// value reads what follows DEFAULT or ON UPDATE.
func (p *parser) value() literal {
	switch {
	case p.accept("NULL", "( NULL )"):
		return literal{kind: literalNull}
	case p.accept("TRUE"):
		return literal{literalNumber, "1"}
	case p.accept("FALSE"):
		return literal{literalNumber, "0"}
	case p.accept("DATE", "TIME", "TIMESTAMP"):
		if p.atText() {
			return p.text()
		}
		p.skipParentheses()
		return literal{kind: literalExpression}
	case p.atText():
		return p.text()
	case p.accept("NEXT VALUE FOR", "PREVIOUS VALUE FOR"):
		p.tableName()
		return literal{kind: literalExpression}
	}
	sign := ""
	if p.accept("-") {
		sign = "-"
	}
	p.accept("+")
	if p.token.kind == tokenNumber {
		return literal{literalNumber, sign + p.advance().text}
	}
	if !p.at("(") {
		p.columnName()
	}
	p.skipParentheses()
	return literal{kind: literalExpression}
}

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

// namesIn returns the words of a spelled expression, among them its columns.
func namesIn(expression string) []string {
	var names []string
	l := lexer{session: Session{SQLMode: modeNoBackslashEscapes}, rest: expression}
	for t := l.next(); t.kind != tokenEnd; t = l.next() {
		if t.kind == tokenWord || t.kind == tokenName {
			names = append(names, t.text)
		}
	}
	return names
}
