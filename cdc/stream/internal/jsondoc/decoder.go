package jsondoc

import (
	"context"
	"unicode/utf8"

	"github.com/weir/weir/cdc/stream/internal/doc"
	"github.com/weir/weir/cdc/stream/internal/record"
)

// NewDecoder returns the decoder of the format json, where a record is one object.
func NewDecoder() doc.Decoder { return &decoder{} }

type decoder struct {
	row, key doc.Doc
	changes  [1]doc.Change
}

func (d *decoder) Decode(_ context.Context, r *record.Record) ([]doc.Change, error) {
	ParseKey(&d.key, r.Key)
	if r.Value == nil {
		d.changes[0] = doc.Change{Op: doc.Delete, Key: d.key}
		return d.changes[:], nil
	}
	if err := Parse(&d.row, r.Value); err != nil {
		return nil, err
	}
	if d.row.Nodes[0].Kind != doc.Object {
		return nil, &doc.Bad{Reason: "the record is JSON, but not an object"}
	}
	d.changes[0] = doc.Change{Row: d.row, Key: d.key}
	return d.changes[:], nil
}

// ParseKey replaces what a doc holds with a record's key: a JSON object, string or number if it is one,
// or else the text or the bytes that it is. A nil key leaves the doc empty.
func ParseKey(into *doc.Doc, key []byte) {
	if len(key) > 0 {
		// Space around a single value makes another key, so it is kept.
		first, last := key[0], key[len(key)-1]
		single := (first == '"' || first == '-' || first-'0' <= 9) && last > ' '
		if p := (parser{into: into}); (first == '{' || single) && p.parse(key) {
			return
		}
	}
	into.Reset()
	switch {
	case key == nil:
	case utf8.Valid(key):
		into.Add(doc.Node{Kind: doc.String, Text: view(key)})
	default:
		into.Add(doc.Node{Kind: doc.Bytes, Text: view(key)})
	}
}
