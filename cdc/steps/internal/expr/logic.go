package expr

import (
	"cmp"
	"math"
	"reflect"
	"slices"
	"strings"

	"cel.dev/cel-go/common/ast"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/internal/values"
)

func isTruth(n node) bool { return n.of == booleanType || n.of == nullType }

// verdict gathers the operands of || or &&. A decisive one excuses the errors and nulls of the others.
type verdict struct {
	decisive, decided, unknown bool
	err                        error
}

func (v *verdict) add(value any, err error) (decided bool) {
	v.err, v.unknown = cmp.Or(v.err, err), v.unknown || value == nil
	v.decided = err == nil && value == v.decisive
	return v.decided
}

func (v *verdict) result() (any, error) {
	switch {
	case v.decided:
		return v.decisive, nil
	case v.err != nil || v.unknown:
		return nil, v.err
	}
	return !v.decisive, nil
}

// junction is || if true decides it, and && if false does.
func junction(decisive bool) function {
	return func(args []node) (node, error) {
		if slices.ContainsFunc(args, func(n node) bool { return !isTruth(n) }) {
			return node{}, errArguments
		}
		return fold(node{of: booleanType, eval: func(m *machine) (any, error) {
			v := verdict{decisive: decisive}
			for i := 0; i < len(args) && m.budget >= 0; i++ {
				if v.add(args[i].eval(m)) {
					break
				}
			}
			return v.result()
		}}, args)
	}
}

func not(args []node) (node, error) {
	if !isTruth(args[0]) {
		return node{}, errArguments
	}
	return unary(booleanType, args[0], func(v bool) (bool, error) { return !v, nil })
}

func conditional(args []node) (node, error) {
	if !isTruth(args[0]) {
		return node{}, errArguments
	}
	arms, of, err := unify(args[1:]...)
	if err != nil {
		return node{}, err
	}
	return fold(node{of: of, eval: func(m *machine) (any, error) {
		switch value, err := args[0].eval(m); {
		case err != nil:
			return nil, err
		case value == true:
			return arms[0].eval(m)
		}
		return arms[1].eval(m)
	}}, args)
}

func coalesce(args []node) (node, error) {
	args, of, err := unify(args...)
	if err != nil {
		return node{}, err
	}
	return fold(node{of: of, eval: func(m *machine) (value any, err error) {
		for i := 0; i < len(args) && value == nil && err == nil; i++ {
			value, err = args[i].eval(m)
		}
		return value, err
	}}, args)
}

func (c *compiler) nullIf(e ast.Expr, exprs []ast.Expr) (node, error) {
	args, err := c.all(exprs)
	if err != nil || len(args) != 2 {
		return node{}, c.explain(e, "nullif", args, cmp.Or(err, errArguments))
	}
	n, err := c.with(args[0], func(first node) (node, error) {
		same, err := equality(true)([]node{first, args[1]})
		if err != nil {
			return node{}, err
		}
		return conditional([]node{same, constant(nullType, nil), first})
	})
	return n, c.explain(e, "nullif", args, err)
}

// with lets body use a value many times, and evaluates it once.
func (c *compiler) with(value node, body func(node) (node, error)) (node, error) {
	if value.constant {
		return body(value)
	}
	place, read := c.variable(value.of)
	n, err := body(read)
	return node{of: n.of, eval: func(m *machine) (any, error) {
		held, err := value.eval(m)
		if m.variables[place] = held; err != nil {
			return nil, err
		}
		return n.eval(m)
	}}, err
}

func isNull(n node, wanted bool) (node, error) {
	return fold(node{of: booleanType, eval: func(m *machine) (any, error) {
		value, err := n.eval(m)
		return (value == nil) == wanted, err
	}}, []node{n})
}

// unordered is how NaN compares, and how unequal nested values do.
const unordered = 2

// comparer returns two operands, converted as needed, and the comparison of their values.
func comparer(a, b node) (_, _ node, _ func(x, y any) int, err error) {
	if isExact(a.of) && isExact(b.of) && (!isInteger(a.of) || !isInteger(b.of)) {
		return a, b, func(x, y any) int { return compareDecimals(unscaled(x), a.of.Scale, unscaled(y), b.of.Scale) }, nil
	}
	pair, of, err := unify(asFloat(a, b), asFloat(b, a))
	if err != nil || strings.Contains(of.String(), "map<") { // Equal maps may list their entries in other orders.
		return a, b, nil, cmp.Or(err, errArguments)
	}
	return pair[0], pair[1], func(x, y any) int {
		switch x := x.(type) {
		case int64:
			return cmp.Compare(x, y.(int64))
		case string:
			return strings.Compare(x, y.(string))
		case float64:
			if !math.IsNaN(x) && !math.IsNaN(y.(float64)) {
				return cmp.Compare(x, y.(float64))
			}
		case bool:
			return cmp.Compare(rank(x), rank(y.(bool)))
		default:
			if reflect.DeepEqual(x, y) {
				return 0
			}
		}
		return unordered
	}, nil
}

func rank(truth bool) int64 {
	if truth {
		return 1
	}
	return 0
}

// asFloat makes a float of a constant that meets one, so that a float 0.1 equals 0.1.
func asFloat(n, other node) node {
	if other.of.Kind == cdc.Float && n.of.Kind == cdc.Decimal && n.value != nil {
		if value, err := values.ParseFloat(string(values.AppendDecimal(nil, unscaled(n.value), n.of.Scale)), 32); err == nil {
			return constant(other.of, value)
		}
	}
	return n
}

func equality(equal bool) function {
	return func(args []node) (node, error) {
		for i, arg := range args {
			if arg.of == nullType && arg.constant {
				return isNull(args[1-i], equal)
			}
		}
		a, b, compare, err := comparer(args[0], args[1])
		if err != nil {
			return node{}, err
		}
		return binary(booleanType, a, b, func(x, y any) (bool, error) { return (compare(x, y) == 0) == equal, nil })
	}
}

func ordering(holds func(int) bool) function {
	return func(args []node) (node, error) {
		a, b, compare, err := comparer(args[0], args[1])
		if err != nil || a.of.Nested() {
			return node{}, cmp.Or(err, errArguments)
		}
		return binary(booleanType, a, b, func(x, y any) (bool, error) {
			order := compare(x, y)
			return order != unordered && holds(order), nil
		})
	}
}

// extreme is the least (-1) or the greatest (1) of its arguments.
func extreme(direction int) function {
	return func(args []node) (node, error) {
		args, of, err := unify(args...)
		if err != nil || of.Nested() {
			return node{}, cmp.Or(err, errArguments)
		}
		_, _, compare, _ := comparer(args[0], args[1]) // They have one type.
		return strict(of, func(_ *machine, all []any) (any, error) {
			best := all[0]
			for _, value := range all[1:] {
				if compare(value, best) == direction || compare(value, value) == unordered {
					best = value
				}
			}
			return best, nil
		}, args...)
	}
}
