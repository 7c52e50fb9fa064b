package lake

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake/internal/catalog"
	"github.com/weir/weir/lake/internal/keyindex"
	"github.com/weir/weir/lake/internal/keys"
	"github.com/weir/weir/lake/internal/store"
)

// Index knows the file and position of each key in a node's tables. It is a
// cache: whatever it lacks is rebuilt from the tables.
type Index struct{ keys *keyindex.Index }

// OpenIndex opens or creates the index in dir, which no other process may be using.
func OpenIndex(dir string) (*Index, error) {
	index, err := keyindex.Open(dir)
	if err != nil {
		return nil, err
	}
	return &Index{index}, nil
}

// Close releases the index.
func (x *Index) Close() error { return x.keys.Close() }

// Forget drops what is known of a table, so that its next publication goes by the
// table's own rows. It may not run while that table is being published.
func (x *Index) Forget(name cdc.TableName) error {
	entries, err := x.keys.Table(name)
	if err != nil {
		return err
	}
	return entries.Clear()
}

func stampOf(snapshotID int64, schema *cdc.Schema) keyindex.Stamp {
	return keyindex.Stamp{Snapshot: snapshotID, Keys: keys.Signature(schema)}
}

// currentEntries returns the entries of the rows that a step builds on.
func (l *Lake) currentEntries(ctx context.Context, index *Index, t *catalog.Table, s *step) (*keyindex.Table, error) {
	entries, err := index.keys.Table(t.Name)
	if err != nil {
		return nil, err
	}
	if s.reset() {
		return entries, entries.Clear()
	}
	if entries.Stamp() == stampOf(currentID(t), s.last().Schema) {
		return entries, nil
	}
	return entries, l.rebuildIndex(ctx, entries, index.keys.Scratch(), t, s.last().Schema)
}

// resolve finds the rows that a step supersedes, in one sorted pass over the index.
func (l *Lake) resolve(entries *keyindex.Table, t *catalog.Table, s *step) (*keyindex.Update, error) {
	update, err := entries.NewUpdate(len(s.last().Schema.Key) > 0)
	if err != nil {
		return nil, err
	}
	for _, shard := range s.shards {
		update.RemovePrefix(keys.TextPrefix(shard))
	}
	runs := make([]keys.Run, len(s.segments))
	for i, segment := range s.segments {
		if runs[i] = l.runOf(segment); segment.After != (File{}) {
			runs[i].Base = update.AddFile(dataLocation(t, segment.After))
		}
	}
	partial := slices.ContainsFunc(s.changes, func(c Change) bool { return c.Schema.Partial })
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

// redoIndex spares a rebuild when the table is one snapshot ahead of the index:
// after a crash or a lost reply between the two commits.
func (l *Lake) redoIndex(index *Index, t *catalog.Table, log string, published []Change) error {
	current, last := t.Metadata.CurrentSnapshot(), published[len(published)-1]
	if last.Schema.AppendOnly || !madeAt(current, log, last.Checkpoint) || current.ParentSnapshotID == nil {
		return nil
	}
	entries, err := index.keys.Table(t.Name)
	if err != nil || entries.Stamp() != stampOf(*current.ParentSnapshotID, last.Schema) {
		return err
	}
	// The changes at hand must be exactly those of the snapshot, and name all its files.
	first := slices.IndexFunc(published, func(c Change) bool {
		return strconv.FormatUint(c.Checkpoint, 10) == current.Summary.Properties[summaryFirst]
	})
	if first < 0 {
		return nil
	}
	s, _ := nextStep(published[first:])
	if s.reset() || s.carries() {
		return nil
	}
	update, err := l.resolve(entries, t, s)
	if isLasting(err) {
		return nil // The table is whole without the journal, and can rebuild the index.
	} else if err != nil {
		return err
	}
	defer update.Close()
	return update.Commit(stampOf(current.SnapshotID, last.Schema))
}
