package filter

import (
	"fmt"
	"slices"

	"github.com/apache/iceberg-go"

	"github.com/weir/weir/cdc"
)

const (
	// The longest argument that Linux passes to a program.
	maxBytes = 128 << 10
	maxDepth = 200
)

// Parse reads a condition on rows of the schema. Its errors are a [cdc.Problem].
func Parse(text string, schema *iceberg.Schema) (*Filter, error) {
	if len(text) > maxBytes {
		return nil, invalid(fmt.Sprintf("is longer than %d KiB", maxBytes>>10), "split it over several scans")
	}
	tokens, err := tokenize(text)
	if err != nil {
		return nil, err
	}
	p := &parser{schema: schema, tokens: tokens}
	root, err := p.condition(false)
	if err != nil {
		return nil, err
	}
	if p.tokens[0].kind != endToken {
		return nil, p.expected("AND, OR or the end")
	}
	slices.Sort(p.columns)
	return &Filter{root: root, columns: slices.Compact(p.columns)}, nil
}

// parser has a method for each rule of the grammar. With negated set, it returns the rule's opposite.
type parser struct {
	schema  *iceberg.Schema
	tokens  []token
	depth   int
	columns []string
}

func (p *parser) condition(negated bool) (node, error) {
	return p.joined("OR", negated, func() (node, error) { return p.term(negated) })
}

func (p *parser) term(negated bool) (node, error) {
	return p.joined("AND", !negated, func() (node, error) { return p.factor(negated) })
}

func (p *parser) joined(keyword string, all bool, next func() (node, error)) (node, error) {
	var parts []node
	for more := true; more; more = p.accept(keyword) {
		part, err := next()
		if err != nil {
			return nil, err
		}
		parts = append(parts, part)
	}
	if len(parts) == 1 {
		return parts[0], nil
	}
	return junction{all, parts}, nil
}

func (p *parser) factor(negated bool) (node, error) {
	if p.depth++; p.depth > maxDepth {
		return nil, invalid(fmt.Sprintf("nests more than %d deep", maxDepth), "flatten it, or use IN for a list of values")
	}
	defer func() { p.depth-- }()

	switch first := p.tokens[0]; {
	case p.accept("NOT"):
		return p.factor(!negated)
	case p.accept("("):
		inner, err := p.condition(negated)
		if err == nil && !p.accept(")") {
			return nil, p.expected("a closing parenthesis")
		}
		return inner, err
	case first.kind == wordToken || first.kind == nameToken:
		column, err := Column(p.schema, p.take().text)
		if err != nil {
			return nil, err
		}
		p.columns = append(p.columns, column.Name)
		return p.test(column, negated)
	}
	return nil, p.expected("a column")
}

func (p *parser) test(column iceberg.NestedField, negated bool) (node, error) {
	operation, err := p.operation()
	if err != nil {
		return nil, err
	}
	if negated {
		operation = operation.Negate()
	}
	var values []token
	switch operation {
	case iceberg.OpIsNull, iceberg.OpNotNull:
		return nullTest(column, operation), nil
	case iceberg.OpIn, iceberg.OpNotIn:
		values, err = p.list()
	default:
		values, err = p.appendValue(nil)
	}
	if err != nil {
		return nil, err
	}
	return valueTest(column, operation, values)
}

func (p *parser) operation() (iceberg.Operation, error) {
	switch {
	case p.accept("="):
		return iceberg.OpEQ, nil
	case p.accept("!="), p.accept("<>"):
		return iceberg.OpNEQ, nil
	case p.accept("<"):
		return iceberg.OpLT, nil
	case p.accept("<="):
		return iceberg.OpLTEQ, nil
	case p.accept(">"):
		return iceberg.OpGT, nil
	case p.accept(">="):
		return iceberg.OpGTEQ, nil
	case p.accept("IN"):
		return iceberg.OpIn, nil
	case p.accept("NOT", "IN"):
		return iceberg.OpNotIn, nil
	case p.accept("IS", "NULL"):
		return iceberg.OpIsNull, nil
	case p.accept("IS", "NOT", "NULL"):
		return iceberg.OpNotNull, nil
	}
	return 0, p.expected("one of = != < <= > >=, [NOT] IN or IS [NOT] NULL")
}

func (p *parser) list() (values []token, err error) {
	if !p.accept("(") {
		return nil, p.expected("a list in parentheses")
	}
	for more := true; more; more = p.accept(",") {
		if values, err = p.appendValue(values); err != nil {
			return nil, err
		}
	}
	if !p.accept(")") {
		return nil, p.expected("a comma or a closing parenthesis")
	}
	return values, nil
}

func (p *parser) appendValue(values []token) ([]token, error) {
	switch next := p.tokens[0]; {
	case next.is("NULL"):
		return nil, invalid(fmt.Sprintf("compares with NULL at character %d, which no row passes", next.at), "write IS NULL or IS NOT NULL")
	case next.kind != wordToken && next.kind != textToken:
		return nil, p.expected("a value")
	}
	return append(values, p.take()), nil
}

func (p *parser) take() token {
	first := p.tokens[0]
	p.tokens = p.tokens[1:]
	return first
}

// accept takes a run of keywords or symbols, if all of it comes next.
func (p *parser) accept(texts ...string) bool {
	for i, text := range texts {
		if !p.tokens[i].is(text) { // The endToken stops this in time.
			return false
		}
	}
	p.tokens = p.tokens[len(texts):]
	return true
}

func (p *parser) expected(what string) error {
	const example = "write it like: status = 'paid' AND `unit price` > 9.50"
	if p.tokens[0].kind == endToken {
		return invalid("ends where it needs "+what, example)
	}
	return invalid(fmt.Sprintf("needs %s at character %d", what, p.tokens[0].at), example)
}

func invalid(fault, remedy string) error {
	return &cdc.Problem{Cause: "the filter " + fault, Remedy: remedy, Permanent: true}
}
