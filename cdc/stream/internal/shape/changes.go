package shape

import (
	"slices"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/stream/internal/doc"
)

// Put appends a row, or says why not. A drift without faults is of a record that has no value to give a
// table its first column. loose converts values where nothing is lost.
func (t *Table) Put(row doc.Doc, declared *cdc.Type, loose bool, origin cdc.Origin) *Drift {
	var how manner
	if loose {
		how = loosely
	}
	t.reconsider(row.Nodes)
	if (declared == nil || t.accepted[declared]) && t.after.add(row.Nodes, how, origin) {
		return nil
	}
	if drift := t.examine(row.Nodes, declared, loose); drift != nil {
		return drift
	}
	if !t.after.add(row.Nodes, how|examined, origin) {
		return tooSparse()
	}
	return nil
}

// Prime has a table without records learn from a row that it does not take, so that its key has a type.
func (t *Table) Prime(row doc.Doc, declared *cdc.Type, loose bool) {
	if t.Root.Seen == 0 {
		t.examine(row.Nodes, declared, loose) // Put finds the same drift.
	}
}

// CountNulledDates counts the impossible dates that became null in the last row that was put.
func (t *Table) CountNulledDates(count int) { t.nulledDates += int64(count) }

func tooSparse() *Drift {
	drift := &Drift{Similarity: 1}
	drift.add(Fault{Kind: TooSparse}, "", nil)
	return drift
}

// Remove removes the row that some fields identify, and reports whether they can identify any.
// With update, the last row that was put takes its place.
func (t *Table) Remove(row doc.Doc, update bool, origin cdc.Origin) bool {
	if t.before.root == nil {
		t.before.root = newColumn(t.Root)
	}
	how := examined
	if t.Keyed() {
		how |= keyOnly
	}
	if t.Root.Seen == 0 || len(row.Nodes) == 0 || !t.before.add(row.Nodes, how, origin) {
		return false
	}
	retraction := cdc.Retraction{At: int32(len(t.after.origins)), Update: update}
	if update {
		retraction.At--
	}
	t.retractions = append(t.retractions, retraction)
	return true
}

// Keyed reports whether it has a key.
func (t *Table) Keyed() bool { return t.schema != nil && len(t.schema.Key) > 0 }

// Key returns the names that the key's fields have in the records.
func (t *Table) Key() (names []string) {
	for _, f := range t.keyFields() {
		names = append(names, f.Source)
	}
	return names
}

// HasKey reports whether these are the fields of the key, under their old names or their new.
func (t *Table) HasKey(names []string) bool {
	return len(names) == len(t.keyFields()) && !slices.ContainsFunc(names, func(name string) bool { return !t.InKey(t.keyFor(name)) })
}

// InKey reports whether a field of the records is in the key.
func (t *Table) InKey(name string) bool {
	f := t.Root.member(name)
	return f != nil && f.Key > 0
}

// Has reports whether it knows a field of the records.
func (t *Table) Has(name string) bool { return t.Root.member(name) != nil }

// Fields returns the names of those that it knows at the top of the records.
func (t *Table) Fields() (names []string) {
	for _, f := range t.Root.Fields {
		names = append(names, f.Source)
	}
	return names
}

// KeyOf returns a row's key as a batch of one row, or nil if it has none that fits.
func (t *Table) KeyOf(row doc.Doc, loose bool, origin cdc.Origin) *cdc.Batch {
	if !t.Keyed() || t.Root.Seen == 0 {
		return nil
	}
	root, how := &field{Kind: cdc.Struct, Fields: t.keyFields()}, examined|keyOnly
	if loose {
		how |= loosely
	}
	key := images{table: t, root: newColumn(root)}
	if !key.add(row.Nodes, how, origin) {
		return nil
	}
	return &cdc.Batch{Table: t.name, Schema: &cdc.Schema{Columns: root.columns(), Key: t.schema.Key, Sparse: true}, After: key.finish()}
}

// Cover returns how much the rules hide of a field of the records.
func (t *Table) Cover(name string) cdc.Cover {
	switch f := t.Root.member(name); {
	case f == nil:
		return max(t.screen(name), t.screen((&field{}).freeName(name)))
	case f.withheld:
		return cdc.Hidden
	default:
		return f.cover
	}
}

// arrayBytes is about what an array takes beside its values.
const arrayBytes = 512

// Weight returns about how many bytes the last row took for its nulls and its fixed widths, and for a batch that it began.
func (t *Table) Weight() int {
	weight := 8*t.width + 16*t.after.nulls
	if len(t.after.origins) == 1 && len(t.sealed) > 0 {
		weight += arrayBytes * t.width
	}
	return weight
}

// Discard forgets the changes since the last drain, and returns how many they were.
func (t *Table) Discard() (changes int64) {
	t.seal()
	for _, batch := range t.sealed {
		changes += int64(batch.After.Len())
		for _, retraction := range batch.Retractions {
			if !retraction.Update {
				changes++
			}
		}
	}
	t.sealed = nil
	return changes
}

func (t *Table) seal() {
	batch := &cdc.Batch{Table: t.name, Schema: t.schema, After: t.after.finish(), Before: t.before.finish(), Retractions: t.retractions, NulledDates: t.nulledDates}
	if t.retractions, t.nulledDates = nil, 0; batch.After.Len()+batch.Before.Len() > 0 {
		t.sealed = append(t.sealed, batch)
	}
}
