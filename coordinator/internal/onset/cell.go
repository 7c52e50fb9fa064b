package onset

import (
	"hash/maphash"
	"math"
	"unicode"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weir/weir/cdc"
)

// Rows has columns by their names.
type Rows map[string]arrow.Array

// RowsOf leaves out the columns that the images lack.
func RowsOf(schema *cdc.Schema, images cdc.Images) Rows {
	rows := Rows{}
	for i, column := range images.Columns {
		if column != nil {
			rows[schema.Columns[i].Name] = column
		}
	}
	return rows
}

func (r Rows) len() int {
	for _, column := range r {
		return column.Len()
	}
	return 0
}

// cell is one value: a number, a time in microseconds, or else text.
type cell struct {
	number float64
	text   string
	known  bool
}

// cells reads a column, which may be nil.
func cells(values arrow.Array) func(row int) cell {
	var number func(row int) float64
	switch v := values.(type) {
	case nil:
		return func(int) cell { return cell{} }
	case *array.Int32:
		number = func(row int) float64 { return float64(v.Value(row)) }
	case *array.Int64:
		number = func(row int) float64 { return float64(v.Value(row)) }
	case *array.Float32:
		number = func(row int) float64 { return float64(v.Value(row)) }
	case *array.Float64:
		number = v.Value
	case *array.Decimal128:
		scale := v.DataType().(*arrow.Decimal128Type).Scale
		number = func(row int) float64 { return v.Value(row).ToFloat64(scale) }
	case *array.Date32:
		number = func(row int) float64 { return float64(v.Value(row)) * 86_400e6 }
	case *array.Timestamp:
		number = func(row int) float64 { return float64(v.Value(row)) }
	}
	return func(row int) cell {
		switch {
		case values.IsNull(row):
			return cell{}
		case number == nil:
			return cell{text: string([]byte(values.ValueStr(row))), known: true} // A copy outlives the batch.
		}
		n := number(row)
		if math.IsNaN(n) || math.IsInf(n, 0) {
			return cell{}
		}
		return cell{number: n, known: true}
	}
}

func isNumber(t cdc.Type) bool {
	return t.Kind == cdc.Int || t.Kind == cdc.Long || t.Kind == cdc.Float || t.Kind == cdc.Double || t.Kind == cdc.Decimal
}

// identities reads keys: one that is an integer as it is, and any other as a hash.
func (f *Finder) identities(rows Rows) func(row int) int64 {
	if len(f.key) == 1 {
		switch v := rows[f.key[0]].(type) {
		case *array.Int32:
			return func(row int) int64 { return int64(v.Value(row)) }
		case *array.Int64:
			return v.Value
		}
	}
	return func(row int) int64 {
		var hash maphash.Hash
		hash.SetSeed(f.seed)
		for _, name := range f.key {
			if column := rows[name]; column != nil {
				maphash.WriteComparable(&hash, column.ValueStr(row))
			}
		}
		return int64(hash.Sum64())
	}
}

// shapeOf gives a run of digits, or of letters of one case, one character.
func shapeOf(text string) string {
	const longest = 16
	var shape []rune
	for _, r := range text {
		switch {
		case unicode.IsDigit(r):
			r = '9'
		case unicode.IsUpper(r):
			r = 'A'
		case unicode.IsLetter(r):
			r = 'a'
		}
		if n := len(shape); n == 0 || n < longest && shape[n-1] != r {
			shape = append(shape, r)
		}
	}
	return string(shape)
}
