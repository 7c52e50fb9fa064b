package parquetfile

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake/internal/columnar"
)

// inside returns the fields of a nested type as Parquet has them, and for a list or a map
// the name of the repeated group around them.
func inside(t cdc.Type) (group string, fields []Column) {
	for _, field := range t.Fields.All() {
		fields = append(fields, Column{Column: field})
	}
	switch t.Kind {
	case cdc.List:
		group, fields[0].Name = "list", "element"
	case cdc.Map:
		group, fields[0].Name, fields[0].Required, fields[1].Name = "key_value", "key", true, "value"
	}
	return group, fields
}

// groupNode gives lists and maps the three levels that the Parquet format prescribes.
func groupNode(column Column, repetition parquet.Repetition) (_ schema.Node, err error) {
	group, fields := inside(column.Type)
	nodes := make(schema.FieldList, len(fields))
	for i, field := range fields {
		if nodes[i], err = node(field); err != nil {
			return nil, err
		}
	}
	if column.Type.Kind == cdc.Struct {
		return schema.NewGroupNode(column.Name, repetition, nodes, int32(column.ID))
	}
	repeated, err := schema.NewGroupNode(group, parquet.Repetitions.Repeated, nodes, -1)
	if err != nil {
		return nil, err
	}
	logical := schema.NewListLogicalType()
	if column.Type.Kind == cdc.Map {
		logical = schema.MapLogicalType{}
	}
	return schema.NewGroupNodeLogical(column.Name, repetition, schema.FieldList{repeated}, logical, int32(column.ID))
}

// leaf is what one column chunk holds. Inside a nested column it has levels, and its values have no null.
type leaf struct {
	Column
	path   parquet.ColumnPath
	levels *levels
}

// levels has one entry for each value of a field, and for each null or empty list on the way to it.
type levels struct {
	definitions, repetitions []int16
	// defined is the definition level of the entries that have a value, and depth counts the lists around them.
	defined, depth int16
	// places says where those values are in the field's array.
	places []int32
}

func leavesOf(columns []Column) (leaves []leaf, err error) {
	leaves = make([]leaf, 0, len(columns))
	for _, column := range columns {
		if !column.Type.Nested() {
			leaves = append(leaves, leaf{Column: column, path: parquet.ColumnPath{column.Name}})
			continue
		}
		if !arrow.TypeEqual(column.Values.DataType(), column.Type.Arrow()) {
			return nil, fmt.Errorf("column %s: its values are %s, not %s", column.Name, column.Values.DataType(), column.Type)
		}
		rows := column.Values.Len()
		top := levels{definitions: make([]int16, rows), repetitions: make([]int16, rows), places: make([]int32, rows)}
		for row := range top.places {
			top.places[row] = int32(row)
		}
		if leaves, err = top.shred(leaves, column, nil); err != nil {
			return nil, fmt.Errorf("column %s: %w", column.Name, err)
		}
	}
	return leaves, nil
}

// shred appends the leaves of a field, given the levels of what holds it.
func (l levels) shred(leaves []leaf, field Column, path parquet.ColumnPath) (_ []leaf, err error) {
	path = append(slices.Clip(path), field.Name)
	if !field.Required {
		l = l.withoutNulls(field.Values)
	} else if slices.ContainsFunc(l.places, func(place int32) bool { return field.Values.IsNull(int(place)) }) {
		return nil, errors.New("a key of a map is null")
	}
	if !field.Type.Nested() {
		if len(l.places) < field.Values.Len() {
			taken, err := columnar.Take(context.Background(), []arrow.Array{field.Values}, l.places)
			if err != nil {
				return nil, err
			}
			field.Values = taken[0]
		}
		l.places = nil
		return append(leaves, leaf{field, path, &l}), nil
	}
	group, fields := inside(field.Type)
	if lists, ok := field.Values.(array.ListLike); ok {
		l, path = l.elements(lists), append(path, group)
	}
	for i, values := range columnar.Children(field.Values) {
		fields[i].Values = values
		if leaves, err = l.shred(leaves, fields[i], path); err != nil {
			return nil, err
		}
	}
	return leaves, nil
}

// withoutNulls goes one level down, with the entries whose value is not null.
func (l levels) withoutNulls(values arrow.Array) levels {
	next := levels{slices.Clone(l.definitions), l.repetitions, l.defined + 1, l.depth, make([]int32, 0, len(l.places))}
	places := l.places
	for i, definition := range l.definitions {
		if definition < l.defined {
			continue
		}
		if values.IsValid(int(places[0])) {
			next.definitions[i], next.places = next.defined, append(next.places, places[0])
		}
		places = places[1:]
	}
	return next
}

// elements goes one level down, where the entry of a list that is not empty becomes one for each element.
func (l levels) elements(lists array.ListLike) levels {
	next, places := levels{defined: l.defined + 1, depth: l.depth + 1}, l.places
	for i, definition := range l.definitions {
		var first, end int64
		if definition == l.defined {
			first, end = lists.ValueOffsets(int(places[0]))
			places = places[1:]
		}
		if first == end {
			next.definitions, next.repetitions = append(next.definitions, definition), append(next.repetitions, l.repetitions[i])
		}
		for repetition := l.repetitions[i]; first < end; first, repetition = first+1, next.depth {
			next.definitions, next.repetitions = append(next.definitions, next.defined), append(next.repetitions, repetition)
			next.places = append(next.places, int32(first))
		}
	}
	return next
}

func writeLevels[T any](to batchWriter[T], l *levels, from fill[T]) error {
	block := make([]T, min(len(l.definitions), blockRows))
	for first, written := 0, 0; first < len(l.definitions); first += blockRows {
		end, count := min(first+blockRows, len(l.definitions)), 0
		for _, definition := range l.definitions[first:end] {
			if definition == l.defined {
				count++
			}
		}
		from(block[:count], written)
		written += count
		if _, err := to.WriteBatch(block[:count], l.definitions[first:end], l.repetitions[first:end]); err != nil {
			return err
		}
	}
	return nil
}
