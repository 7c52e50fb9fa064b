package declared

import (
	"cmp"
	"context"
	"regexp"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/weir/weir/cdc"
)

// scan returns the rows that break a rule, ascending, given the rule's columns. A note holds no row value.
type scan func(ctx context.Context, columns []arrow.Array) (rows []int32, note string)

// where returns the rows that are bad and not null.
func where(in arrow.Array, bad func(row int) bool) (rows []int32) {
	dense := in.NullN() == 0
	for row := range in.Len() {
		if (dense || in.IsValid(row)) && bad(row) {
			rows = append(rows, int32(row))
		}
	}
	return rows
}

func nulls(_ context.Context, columns []arrow.Array) (rows []int32, _ string) {
	in := columns[0]
	for row, count := 0, in.NullN(); len(rows) < count; row++ {
		if in.IsNull(row) {
			rows = append(rows, int32(row))
		}
	}
	return rows, ""
}

func unmatched(pattern *regexp.Regexp) scan {
	return func(ctx context.Context, columns []arrow.Array) ([]int32, string) {
		in := columns[0].(*array.String)
		return where(in, func(row int) bool { return ctx.Err() == nil && !pattern.MatchString(in.Value(row)) }), ""
	}
}

func unlisted(texts []string, of cdc.Type) (scan, *Fault) {
	values, fault := constants("values", of, texts...)
	if fault != nil {
		return nil, fault
	}
	listed, spell := map[string]bool{}, tuplesOf(values)
	for row := range values.Len() {
		listed[string(spell.at(row))] = true
	}
	return func(_ context.Context, columns []arrow.Array) ([]int32, string) {
		spell := tuplesOf(columns...)
		return where(columns[0], func(row int) bool { return !listed[string(spell.at(row))] }), ""
	}, nil
}

// limit is one end of a range. Its value is nil if there is none.
type limit struct {
	value arrow.Array
	open  bool
}

func limitOf(of cdc.Type, closedEntry, closed, openEntry, open string) (l limit, fault *Fault) {
	entry, text := closedEntry, closed
	if l.open = open != ""; l.open {
		entry, text = openEntry, open
	}
	if text != "" {
		l.value, fault = constants(entry, of, text)
	}
	return l, fault
}

func outside(r *Range, of cdc.Type) (scan, *Fault) {
	var beyond func(in arrow.Array, low, high limit) []int32
	switch of.Kind {
	case cdc.Int, cdc.Date:
		beyond = beyondOrdered[int32]
	case cdc.Long, cdc.Timestamp, cdc.TimestampTZ:
		beyond = beyondOrdered[int64]
	case cdc.Float:
		beyond = beyondOrdered[float32]
	case cdc.Double:
		beyond = beyondOrdered[float64]
	case cdc.Decimal:
		beyond = beyondDecimal
	default:
		return nil, faultf("column", "cast it first, or write a check", "the column %q is of type %s, which is no number or time", r.Column, of)
	}
	low, lowFault := limitOf(of, "min", r.Min, "above", r.Above)
	high, highFault := limitOf(of, "max", r.Max, "below", r.Below)
	if fault := cmp.Or(lowFault, highFault); fault != nil {
		return nil, fault
	}
	// Each end has to lie within the range with that end closed, which also refuses NaN.
	if low.value != nil && beyond(low.value, limit{value: low.value}, high) != nil ||
		high.value != nil && beyond(high.value, low, limit{value: high.value}) != nil {
		return nil, faultf("", "correct the bounds", "no value is %s", r)
	}
	return func(_ context.Context, columns []arrow.Array) ([]int32, string) {
		return beyond(columns[0], low, high), ""
	}, nil
}

func valuesOf[T arrow.FixedWidthType](in arrow.Array) []T { return arrow.GetValues[T](in.Data(), 1) }

func beyondOrdered[T int32 | int64 | float32 | float64](in arrow.Array, low, high limit) []int32 {
	var least, most T
	if low.value != nil {
		least = valuesOf[T](low.value)[0]
	}
	if high.value != nil {
		most = valuesOf[T](high.value)[0]
	}
	values := valuesOf[T](in)
	return where(in, func(row int) bool {
		v := values[row]
		inside := (low.value == nil || v > least || v == least && !low.open) && (high.value == nil || v < most || v == most && !high.open)
		return !inside
	})
}

func beyondDecimal(in arrow.Array, low, high limit) []int32 {
	var least, most decimal128.Num
	if low.value != nil {
		least = valuesOf[decimal128.Num](low.value)[0]
	}
	if high.value != nil {
		most = valuesOf[decimal128.Num](high.value)[0]
	}
	values := valuesOf[decimal128.Num](in)
	return where(in, func(row int) bool {
		v := values[row]
		return low.value != nil && (v.Less(least) || v == least && low.open) || high.value != nil && (most.Less(v) || v == most && high.open)
	})
}
