package ddl

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/weir/weir/cdc"
)

// Limits on one statement, above those of any server.
const (
	maxColumns    = 8192
	maxIndexes    = 1024
	maxIndexParts = 64
)

// A parser walks a statement's tokens. After its first failure it sees only the
// end of the statement, so callers check err once, when they have finished.
type parser struct {
	lexer
	token token
	size  int
	err   error
	// shown says that the server wrote the text, in which it turns some characters into "?".
	shown bool
	// escapesUnsure says that the meaning of a backslash depends on who wrote the text.
	escapesUnsure bool
}

func newParser(sql string, s Session) *parser {
	p := &parser{lexer: lexer{session: s, rest: sql}, size: len(sql)}
	p.advance()
	return p
}

// advance returns the current token and moves past it.
func (p *parser) advance() token {
	passed := p.token
	if p.token = p.next(); p.token.kind == tokenBroken {
		p.fail(errors.New("a quote or comment does not end"))
	}
	return passed
}

func (p *parser) fail(why error) {
	if p.err == nil {
		p.err = why
	}
	p.rest, p.token = "", token{}
}

// unexpected gives a place and not the text, which may be a value or a secret.
func (p *parser) unexpected() {
	p.fail(fmt.Errorf("the syntax before byte %d is not understood", p.size-len(p.rest)))
}

func (p *parser) atEnd() bool { return p.token.kind == tokenEnd || p.token.is(";") }

func (p *parser) expectEnd() {
	for p.accept(";") {
	}
	if p.token.kind != tokenEnd {
		p.unexpected()
	}
}

// accept passes the first of the phrases that comes next, if any does. A phrase
// is keywords and symbols with a space between them.
func (p *parser) accept(phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool {
		first, others, _ := strings.Cut(phrase, " ")
		if !p.token.is(first) {
			return false
		}
		ahead := *p
		ahead.advance()
		for word := range strings.FieldsSeq(others) {
			if !ahead.advance().is(word) {
				return false
			}
		}
		*p = ahead
		return true
	})
}

// at reports whether one of the phrases comes next.
func (p *parser) at(phrases ...string) bool {
	ahead := *p
	return ahead.accept(phrases...)
}

func (p *parser) expect(phrases ...string) {
	if !p.accept(phrases...) {
		p.unexpected()
	}
}

func (p *parser) atName() bool { return p.token.kind == tokenWord || p.token.kind == tokenName }

func (p *parser) name() string {
	if !p.atName() || !utf8.ValidString(p.token.text) {
		p.unexpected()
	}
	// A copy, or a definition would keep the whole statement in memory.
	return strings.Clone(p.advance().text)
}

// setting reads the name of an engine, character set or collation, in lower case.
func (p *parser) setting() string {
	p.accept("=")
	if p.token.kind == tokenString {
		p.token.kind = tokenName
	}
	return strings.ToLower(p.name())
}

func (p *parser) tableName() cdc.TableName { return p.tableNameIn(p.session.Database) }

func (p *parser) tableNameIn(database string) cdc.TableName {
	p.accept(".")
	name := p.name()
	if p.accept(".") {
		database, name = name, p.name()
	}
	if database == "" {
		p.fail(errors.New("a table's database is not known"))
	}
	return cdc.TableName{Namespace: p.session.fold(database), Name: p.session.fold(name)}
}

// columnName drops the table's name, which older servers allow before a column's.
func (p *parser) columnName() string {
	name := p.name()
	for p.accept(".") {
		name = p.name()
	}
	return name
}

// integer reads a length. The server ignores a fraction.
func (p *parser) integer() int {
	whole, _, _ := strings.Cut(p.token.text, ".")
	n, err := strconv.ParseUint(whole, 10, 32)
	if p.token.kind != tokenNumber || err != nil {
		p.unexpected()
		return 0
	}
	p.advance()
	return int(n)
}

// list reads "(item, ...)".
func (p *parser) list(item func()) {
	p.expect("(")
	for item(); p.accept(","); {
		item()
	}
	p.expect(")")
}

// skip passes one token, or all up to the matching parenthesis.
func (p *parser) skip() { p.visit(func(token) {}) }

func (p *parser) visit(see func(token)) {
	for depth := 0; ; {
		switch {
		case p.token.kind == tokenEnd:
			p.unexpected()
			return
		case p.token.is("("):
			depth++
		case p.token.is(")"):
			depth--
		}
		if see(p.advance()); depth <= 0 {
			return
		}
	}
}

func (p *parser) skipParentheses() {
	if p.at("(") {
		p.skip()
	}
}

// finds reports whether a phrase occurs, at any depth, in the rest of the statement.
func (p *parser) finds(phrases ...string) bool {
	for ahead := *p; ahead.token.kind != tokenEnd; ahead.advance() {
		if ahead.accept(phrases...) {
			return true
		}
	}
	return false
}

// skipWait passes MariaDB's lock timeout.
func (p *parser) skipWait() {
	if p.accept("WAIT") {
		p.skip()
	}
	p.accept("NOWAIT")
}
