package expr

import (
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/internal/values"
)

// MaxTypeDepth bounds the nesting of a type that a step makes.
const MaxTypeDepth = 16

var (
	booleanType = cdc.Type{Kind: cdc.Boolean}
	longType    = cdc.Type{Kind: cdc.Long}
	doubleType  = cdc.Type{Kind: cdc.Double}
	stringType  = cdc.Type{Kind: cdc.String}
	binaryType  = cdc.Type{Kind: cdc.Binary}
	dateType    = cdc.Type{Kind: cdc.Date}
	wallType    = cdc.Type{Kind: cdc.Timestamp}
	instantType = cdc.Type{Kind: cdc.TimestampTZ}
	// No column has these two.
	nullType     = cdc.Type{Kind: "null"}
	durationType = cdc.Type{Kind: "duration"}
)

// decimalType caps the precision, so that only the values that need more fail.
func decimalType(precision, scale int) cdc.Type {
	return cdc.Type{Kind: cdc.Decimal, Precision: min(max(precision, scale, 1), values.MaxPrecision), Scale: scale}
}

func listType(element cdc.Type) cdc.Type {
	return cdc.Type{Kind: cdc.List, Fields: cdc.FieldsOf(cdc.Column{Name: "element", Type: element})}
}

func isInteger(t cdc.Type) bool { return t.Kind == cdc.Int || t.Kind == cdc.Long }
func isExact(t cdc.Type) bool   { return isInteger(t) || t.Kind == cdc.Decimal }
func isFloat(t cdc.Type) bool   { return t.Kind == cdc.Float || t.Kind == cdc.Double }
func isText(t cdc.Type) bool    { return t == stringType || t == binaryType }
func isTime(t cdc.Type) bool    { return t == dateType || t == wallType || t == instantType }

// inner returns the type of a list's elements, or of a map's keys (0) or values (1).
func inner(t cdc.Type, field int) cdc.Type { return t.Fields.All()[field].Type }

func anonymous(t cdc.Type) cdc.Type {
	fields := t.Fields.All()
	for i, field := range fields {
		fields[i] = cdc.Column{Name: field.Name, Type: anonymous(field.Type)}
	}
	t.Fields = cdc.FieldsOf(fields...)
	return t
}

func depthOf(t cdc.Type) (depth int) {
	for _, field := range t.Fields.All() {
		depth = max(depth, 1+depthOf(field.Type))
	}
	return depth
}

func checkDepth(t cdc.Type) error {
	if depthOf(t) > MaxTypeDepth {
		return problemf("nest less", "the expression makes a type that is nested more than %d deep", MaxTypeDepth)
	}
	return nil
}

func digitsOf(value decimal128.Num) int { return len(value.Abs().BigInt().String()) }

// unscaled takes the value of an integer or a decimal.
func unscaled(value any) decimal128.Num {
	if whole, ok := value.(int64); ok {
		return decimal128.FromI64(whole)
	}
	return value.(decimal128.Num)
}

// wholeDigits returns how many digits an exact number may have before its point.
func wholeDigits(n node) int {
	switch {
	case n.of.Kind == cdc.Decimal:
		return n.of.Precision - n.of.Scale
	case n.value != nil:
		return digitsOf(unscaled(n.value))
	case n.of.Kind == cdc.Int:
		return 10
	}
	return 19
}

// commonType returns the type that two nodes both convert to without being asked.
func commonType(a, b node) (cdc.Type, bool) {
	for range 2 {
		switch {
		case a.of == b.of || b.of == nullType:
			return a.of, true
		case isInteger(a.of) && isInteger(b.of):
			return longType, true
		case isExact(a.of) && isExact(b.of):
			scale := max(a.of.Scale, b.of.Scale)
			return decimalType(max(wholeDigits(a), wholeDigits(b))+scale, scale), true
		case isFloat(a.of) && (isFloat(b.of) || isInteger(b.of) || isExact(b.of) && b.constant):
			return doubleType, true
		case a.of == instantType && isTime(b.of), a.of == wallType && b.of == dateType, isTime(a.of) && b.of == stringType && b.constant:
			return a.of, true
		}
		a, b = b, a
	}
	fields, others := a.of.Fields.All(), b.of.Fields.All()
	if a.of.Kind != b.of.Kind || len(fields) != len(others) {
		return nullType, false
	}
	for i, field := range fields {
		of, ok := commonType(node{of: field.Type}, node{of: others[i].Type})
		if !ok || field.Name != others[i].Name {
			return nullType, false
		}
		fields[i] = cdc.Column{Name: field.Name, Type: of}
	}
	return cdc.Type{Kind: a.of.Kind, Fields: cdc.FieldsOf(fields...)}, true
}

// unify converts nodes to their common type.
func unify(nodes ...node) (_ []node, _ cdc.Type, err error) {
	// A constant adapts to the others, so those come first.
	ordered := slices.DeleteFunc(slices.Clone(nodes), func(n node) bool { return n.constant })
	ordered = append(ordered, slices.DeleteFunc(slices.Clone(nodes), func(n node) bool { return !n.constant })...)
	sofar := constant(nullType, nil)
	for _, n := range ordered {
		of, ok := commonType(sofar, n)
		if !ok {
			return nil, of, errArguments
		}
		if sofar.of == nullType {
			sofar = n
		} else {
			sofar = node{of: of, constant: sofar.constant && n.constant}
		}
	}
	nodes = slices.Clone(nodes)
	for i, n := range nodes {
		if f := converter(n.of, sofar.of); f == nil {
			nodes[i].of, nodes[i].column = sofar.of, false
		} else if nodes[i], err = unary(sofar.of, n, f); err != nil {
			return nil, nullType, err
		}
	}
	return nodes, sofar.of, nil
}

// converter converts values to a common type. It is nil if they stay as they are.
func converter(from, to cdc.Type) func(any) (any, error) {
	switch {
	case from == to || from == nullType:
	case to.Kind == cdc.Decimal:
		return func(v any) (any, error) { return values.Rescale(unscaled(v), from.Scale, to.Precision, to.Scale) }
	case to == doubleType && isInteger(from):
		return func(v any) (any, error) {
			if near := float64(v.(int64)); near < 1<<63 && int64(near) == v {
				return near, nil
			}
			return nil, values.ErrDigits
		}
	case to == doubleType && isExact(from):
		return func(v any) (any, error) { return nearestDouble(unscaled(v), from.Scale), nil }
	case to == dateType:
		return func(v any) (any, error) {
			days, err := values.ParseDate(v.(string))
			return int64(days) * values.DayMicros, err
		}
	case isTime(to) && from == stringType:
		return func(v any) (any, error) { return values.ParseTimestamp(v.(string), time.UTC) }
	case to.Nested():
		var fields []func(any) (any, error)
		for i, field := range to.Fields.All() {
			fields = append(fields, converter(inner(from, i), field.Type))
		}
		if to.Kind == cdc.Map {
			return convertEach(convertEach(fields...))
		}
		return convertEach(fields...)
	}
	return nil
}

// convertEach applies converters in turn, over and over, to a list's elements or a struct's fields.
func convertEach(converters ...func(any) (any, error)) func(any) (any, error) {
	return func(v any) (_ any, err error) {
		out := slices.Clone(v.([]any))
		for i, element := range out {
			if f := converters[i%len(converters)]; f != nil && element != nil {
				if out[i], err = f(element); err != nil {
					return nil, err
				}
			}
		}
		return out, nil
	}
}
