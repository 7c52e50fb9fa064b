// Package text reads plain text: records as one column, keys as they are, and files in their encodings.
package text

import (
	"context"
	"fmt"
	"unicode/utf8"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/stream/internal/doc"
	"github.com/weir/weir/cdc/stream/internal/record"
)

// Column is the name of the one column.
const Column = "text"

// Decoder makes a row of each record.
type Decoder struct {
	declared cdc.Type
	changes  [1]doc.Change
}

// NewDecoder returns a decoder.
func NewDecoder() *Decoder {
	return &Decoder{declared: cdc.Type{Kind: cdc.Struct, Fields: cdc.FieldsOf(cdc.Column{Name: Column, Type: cdc.Type{Kind: cdc.String}})}}
}

// Decode implements [doc.Decoder].
func (d *Decoder) Decode(_ context.Context, r *record.Record) ([]doc.Change, error) {
	change := &d.changes[0]
	if err := Begin(change, r); err != nil {
		return nil, err
	}
	if !utf8.Valid(r.Value) {
		return nil, &doc.Bad{Path: Column, Reason: "the text is not valid UTF-8"}
	}
	if r.Value != nil {
		change.Declared = &d.declared
		change.Row.Add(doc.Node{Kind: doc.Object, Size: 1})
		change.Row.Add(doc.Node{Kind: doc.String, Name: Column, Text: string(r.Value)})
	}
	return d.changes[:], nil
}

// Begin empties a change for a record, and sets what no format has a say in: that a tombstone
// deletes, and the key as a plain value. It refuses a record that is too long.
func Begin(change *doc.Change, r *record.Record) error {
	if max(len(r.Key), len(r.Value)) > doc.MaxBytes {
		return &doc.Bad{Reason: fmt.Sprintf("the record is longer than %d MiB", doc.MaxBytes>>20)}
	}
	*change = doc.Change{Row: doc.Doc{Nodes: change.Row.Nodes[:0]}, Key: doc.Doc{Nodes: change.Key.Nodes[:0]}}
	if r.Value == nil {
		change.Op = doc.Delete
	}
	if r.Key != nil {
		key := doc.Node{Kind: doc.Bytes, Text: string(r.Key)}
		if utf8.Valid(r.Key) {
			key.Kind = doc.Cell
		}
		change.Key.Add(key)
	}
	return nil
}
