package verify

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"sync"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weir/weir/cdc"
)

// side says where a row was seen.
type side byte

const (
	inLake side = iota
	inSource
	// quarantined rows are in a dead letter.
	quarantined
	// The after and before images of the changes since the lake's snapshot.
	added
	removed
)

const (
	// A longer value is kept as a digest, one byte longer so that it equals no value.
	maxExactBytes = 16
	// A record's value begins with its side and the number of its chunk.
	headerBytes = 5
)

// tally gathers a table's rows from all sides, by identity: the key, or else a digest of the row.
type tally struct {
	schema *cdc.Schema
	// key and all are places in the schema.
	key, all []int
	// unsupplied has, by shard, the ids of the columns that the source has no values for.
	unsupplied map[string]map[int]bool

	mu      sync.Mutex
	records sorter
	// counted says of each chunk whether a cut has listed it.
	counted []bool
	cell    []byte
}

func newTally(schema *cdc.Schema, unsupplied map[string]map[int]bool, scratch string) *tally {
	t := &tally{schema: schema, unsupplied: unsupplied, records: sorter{folder: scratch, runBytes: runBytes}}
	for _, id := range schema.Key {
		t.key = append(t.key, schema.Index(id))
	}
	for place := range schema.Columns {
		t.all = append(t.all, place)
	}
	return t
}

func (t *tally) keyed() bool { return len(t.key) > 0 }

func (t *tally) addLake(ctx context.Context, rows *cdc.Batch) error {
	return t.add(ctx, inLake, 0, rows.After)
}

func (t *tally) addChanges(ctx context.Context, changes *cdc.Batch) error {
	if err := t.add(ctx, added, 0, changes.After); err != nil {
		return err
	}
	return t.add(ctx, removed, 0, changes.Before)
}

// addChunk takes rows of the source, which are passed over until count is called.
func (t *tally) addChunk(ctx context.Context, rows *cdc.Batch) (chunk int, err error) {
	t.mu.Lock()
	chunk, t.counted = len(t.counted), append(t.counted, false)
	t.mu.Unlock()
	return chunk, t.add(ctx, inSource, chunk, rows.After)
}

func (t *tally) count(chunk int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.counted[chunk] = true
}

func (t *tally) add(ctx context.Context, from side, chunk int, rows cdc.Images) error {
	if rows.Len() == 0 {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	var deleted *array.Boolean
	if place := t.schema.Index(cdc.DeletedColumn); place >= 0 && from == inLake {
		deleted, _ = rows.Columns[place].(*array.Boolean)
	}
	var shards *array.String
	if place := t.schema.Index(cdc.ShardColumn); place >= 0 {
		shards, _ = rows.Columns[place].(*array.String)
	}
	var identity []byte
	value, unsupplied := binary.BigEndian.AppendUint32([]byte{byte(from)}, uint32(chunk)), t.unsupplied[""]
	for row := range rows.Len() {
		if deleted != nil && deleted.IsValid(row) && deleted.Value(row) {
			continue
		}
		if shards != nil {
			unsupplied = t.unsupplied[shards.Value(row)]
		}
		if value = value[:headerBytes]; !t.keyed() {
			value = t.encode(value, rows, row, t.all, unsupplied, false)
			digest := sha256.Sum256(value[headerBytes:])
			identity = append(identity[:0], digest[:maxExactBytes]...)
		} else if identity = t.encode(identity[:0], rows, row, t.key, nil, false); from == inLake || from == inSource {
			value = t.encode(value, rows, row, t.all, unsupplied, true)
		}
		if err := t.records.add(ctx, identity, value); err != nil {
			return err
		}
	}
	return nil
}

func (t *tally) encode(to []byte, rows cdc.Images, row int, places []int, leftOut map[int]bool, shorten bool) []byte {
	for _, place := range places {
		cells := rows.Columns[place]
		if cells.IsNull(row) || leftOut[t.schema.Columns[place].ID] {
			to = append(to, 0)
		} else if t.cell = appendValue(t.cell[:0], cells, row); shorten && len(t.cell) > maxExactBytes {
			digest := sha256.Sum256(t.cell)
			to = appendCell(to, digest[:maxExactBytes+1])
		} else {
			to = appendCell(to, t.cell)
		}
	}
	return to
}
