package tabledef

import (
	"slices"
	"strings"
)

// PrimaryIndex is the name of the primary key's index.
const PrimaryIndex = "PRIMARY"

// ColumnIndex returns the place of a column, whatever the case of name, or -1.
func (t *Table) ColumnIndex(name string) int {
	return slices.IndexFunc(t.Columns, func(c Column) bool { return strings.EqualFold(c.Name, name) })
}

// KeyIndex returns the index that identifies rows: the primary key, or else the
// first unique index over stored columns that are never null. It may be nil.
func (t *Table) KeyIndex() *Index {
	var found *Index
	for i := range t.Indexes {
		index := &t.Indexes[i]
		if index.Name == PrimaryIndex {
			return index
		}
		if found == nil && index.Unique && !slices.ContainsFunc(index.Parts, t.unfitForKey) {
			found = index
		}
	}
	return found
}

func (t *Table) unfitForKey(part IndexPart) bool {
	i := t.ColumnIndex(part.Column)
	return part.Column == "" || i < 0 || !t.Columns[i].NotNull || t.Columns[i].Virtual
}

// Key returns the places of the columns of KeyIndex, in the index's order.
func (t *Table) Key() []int {
	index := t.KeyIndex()
	if index == nil {
		return nil
	}
	key := make([]int, len(index.Parts))
	for i, part := range index.Parts {
		key[i] = t.ColumnIndex(part.Column)
	}
	return key
}
