package expr

import (
	"cmp"
	"fmt"
	"slices"
	"unicode/utf8"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/internal/values"
)

// gather makes a []any of values, which may be null.
func gather(of cdc.Type, parts []node) (node, error) {
	if err := checkDepth(of); err != nil {
		return node{}, err
	}
	return fold(node{of: of, eval: func(m *machine) (_ any, err error) {
		out := make([]any, len(parts))
		for i := range parts {
			if out[i], err = parts[i].eval(m); err != nil {
				return nil, err
			}
		}
		return out, nil
	}}, parts)
}

func makeList(args []node) (node, error) {
	elements, of, err := unify(args...)
	if err != nil {
		return node{}, err
	}
	return gather(listType(of), elements)
}

// makeMap takes keys and values in turn.
func makeMap(args []node) (node, error) {
	var keys, items []node
	for pair := range slices.Chunk(args, 2) {
		keys, items = append(keys, pair[0]), append(items, pair[1])
	}
	keys, keyType, err := unify(keys...)
	items, itemType, other := unify(items...)
	if err != nil || other != nil || keyType.Nested() {
		return node{}, cmp.Or(err, other, errArguments)
	}
	entries, seen := make([]node, len(keys)), map[any]bool{}
	for i, key := range keys {
		if key.constant && (key.value == nil || seen[key.value]) {
			return node{}, problemf("give each entry a key of its own", "a map has a null key, or the same key twice")
		}
		seen[key.value] = true
		if entries[i], err = gather(nullType, []node{key, items[i]}); err != nil {
			return node{}, err
		}
	}
	return gather(cdc.Type{Kind: cdc.Map, Fields: cdc.FieldsOf(cdc.Column{Name: "key", Type: keyType}, cdc.Column{Name: "value", Type: itemType})}, entries)
}

// index reads row["name"] as a column.
func (c *compiler) index(e ast.Expr, args []ast.Expr) (node, error) {
	name, ok := args[1].AsLiteral().(types.String)
	if ok && args[0].AsIdent() == "row" && !slices.ContainsFunc(c.scope, func(v variable) bool { return v.name == "row" }) {
		return c.column(string(name))
	}
	return c.call(e, operators.Index, args)
}

// index yields null for an element or a key that is not there.
func index(args []node) (node, error) {
	from, key := args[0], args[1]
	name, named := key.value.(string)
	switch fields := from.of.Fields.All(); {
	case from.of.Kind == cdc.List && isInteger(key.of):
		return binary(fields[0].Type, from, key, func(list []any, at int64) (any, error) {
			if at < 0 || at >= int64(len(list)) {
				return nil, nil
			}
			return list[at], nil
		})
	case from.of.Kind == cdc.Map:
		return lookUp(from, key, fields[1].Type, func(entry []any) any {
			if entry == nil {
				return nil
			}
			return entry[1]
		})
	case from.of.Kind == cdc.Struct && named:
		names := make([]string, len(fields))
		for i, field := range fields {
			if names[i] = field.Name; field.Name == name {
				return unary(field.Type, from, func(all []any) (any, error) { return all[i], nil })
			}
		}
		return node{}, problemf(fmt.Sprintf("the nearest is %q", nearest(name, names)), "the struct has no field %q", name)
	}
	return node{}, errArguments
}

// lookUp hands result the entry of a map that has a key, or nil.
func lookUp(from, key node, of cdc.Type, result func(entry []any) any) (node, error) {
	keyType := inner(from.of, 0)
	stored, key, compare, err := comparer(node{of: keyType}, key)
	if err != nil {
		return node{}, err
	}
	convert := converter(keyType, stored.of)
	return binary(of, from, key, func(entries []any, wanted any) (_ any, err error) {
		for _, entry := range entries {
			have := entry.([]any)[0]
			if have != nil && convert != nil {
				if have, err = convert(have); err != nil {
					return nil, err
				}
			}
			if have != nil && compare(have, wanted) == 0 {
				return result(entry.([]any)), nil
			}
		}
		return result(nil), nil
	})
}

func (c *compiler) has(_ ast.Expr, args []ast.Expr) (node, error) {
	if len(args) != 1 || args[0].Kind() != ast.SelectKind {
		return node{}, problemf("write has(x.field), or x != null", "has() takes one field")
	}
	field, err := c.compile(args[0])
	if err != nil {
		return node{}, err
	}
	return isNull(field, false)
}

// in is a chain of == and ||, so it treats null as they do.
func (c *compiler) in(e ast.Expr, exprs []ast.Expr) (node, error) {
	written := exprs[1].Kind() == ast.ListKind
	if written { // Each element adapts to the left side by itself, as a date in quotes has to.
		exprs = append(exprs[:1:1], exprs[1].AsList().Elements()...)
	}
	args, err := c.all(exprs)
	if err != nil {
		return node{}, err
	}
	n, err := c.with(args[0], func(wanted node) (node, error) {
		switch {
		case written:
			tests := make([]node, len(args)-1)
			for i, element := range args[1:] {
				if tests[i], err = equality(true)([]node{wanted, element}); err != nil {
					args = []node{wanted, {of: listType(element.of)}}
					return node{}, err
				}
			}
			return junction(true)(tests)
		case args[1].of.Kind == cdc.Map:
			return lookUp(args[1], wanted, booleanType, func(entry []any) any { return entry != nil })
		case args[1].of.Kind != cdc.List:
			return node{}, errArguments
		}
		place, element := c.variable(inner(args[1].of, 0))
		test, err := equality(true)([]node{wanted, element})
		return loop{over: args[1], place: place, body: test, cost: 1}.quantify(true), err
	})
	return n, c.explain(e, operators.In, args, err)
}

func size(args []node) (node, error) {
	switch n := args[0]; n.of.Kind {
	case cdc.String:
		return unary(longType, n, func(v string) (int64, error) { return int64(utf8.RuneCountInString(v)), nil })
	case cdc.Binary:
		return unary(longType, n, func(v string) (int64, error) { return int64(len(v)), nil })
	case cdc.List, cdc.Map:
		return unary(longType, n, func(v []any) (int64, error) { return int64(len(v)), nil })
	}
	return node{}, errArguments
}

// sum passes over nulls, and is zero for an empty list.
func sum(args []node) (node, error) {
	if args[0].of.Kind != cdc.List {
		return node{}, errArguments
	}
	switch element := inner(args[0].of, 0); {
	case isInteger(element):
		return total(longType, args[0], addLongs)
	case isFloat(element):
		return total(doubleType, args[0], func(x, y float64) (float64, error) { return finite(x+y, x, y) })
	case isExact(element):
		of := decimalType(values.MaxPrecision, element.Scale)
		return total(of, args[0], func(x, y decimal128.Num) (decimal128.Num, error) { return addUnscaled(x, of.Scale, y, of.Scale, of) })
	}
	return node{}, errArguments
}

func total[T any](of cdc.Type, list node, add func(T, T) (T, error)) (node, error) {
	return unary(of, list, func(all []any) (sum T, err error) {
		for i := 0; i < len(all) && err == nil; i++ {
			if all[i] != nil {
				sum, err = add(sum, all[i].(T))
			}
		}
		return sum, err
	})
}
