package lake

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake/internal/catalog"
	"github.com/weir/weir/lake/internal/keyindex"
	"github.com/weir/weir/lake/internal/keys"
	"github.com/weir/weir/lake/internal/store"
)

// Index knows the file and position of each key in a node's tables. It is a
// cache: whatever it lacks is restored from a copy or rebuilt from the tables.
type Index struct {
	keys *keyindex.Index
	dir  string
	// copyRows is the size from which a table has a copy of its index.
	copyRows int64
	// rowsPerStale bounds the stale entries, and so what each costs of the pass that removes them.
	rowsPerStale int64
	// spoiled holds, by table, the path of the last copy that could not be read.
	spoiled sync.Map
	// doubted holds, by table, when its entries were last forgotten. An earlier copy may have been made of them.
	doubted sync.Map
}

// OpenIndex opens or creates the index in dir, which no other process may be using.
func OpenIndex(dir string) (*Index, error) {
	index, err := keyindex.Open(dir)
	if err != nil {
		return nil, err
	}
	return &Index{keys: index, dir: dir, copyRows: minCopyRows, rowsPerStale: 8}, nil
}

// Close releases the index.
func (x *Index) Close() error { return x.keys.Close() }

// Forget drops what is known of a table, so that its next publication goes by the
// table's own rows, and not by a copy of the index. It may not run while that table is being published.
func (x *Index) Forget(name cdc.TableName) error {
	entries, err := x.keys.Table(name)
	if err != nil {
		return err
	}
	x.doubted.Store(name, time.Now())
	return entries.Doubt()
}

// Release frees what is known of a pipeline's tables, but for some. It may not run while those that go are published.
func (x *Index) Release(pipeline string, except ...cdc.TableName) error {
	kept := make(map[string]bool, len(except))
	for _, name := range except {
		kept[name.String()] = true
	}
	return x.keys.DropPipeline(pipeline, func(name string) bool { return kept[name] })
}

func (x *Index) entriesOf(t *catalog.Table) (*keyindex.Table, error) {
	name := t.Name
	if t.Metadata.Properties()[propertyBranchAttempt] != "" {
		name = branchIndexName(name)
	}
	entries, err := x.keys.Table(name)
	if err == nil {
		entries.BelongTo(t.Metadata.Properties()[propertyPipeline])
	}
	return entries, err
}

func stampOf(snapshotID int64, schema *cdc.Schema, log string, mark uint64) keyindex.Stamp {
	return keyindex.Stamp{Snapshot: snapshotID, Keys: keys.Signature(schema), Rows: fmt.Sprint(log, " ", mark)}
}

func currentStamp(t *catalog.Table, schema *cdc.Schema) keyindex.Stamp {
	log := t.Metadata.Properties()[summaryLog]
	return stampOf(currentID(t), schema, log, markOf(t, log))
}

// currentEntries returns the entries of the rows that a step builds on.
func (l *Lake) currentEntries(ctx context.Context, index *Index, t *catalog.Table, s *step) (*keyindex.Table, error) {
	entries, err := index.entriesOf(t)
	if err != nil {
		return nil, err
	}
	if s.reset() {
		return entries, entries.Clear()
	}
	want := currentStamp(t, s.last().Schema)
	if had := entries.Stamp(); s.restore != 0 && had.Snapshot == s.restore {
		want.Rows = had.Rows
	} else if s.restore != 0 {
		want.Rows = fmt.Sprint("snapshot ", s.restore) // They are not those of the table's mark.
	}
	return entries, l.refreshIndex(ctx, index, entries, t, s.last().Schema, want)
}

// resolve finds the rows that a step supersedes, in one sorted pass over the index.
func resolve(entries *keyindex.Table, t *catalog.Table, s *step, placements []placement) (*keyindex.Update, error) {
	update, err := entries.NewUpdate(keys.SharingOf(s.last().Schema))
	if err != nil {
		return nil, err
	}
	for _, shard := range s.shards {
		update.RemovePrefix(keys.TextPrefix(shard))
	}
	runs := make([]keys.Run, len(placements))
	for i, placed := range placements {
		runs[i] = placed.keys
		for j, location := range placed.locations {
			if base := update.AddFile(location); j == 0 {
				runs[i].Base = base
			}
		}
	}
	partial := slices.ContainsFunc(s.changes, func(c Change) bool { return c.Schema.Partial || c.Schema.Sparse })
	if err = update.Resolve(runs); errors.Is(err, keys.ErrCorrupt) {
		err = damagedKeys(t.Name)
	} else if err == nil && update.Unmatched() > 0 && !partial {
		err = diverged(fmt.Sprintf("the source changed %d rows that the lake's %s does not hold", update.Unmatched(), t.Name))
	}
	if err != nil {
		update.Close()
		return nil, err
	}
	return update, nil
}

func damagedKeys(name cdc.TableName) error {
	return diverged(fmt.Sprintf("a file of keys that was staged for %s is damaged", name))
}

func (l *Lake) runOf(segment Segment) keys.Run {
	return keys.Run{Open: func() (io.ReadCloser, error) {
		location, err := l.locate(segment.Keys)
		if err != nil {
			return nil, err
		}
		file, err := l.store.Open(location)
		return file, store.Damaged(location, err)
	}}
}

// redoIndex spares a catch-up when the table is one snapshot ahead of the index:
// after a crash or a lost reply between the two commits.
func (l *Lake) redoIndex(ctx context.Context, index *Index, t *catalog.Table, log string, published []Change) error {
	current, last := t.Metadata.CurrentSnapshot(), published[len(published)-1]
	// Of a row's equal copies, another node's index may have chosen another to remove than this one would.
	if len(last.Schema.Key) == 0 || last.Schema.AppendOnly || !madeAt(current, log, last.Checkpoint) || current.ParentSnapshotID == nil {
		return nil
	}
	entries, err := index.keys.Table(t.Name)
	if err != nil {
		return err
	}
	if stamp := entries.Stamp(); stamp.Snapshot != *current.ParentSnapshotID || stamp.Keys != keys.Signature(last.Schema) || !entries.Masked() {
		return nil
	}
	// The changes at hand must be exactly those of the snapshot, and name all its files.
	first := slices.IndexFunc(published, func(c Change) bool {
		return strconv.FormatUint(c.Checkpoint, 10) == current.Summary.Properties[summaryFirst]
	})
	if first < 0 {
		return nil
	}
	s, _ := nextStep(published[first:])
	attempt := current.Summary.Properties[summaryAttempt]
	if s.reset() || s.carries() || !strings.HasPrefix(attempt, specTag(t.Metadata)) {
		return nil
	}
	files := &placer{lake: l, table: t, shape: &shape{Metadata: t.Metadata, columns: tableColumns(last.Schema)}, attempt: attempt, again: true, runs: keys.NewSpiller(index.keys.Scratch(), 0)}
	defer files.runs.Close()
	placements, err := files.placeAll(ctx, s.segments)
	var update *keyindex.Update
	if err == nil {
		update, err = resolve(entries, t, s, placements)
	}
	if isLasting(err) {
		return nil // The table is whole without the journal, and can rebuild the index.
	} else if err != nil {
		return err
	}
	defer update.Close()
	return update.Commit(stampOf(current.SnapshotID, last.Schema, log, last.Checkpoint))
}
