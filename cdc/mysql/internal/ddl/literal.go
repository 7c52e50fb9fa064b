package ddl

import (
	"strconv"
	"strings"
)

type literalKind int

const (
	literalAbsent literalKind = iota
	literalNull
	literalNumber
	literalText
	literalBytes
	// literalNow is CURRENT_TIMESTAMP, with its scale as text.
	literalNow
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
	case p.at("("):
		return p.enclosedValue()
	case p.accept("NULL"):
		return literal{kind: literalNull}
	case p.accept("CURRENT_TIMESTAMP", "LOCALTIME", "LOCALTIMESTAMP"), p.at("NOW (") && p.accept("NOW"):
		scale := 0
		if !p.accept("( )") && p.accept("(") {
			scale = p.integer()
			p.expect(")")
		}
		return literal{literalNow, strconv.Itoa(scale)}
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

// enclosedValue reads an expression. One that is only a constant is how MySQL gives
// a default to a TEXT, BLOB or JSON column.
func (p *parser) enclosedValue() literal {
	ahead := *p
	p.skip()
	ahead.expect("(")
	value := literal{kind: literalExpression}
	switch {
	case ahead.accept("JSON_ARRAY ( )"):
		value = literal{literalText, "[]"}
	case ahead.accept("JSON_OBJECT ( )"):
		value = literal{literalText, "{}"}
	case !ahead.at("("):
		value = ahead.value()
	}
	// The server prints an expression and parses it again, which not every character survives.
	if !ahead.at(")") || !isASCII(value.text) || strings.ContainsAny(value.text, `\'`) || value.kind == literalBytes {
		return literal{kind: literalExpression}
	}
	return value
}
