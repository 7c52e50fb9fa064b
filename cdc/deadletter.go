package cdc

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// DeadLetter is a record that could not be made a row.
type DeadLetter struct {
	// ID is made from the rest by [DeadLetters], unless it is set.
	ID string
	// Table is the one that it was on its way to, before any step. It is zero if that is not known.
	Table TableName
	// Stage names what failed: "read", "decode", "route", "schema", a step, as in "step 2", [StageContract] or [StageImpossible].
	Stage  string
	Column string
	// Reason holds no row value.
	Reason string
	// Record is the row as a JSON object, after masking. It is empty where there is none that may be kept.
	Record string
	// RowKey is the key's columns likewise, where a source of records knows them.
	RowKey string
	// Position and UnixMicros are those of an [Origin].
	Position   string
	UnixMicros int64

	// The rest is set by a source of records. Part is the place among the changes of a record that has several.
	Stream    string
	Partition int32
	Offset    int64
	Part      int32
	// Key, Value and Header are the record's own bytes. Where the rules conceal any column they are
	// nil, and Digest is the keyed hash of Value, if the pipeline has a key.
	Key, Value, Header []byte
	Digest             string

	// Outcome makes it no letter, but the row that settles the earlier ones of its ID. Reason then says who had it settled.
	Outcome Fate
	Notes   EncodedNotes
}

// The stages of a row that steps have made, and that is quarantined.
const (
	// StageContract says that it breaks a declared rule.
	StageContract = "contract"
	// StageImpossible says that its table's baseline rules it out.
	StageImpossible = "impossible"
)

// IsStep reports whether a dead letter's stage is that of a step or a later one, so that its record is in the journal.
func IsStep(stage string) bool {
	return strings.HasPrefix(stage, "step") || stage == StageContract || stage == StageImpossible
}

// DeadLetterTable stands, in a batch, for the pipeline's table of dead letters. A sink takes
// such a batch, as changes or as a chunk, without a decision that creates the table.
func DeadLetterTable() TableName { return TableName{"weir", "dead_letters"} }

type letterCell struct {
	name  string
	kind  Kind
	value any
}

// cells points at a letter's fields, in the order of the table's columns.
func (l *DeadLetter) cells() []letterCell {
	return []letterCell{
		{"id", String, &l.ID}, {"table_name", String, &l.Table}, {"stage", String, &l.Stage}, {"column_name", String, &l.Column},
		{"reason", String, &l.Reason}, {"record", String, &l.Record}, {"row_key", String, &l.RowKey},
		{"stream", String, &l.Stream}, {"stream_partition", Int, &l.Partition}, {"stream_offset", Long, &l.Offset}, {"part", Int, &l.Part},
		{"original_key", Binary, &l.Key}, {"original_value", Binary, &l.Value}, {"original_header", Binary, &l.Header}, {"digest", String, &l.Digest},
		{"outcome", String, (*string)(&l.Outcome)}, {"notes", String, (*string)(&l.Notes)},
	}
}

// DeadLetterSchema returns the schema of that table.
func DeadLetterSchema() *Schema {
	schema := &Schema{AppendOnly: true}
	for i, cell := range new(DeadLetter).cells() {
		schema.Columns = append(schema.Columns, Column{ID: FirstColumnID + i, Name: cell.name, Type: Type{Kind: cell.kind}})
	}
	return schema
}

// identify leaves out what may differ when a record is read again: the table's state and, where it has content to go by, its time.
func (l *DeadLetter) identify(place int) string {
	hash := sha256.New()
	if l.Stream != "" {
		// The content tells it from the record at the same offset of a topic that was made again.
		fmt.Fprintf(hash, "%q %d %d %d %s ", l.Stream, l.Partition, l.Offset, l.Part, l.Digest)
		if hash.Write(l.Value); len(l.Value) == 0 && (l.Digest == "" || l.Stage == "read") {
			fmt.Fprint(hash, l.UnixMicros)
		}
	} else {
		fmt.Fprintf(hash, "%q %d", []string{l.Table.String(), l.Position, l.Stage, l.Reason, l.Record}, place)
	}
	return hex.EncodeToString(hash.Sum(nil)[:8])
}

// DeadLetters returns letters as a batch for [DeadLetterTable].
func DeadLetters(letters []DeadLetter) *Batch {
	batch := &Batch{Table: DeadLetterTable(), Schema: DeadLetterSchema()}
	var builders []array.Builder
	for _, column := range batch.Schema.Columns {
		builders = append(builders, array.NewBuilder(memory.NewGoAllocator(), column.Type.Arrow()))
	}
	// The place tells equal rows of one transaction apart.
	place := 0
	for i, letter := range letters {
		if place++; i == 0 || letters[i-1].Position != letter.Position {
			place = 0
		}
		if letter.ID == "" {
			letter.ID = letter.identify(place)
		}
		for j, cell := range letter.cells() {
			if !cell.write(builders[j], letter.Stream != "") {
				builders[j].AppendNull()
			}
		}
		batch.After.Origins = append(batch.After.Origins, Origin{Rows: 1, Position: letter.Position, UnixMicros: letter.UnixMicros})
	}
	for _, builder := range builders {
		batch.After.Columns = append(batch.After.Columns, builder.NewArray())
	}
	return batch
}

func (c letterCell) write(to array.Builder, streamed bool) (written bool) {
	switch value := c.value.(type) {
	case *string:
		if written = *value != ""; written {
			to.(*array.StringBuilder).Append(*value)
		}
	case *TableName:
		if written = *value != (TableName{}); written {
			to.(*array.StringBuilder).Append(value.String())
		}
	case *[]byte:
		if written = *value != nil; written {
			to.(*array.BinaryBuilder).Append(*value)
		}
	case *int32:
		if written = streamed; written {
			to.(*array.Int32Builder).Append(*value)
		}
	case *int64:
		if written = streamed; written {
			to.(*array.Int64Builder).Append(*value)
		}
	}
	return written
}

// ReadDeadLetters is the inverse of [DeadLetters]. The batch may have any of the table's columns, and no origins.
func ReadDeadLetters(batch *Batch) []DeadLetter {
	letters := make([]DeadLetter, batch.After.Len())
	for row := range letters {
		for i, cell := range letters[row].cells() {
			if place := batch.Schema.Index(FirstColumnID + i); place >= 0 && batch.After.Columns[place].IsValid(row) {
				cell.read(batch.After.Columns[place], row)
			}
		}
	}
	row := 0
	for _, origin := range batch.After.Origins {
		for range origin.Rows {
			letters[row].Position, letters[row].UnixMicros = origin.Position, origin.UnixMicros
			row++
		}
	}
	return letters
}

func (c letterCell) read(from arrow.Array, row int) {
	switch value := c.value.(type) {
	case *string:
		*value = from.(*array.String).Value(row)
	case *TableName:
		*value, _ = ParseTableName(from.(*array.String).Value(row)) // String wrote it.
	case *[]byte:
		*value = append([]byte{}, from.(*array.Binary).Value(row)...)
	case *int32:
		*value = from.(*array.Int32).Value(row)
	case *int64:
		*value = from.(*array.Int64).Value(row)
	}
}
