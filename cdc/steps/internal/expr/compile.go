package expr

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/internal/values"
)

// node is a typed part of an expression.
type node struct {
	of   cdc.Type
	eval func(*machine) (any, error)
	// constant says that it reads no row, and yields value. column says that it only names a column.
	constant, column bool
	value            any
}

func constant(of cdc.Type, value any) node {
	return node{of: of, constant: true, value: value, eval: func(*machine) (any, error) { return value, nil }}
}

// errArguments says that a function takes other types, or another number, of arguments.
var errArguments = errors.New("wrong arguments")

// strict applies f to arguments, and is null if one of them is. Of constants it makes a constant.
func strict(of cdc.Type, f func(m *machine, args []any) (any, error), args ...node) (node, error) {
	n := node{of: of, eval: func(m *machine) (any, error) {
		base := len(m.variables)
		defer func() { m.variables = m.variables[:base] }()
		for i := range args {
			value, err := args[i].eval(m)
			if value == nil || err != nil {
				return nil, err
			}
			if err := m.weigh(value); err != nil {
				return nil, err
			}
			m.variables = append(m.variables, value)
		}
		value, err := f(m, m.variables[base:])
		if err != nil {
			return nil, err
		}
		return value, nil
	}}
	return fold(n, args)
}

func fold(n node, args []node) (node, error) {
	if slices.ContainsFunc(args, func(arg node) bool { return !arg.constant }) {
		return n, nil
	}
	var m machine
	value, err := m.run(n, 0)
	if err == nil {
		err = m.weigh(value)
	}
	if err != nil {
		return n, problemf("correct the constant", "a constant part of the expression fails: %v", err)
	}
	return constant(n.of, value), nil
}

func unary[A, R any](of cdc.Type, a node, f func(A) (R, error)) (node, error) {
	return strict(of, func(_ *machine, args []any) (any, error) { return f(args[0].(A)) }, a)
}

func binary[A, B, R any](of cdc.Type, a, b node, f func(A, B) (R, error)) (node, error) {
	return strict(of, func(_ *machine, args []any) (any, error) { return f(args[0].(A), args[1].(B)) }, a, b)
}

type variable struct {
	name string
	node node
}

type compiler struct {
	program Program
	source  []rune
	info    *ast.SourceInfo
	resolve Resolver
	scope   []variable
	// nodes counts the parts compiled so far, which gives the cost of a loop's body.
	nodes int
}

func compile(text string, resolve Resolver) (*Program, error) {
	tree, err := parse(text)
	if err != nil {
		return nil, err
	}
	c := compiler{source: []rune(text), info: tree.SourceInfo(), resolve: resolve}
	c.program.root, err = c.compile(tree.Expr())
	return &c.program, err
}

func (c *compiler) compile(e ast.Expr) (node, error) {
	c.nodes++
	switch e.Kind() {
	case ast.LiteralKind:
		return c.literal(e)
	case ast.IdentKind:
		for _, v := range slices.Backward(c.scope) {
			if v.name == e.AsIdent() {
				return v.node, nil
			}
		}
		return c.column(e.AsIdent())
	case ast.SelectKind:
		operand, err := c.compile(e.AsSelect().Operand())
		if err != nil {
			return node{}, err
		}
		return c.apply(e, operators.Index, []node{operand, constant(stringType, e.AsSelect().FieldName())})
	case ast.ListKind:
		return c.call(e, listLiteral, e.AsList().Elements())
	case ast.MapKind:
		var parts []ast.Expr
		for _, entry := range e.AsMap().Entries() {
			parts = append(parts, entry.AsMapEntry().Key(), entry.AsMapEntry().Value())
		}
		return c.call(e, mapLiteral, parts)
	case ast.CallKind:
		name, args := callOf(e)
		if form := forms()[name]; form != nil {
			return form(c, e, args)
		}
		return c.call(e, name, args)
	}
	return node{}, problemf("write a map, as in {'a': 1}", "an expression cannot make a message")
}

func (c *compiler) all(exprs []ast.Expr) (nodes []node, err error) {
	nodes = make([]node, len(exprs))
	for i, e := range exprs {
		if nodes[i], err = c.compile(e); err != nil {
			return nil, err
		}
	}
	return nodes, nil
}

