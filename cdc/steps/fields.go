package steps

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/internal/column"
)

// nestedField is a column or a field within its structs. One that is not there has the zero Type.
type nestedField struct {
	cdc.Type
	place  int
	within []int
}

func (n nestedField) exists() bool { return n.Kind != "" }

func (n nestedField) in(f *frame) arrow.Array {
	if !n.exists() {
		return column.Nulls(arrow.FixedWidthTypes.Boolean, f.length)
	}
	values := f.columns[n.place]
	for _, index := range n.within {
		values = column.Field(values, index)
	}
	return values
}

func fieldNamed(of cdc.Type, name string) int {
	return slices.IndexFunc(of.Fields.All(), func(c cdc.Column) bool { return c.Name == name })
}

func (b *binder) placeOf(name string) int {
	return slices.IndexFunc(b.slots, func(s slot) bool { return s.Name == name })
}

func (b *binder) inKey(place int) bool {
	return b.slots[place].Same && slices.Contains(b.input.Key, b.slots[place].From)
}

// locate goes by the exact names, since a name that differs only in case is one of the changes.
func (b *binder) locate(path string) nestedField {
	names := strings.Split(path, ".")
	found := nestedField{place: b.placeOf(names[0])}
	if found.place < 0 {
		return nestedField{}
	}
	found.Type = b.slots[found.place].Type
	for _, name := range names[1:] {
		index := fieldNamed(found.Type, name)
		if found.Kind != cdc.Struct || index < 0 {
			return nestedField{}
		}
		found.Type, found.within = found.Fields.All()[index].Type, append(found.within, index)
	}
	return found
}

func (b *binder) locateAll(paths []string) (all []nestedField) {
	for _, path := range paths {
		all = append(all, b.locate(path))
	}
	return all
}

func valuesOf(f *frame, fields []nestedField) (all []arrow.Array) {
	for _, field := range fields {
		all = append(all, field.in(f))
	}
	return all
}

func rowsWithAny(f *frame, fields []nestedField) (rows []int32) {
	values := valuesOf(f, fields)
	for row := range f.length {
		if slices.ContainsFunc(values, func(a arrow.Array) bool { return a.IsValid(row) }) {
			rows = append(rows, int32(row))
		}
	}
	return rows
}

// sameValue goes by the spelling where the types differ.
func sameValue(a, b arrow.Array, row int) bool {
	if arrow.TypeEqual(a.DataType(), b.DataType()) {
		return array.SliceEqual(a, int64(row), int64(row+1), b, int64(row), int64(row+1))
	}
	return a.ValueStr(row) == b.ValueStr(row)
}

// filler returns what gives some rows of a field the values of a whole column of a type. It adds a field that is not there.
func (b *binder) filler(path string, from cdc.Type) (func(f *frame, rows []int32, values arrow.Array), *Fault) {
	for within := path; strings.Contains(within, "."); {
		within = within[:strings.LastIndex(within, ".")]
		if outer := b.locate(within); outer.exists() && outer.Kind != cdc.Struct {
			return nil, faultf(path, "name a field within structs only", "%q is of type %s", within, outer.Type)
		}
	}
	old := b.locate(path)
	if !old.exists() && from.Kind == "" {
		return func(*frame, []int32, arrow.Array) {}, nil
	} else if !old.exists() {
		put := b.replace(path, from)
		return func(f *frame, rows []int32, values arrow.Array) { put(f, column.Take(values, only(rows, f.length))) }, nil
	}
	if b.inKey(old.place) { // The source has filled it, or else the record was no row.
		return func(f *frame, rows []int32, _ arrow.Array) {
			failAll(rows, f.failer(path), fmt.Errorf("the key's %s is null", path))
		}, nil
	}
	var convert column.Kernel = func(in arrow.Array, _ column.Fail) arrow.Array { return in }
	var misfit error
	if from.String() != old.String() && from.Kind != "" {
		convert, misfit = column.Cast(from, old.Type)
	}
	put := b.replace(path, old.Type)
	return func(f *frame, rows []int32, values arrow.Array) {
		switch {
		case len(rows) == 0:
		case misfit != nil:
			failAll(rows, f.failer(path), misfit)
		case from.Kind == "":
			put(f, overlay(old.in(f), column.Nulls(old.Arrow(), f.length), rows))
		case len(rows) == f.length:
			put(f, convert(values, f.failer(path)))
		default:
			put(f, overlay(old.in(f), convert(column.Take(values, only(rows, f.length)), f.failer(path)), rows))
		}
	}, nil
}

