package cdc

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// DeadLetter is a record that could not be made a row.
type DeadLetter struct {
	// Table is the one that it was on its way to, before any step.
	Table TableName
	// Stage names what failed, such as "step 2".
	Stage  string
	Column string
	// Reason holds no row value.
	Reason string
	// Record is the row as a JSON object, after masking.
	Record string
	// Position and UnixMicros are those of an [Origin].
	Position   string
	UnixMicros int64
}

// DeadLetterTable stands, in a batch, for the pipeline's table of dead letters. A sink takes
// such a batch, as changes or as a chunk, without a decision that creates the table.
func DeadLetterTable() TableName { return TableName{"weir", "dead_letters"} }

// DeadLetterSchema returns the schema of that table.
func DeadLetterSchema() *Schema {
	schema := &Schema{AppendOnly: true}
	for i, name := range []string{"id", "table_name", "stage", "column_name", "reason", "record"} {
		schema.Columns = append(schema.Columns, Column{ID: FirstColumnID + i, Name: name, Type: Type{Kind: String}})
	}
	return schema
}

// DeadLetters returns letters as a batch for [DeadLetterTable].
func DeadLetters(letters []DeadLetter) *Batch {
	batch := &Batch{Table: DeadLetterTable(), Schema: DeadLetterSchema()}
	builders := make([]*array.StringBuilder, len(batch.Schema.Columns))
	for i := range builders {
		builders[i] = array.NewStringBuilder(memory.NewGoAllocator())
	}
	for place, letter := range letters {
		// The place tells equal rows of one transaction apart.
		id := sha256.Sum256(fmt.Appendf(nil, "%q %d", []string{letter.Table.String(), letter.Position, letter.Stage, letter.Reason, letter.Record}, place))
		for i, text := range []string{hex.EncodeToString(id[:8]), letter.Table.String(), letter.Stage, letter.Column, letter.Reason, letter.Record} {
			if text == "" {
				builders[i].AppendNull()
			} else {
				builders[i].Append(text)
			}
		}
		batch.After.Origins = append(batch.After.Origins, Origin{Rows: 1, Position: letter.Position, UnixMicros: letter.UnixMicros})
	}
	for _, builder := range builders {
		batch.After.Columns = append(batch.After.Columns, builder.NewArray())
	}
	return batch
}
