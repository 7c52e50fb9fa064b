// Package rows decodes MySQL's cells straight into Arrow arrays, from the row
// images of the binlog and from the text rows of a SELECT. Both give the same
// bytes for the same cell, so a table without a key can be matched by whole rows.
//
// A [Layout] maps a table's definition to fields. A [TableMap] says how the
// binlog encodes that table, and a [Binding] joins the two once they are seen to
// agree. All three are immutable and may be shared. A [Builder] collects rows
// for one goroutine.
//
// A date is null if its year, month or day is zero, or if no calendar has it.
//
// No input causes a panic, and no error holds a row's values.
package rows

import "errors"

var (
	// ErrMismatch says that a table map contradicts the table's definition.
	ErrMismatch = errors.New("the binlog does not match the table's definition")
	// ErrIncomplete says that a sound event does not tell the whole rows.
	ErrIncomplete = errors.New("the binlog does not hold the whole rows")
	// ErrCorrupt says that the bytes are not what a server writes.
	ErrCorrupt = errors.New("malformed row data")
	// ErrFull says that a column would pass Arrow's limit of 2 GiB in one batch.
	ErrFull = errors.New("a column holds more than 2 GiB in one batch")
)
