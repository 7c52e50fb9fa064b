package expr

import (
	"cel.dev/cel-go/common/ast"

	"github.com/weir/weir/cdc"
)

// loop evaluates a body for each element of a list, or each key of a map.
type loop struct {
	over, body node
	// place is that of the variable, and cost that of one round.
	place, cost int
}

// loop is all, exists, exists_one, filter or map.
func (c *compiler) loop(e ast.Expr, args []ast.Expr) (node, error) {
	name := e.AsCall().FunctionName()
	if len(args) != 3 || args[1].Kind() != ast.IdentKind {
		return node{}, problemf("write list."+name+"(x, an expression of x)", "%s() takes a variable and an expression", name)
	}
	over, err := c.compile(args[0])
	if err != nil {
		return node{}, err
	}
	if over.of.Kind != cdc.List && over.of.Kind != cdc.Map {
		return node{}, c.explain(e, name, []node{over}, errArguments)
	}
	place, element := c.variable(inner(over.of, 0))
	c.scope = append(c.scope, variable{args[1].AsIdent(), element})
	before := c.nodes
	body, err := c.compile(args[2])
	if c.scope = c.scope[:len(c.scope)-1]; err != nil {
		return node{}, err
	}
	if name != "map" && !isTruth(body) {
		return node{}, c.explain(e, name, []node{over, body}, errArguments)
	}
	l := loop{over: over, body: body, place: place, cost: c.nodes - before}
	switch name {
	case "all", "exists":
		return l.quantify(name == "exists"), nil
	case "map":
		return l.collect(body.of, true), checkDepth(listType(body.of))
	case "filter":
		return l.collect(element.of, false), nil
	}
	return unary(booleanType, l.collect(element.of, false), func(found []any) (bool, error) { return len(found) == 1, nil })
}

// run calls each with an element and the body's outcome, until it says stop.
func (l loop) run(m *machine, each func(element, value any, err error) (stop bool)) (null bool, err error) {
	elements, err := l.over.eval(m)
	if elements == nil || err != nil {
		return true, err
	}
	for _, element := range elements.([]any) {
		if err := m.spend(l.cost); err != nil {
			return true, err
		}
		if l.over.of.Kind == cdc.Map {
			element = element.([]any)[0]
		}
		m.variables[l.place] = element
		if value, err := l.body.eval(m); each(element, value, err) {
			break
		}
	}
	return false, nil
}

// quantify is exists if true decides it, and all if false does.
func (l loop) quantify(decisive bool) node {
	return node{of: booleanType, eval: func(m *machine) (any, error) {
		v := verdict{decisive: decisive}
		if null, err := l.run(m, func(_, value any, err error) bool { return v.add(value, err) }); null {
			return nil, err
		}
		return v.result()
	}}
}

// collect lists the body's values, or else the elements for which it is true.
func (l loop) collect(of cdc.Type, mapped bool) node {
	return node{of: listType(of), eval: func(m *machine) (any, error) {
		out := []any{}
		var failure error
		if null, err := l.run(m, func(element, value any, err error) bool {
			if failure = err; mapped {
				out = append(out, value)
			} else if value == true {
				out = append(out, element)
			}
			return err != nil
		}); null {
			return nil, err
		}
		return out, failure
	}}
}
