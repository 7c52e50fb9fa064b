package verify

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weir/weir/cdc"
)

// appendNested appends the cells inside a value. A map's entries are sorted, since their order means nothing.
func appendNested(to []byte, cells arrow.Array, row int) []byte {
	switch cells := cells.(type) {
	case *array.Struct:
		for i := range cells.NumField() {
			to = appendInner(to, cells.Field(i), row)
		}
	case *array.List:
		for at, end := cells.ValueOffsets(row); at < end; at++ {
			to = appendInner(to, cells.ListValues(), int(at))
		}
	case *array.Map:
		var entries [][]byte
		for at, end := cells.ValueOffsets(row); at < end; at++ {
			entries = append(entries, appendNested(nil, cells.ListValues(), int(at)))
		}
		slices.SortFunc(entries, bytes.Compare)
		to = append(to, bytes.Join(entries, nil)...)
	}
	return to
}

func appendInner(to []byte, cells arrow.Array, row int) []byte {
	if cells.IsNull(row) {
		return append(to, 0)
	}
	start := len(to)
	to = appendValue(to, cells, row)
	var size [binary.MaxVarintLen64]byte
	return slices.Insert(to, start, binary.AppendUvarint(size[:0], uint64(len(to)-start)+1)...)
}

// spellNested stops once the text is longer than anybody is shown.
func spellNested(of cdc.Type, cells []byte) string {
	fields := of.Fields.All()
	next := func(place int) string {
		var value []byte
		value, cells = cutCell(cells)
		return spell(fields[place].Type, value)
	}
	var parts []string
	for size := 0; len(cells) > 0 && size <= maxSpelledBytes; size += len(parts[len(parts)-1]) {
		switch of.Kind {
		case cdc.Struct:
			parts = append(parts, fields[len(parts)].Name+": "+next(len(parts)))
		case cdc.Map:
			parts = append(parts, next(0)+": "+next(1))
		default:
			parts = append(parts, next(0))
		}
	}
	if of.Kind == cdc.List {
		return "[" + strings.Join(parts, ", ") + "]"
	}
	return "{" + strings.Join(parts, ", ") + "}"
}
