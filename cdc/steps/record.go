package steps

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weir/weir/cdc/internal/column"
)

// Records returns a function that prints one row of some columns as a JSON object, as a
// cast to string spells it. The function is for one goroutine.
func Records(names []string, columns []arrow.Array) func(row int) string {
	return column.Records(names, columns)
}
