package lake_test

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake"
)

const (
	colID = cdc.FirstColumnID + iota
	colTag
	colMore
)

var errInjected = errors.New("injected fault")

// row holds each cell as Arrow spells it, by column id. A null is absent.
type row map[int]string

func (r row) with(id int, value string) row {
	changed := maps.Clone(r)
	changed[id] = value
	return changed
}

// event is an insert, a delete or an update.
type event struct{ before, after row }

func inserts(rows ...row) (events []event) {
	for _, r := range rows {
		events = append(events, event{after: r})
	}
	return events
}

func column(id int, name string, kind cdc.Kind) cdc.Column {
	return cdc.Column{ID: id, Name: name, Type: cdc.Type{Kind: kind}}
}

// simple returns a schema of id and tag, with Weir's columns of the given ids.
func simple(own ...int) *cdc.Schema {
	schema := &cdc.Schema{Columns: []cdc.Column{column(colID, "id", cdc.Int), column(colTag, "tag", cdc.String)}, Key: []int{colID}}
	if slices.Contains(own, cdc.ShardColumn) {
		schema.Columns, schema.Key = append(schema.Columns, column(cdc.ShardColumn, "_weir_shard", cdc.String)), []int{cdc.ShardColumn, colID}
	}
	if slices.Contains(own, cdc.DeletedColumn) {
		schema.Columns = append(schema.Columns, column(cdc.DeletedColumn, "_weir_deleted", cdc.Boolean))
	}
	return schema
}

func altered(schema *cdc.Schema, alter func(*cdc.Schema)) *cdc.Schema {
	next := *schema
	next.Columns, next.Key = slices.Clone(schema.Columns), slices.Clone(schema.Key)
	alter(&next)
	return &next
}

// rows reads lines such as "1|a", with a cell for each column of the schema and "-" for null.
func rows(schema *cdc.Schema, lines ...string) (parsed []row) {
	for _, line := range lines {
		r := row{}
		for i, cell := range strings.Split(line, "|") {
			if cell != "-" {
				r[schema.Columns[i].ID] = cell
			}
		}
		parsed = append(parsed, r)
	}
	return parsed
}

func imagesFrom(t *testing.T, schema *cdc.Schema, rows []row) (images cdc.Images) {
	t.Helper()
	if len(rows) == 0 {
		return images
	}
	for _, c := range schema.Columns {
		builder := array.NewBuilder(memory.DefaultAllocator, c.Type.Arrow())
		for _, r := range rows {
			if value, ok := r[c.ID]; ok {
				require.NoError(t, builder.AppendValueFromString(value))
			} else {
				builder.AppendNull()
			}
		}
		images.Columns = append(images.Columns, builder.NewArray())
	}
	for _, r := range rows {
		images.Origins = append(images.Origins, cdc.Origin{Rows: 1, Position: "at " + r[colID], UnixMicros: int64(len(r[colID]))})
	}
	return images
}

// linesOf is the inverse of rows.
func linesOf(columns []arrow.Array) (lines []string) {
	for row := 0; len(columns) > 0 && row < columns[0].Len(); row++ {
		cells := make([]string, len(columns))
		for i, values := range columns {
			if cells[i] = "-"; values.IsValid(row) {
				cells[i] = values.ValueStr(row)
			}
		}
		lines = append(lines, strings.Join(cells, "|"))
	}
	return lines
}

// rig is a lake with one table.
type rig struct {
	*lake.Lake
	t         *testing.T
	warehouse string
	name      cdc.TableName
	index     *lake.Index
	log       string
	layout    lake.Layout

	mu   sync.Mutex
	hook func(operation, target string, do func() error) error
}

func newRig(t *testing.T) *rig {
	t.Helper()
	r := &rig{t: t, warehouse: t.TempDir(), name: cdc.TableName{Namespace: "shop", Name: "orders"}, log: "log", index: newIndex(t)}
	var err error
	r.Lake, err = lake.Open(t.Context(), lake.Config{Warehouse: r.warehouse, Intercept: func(operation, target string, do func() error) error {
		r.mu.Lock()
		hook := r.hook
		r.mu.Unlock()
		if hook == nil {
			return do()
		}
		return hook(operation, target, do)
	}})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, r.Close()) })
	return r
}

