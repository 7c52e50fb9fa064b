package columnar

import (
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weir/weir/cdc"
)

// fieldIDKey is where the fields of an array that was read from Parquet have their ids.
const fieldIDKey = "PARQUET:field_id"

// Children returns the arrays of the fields of a nested array, as [cdc.Type] lists them.
// Those of a struct have its rows, and those of a list or a map are indexed by its offsets.
func Children(values arrow.Array) (children []arrow.Array) {
	switch values := values.(type) {
	case *array.Struct:
		for i := range values.NumField() {
			children = append(children, values.Field(i))
		}
	case *array.List:
		return []arrow.Array{values.ListValues()}
	case *array.Map:
		return Children(values.ListValues())
	}
	return children
}

func fieldsOf(values arrow.Array) (cdc.Kind, []arrow.Field) {
	switch t := values.DataType().(type) {
	case *arrow.StructType:
		return cdc.Struct, t.Fields()
	case *arrow.ListType:
		return cdc.List, t.Fields()
	case *arrow.MapType:
		return cdc.Map, []arrow.Field{t.KeyField(), t.ItemField()}
	}
	return "", nil
}

// assemble is the inverse of [Children]. It takes the nulls and offsets of like.
func assemble(t arrow.DataType, like arrow.Array, children []arrow.Array) arrow.Array {
	if t.ID() == arrow.STRUCT {
		valid, nulls := validity(like, like.Len(), func(row int) int { return row })
		return array.MakeFromData(array.NewData(t, like.Len(), []*memory.Buffer{valid}, dataOf(children), nulls, 0))
	}
	inner := dataOf(children)
	if entries, ok := t.(*arrow.MapType); ok {
		inner = []arrow.ArrayData{array.NewData(entries.Elem(), children[0].Len(), []*memory.Buffer{nil}, inner, 0, 0)}
	}
	return array.MakeFromData(array.NewData(t, like.Len(), like.Data().Buffers(), inner, like.NullN(), like.Data().Offset()))
}

func dataOf(arrays []arrow.Array) []arrow.ArrayData {
	data := make([]arrow.ArrayData, len(arrays))
	for i, values := range arrays {
		data[i] = values.Data()
	}
	return data
}

// validity returns the bitmap of some rows of an array, or nil if that has no null.
func validity(from arrow.Array, rows int, place func(row int) int) (_ *memory.Buffer, nulls int) {
	if from.NullN() == 0 {
		return nil, 0
	}
	valid := make([]byte, bitutil.BytesForBits(int64(rows)))
	for row := range rows {
		if from.IsValid(place(row)) {
			bitutil.SetBit(valid, row)
		} else {
			nulls++
		}
	}
	return memory.NewBufferBytes(valid), nulls
}

// widenNested finds fields by id, since a name may have passed to another field. Where
// the values have no ids, it finds those of a struct by name.
func widenNested(values arrow.Array, to cdc.Type) arrow.Array {
	kind, had := fieldsOf(values)
	target := to.Arrow()
	if kind != to.Kind || target == nil {
		return nil
	}
	from, wanted := Children(values), to.Fields.All()
	children := make([]arrow.Array, len(wanted))
	for i, field := range wanted {
		id, place := strconv.Itoa(field.ID), i
		matches := func(stored arrow.Field) bool {
			if storedID, ok := stored.Metadata.GetValue(fieldIDKey); ok {
				return storedID == id
			}
			return kind != cdc.Struct || stored.Name == field.Name
		}
		if kind == cdc.Struct {
			place = slices.IndexFunc(had, matches)
		}
		if place < 0 {
			children[i] = Nulls(field.Type, values.Len())
		} else if children[i] = Widen(from[place], field.Type); children[i] == nil || !matches(had[place]) {
			return nil
		}
	}
	return assemble(target, values, children)
}

// castNested finds a struct's fields by name, as another tool gave out other ids.
func castNested(values arrow.Array, to cdc.Type) (_ arrow.Array, err error) {
	kind, had := fieldsOf(values)
	if kind != to.Kind {
		return nil, ErrNoCast
	}
	from, wanted := Children(values), to.Fields.All()
	children := make([]arrow.Array, len(wanted))
	for i, field := range wanted {
		place := i
		if kind == cdc.Struct {
			place = slices.IndexFunc(had, func(stored arrow.Field) bool { return stored.Name == field.Name })
		}
		if place < 0 {
			return nil, ErrNoCast
		}
		if children[i], err = Cast(from[place], field.Type); err != nil {
			return nil, err
		}
	}
	return assemble(to.Arrow(), values, children), nil
}

// takeNested leaves it to take to pick from the arrays inside.
func takeNested(from arrow.Array, places []int32, take func([]arrow.Array, []int32) ([]arrow.Array, error)) (arrow.Array, error) {
	valid, nulls := validity(from, len(places), func(row int) int { return int(places[row]) })
	buffers, children, inner := []*memory.Buffer{valid}, Children(from), places
	if lists, ok := from.(array.ListLike); ok {
		offsets := make([]int32, len(places)+1)
		children, inner = []arrow.Array{lists.ListValues()}, nil
		for row, place := range places {
			for first, end := lists.ValueOffsets(int(place)); first < end && from.IsValid(int(place)); first++ {
				inner = append(inner, int32(first))
			}
			offsets[row+1] = int32(len(inner))
		}
		buffers = append(buffers, memory.NewBufferBytes(arrow.GetBytes(offsets)))
	}
	children, err := take(children, inner)
	if err != nil {
		return nil, err
	}
	return array.MakeFromData(array.NewData(from.DataType(), len(places), buffers, dataOf(children), nulls, 0)), nil
}

func nestedBytes(values arrow.Array, first, end int) int {
	lists, ok := values.(array.ListLike)
	if !ok || end <= first {
		return Bytes(Children(values), first, end)
	}
	from, _ := lists.ValueOffsets(first)
	_, to := lists.ValueOffsets(end - 1)
	return 4*(end-first) + Bytes(Children(values), int(from), int(to))
}
