package keyindex

import (
	"bytes"
	"errors"
	"math/rand/v2"

	"github.com/cockroachdb/pebble/v2"
)

// Clear removes every entry and the stamp.
func (t *Table) Clear() error {
	batch := t.index.db.NewBatch()
	defer batch.Close()
	if err := t.removeEntries(batch); err != nil {
		return err
	}
	return t.commit(batch, record{Generation: 1 + rand.Uint64N(1<<63), Pipeline: t.record.Pipeline, Doubted: t.record.Doubted}) //nolint:gosec // Not a secret.
}

func (t *Table) removeEntries(batch *pebble.Batch) error {
	t.index.masks.Delete(string(t.key))
	old := t.record.Generation
	if old == 0 {
		return nil
	}
	return errors.Join(batch.DeleteRange(prefix(spaceFiles, old), prefix(spaceFiles, old+1), nil), batch.DeleteRange(prefix(spaceKeys, old), prefix(spaceKeys, old+1), nil))
}

// Doubt clears the table, which is then [Table.Doubted] until an update is committed.
func (t *Table) Doubt() error {
	t.record.Doubted = true
	return t.Clear()
}

// Doubted reports whether the last entries may have been wrong, and so may any that were exported.
func (t *Table) Doubted() bool { return t.record.Doubted }

// BelongTo names the table's pipeline, which is stored with its next change.
func (t *Table) BelongTo(pipeline string) { t.record.Pipeline = pipeline }

// Drop leaves nothing of the table, which is not used afterwards.
func (t *Table) Drop() error {
	if t.record.Generation == 0 {
		return nil
	}
	batch := t.index.db.NewBatch()
	defer batch.Close()
	if err := errors.Join(t.removeEntries(batch), batch.Delete(t.key, nil)); err != nil {
		return err
	}
	return t.index.explain(batch.Commit(pebble.Sync))
}

// DropPipeline drops the tables that belong to a pipeline, but for some, which go by their names as text.
func (x *Index) DropPipeline(pipeline string, kept func(name string) bool) error {
	stamps, err := x.db.NewIter(&pebble.IterOptions{LowerBound: []byte{spaceStamps}, UpperBound: []byte{spaceStamps + 1}})
	if err != nil {
		return x.explain(err)
	}
	for stamps.First(); stamps.Valid() && err == nil; stamps.Next() {
		var t *Table
		if t, err = x.table(x.db, bytes.Clone(stamps.Key())); err == nil && t.record.Pipeline == pipeline && !kept(string(t.key[1:])) {
			err = t.Drop()
		}
	}
	return errors.Join(err, x.explain(stamps.Close()))
}
