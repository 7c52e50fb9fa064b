package steps

import (
	"fmt"
	"slices"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/internal/column"
)

const indexColumn = cdc.ReservedPrefix + "index"

// What explode may make of one input row, and of all the rows of a call.
const (
	maxRowElements   = 1 << 16
	maxRowBytes      = 64 << 20
	maxBatchElements = 1 << 22
	maxBatchBytes    = column.MaxBytes
)

var (
	errRowExplodes   = fmt.Errorf("the row would become more than %d rows or %d MiB", maxRowElements, maxRowBytes>>20)
	errBatchExplodes = fmt.Errorf("the batch would become more than %d rows or %d MiB", maxBatchElements, maxBatchBytes>>20)
)

func (b *binder) explode(place int) *Fault {
	s := &b.slots[place]
	switch fields := s.Type.Fields.All(); s.Type.Kind {
	case cdc.List:
		s.Type = fields[0].Type
	case cdc.Map:
		fields[0].ID, fields[1].ID = 0, 0
		s.Type = cdc.Type{Kind: cdc.Struct, Fields: cdc.FieldsOf(fields...)}
	default:
		return faultf("", "use parse_json on text first", "the column %q is of type %s, which is not a list or a map", s.Name, s.Type)
	}
	s.Same = false
	name, of := s.Name, s.Type.Arrow()
	if !b.plan.Explodes {
		b.slots = append(b.slots, slot{Column{Name: indexColumn, Type: cdc.Type{Kind: cdc.Int}}, true})
	}
	b.plan.Explodes = true
	index := slices.IndexFunc(b.slots, func(s slot) bool { return s.named && s.Name == indexColumn })

	b.add(func(f *frame) {
		offsets, elements := column.Elements(f.columns[place])
		rows, kept, indexes := f.spread(place, offsets, f.failer(name))
		if len(kept) < elements.Len() {
			elements = column.Take(elements, kept)
		}
		f.take(rows, place)
		f.columns[place] = column.Retype(elements, of)
		if index == len(f.columns) {
			f.columns = append(f.columns, nil)
		}
		f.columns[index] = column.Ints(indexes)
	})
	return nil
}

// spread returns the row, the element and the index of each row that exploding makes within the limits.
// The index counts within the input row, so it also tells rows apart after a second explode.
func (f *frame) spread(place int, offsets []int32, fail column.Fail) (rows, elements, indexes []int32) {
	batchBytes := 0
	for start, end := 0, 0; start < f.length; start = end {
		bytes := 0
		for ; end < f.length && f.origin(end) == f.origin(start); end++ {
			for i, in := range f.columns {
				if copies := int(offsets[end+1] - offsets[end]); i != place && copies > 0 {
					bytes += copies * column.Size(in, end, end+1)
				}
			}
		}
		switch count := int(offsets[end] - offsets[start]); {
		case f.failed(start):
		case count > maxRowElements || count > 1 && bytes > maxRowBytes:
			fail(start, errRowExplodes)
		case len(rows)+count > maxBatchElements || batchBytes+bytes > maxBatchBytes:
			fail(start, errBatchExplodes)
		default:
			batchBytes += bytes
			for row := start; row < end; row++ {
				for element := offsets[row]; element < offsets[row+1]; element++ {
					rows, elements, indexes = append(rows, int32(row)), append(elements, element), append(indexes, element-offsets[start])
				}
			}
		}
	}
	return rows, elements, indexes
}
