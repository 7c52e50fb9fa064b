package expr

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/decls"
	celfunctions "cel.dev/cel-go/common/functions"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/ext"

	"github.com/weir/weir/cdc"
)

var declarations = sync.OnceValues(func() (map[string]*decls.FunctionDecl, error) {
	env, err := cel.NewEnv(ext.Strings(), ext.Math(), ext.Encoders())
	if err != nil {
		return nil, fmt.Errorf("set up CEL: %w", err)
	}
	return env.Functions(), nil
})

// noResult stands in for cel-go's errors, which quote values.
func noResult(name string) error { return fmt.Errorf("%s() has no result for these arguments", name) }

// typeOf returns the type that stands for one of cel-go's, or that of null.
func typeOf(t *types.Type) cdc.Type {
	if t.Kind() == types.ListKind {
		return listType(typeOf(t.Parameters()[0]))
	}
	if of, ok := map[types.Kind]cdc.Type{
		types.BoolKind: booleanType, types.IntKind: longType, types.DoubleKind: doubleType, types.StringKind: stringType, types.BytesKind: binaryType,
	}[t.Kind()]; ok {
		return of
	}
	return nullType
}

func accepts(parameter *types.Type, arg node) bool {
	of := typeOf(parameter)
	return of != nullType && (arg.of == nullType || anonymous(arg.of) == of || of == longType && isInteger(arg.of) || of == doubleType && isFloat(arg.of))
}

// library is a function that cel-go implements.
func library(name string) function {
	return func(args []node) (node, error) {
		all, err := declarations()
		if err != nil {
			return node{}, err
		}
		bindings, err := all[name].Bindings()
		if err != nil {
			return node{}, fmt.Errorf("set up %s(): %w", name, err)
		}
		for _, overload := range all[name].OverloadDecls() {
			if !slices.EqualFunc(overload.ArgTypes(), args, accepts) {
				continue
			}
			// The binding of the function itself, which serves any overload, comes last.
			binding := bindings[slices.IndexFunc(bindings, func(b *celfunctions.Overload) bool { return b.Operator == overload.ID() || b.Operator == name })]
			return strict(typeOf(overload.ResultType()), func(m *machine, given []any) (any, error) {
				if err := m.spend(extraCost(name, given)); err != nil {
					return nil, err
				}
				converted := make([]ref.Val, len(given))
				for i, value := range given {
					if converted[i] = toCEL(value, args[i].of); converted[i] == nil {
						return nil, nil
					}
				}
				result := invoke(binding, converted)
				if types.IsError(result) {
					return nil, noResult(name)
				}
				return fromCEL(result), nil
			}, args...)
		}
		return node{}, errArguments
	}
}

// extraCost is what a function may take beyond going through its arguments.
func extraCost(name string, args []any) int {
	if len(args) < 2 {
		return 0
	}
	first, _ := args[0].(string)
	second, _ := args[1].(string)
	switch name {
	case "indexOf", "lastIndexOf":
		return len(first) * len(second) / bytesPerCost
	case "replace":
		return strings.Count(first, second) * len(args[2].(string)) / bytesPerCost
	case "split":
		return strings.Count(first, second)
	case "join":
		return len(args[0].([]any)) * len(second) / bytesPerCost
	}
	return 0
}

func invoke(binding *celfunctions.Overload, args []ref.Val) ref.Val {
	switch {
	case len(args) == 1 && binding.Unary != nil:
		return binding.Unary(args[0])
	case len(args) == 2 && binding.Binary != nil:
		return binding.Binary(args[0], args[1])
	}
	return binding.Function(args...)
}

// toCEL returns nil for a list that holds a null.
func toCEL(value any, of cdc.Type) ref.Val {
	if of.Kind == cdc.Binary {
		return types.Bytes(value.(string))
	}
	if list, ok := value.([]any); ok && slices.Contains(list, nil) {
		return nil
	}
	return types.DefaultTypeAdapter.NativeToValue(value)
}

func fromCEL(value ref.Val) any {
	switch value := value.(type) {
	case types.Bytes:
		return string(value)
	case traits.Lister:
		out := make([]any, value.Size().(types.Int))
		for i := range out {
			out[i] = fromCEL(value.Get(types.Int(i)))
		}
		return out
	}
	return value.Value()
}