// only returns what [column.Take] needs to make all other rows null.
func only(rows []int32, length int) []int32 {
	all := slices.Repeat([]int32{-1}, length)
	for _, row := range rows {
		all[row] = row
	}
	return all
}

func overlay(under, over arrow.Array, rows []int32) arrow.Array {
	both, _ := array.Concatenate([]arrow.Array{under, over}, memory.NewGoAllocator()) // They have one type.
	chosen := make([]int32, under.Len())
	for row := range chosen {
		chosen[row] = int32(row)
	}
	for _, row := range rows {
		chosen[row] += int32(under.Len())
	}
	return column.Take(both, chosen)
}

// replace gives a path a type, and returns what gives it its values. The zero type removes it, with any struct that it leaves empty.
func (b *binder) replace(path string, leaf cdc.Type) func(*frame, arrow.Array) {
	if leaf.Kind == "" && !b.locate(path).exists() {
		return func(*frame, arrow.Array) {}
	}
	names := strings.Split(path, ".")
	place := b.placeOf(names[0])
	if place < 0 {
		place, b.slots = len(b.slots), append(b.slots, slot{Column{Name: names[0]}, true})
	}
	made, rebuild := within(b.slots[place].Type, names[1:], leaf)
	if made.Kind == "" {
		b.slots = without(b.slots, []int{place})
		return func(f *frame, _ arrow.Array) { f.columns = without(f.columns, []int{place}) }
	}
	b.slots[place].Type, b.slots[place].Same = made, false
	return func(f *frame, values arrow.Array) {
		if place == len(f.columns) {
			f.columns = append(f.columns, nil)
		}
		f.columns[place] = rebuild(f.columns[place], values)
	}
}

// within is replace inside one column. A struct that is not there yet has the zero type, and nil for its values.
func within(of cdc.Type, names []string, leaf cdc.Type) (cdc.Type, func(whole, values arrow.Array) arrow.Array) {
	if len(names) == 0 {
		return leaf, func(_, values arrow.Array) arrow.Array { return values }
	}
	fields, index := of.Fields.All(), fieldNamed(of, names[0])
	had := len(fields)
	if index < 0 {
		index, fields = had, append(fields, cdc.Column{Name: names[0]})
	}
	inner, rebuild := within(fields[index].Type, names[1:], leaf)
	if fields[index].Type = inner; inner.Kind == "" {
		fields = without(fields, []int{index})
	}
	if len(fields) == 0 {
		return cdc.Type{}, nil
	}
	made := cdc.Type{Kind: cdc.Struct, Fields: cdc.FieldsOf(fields...)}
	return made, func(whole, values arrow.Array) arrow.Array {
		members := make([]arrow.Array, max(had, index+1))
		for i := range had {
			members[i] = column.Field(whole, i)
		}
		if inner.Kind == "" {
			return structOf(made, without(members, []int{index}), whole)
		}
		members[index] = rebuild(members[index], values)
		return structOf(made, members, whole, members[index])
	}
}

// structOf makes a struct that is null where all of present are, which may be nil.
func structOf(of cdc.Type, members []arrow.Array, present ...arrow.Array) arrow.Array {
	rows, nulls := members[0].Len(), 0
	valid := make([]byte, (rows+7)/8)
	for row := range rows {
		if slices.ContainsFunc(present, func(a arrow.Array) bool { return a != nil && a.IsValid(row) }) {
			bitutil.SetBit(valid, row)
		} else {
			nulls++
		}
	}
	children := make([]arrow.ArrayData, len(members))
	for i, member := range members {
		children[i] = member.Data()
	}
	return array.MakeFromData(array.NewData(of.Arrow(), rows, []*memory.Buffer{memory.NewBufferBytes(valid)}, children, nulls, 0))
}
