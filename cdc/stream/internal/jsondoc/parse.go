// Package jsondoc reads JSON as RFC 8259 has it. What that leaves open is refused, since any choice would
// lose something: a name that an object has twice, bytes that are not UTF-8, and half a surrogate pair.
package jsondoc

import (
	"bytes"
	"fmt"
	"strings"
	"unsafe"

	"github.com/weir/weir/cdc/stream/internal/doc"
)

const byteOrderMark = "\xef\xbb\xbf"

// Parse replaces what a doc holds with one JSON value, whose strings may point into text. Its error is a *doc.Bad.
func Parse(into *doc.Doc, text []byte) error {
	p := parser{into: into}
	if p.parse(text) {
		return nil
	}
	switch {
	case p.limit != "":
		return &doc.Bad{Reason: p.limit}
	case len(bytes.TrimSpace(text)) == 0:
		return &doc.Bad{Reason: "the record is empty"}
	case bytes.HasPrefix(text, []byte{0xff, 0xfe}) || bytes.HasPrefix(text, []byte{0xfe, 0xff}):
		return &doc.Bad{Reason: "the record is in UTF-16, and JSON has to be in UTF-8"}
	case text[0] == 0:
		return &doc.Bad{Reason: "the record is not JSON: it starts with a zero byte, as those written with a schema registry do"}
	case p.at >= len(text):
		return &doc.Bad{Reason: fmt.Sprintf("the JSON is cut short after %d bytes", len(text))}
	}
	return &doc.Bad{Reason: fmt.Sprintf("the record is not valid JSON: %s at byte %d", p.fault, p.at+1)}
}

// A parser's methods take the place to start at, and return the place after what they read, or failed.
type parser struct {
	into  *doc.Doc
	nodes []doc.Node
	text  string
	// fault is what is wrong at a place, and limit which limit was passed.
	fault, limit string
	at           int
}

const failed = -1

func (p *parser) fail(at int, fault string) int {
	p.at, p.fault = at, fault
	return failed
}

func (p *parser) parse(text []byte) bool {
	p.into.Reset()
	if len(text) > doc.MaxBytes {
		p.limit = fmt.Sprintf("the record is larger than %d MiB", doc.MaxBytes>>20)
		return false
	}
	p.text, p.nodes = view(text), p.into.Nodes
	i := 0
	if strings.HasPrefix(p.text, byteOrderMark) {
		i = len(byteOrderMark)
	}
	if i = p.value(p.space(i), "", 0); i != failed {
		if i = p.space(i); i < len(p.text) {
			i = p.fail(i, "there is more after the value")
		}
	}
	if i == failed {
		p.nodes = p.nodes[:0]
	}
	p.into.Nodes = p.nodes
	return i != failed
}

func view(text []byte) string { return unsafe.String(unsafe.SliceData(text), len(text)) }

func (p *parser) space(i int) int {
	for s := p.text; i < len(s) && s[i] <= ' ' && (s[i] == ' ' || s[i] == '\n' || s[i] == '\t' || s[i] == '\r'); {
		i++
	}
	return i
}

func (p *parser) is(i int, c byte) bool { return i < len(p.text) && p.text[i] == c }

func (p *parser) value(i int, name string, depth int) int {
	if len(p.nodes) >= doc.MaxNodes {
		p.limit = fmt.Sprintf("the record has more than %d values", doc.MaxNodes)
		return failed
	}
	if i >= len(p.text) {
		return p.fail(i, "")
	}
	p.nodes = append(p.nodes, doc.Node{Name: name})
	node := &p.nodes[len(p.nodes)-1]
	switch p.text[i] {
	case '"':
		node.Kind = doc.String
		node.Text, i = p.quoted(i + 1)
		return i
	case '{':
		node.Kind = doc.Object
		return p.container(i+1, '}', depth+1)
	case '[':
		node.Kind = doc.Array
		return p.container(i+1, ']', depth+1)
	case 't':
		node.Kind, node.Int = doc.Bool, 1
		return p.word(i, "true")
	case 'f':
		node.Kind = doc.Bool
		return p.word(i, "false")
	case 'n':
		return p.word(i, "null")
	}
	end := p.number(i)
	if end != failed {
		node.Kind, node.Text = doc.Number, p.text[i:end]
	}
	return end
}

func (p *parser) word(i int, word string) int {
	if !strings.HasPrefix(p.text[i:], word) {
		return p.fail(i, "a value is expected")
	}
	return i + len(word)
}

func (p *parser) number(i int) int {
	if p.is(i, '-') {
		i++
	}
	if p.is(i, '0') {
		i++
	} else if i = p.digits(i, "a value is expected"); i == failed {
		return failed
	}
	if p.is(i, '.') {
		if i = p.digits(i+1, "a digit is expected"); i == failed {
			return failed
		}
	}
	if p.is(i, 'e') || p.is(i, 'E') {
		if i++; p.is(i, '+') || p.is(i, '-') {
			i++
		}
		return p.digits(i, "a digit is expected")
	}
	return i
}

func (p *parser) digits(start int, fault string) int {
	i := start
	for s := p.text; i < len(s) && s[i]-'0' <= 9; {
		i++
	}
	if i == start {
		return p.fail(i, fault)
	}
	return i
}

// container reads the children of the last node.
func (p *parser) container(i int, closer byte, depth int) int {
	if depth > doc.MaxDepth {
		p.limit = fmt.Sprintf("the record is nested more than %d deep", doc.MaxDepth)
		return failed
	}
	if i = p.space(i); p.is(i, closer) {
		return i + 1
	}
	place := len(p.nodes) - 1
	var seen names
	for {
		var name string
		if closer == '}' {
			if !p.is(i, '"') {
				return p.fail(i, "a name in double quotes is expected")
			}
			start := i
			if name, i = p.quoted(i + 1); i == failed {
				return failed
			}
			if seen.repeats(name, p.nodes[place+1:]) {
				return p.fail(start, "an object has the same name twice")
			}
			if i = p.space(i); !p.is(i, ':') {
				return p.fail(i, "a colon is expected")
			}
			i = p.space(i + 1)
		}
		if i = p.value(i, name, depth); i == failed {
			return failed
		}
		switch i = p.space(i); {
		case p.is(i, ','):
			i = p.space(i + 1)
		case p.is(i, closer):
			p.nodes[place].Size = int32(len(p.nodes) - place - 1)
			seen.release()
			return i + 1
		default:
			return p.fail(i, "a comma or a closing bracket is expected")
		}
	}
}
