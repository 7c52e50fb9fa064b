package steps

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weir/weir/cdc/steps/internal/column"
)

// Take returns the given rows of a column.
func Take(in arrow.Array, rows []int32) arrow.Array { return column.Take(in, rows) }

// Records returns a function that prints one row of some columns as a JSON object.
func Records(names []string, columns []arrow.Array) func(row int) string {
	return column.Records(names, columns)
}
