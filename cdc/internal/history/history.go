// Package history has what the rules, which write a history table, and the steps, which transform it, agree on.
package history

import (
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weir/weir/cdc"
)

// OpColumn is the id of the column that says what a row stands for.
const OpColumn = 1018

// These rows have no values. They end all earlier rows of their source table.
const (
	OpTruncate = "truncate"
	OpReread   = "reread"
)

// IsMarker reports whether a batch is such a row, which always comes alone.
func IsMarker(rows *cdc.Batch) bool {
	place := rows.Schema.Index(OpColumn)
	if place < 0 || rows.After.Len() != 1 {
		return false
	}
	op, ok := rows.After.Columns[place].(*array.String)
	return ok && (op.Value(0) == OpTruncate || op.Value(0) == OpReread)
}
