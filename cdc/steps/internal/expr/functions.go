package expr

import (
	"maps"
	"math"
	"sync"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
)

// function types a call.
type function func(args []node) (node, error)

// form is a function that needs its arguments as they are written.
type form func(c *compiler, e ast.Expr, args []ast.Expr) (node, error)

// The functions that literals stand for.
const (
	listLiteral = "_a list"
	mapLiteral  = "_a map"
)

// takes refuses another number of arguments than least to most.
func takes(least, most int, f function) function {
	return func(args []node) (node, error) {
		if len(args) < least || len(args) > most {
			return node{}, errArguments
		}
		return f(args)
	}
}

var functions = sync.OnceValue(func() map[string]function {
	all := map[string]function{
		operators.Add:           add,
		operators.Subtract:      subtract,
		operators.Multiply:      multiply,
		operators.Divide:        divide,
		operators.Modulo:        remainder,
		operators.Negate:        negate,
		operators.Equals:        equality(true),
		operators.NotEquals:     equality(false),
		operators.Less:          ordering(func(c int) bool { return c < 0 }),
		operators.LessEquals:    ordering(func(c int) bool { return c <= 0 }),
		operators.Greater:       ordering(func(c int) bool { return c > 0 }),
		operators.GreaterEquals: ordering(func(c int) bool { return c >= 0 }),
		operators.LogicalAnd:    junction(false),
		operators.LogicalOr:     junction(true),
		operators.LogicalNot:    not,
		operators.Conditional:   conditional,
		operators.Index:         index,
		listLiteral:             makeList,
		mapLiteral:              makeMap,

		"coalesce": takes(1, math.MaxInt, coalesce),
		"size":     takes(1, 1, size),
		"sum":      takes(1, 1, sum),

		"div":      takes(2, 2, wholeQuotient),
		"abs":      takes(1, 1, absolute),
		"floor":    takes(1, 1, roundWhole("floor", math.Floor)),
		"ceil":     takes(1, 1, roundWhole("ceiling", math.Ceil)),
		"trunc":    takes(1, 1, roundWhole("down", math.Trunc)),
		"least":    takes(2, math.MaxInt, extreme(-1)),
		"greatest": takes(2, math.MaxInt, extreme(1)),
		"pow":      takes(2, 2, power),
		"exp":      takes(1, 1, ofDouble(math.Exp)),
		"ln":       takes(1, 1, ofDouble(math.Log)),
		"log10":    takes(1, 1, ofDouble(math.Log10)),
		"sqrt":     takes(1, 1, ofDouble(math.Sqrt)),

		"bool":    takes(1, 1, toBoolean),
		"int":     takes(1, 1, toLong),
		"long":    takes(1, 1, toLong),
		"double":  takes(1, 1, toDouble),
		"decimal": takes(3, 3, toDecimal),
		"string":  takes(1, 1, toString),
		"bytes":   takes(1, 1, toBinary),
	}
	for _, name := range []string{"abs", "floor", "ceil", "trunc", "least", "greatest", "sqrt"} {
		all["math."+name] = all[name]
	}
	all["math.round"] = takes(1, 1, roundWhole("half_up", math.Round))
	maps.Copy(all, timeFunctions())
	maps.Copy(all, textFunctions())
	return all
})

// forms is a function because its members lead back to it.
func forms() map[string]form {
	return map[string]form{
		operators.Index: (*compiler).index,
		operators.In:    (*compiler).in,
		"has":           (*compiler).has,
		"nullif":        (*compiler).nullIf,
		"round":         (*compiler).round,
		"all":           (*compiler).loop,
		"exists":        (*compiler).loop,
		"exists_one":    (*compiler).loop,
		"filter":        (*compiler).loop,
		"map":           (*compiler).loop,
	}
}

// literal returns the value of an argument that has to be a constant.
func literal[T any](n node, what string) (T, error) {
	value, ok := n.value.(T)
	if !ok || !isInteger(n.of) && n.of != stringType {
		return value, problemf("write it out in the expression", "%s is not a constant of the right type", what)
	}
	return value, nil
}
