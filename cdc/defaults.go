package cdc

import (
	"encoding/json"
	"math"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

// Defaults is a [Sink] that can give a table's old rows a value for a new column
// without rewriting them.
type Defaults interface {
	// TakesDefaults reports whether a column that is now added to a table may have a Default.
	TakesDefaults(table TableName) bool
}

// DefaultOf returns an array's first value as a [Column.Default]. It is empty for null.
// It reports false for a value that iceberg-go misreads there: a float, a time, bytes, or
// an integer that a double cannot hold.
func DefaultOf(values arrow.Array) (text string, ok bool) {
	if values.IsNull(0) {
		return "", true
	}
	var value any
	switch typed := values.(type) {
	case *array.Boolean:
		value = typed.Value(0)
	case *array.Int32:
		value = typed.Value(0)
	case *array.Int64:
		const exactBits = 53
		return strconv.FormatInt(typed.Value(0), 10), math.Abs(float64(typed.Value(0))) < 1<<exactBits
	case *array.Decimal128:
		t, _ := typed.DataType().(*arrow.Decimal128Type)
		value = typed.Value(0).ToString(t.Scale)
	case *array.String:
		value = typed.Value(0)
	default:
		return "", false
	}
	encoded, err := json.Marshal(value)
	return string(encoded), err == nil
}
