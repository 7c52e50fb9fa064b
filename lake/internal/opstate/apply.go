package opstate

import (
	"bytes"
	"encoding/json"
	"errors"

	"github.com/cockroachdb/pebble/v2"

	"github.com/weir/weir/cdc"
)

const (
	batchBytes = 1 << 20
	// sweptPerWrite keeps the expired entries fewer than the live ones, at a cost that follows the writes.
	sweptPerWrite = 2
)

// writer commits a batch whenever that is full.
type writer struct {
	local *Local
	batch *pebble.Batch
}

func (w *writer) put(key, cell []byte) (err error) {
	if len(cell) == 0 {
		err = w.batch.Delete(key, nil)
	} else {
		err = w.batch.Set(key, cell, nil)
	}
	if err != nil || w.batch.Len() < batchBytes {
		return err
	}
	return w.commit()
}

func (w *writer) commit() error {
	err := w.batch.Commit(pebble.NoSync)
	w.batch.Reset()
	return w.local.explain(err)
}

func (w *writer) stamp(stamp Stamp) error {
	encoded, err := json.Marshal(stamp)
	w.local.stamp = stamp
	return errors.Join(err, w.put([]byte(stampKey), encoded))
}

// Apply takes in a run, which ends at last in a line. It has to begin no later than just after the stamp's Done.
func (l *Local) Apply(line string, last uint64, header Header, entries Entries) error {
	l.closeIterators()
	w, stamp := &writer{l, l.db.NewBatch()}, l.stamp
	defer w.batch.Close()
	if last > stamp.Begun {
		stamp.Line, stamp.Begun = line, last
	}
	err := w.stamp(stamp)
	for _, prefix := range header.Drops {
		err = errors.Join(err, w.batch.DeleteRange(prefix, cdc.PrefixEnd(prefix), nil))
	}
	written := 0
	if err == nil {
		err = entries(func(key, cell []byte) error {
			written++
			return w.put(key, cell)
		})
	}
	if err == nil {
		err = w.commit()
	}
	// Entries of a later run that was begun are not to be judged by these clocks.
	if stamp.Done, stamp.Clocks = last, header.Clocks; err == nil && len(stamp.Clocks) > 0 && stamp.Begun == last {
		stamp.Swept, err = w.sweep(stamp, sweptPerWrite*written)
	}
	if err != nil {
		return err
	}
	return errors.Join(w.stamp(stamp), w.commit())
}

// Sheds reports whether dropping some prefixes would free at least a quarter of the copy. What is still in memory does not count.
func (l *Local) Sheds(prefixes [][]byte) bool {
	if len(prefixes) == 0 {
		return false
	}
	size := func(prefix []byte) uint64 {
		bytes, _ := l.db.EstimateDiskUsage(prefix, cdc.PrefixEnd(prefix)) // A wrong guess only moves a merge.
		return bytes
	}
	var dropped uint64
	for _, prefix := range prefixes {
		dropped += size(prefix)
	}
	return 4*dropped >= size(nil)
}

// sweep deletes what has expired among so many entries, since Pebble's compactions cannot. It returns where to go on.
func (w *writer) sweep(stamp Stamp, entries int) (next []byte, err error) {
	defer w.local.closeIterators()
	it, err := w.local.scanner(stamp.Swept, cdc.PrefixEnd(nil))
	if err != nil {
		return nil, err
	}
	for it.First(); it.Valid() && entries > 0; it.Next() {
		if _, live := stamp.Clocks.open(it.Key(), it.Value()); !live {
			if err := w.put(it.Key(), nil); err != nil {
				return nil, err
			}
		}
		entries--
	}
	if it.Valid() {
		next = bytes.Clone(it.Key())
	}
	return next, w.local.explain(it.Error())
}
