package cdc

import "context"

// Journal is a [Sink] that keeps a table's events apart from the rows that steps make of them.
type Journal interface {
	// Keep takes the place of Append for such a table.
	Keep(ctx context.Context, made Made) error
}

// Made is what steps made of some events.
type Made struct {
	Events *Batch
	// Rows has the changes of each table that the events reach. Only the keys of their before images count, if they have any.
	Rows []*Batch
	// Paired says that Rows is one batch, with an after image for each of Events, and the same keys and retractions.
	Paired bool
}

// Input describes, in a cut, a table whose rows pass through steps.
type Input struct {
	// Schema is that of its events.
	Schema *Schema
	// Tables are those of the lake that it fills.
	Tables []TableName
	// Reset and ResetShards say that the rows from before this cut are gone, and Read that the cut lists chunks of it.
	Reset       bool
	ResetShards []string
	Read        bool
	Counts
}

// Counts says what became of the after images that steps were given. The rest reached a table.
type Counts struct {
	Rows        int64 `json:"rows,omitempty"`
	Filtered    int64 `json:"filtered,omitempty"`
	DeadLetters int64 `json:"dead_letters,omitempty"`
}

// Plus returns the sum of two counts.
func (c Counts) Plus(more Counts) Counts {
	return Counts{c.Rows + more.Rows, c.Filtered + more.Filtered, c.DeadLetters + more.DeadLetters}
}
