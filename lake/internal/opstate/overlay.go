package opstate

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/RaduBerinde/btreemap"

	"github.com/weir/weir/cdc"
)

// entryBytes is about what an entry costs beside its key and its cell.
const entryBytes = 112

type entry struct {
	key  string
	cell []byte
}

// Overlay is a [cdc.State] of the writes since the last run, over a local copy that does not change meanwhile.
type Overlay struct {
	under   *Local
	entries map[string]*entry
	// An entry is in ordered or in fresh. Only a scan pays for the order.
	ordered *btreemap.BTreeMap[string, *entry]
	fresh   []*entry
	drops   prefixes
	clocks  Clocks
	bytes   int64
}

// NewOverlay returns one without writes.
func NewOverlay(under *Local) *Overlay {
	return &Overlay{under: under, entries: map[string]*entry{}, ordered: btreemap.New[string, *entry](32, strings.Compare), clocks: under.stamp.Clocks}
}

// Bytes estimates its memory, and is 0 only if nothing has changed.
func (o *Overlay) Bytes() int64 { return o.bytes }

// Get implements [cdc.State].
func (o *Overlay) Get(key []byte) (value []byte, found bool, err error) {
	var cell []byte
	if e := o.entries[string(key)]; e != nil {
		cell = e.cell
	} else if _, dropped := o.drops.covering(key); !dropped {
		cell, err = o.under.get(key)
	}
	value, found = o.clocks.open(key, cell)
	return value, found, err
}

// Set implements [cdc.State].
func (o *Overlay) Set(key, value []byte, expires int64) error {
	return o.put(key, newCell(value, expires))
}

// Delete implements [cdc.State].
func (o *Overlay) Delete(key []byte) error { return o.put(key, nil) }

func (o *Overlay) put(key, cell []byte) error {
	if len(key) == 0 || key[0] == math.MaxUint8 || len(key)+len(cell) > MaxBytes {
		return &cdc.Problem{Cause: fmt.Sprintf("the state cannot hold an entry with a key of %d bytes and a value of %d", len(key), len(cell)), Remedy: "drop the large columns before the stateful step"}
	}
	e := o.entries[string(key)]
	if e == nil {
		e = &entry{key: string(key)}
		o.entries[e.key], o.fresh, o.bytes = e, append(o.fresh, e), o.bytes+entryBytes+int64(len(key))
	}
	e.cell, o.bytes = cell, o.bytes+int64(len(cell)-len(e.cell))
	return nil
}

func (o *Overlay) ascend(from, to []byte, visit func(key string, e *entry) bool) {
	for _, e := range o.fresh {
		o.ordered.ReplaceOrInsert(e.key, e)
	}
	o.fresh = o.fresh[:0]
	o.ordered.AscendFunc(btreemap.GE(string(from)), btreemap.LT(string(to)), visit)
}

// Scan implements [cdc.State].
func (o *Overlay) Scan(from, to []byte, visit func(key, value []byte) (bool, error)) error {
	if len(to) > 0 && to[0] == math.MaxUint8 {
		to = cdc.PrefixEnd(nil)
	}
	if bytes.Compare(from, to) >= 0 {
		return nil
	}
	under, err := o.under.scanner(from, to)
	if err != nil {
		return err
	}
	more, valid := true, under.First()
	offer := func(key, cell []byte) {
		if value, live := o.clocks.open(key, cell); live {
			more, err = visit(key, value)
		}
	}
	// offerBefore goes on in the local copy, and passes over the key itself.
	offerBefore := func(key string) bool {
		for valid && more && err == nil && string(under.Key()) <= key {
			if prefix, dropped := o.drops.covering(under.Key()); dropped {
				valid = under.SeekGE(cdc.PrefixEnd(prefix))
				continue
			}
			if string(under.Key()) != key {
				offer(under.Key(), under.Value())
			}
			valid = more && under.Next()
		}
		return more && err == nil && under.Error() == nil
	}
	o.ascend(from, to, func(key string, e *entry) bool {
		if offerBefore(key) {
			offer([]byte(key), e.cell)
		}
		return more && err == nil && under.Error() == nil
	})
	if offerBefore(string(to)); err != nil {
		return err
	}
	return o.under.explain(under.Error())
}

// Drop implements [cdc.State].
func (o *Overlay) Drop(prefix []byte) error {
	var gone []string
	o.ascend(prefix, cdc.PrefixEnd(prefix), func(key string, _ *entry) bool {
		gone = append(gone, key)
		return true
	})
	for _, key := range gone {
		o.ordered.Delete(key)
		delete(o.entries, key)
	}
	o.drops.add(prefix)
	o.clocks = slices.DeleteFunc(slices.Clone(o.clocks), func(c Clock) bool { return bytes.HasPrefix(c.Prefix, prefix) })
	o.bytes += entryBytes + int64(len(prefix))
	return nil
}

// Advance implements [cdc.State].
func (o *Overlay) Advance(prefix []byte, now int64) error {
	i := slices.IndexFunc(o.clocks, func(c Clock) bool { return bytes.Equal(c.Prefix, prefix) })
	if i >= 0 && now <= o.clocks[i].Now {
		return nil
	}
	if o.clocks, o.bytes = slices.Clone(o.clocks), max(o.bytes, entryBytes); i < 0 {
		o.clocks = append(o.clocks, Clock{bytes.Clone(prefix), now})
	} else {
		o.clocks[i].Now = now
	}
	return nil
}

// Run returns the writes as a run, whose entries may be visited more than once. No write may follow.
func (o *Overlay) Run() (Header, Entries) {
	all := o.fresh
	for _, e := range o.ordered.Ascend(btreemap.Min[string](), btreemap.Max[string]()) {
		all = append(all, e)
	}
	slices.SortFunc(all, func(a, b *entry) int { return strings.Compare(a.key, b.key) })
	return Header{o.drops.sorted(), o.clocks}, func(visit func(key, cell []byte) error) error {
		var key []byte
		for _, e := range all {
			key = append(key[:0], e.key...)
			if err := visit(key, e.cell); err != nil {
				return err
			}
		}
		return nil
	}
}
