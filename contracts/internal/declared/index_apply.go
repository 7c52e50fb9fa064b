package declared

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/weir/weir/cdc"
)

// Apply follows a table's changes in those of some projections that it keeps. They leave out what was quarantined.
func (x *Index) Apply(changes *cdc.Batch, to ...Projection) error {
	var before, after []digest
	for _, p := range to {
		k, found := x.find(p)
		if !found || p.Table != changes.Table {
			continue
		}
		var places []int
		for _, id := range p.Columns {
			places = append(places, changes.Schema.Index(id))
		}
		if slices.Contains(places, -1) {
			return errors.New("a projection has outlived its columns")
		}
		if after == nil {
			before, after = identities(changes.Schema, changes.Before), identities(changes.Schema, changes.After)
		}
		w := writer{x, k, x.db.NewIndexedBatch(), nil}
		w.apply(changes, before, after, valuesAt(changes.Schema, changes.After, places))
		if err := errors.Join(w.err, w.batch.Commit(pebble.NoSync), w.batch.Close()); err != nil {
			return failure(err)
		}
	}
	return nil
}

// writer changes one projection. Its first error sticks.
type writer struct {
	index *Index
	kept
	batch *pebble.Batch
	err   error
}

// share is the copies of a row that hold one value.
type share struct {
	value  digest
	copies uint64
}

func (w *writer) apply(changes *cdc.Batch, before, after, values []digest) {
	schema, next := changes.Schema, 0
	for row := 0; row <= len(after); row++ {
		for ; next < len(before) && int(changes.Retractions[next].At) <= row; next++ {
			if !upserts(schema) || row == len(after) || before[next] != after[row] {
				w.remove(before[next], len(schema.Key) > 0)
			}
		}
		switch {
		case row == len(after):
		case schema.AppendOnly && values[row] != digest{}:
			w.note(w.batch.Set(w.key(spaceValues, values[row][:], after[row][:]), []byte{1}, nil))
		case !schema.AppendOnly:
			w.add(after[row], values[row], upserts(schema))
		}
	}
}

func (w *writer) remove(row digest, all bool) {
	had := w.read(row)
	if !all && len(had) > 0 && had[0].copies > 1 {
		w.write(row, had, []share{{had[0].value, had[0].copies - 1}})
	} else {
		w.write(row, had, nil)
	}
}

func (w *writer) add(row, value digest, replaces bool) {
	var now []share
	had := w.read(row)
	if !replaces {
		now = slices.Clone(had)
	}
	if i := slices.IndexFunc(now, func(s share) bool { return s.value == value }); i >= 0 {
		now[i].copies++
	} else if value != (digest{}) {
		now = append(now, share{value, 1})
	}
	w.write(row, had, now)
}

func (w *writer) read(row digest) (shares []share) {
	stored, closer, err := w.batch.Get(w.key(spaceRows, row[:]))
	if err != nil {
		if !errors.Is(err, pebble.ErrNotFound) {
			w.note(err)
		}
		return nil
	}
	defer closer.Close()
	for len(stored) > 0 {
		copies, size := binary.Uvarint(stored[len(row):])
		shares, stored = append(shares, share{digest(stored), copies}), stored[len(row)+size:]
	}
	return shares
}

func (w *writer) write(row digest, had, now []share) {
	if slices.Equal(had, now) {
		return
	}
	var stored []byte
	for i, s := range now {
		if stored = binary.AppendUvarint(append(stored, s.value[:]...), s.copies); i >= len(had) || had[i] != s {
			w.note(w.batch.Set(w.key(spaceValues, s.value[:], row[:]), binary.AppendUvarint(nil, s.copies), nil))
		}
	}
	for i, s := range had {
		if i < len(now) && now[i].value == s.value {
			continue
		}
		if w.note(w.batch.Delete(w.key(spaceValues, s.value[:], row[:]), nil)); w.Use == ForOthers {
			w.index.left = true
			w.note(w.batch.Set(w.index.leftKey(w.kept, s.value), nil, nil))
		}
	}
	if len(now) == 0 {
		w.note(w.batch.Delete(w.key(spaceRows, row[:]), nil))
	} else {
		w.note(w.batch.Set(w.key(spaceRows, row[:]), stored, nil))
	}
}

func (w *writer) note(err error) {
	if w.err == nil {
		w.err = err
	}
}