func (c *compiler) call(e ast.Expr, name string, exprs []ast.Expr) (node, error) {
	args, err := c.all(exprs)
	if err != nil {
		return node{}, err
	}
	return c.apply(e, name, args)
}

func (c *compiler) apply(e ast.Expr, name string, args []node) (node, error) {
	n, err := functions()[name](args)
	return n, c.explain(e, name, args, err)
}

// explain turns errArguments into a problem.
func (c *compiler) explain(e ast.Expr, name string, args []node, err error) error {
	if !errors.Is(err, errArguments) {
		return err
	}
	given := make([]string, len(args))
	for i, arg := range args {
		given[i] = arg.of.String()
	}
	shown, remedy := strings.Trim(name, "_@"), "see docs/steps.md for what it takes, and convert with int(), string(), decimal() or the like"
	if shown == name {
		shown += "()"
	}
	if slices.ContainsFunc(args, func(n node) bool { return isFloat(n.of) }) && slices.ContainsFunc(args, func(n node) bool { return n.of.Kind == cdc.Decimal }) {
		remedy = "make the double exact with round(x, scale), or the decimal inexact with double(x)"
	}
	return problemf(remedy, "%s%s does not take (%s)", strings.ReplaceAll(shown, "_?_:", "?:"), position(c.info.GetStartLocation(e.ID())), strings.Join(given, ", "))
}

func (c *compiler) column(name string) (node, error) {
	place, of, err := c.resolve(name)
	if err != nil {
		return node{}, err
	}
	reader := slices.Index(c.program.places, place)
	if reader < 0 {
		reader, c.program.places = len(c.program.places), append(c.program.places, place)
	}
	nested := of.Nested()
	return node{of: of, column: true, eval: func(m *machine) (any, error) {
		value := m.readers[reader](m.row)
		if nested {
			return value, m.weigh(value)
		}
		return value, nil
	}}, nil
}

// variable returns a new variable's place in the machine, and a node that reads it.
func (c *compiler) variable(of cdc.Type) (int, node) {
	place := c.program.variables
	c.program.variables++
	return place, node{of: of, eval: func(m *machine) (any, error) { return m.variables[place], nil }}
}

func (c *compiler) literal(e ast.Expr) (node, error) {
	switch value := e.AsLiteral().(type) {
	case types.Bool:
		return constant(booleanType, bool(value)), nil
	case types.Int:
		return constant(longType, int64(value)), nil
	case types.String:
		return constant(stringType, string(value)), nil
	case types.Bytes:
		return constant(binaryType, string(value)), nil
	case types.Null:
		return constant(nullType, nil), nil
	case types.Double:
		return c.fraction(e, float64(value))
	}
	return node{}, problemf("leave out the u", "there are no unsigned integers")
}

// fraction reads a literal again from the source, since the parser has made a double of it.
func (c *compiler) fraction(e ast.Expr, parsed float64) (node, error) {
	span, _ := c.info.GetOffsetRange(e.ID())
	// A negative literal starts at the first of its signs.
	parts := regexp.MustCompile(`^(?:[-\s]|//.*)*(\d*(?:\.(\d+))?([eE][-+]?\d+)?)`).FindStringSubmatch(string(c.source[span.Start:]))
	text, decimals, scientific := parts[1], len(parts[2]), parts[3] != ""
	if math.Signbit(parsed) {
		text = "-" + text
	}
	_, exponent, err := values.ParseExact(text)
	if scientific {
		decimals = max(0, -exponent)
	}
	if err == nil && decimals <= values.MaxPrecision {
		if value, err := values.ParseDecimal(text, values.MaxPrecision, decimals); err == nil {
			return constant(decimalType(digitsOf(value), decimals), value), nil
		}
	}
	if _, err := values.ParseFloat(text, 64); scientific && err == nil {
		return constant(doubleType, parsed), nil
	}
	return node{}, problemf(fmt.Sprintf("write at most %d digits", values.MaxPrecision), "the number %.50s is neither a decimal nor a double", text)
}
