package filter

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/iceberg-go"
)

// domain says how to read and order the values of one column type. T is what its Arrow array holds.
type domain[T any] struct {
	// example completes "write …".
	example string
	parse   func(token) (T, bool)
	compare func(a, b T) int
	literal func(T) iceberg.Literal
}

func valueTest(column iceberg.NestedField, operation iceberg.Operation, values []token) (node, error) {
	var of interface {
		test(iceberg.NestedField, iceberg.Operation, []token) (node, error)
	}
	switch columnType := column.Type.(type) {
	case iceberg.BooleanType:
		of = domain[bool]{"TRUE or FALSE", parseBool, compareBools, iceberg.NewLiteral[bool]}
	case iceberg.Int32Type:
		of = domain[int32]{"a whole number of 32 bits", parseInt[int32], cmp.Compare[int32], iceberg.NewLiteral[int32]}
	case iceberg.Int64Type:
		of = domain[int64]{"a whole number of 64 bits", parseInt[int64], cmp.Compare[int64], iceberg.NewLiteral[int64]}
	case iceberg.Float32Type:
		of = domain[float32]{"a number", parseFloat[float32], cmp.Compare[float32], iceberg.NewLiteral[float32]}
	case iceberg.Float64Type:
		of = domain[float64]{"a number", parseFloat[float64], cmp.Compare[float64], iceberg.NewLiteral[float64]}
	case iceberg.DecimalType:
		of = decimals(columnType.Precision(), columnType.Scale())
	case iceberg.DateType:
		of = domain[arrow.Date32]{"a date like '2024-12-31'", parseDate, cmp.Compare[arrow.Date32],
			func(day arrow.Date32) iceberg.Literal { return iceberg.DateLiteral(day) }}
	case iceberg.TimestampType:
		of = timestamps("a time without a zone, like '2024-12-31 23:59:59'", "")
	case iceberg.TimestampTzType:
		of = timestamps("a time like '2024-12-31 23:59:59' (UTC) or '2024-12-31T23:59:59+01:00'", "", "Z07:00")
	case iceberg.StringType:
		of = domain[string]{"text in 'single quotes'", parseText, strings.Compare, iceberg.NewLiteral[string]}
	case iceberg.BinaryType:
		of = domain[[]byte]{"bytes like 0xCAFE, or 'text'", parseBytes, bytes.Compare, iceberg.NewLiteral[[]byte]}
	default:
		return nil, invalid(fmt.Sprintf("compares the %s column %q", column.Type, column.Name), "such a column can only be tested with IS NULL")
	}
	return of.test(column, operation, values)
}

func (d domain[T]) test(column iceberg.NestedField, operation iceberg.Operation, tokens []token) (node, error) {
	values, literals := make([]T, len(tokens)), make([]iceberg.Literal, len(tokens))
	for i, token := range tokens {
		value, ok := d.parse(token)
		if !ok {
			return nil, invalid(fmt.Sprintf("has a value at character %d that does not suit the %s column %q", token.at, column.Type, column.Name), "write "+d.example)
		}
		values[i], literals[i] = value, d.literal(value)
	}
	slices.SortFunc(values, d.compare)

	t := test{column: column.Name}
	if reference := iceberg.Reference(column.Name); operation == iceberg.OpIn || operation == iceberg.OpNotIn {
		t.predicate = iceberg.SetPredicate(operation, reference, literals)
	} else {
		t.predicate = iceberg.LiteralPredicate(operation, reference, literals[0])
	}
	t.passes = func(cells arrow.Array, row int) bool {
		return cells.IsValid(row) && d.holds(cells.(interface{ Value(int) T }).Value(row), operation, values)
	}
	return t, nil
}

func (d domain[T]) holds(cell T, operation iceberg.Operation, sorted []T) bool {
	switch operation {
	case iceberg.OpLT:
		return d.compare(cell, sorted[0]) < 0
	case iceberg.OpLTEQ:
		return d.compare(cell, sorted[0]) <= 0
	case iceberg.OpGT:
		return d.compare(cell, sorted[0]) > 0
	case iceberg.OpGTEQ:
		return d.compare(cell, sorted[0]) >= 0
	}
	_, found := slices.BinarySearchFunc(sorted, cell, d.compare)
	return found == (operation == iceberg.OpEQ || operation == iceberg.OpIn)
}

func parseBool(t token) (value, ok bool) {
	value = t.is("TRUE") || t.is("1")
	return value, value || t.is("FALSE") || t.is("0")
}

func compareBools(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}

func parseInt[T int32 | int64](t token) (T, bool) {
	value, err := strconv.ParseInt(t.text, 10, 64)
	return T(value), err == nil && int64(T(value)) == value
}

func parseFloat[T float32 | float64](t token) (T, bool) {
	value, err := strconv.ParseFloat(t.text, 64)
	return T(value), err == nil && !math.IsNaN(value) && !math.IsInf(float64(T(value)), 0)
}

// decimals refuses what the column cannot hold, since rounding it would change the answer.
func decimals(precision, scale int) domain[decimal128.Num] {
	return domain[decimal128.Num]{
		example: fmt.Sprintf("a number with at most %d digits before the point and %d after it", precision-scale, scale),
		parse: func(t token) (decimal128.Num, bool) {
			whole, fraction, _ := strings.Cut(t.text, ".")
			significant := strings.TrimRight(fraction, "0")
			if !strings.ContainsAny(t.text, "0123456789") || strings.ContainsAny(fraction, "+-") ||
				len(significant) > scale || len(strings.TrimLeft(whole, "+-0")) > precision-scale {
				return decimal128.Num{}, false
			}
			unscaled, ok := new(big.Int).SetString(cmp.Or(whole, "0")+significant+strings.Repeat("0", scale-len(significant)), 10)
			if !ok {
				return decimal128.Num{}, false
			}
			return decimal128.FromBigInt(unscaled), true
		},
		compare: decimal128.Num.Cmp,
		literal: func(value decimal128.Num) iceberg.Literal { return iceberg.DecimalLiteral{Val: value, Scale: scale} },
	}
}

func parseDate(t token) (arrow.Date32, bool) {
	day, err := time.Parse(time.DateOnly, t.text)
	return arrow.Date32FromTime(day), err == nil
}

// timestamps reads times that end in one of the layouts of a zone.
func timestamps(example string, zones ...string) domain[arrow.Timestamp] {
	return domain[arrow.Timestamp]{
		example: example,
		parse: func(t token) (arrow.Timestamp, bool) {
			for _, layout := range []string{time.DateTime, "2006-01-02 15:04", time.DateOnly} {
				for _, zone := range zones {
					if moment, err := time.Parse(layout+zone, strings.Replace(t.text, "T", " ", 1)); err == nil {
						return arrow.Timestamp(moment.UnixMicro()), moment.Nanosecond()%1000 == 0
					}
				}
			}
			return 0, false
		},
		compare: cmp.Compare[arrow.Timestamp],
		literal: func(micros arrow.Timestamp) iceberg.Literal { return iceberg.TimestampLiteral(micros) },
	}
}

// parseText refuses a bare word, which a reader of SQL would take for a column.
func parseText(t token) (string, bool) { return t.text, t.kind == textToken }

func parseBytes(t token) ([]byte, bool) {
	if t.kind == textToken {
		return []byte(t.text), true
	}
	digits, prefixed := strings.CutPrefix(t.text, "0x")
	value, err := hex.DecodeString(digits)
	return value, prefixed && err == nil
}
