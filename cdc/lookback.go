package cdc

import (
	"context"
	"errors"
)

// ErrUnavailable says that a sink cannot give rows back, so that they have to come from the source.
var ErrUnavailable = errors.New("the lake cannot give those rows back")

// Lookback is a [Sink] that can give back what it was given, which spares the
// source a re-read. Rows come as after images with their origins, in batches of
// bounded size. The schema's columns are found by id, and may be fewer or wider
// than the table's; one that the table lacks is null. Any method may return
// [ErrUnavailable].
type Lookback interface {
	// Pin names a table's rows as they are at the last cut, for ReadPinned in this
	// run or a later one. It waits until that cut is published.
	Pin(ctx context.Context, table TableName) (pin string, err error)
	// ReadPinned visits exactly the rows of a pin. It may be called from any goroutine.
	ReadPinned(ctx context.Context, table TableName, pin string, schema *Schema, visit func(*Batch) error) error
	// Recall visits every row that a table holds after all that was delivered,
	// cut or not, and perhaps some that it held earlier.
	Recall(ctx context.Context, table TableName, schema *Schema, visit func(*Batch) error) error
}

// Converter is a [Sink] that can write rows again which it cannot give back, since rules or steps have changed them.
type Converter interface {
	// Convert follows a [TableAltered] that is the table's first in a cut, and in which fields have taken the place of
	// others. replaced has the old ids by the new. Unless it returns an error, such as [ErrUnavailable], that cut gives
	// the old rows their values in the new fields, and the source may drop the old ones before the table's next change.
	Convert(ctx context.Context, table TableName, replaced map[int]int) error
}

// MaxRewrittenRows bounds how long a pipeline's streams wait while one table is written again.
const MaxRewrittenRows = 50_000_000

// Door is a [Sink] that reshapes tables, and has demands on its source.
type Door interface {
	// Conceals reports whether a column's values are masked or excluded, so that
	// a bookmark may not hold them.
	Conceals(table TableName, column Column) bool
	// KeepsDeleted reports whether a delete needs the whole row, and not just its key.
	KeepsDeleted(table TableName) bool
}