func newIndex(t *testing.T) *lake.Index {
	t.Helper()
	index, err := lake.OpenIndex(t.TempDir())
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, index.Close()) })
	return index
}

func (r *rig) intercept(hook func(operation, target string, do func() error) error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.hook = hook
}

func (r *rig) batch(schema *cdc.Schema, events ...event) *cdc.Batch {
	batch := &cdc.Batch{Table: r.name, Schema: schema}
	var before, after []row
	for _, e := range events {
		if e.before != nil {
			before, batch.Shard = append(before, e.before), e.before[cdc.ShardColumn]
			batch.Retractions = append(batch.Retractions, cdc.Retraction{At: int32(len(after)), Update: e.after != nil})
		}
		if e.after != nil {
			after, batch.Shard = append(after, e.after), e.after[cdc.ShardColumn]
		}
	}
	batch.Before, batch.After = imagesFrom(r.t, schema, before), imagesFrom(r.t, schema, after)
	return batch
}

func (r *rig) stage(checkpoint uint64, batch *cdc.Batch) lake.Segment {
	r.t.Helper()
	segment, err := r.Stage(batch, lake.Staging{Path: "staged/" + uuid.NewString(), Checkpoint: checkpoint, Version: "v"})
	require.NoError(r.t, err)
	return segment
}

// change stages one segment. The first checkpoint creates the table.
func (r *rig) change(checkpoint uint64, schema *cdc.Schema, events ...event) lake.Change {
	r.t.Helper()
	change := lake.Change{Checkpoint: checkpoint, Schema: schema, Reset: checkpoint == 1, Position: cdc.Position{File: "binlog", Offset: int64(checkpoint)}}
	if len(events) > 0 {
		change.Segments = []lake.Segment{r.stage(checkpoint, r.batch(schema, events...))}
	}
	return change
}

func (r *rig) upserts(checkpoint uint64, schema *cdc.Schema, lines ...string) lake.Change {
	r.t.Helper()
	return r.change(checkpoint, schema, inserts(rows(schema, lines...)...)...)
}

func resetting(change lake.Change, shards ...string) lake.Change {
	change.Reset, change.ResetShards = len(shards) == 0, shards
	return change
}

func (r *rig) publishWith(index *lake.Index, changes ...lake.Change) error {
	return r.Publish(r.t.Context(), index, lake.Publication{Table: r.name, Pipeline: "p", Log: r.log, Changes: changes, Layout: r.layout})
}

func (r *rig) publish(changes ...lake.Change) {
	r.t.Helper()
	require.NoError(r.t, r.publishWith(r.index, changes...))
}

func (r *rig) current() lake.Snapshot {
	r.t.Helper()
	current, err := r.Snapshot(r.t.Context(), r.name)
	require.NoError(r.t, err)
	return current
}

func (r *rig) read(snapshotID int64, schema *cdc.Schema) (lines []string, err error) {
	err = r.Rows(r.t.Context(), r.name, snapshotID, schema, func(batch *cdc.Batch) error {
		lines = append(lines, linesOf(batch.After.Columns)...)
		return nil
	})
	return lines, err
}

// scan reads through iceberg-go, which shares only the reading of deletes with Rows.
func (r *rig) scan(options lake.ScanOptions) (lines []string) {
	r.t.Helper()
	scanned, err := r.Scan(r.t.Context(), r.name, options)
	require.NoError(r.t, err)
	for batch, err := range scanned.Batches {
		require.NoError(r.t, err)
		lines = append(lines, linesOf(batch.Columns())...)
	}
	return lines
}

// expect checks the current rows by both readers.
func (r *rig) expect(schema *cdc.Schema, want ...string) {
	r.t.Helper()
	got, err := r.read(r.current().ID, schema)
	require.NoError(r.t, err)
	want = slices.Sorted(slices.Values(want))
	require.Equal(r.t, want, slices.Sorted(slices.Values(got)), "at checkpoint %d", r.current().Checkpoint)
	require.Equal(r.t, want, slices.Sorted(slices.Values(r.scan(lake.ScanOptions{Columns: namesOf(schema)}))), "scanning")
}

func namesOf(schema *cdc.Schema) (names []string) {
	for _, c := range schema.Columns {
		names = append(names, c.Name)
	}
	return names
}
