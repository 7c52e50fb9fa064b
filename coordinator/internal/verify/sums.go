package verify

import (
	"hash/maphash"

	"github.com/weir/weir/cdc"
)

// sums stand for any number of rows of one key, in any order: a sum of hashes
// for each column, and last one for the whole rows.
type sums []uint64

func (s sums) add(seed maphash.Seed, row []byte) {
	last := len(s) - 1
	s[last] += maphash.Bytes(seed, row)
	for place := range last {
		_, rest := cutCell(row)
		s[place] += maphash.Bytes(seed, row[:len(row)-len(rest)])
		row = rest
	}
}

func (s sums) changedColumns(other sums, schema *cdc.Schema) (names []string) {
	for place, column := range schema.Columns {
		if s[place] != other[place] {
			names = append(names, column.Name)
		}
	}
	return names
}
