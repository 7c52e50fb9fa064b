package expr

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"cel.dev/cel-go/common"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/parser"
	"github.com/agnivade/levenshtein"
)

const (
	maxBytes = 16 << 10
	maxDepth = 100
)

// Check finds the mistakes that show without a schema. Its error is a [*cdc.Problem].
func Check(text string) error {
	_, err := parse(text)
	return err
}

// parse expands no macros, so all, map, has and the like stay calls.
func parse(text string) (*ast.AST, error) {
	if len(text) > maxBytes {
		return nil, problemf("split it over several steps", "the expression is longer than %d bytes", maxBytes)
	}
	p, err := parser.NewParser(parser.EnablePrattParser(true), parser.MaxRecursionDepth(maxDepth), parser.EnableIdentEscapeSyntax(true))
	if err != nil {
		return nil, fmt.Errorf("set up the CEL parser: %w", err)
	}
	tree, issues := p.Parse(common.NewTextSource(text))
	if all := issues.GetErrors(); len(all) > 0 {
		return nil, problemf(`write CEL, which has ==, !=, &&, || and !, and row["name"] for a name that is no identifier`,
			"the expression is wrong%s: %s", position(all[0].Location), strings.TrimPrefix(all[0].Message, "Syntax error: "))
	}
	ast.PreOrderVisit(tree.Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		if e.Kind() == ast.CallKind && err == nil {
			if name, _ := callOf(e); functions()[name] == nil && forms()[name] == nil {
				err = unknownFunction(name)
			}
		}
	}))
	return tree, err
}

func position(at common.Location) string {
	switch {
	case at.Line() < 1:
		return ""
	case at.Line() == 1:
		return fmt.Sprintf(" at character %d", at.Column()+1)
	}
	return fmt.Sprintf(" at character %d of its line %d", at.Column()+1, at.Line())
}

// callOf returns a call's function and arguments. x.f(y) is f(x, y), unless x is a namespace.
func callOf(e ast.Expr) (name string, args []ast.Expr) {
	call := e.AsCall()
	if !call.IsMemberFunction() {
		return call.FunctionName(), call.Args()
	}
	if qualified := call.Target().AsIdent() + "." + call.FunctionName(); functions()[qualified] != nil {
		return qualified, call.Args()
	}
	return call.FunctionName(), append([]ast.Expr{call.Target()}, call.Args()...)
}

func unknownFunction(name string) error {
	known := slices.AppendSeq(slices.Collect(maps.Keys(functions())), maps.Keys(forms()))
	known = slices.DeleteFunc(known, func(f string) bool { return strings.ContainsAny(f[:1], "_@!-") })
	slices.Sort(known)
	return problemf(fmt.Sprintf("the nearest is %s()", nearest(name, known)), "there is no function %s()", name)
}

func nearest(name string, known []string) string {
	edits := func(other string) int {
		return levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(other))
	}
	return slices.MinFunc(known, func(a, b string) int { return edits(a) - edits(b) })
}
