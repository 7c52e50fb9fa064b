package expr

import (
	"cmp"
	"math"
	"strconv"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/internal/column"
	"github.com/weir/weir/cdc/internal/values"
)

func floatText(value float64, of cdc.Type) string {
	if of.Kind == cdc.Float {
		return string(values.AppendFloat(nil, value, 32))
	}
	return string(values.AppendFloat(nil, value, 64))
}

func toString(args []node) (node, error) {
	n := args[0]
	if n.of.Nested() {
		return toJSON(n)
	}
	if n.of == durationType {
		return node{}, errArguments
	}
	return unary(stringType, n, func(value any) (string, error) {
		switch v := value.(type) {
		case bool:
			return strconv.FormatBool(v), nil
		case float64:
			return floatText(v, n.of), nil
		case string:
			if !utf8.ValidString(v) {
				return "", values.ErrUTF8
			}
			return v, nil
		}
		switch {
		case n.of == dateType:
			return string(values.AppendDate(nil, values.Day(value.(int64)))), nil
		case isTime(n.of):
			return string(values.AppendTimestamp(nil, value.(int64), n.of == instantType)), nil
		}
		return string(values.AppendDecimal(nil, unscaled(value), n.of.Scale)), nil
	})
}

// toJSON casts a column of one row, so that both spell a value alike.
func toJSON(n node) (node, error) {
	of := n.of.Arrow()
	if of == nil {
		return node{}, errArguments
	}
	kernel, err := column.Cast(n.of, stringType)
	if err != nil {
		return node{}, errArguments
	}
	return strict(stringType, func(m *machine, args []any) (any, error) {
		const arrayCost = 50
		err := m.spend(arrayCost)
		fail := func(_ int, reason error) { err = cmp.Or(err, reason) }
		text := column.Reader(kernel(column.Unbox(of, args, fail), fail))(0)
		return text, err
	}, n)
}

// viaText converts a text, or a number by the digits that it prints as.
func viaText[R any](of cdc.Type, n node, parse func(string) (R, error)) (node, error) {
	if n.of != stringType && n.of != nullType && !isExact(n.of) && !isFloat(n.of) {
		return node{}, errArguments
	}
	text, err := toString([]node{n})
	if err != nil {
		return node{}, err
	}
	return unary(of, text, parse)
}

func toBinary(args []node) (node, error) {
	if !isText(args[0].of) && args[0].of != nullType {
		return node{}, errArguments
	}
	return unary(binaryType, args[0], func(v string) (string, error) { return v, nil })
}

func toBoolean(args []node) (node, error) {
	switch n := args[0]; {
	case n.of == booleanType:
		return n, nil
	case n.of == stringType:
		return unary(booleanType, n, values.ParseBoolean)
	case isTime(n.of):
		return node{}, errArguments
	}
	whole, err := toLong(args)
	if err != nil {
		return node{}, err
	}
	return unary(booleanType, whole, func(v int64) (bool, error) {
		if v != 0 && v != 1 {
			return false, values.ErrBoolean
		}
		return v == 1, nil
	})
}

func toLong(args []node) (node, error) {
	switch n := args[0]; {
	case n.of == booleanType:
		return unary(longType, n, func(v bool) (int64, error) { return rank(v), nil })
	case isTime(n.of):
		return unix(1e6)(args)
	case isFloat(n.of):
		return unary(longType, n, func(v float64) (int64, error) {
			if math.IsNaN(v) || v < -(1<<63) || v >= 1<<63 {
				return 0, values.ErrRange
			}
			if v != math.Trunc(v) {
				return 0, values.ErrDigits
			}
			return int64(v), nil
		})
	case isExact(n.of):
		return unary(longType, n, func(v any) (int64, error) {
			whole, err := values.Rescale(unscaled(v), n.of.Scale, values.MaxPrecision, 0)
			if err != nil {
				return 0, err
			}
			return values.Long(whole)
		})
	}
	return viaText(longType, args[0], values.ParseLong)
}

// numberAsDouble takes the nearest double, which is what its caller has asked for.
func numberAsDouble(n node) (node, error) {
	switch {
	case isExact(n.of):
		return unary(doubleType, n, func(v any) (float64, error) { return nearestDouble(unscaled(v), n.of.Scale), nil })
	case isFloat(n.of) || n.of == nullType:
		return unary(doubleType, n, func(v float64) (float64, error) { return v, nil })
	}
	return node{}, errArguments
}

func toDouble(args []node) (node, error) {
	if args[0].of != stringType {
		return numberAsDouble(args[0])
	}
	return unary(doubleType, args[0], values.NearestDouble)
}

func toDecimal(args []node) (node, error) {
	precision, err := literal[int64](args[1], "the precision of decimal()")
	scale, other := literal[int64](args[2], "the scale of decimal()")
	if err = cmp.Or(err, other); err != nil {
		return node{}, err
	}
	if precision < 1 || precision > values.MaxPrecision || scale < 0 || scale > precision {
		return node{}, problemf("write decimal(x, P, S), with P from 1 to 38 and S from 0 to P", "decimal(%d,%d) is not a type", precision, scale)
	}
	of := decimalType(int(precision), int(scale))
	if n := args[0]; isExact(n.of) {
		return unary(of, n, func(v any) (decimal128.Num, error) {
			return values.Rescale(unscaled(v), n.of.Scale, of.Precision, of.Scale)
		})
	}
	return viaText(of, args[0], func(text string) (decimal128.Num, error) { return values.ParseDecimal(text, of.Precision, of.Scale) })
}
