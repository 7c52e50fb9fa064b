package cdc

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

// Batch is a run of changes to one table, in source order. Its arrays are in
// garbage-collected memory and are not changed once it is handed on.
//
// An insert adds a row to After. A delete adds a row to Before. An update adds
// one to each. Retractions says how the two interleave.
type Batch struct {
	Table  TableName
	Schema *Schema
	// Shard is the value of every row's ShardColumn, in a table that has one.
	Shard  string
	After  Images
	Before Images
	// Retractions has one element for each row of Before.
	Retractions []Retraction
	// NulledDates counts the zero or impossible dates that became null in After.
	NulledDates int64
}

// Deletes returns the test of whether an after image stands for a delete, or nil if the table keeps none.
func (b *Batch) Deletes() func(row int) bool {
	for place, column := range b.After.Columns {
		switch values := column.(type) {
		case *array.Boolean:
			if b.Schema.Columns[place].ID == DeletedColumn {
				return func(row int) bool { return values.IsValid(row) && values.Value(row) }
			}
		case *array.String:
			if b.Schema.Columns[place].Name == ReservedPrefix+"op" {
				return func(row int) bool { return values.Value(row) == "delete" }
			}
		}
	}
	return nil
}

// Images are row images with their origin. The zero value holds no rows.
type Images struct {
	// Columns has one array for each column of the schema. In the before images
	// that steps make for a table with a key, those outside the key may be nil.
	Columns []arrow.Array
	// Origins covers the rows in order.
	Origins []Origin
}

// Len returns the number of rows.
func (im Images) Len() int {
	for _, column := range im.Columns {
		if column != nil {
			return column.Len()
		}
	}
	return 0
}

// Origin says where a run of consecutive rows came from.
type Origin struct {
	Rows int
	// Position names the source transaction: a GTID, or file:offset.
	Position string
	// UnixMicros is when the source committed it.
	UnixMicros int64
}

// Retraction places a before image among the after images.
type Retraction struct {
	// At is the number of After rows that precede the change.
	At int32
	// Update says that After's row At replaces the row. Otherwise it was deleted.
	Update bool
}
