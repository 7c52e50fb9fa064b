package mapping

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"cel.dev/cel-go/common"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/parser"
)

// functions all make null of null, so that none can put a value where there was none.
const functions = "round div abs bool int long double decimal string lower upper trim split substring replace " +
	"timestamp date local format_time unix unix_ms unix_us"

func allowed(function string) bool {
	switch function {
	case operators.Add, operators.Subtract, operators.Multiply, operators.Divide, operators.Modulo, operators.Negate, operators.Index:
		return true
	}
	return slices.Contains(strings.Fields(functions), function)
}

// checkExpression admits one that reads a column and makes no choice. Its syntax has been validated.
func checkExpression(text string) error {
	p, err := parser.NewParser(parser.EnablePrattParser(true), parser.EnableIdentEscapeSyntax(true))
	if err != nil {
		return fmt.Errorf("set up the CEL parser: %w", err)
	}
	tree, issues := p.Parse(common.NewTextSource(text))
	if len(issues.GetErrors()) > 0 {
		return errors.New("the expression is not CEL")
	}
	readsColumn, plain := false, true
	ast.PreOrderVisit(tree.Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		switch e.Kind() {
		case ast.IdentKind:
			readsColumn = true
		case ast.CallKind:
			call := e.AsCall()
			namespaced := call.IsMemberFunction() && slices.Contains([]string{"math", "regex", "base64"}, call.Target().AsIdent())
			plain = plain && allowed(call.FunctionName()) && !namespaced
		case ast.LiteralKind, ast.SelectKind:
		default:
			plain = false
		}
	}))
	switch {
	case !plain:
		return errors.New("an expression may have only columns, fields, numbers, strings, + - * / % [], and the functions " + functions)
	case !readsColumn:
		return errors.New("the expression reads no column, and a value may not be made up")
	case standIn.MatchString(text):
		return errors.New("an expression cannot use a stand-in name; rename the column first")
	}
	return nil
}
