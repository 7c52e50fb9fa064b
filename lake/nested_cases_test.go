package lake_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake"
)

// around returns a schema whose second column is c.
func around(c cdc.Column, own ...int) *cdc.Schema {
	return altered(simple(own...), func(s *cdc.Schema) { s.Columns[1] = c })
}

func point(fields ...cdc.Column) cdc.Column { return holding(colTag, "p", cdc.Struct, fields...) }

func (r *rig) changeRecords(checkpoint uint64, schema *cdc.Schema, before []record, after ...record) lake.Change {
	r.t.Helper()
	v, change := newInventor(checkpoint), r.change(checkpoint, schema)
	change.Segments = []lake.Segment{r.stage(checkpoint, &cdc.Batch{
		Table: r.name, Schema: schema, Before: v.arraysOf(schema, before), After: v.arraysOf(schema, after), Retractions: make([]cdc.Retraction, len(before)),
	})}
	return change
}

func nestedIn(depth int, kind cdc.Kind) cdc.Column {
	c := column(2000, "value", cdc.Int)
	for i := range depth {
		fields := []cdc.Column{c}
		if kind == cdc.Map {
			fields = []cdc.Column{column(4000+i, "key", cdc.Int), c}
		}
		c = holding(3000+i, "value", kind, fields...)
	}
	return c
}

func TestWhatANestedColumnCannotBe(t *testing.T) {
	x := column(2000, "x", cdc.Int)
	defaulted := x
	defaulted.Default = "1"
	for cause, c := range map[string]struct {
		schema *cdc.Schema
		layout lake.Layout
	}{
		`partition_by of shop.orders has "p", but that does not suit a column of type struct<x: int>`: {around(point(x)), lake.Layout{PartitionBy: []string{"p"}}},
		`sort_by of shop.orders has "p", but that does not suit`:                                      {around(point(x)), lake.Layout{SortBy: []string{"p"}}},
		"the key of shop.orders has the column p, which is a struct":                                  {schema: altered(around(point(x)), func(s *cdc.Schema) { s.Key = []int{colTag} })},
		"p.x of shop.orders has no name of its own":                                                   {schema: altered(around(point(x)), func(s *cdc.Schema) { s.Columns[0].Name = "p.x" })},
		"p.y of shop.orders has no id of its own":                                                     {schema: around(point(x, column(2000, "y", cdc.Int)))},
		"p.x of shop.orders has no id of its own":                                                     {schema: around(point(column(0, "x", cdc.Int)))},
		"p.x of shop.orders has a default":                                                            {schema: around(point(defaulted))},
		"p.e of shop.orders has the type struct<>":                                                    {schema: around(point(holding(2000, "e", cdc.Struct)))},
		"a map inside 8 others":                                                                       {schema: around(nestedIn(9, cdc.Map))},
		"nested more than 30 deep":                                                                    {schema: around(nestedIn(31, cdc.Struct))},
	} {
		r := newRig(t)
		r.layout = c.layout
		err := r.publishWith(r.index, r.change(1, c.schema))
		assert.ErrorIs(t, err, lake.ErrRefused, cause)
		assert.ErrorContains(t, err, cause)
	}
}

func TestTheDeepestNestingCanBeSortedOnDisk(t *testing.T) {
	for _, c := range []cdc.Column{nestedIn(30, cdc.Struct), nestedIn(8, cdc.Map)} {
		r, v := newRig(t), newInventor(1)
		r.publish(r.change(1, around(c)))
		throughFiles(t, v, c, 2, 2)
	}
}

func TestOnlyFieldsOutsideListsHaveBounds(t *testing.T) {
	r := newRig(t)
	schema := around(point(column(2000, "x", cdc.Int), holding(2001, "l", cdc.List, column(2002, "element", cdc.Int))))
	wide := around(point(column(2000, "x", cdc.Long), holding(2001, "l", cdc.List, column(2002, "element", cdc.Int))))
	r.publish(r.changeRecords(1, schema, nil,
		record{colID: 1, colTag: record{2000: 7, 2001: []record{{2002: 1}, {2002: 2}, {2002: 3}}}}, record{colID: 2, colTag: record{2000: 9}}, record{colID: 3},
	), r.change(2, wide))
	file := r.dataFiles()[0]
	assert.Subset(t, file.ValueCounts(), map[int]int64{2000: 3, 2002: 5})
	assert.Subset(t, file.NullValueCounts(), map[int]int64{2000: 1, 2002: 2})
	assert.Equal(t, []byte{7, 0, 0, 0, 0, 0, 0, 0}, file.LowerBoundValues()[2000])
	assert.Equal(t, []byte{9, 0, 0, 0, 0, 0, 0, 0}, file.UpperBoundValues()[2000])
	assert.NotContains(t, file.LowerBoundValues(), 2002)
	assert.NotContains(t, file.UpperBoundValues(), 2002)
	assert.Equal(t, []int{colID, 2000, 2002}, slices.Sorted(maps.Keys(file.ColumnSizes()))[4:], "after Weir's own")

	assert.Equal(t, []string{"3"}, r.scan(lake.ScanOptions{Columns: []string{"id"}, Filter: "p IS NULL"}))
	assert.Len(t, r.scan(lake.ScanOptions{Limit: 2}), 2)
	_, err := r.Scan(t.Context(), r.name, lake.ScanOptions{Filter: "p = 1"})
	assert.ErrorContains(t, err, "can only be tested with IS NULL")
}

func TestADroppedFieldIsGoneFromLaterSnapshots(t *testing.T) {
	r, x, y := newRig(t), column(2000, "x", cdc.Int), column(2001, "y", cdc.Int)
	r.publish(r.changeRecords(1, around(point(x, y)), nil, record{colID: 1, colTag: record{2000: 5, 2001: 6}}))
	r.publish(r.change(2, around(point(x))))
	assert.Equal(t, []string{"{id=1 p={x=5 y=-}}"}, r.readNested(around(point(x, y))))
}

func TestARowWithoutAKeyIsKnownByAllThatItHolds(t *testing.T) {
	r := newRig(t)
	schema := altered(around(holding(colTag, "m", cdc.Map, column(2000, "key", cdc.Int), holding(2001, "value", cdc.List, column(2002, "element", cdc.Int)))), func(s *cdc.Schema) { s.Key = nil })
	of := func(entries ...record) record { return record{colID: 1, colTag: append([]record{}, entries...)} }
	entry := func(key int, elements ...record) record {
		return record{2000: key, 2001: append([]record{}, elements...)}
	}
	left := []record{
		{colID: 1}, of(), of(record{2000: 1}), of(entry(1)), of(entry(1, record{})), of(entry(1, record{}, record{})),
		of(entry(1, record{2002: 2}, record{2002: 3})), of(entry(1, record{2002: 3}, record{2002: 2})), of(entry(1), entry(2)),
	}
	r.publish(r.changeRecords(1, schema, nil, left...))
	r.publish(r.changeRecords(2, schema, []record{of(entry(2), entry(1))}))
	for left = left[:len(left)-1]; len(left) > 0; {
		r.expectRecords(schema, left)
		gone := len(left) / 2
		r.publish(r.changeRecords(r.current().Checkpoint+1, schema, left[gone:gone+1]))
		left = slices.Delete(left, gone, gone+1)
	}
	assert.Empty(t, r.readNested(schema))
}

func TestDeletedRowsKeepTheirNestedValues(t *testing.T) {
	r := newRig(t)
	first := around(point(column(2000, "x", cdc.Int), column(2001, "y", cdc.Int)), cdc.DeletedColumn)
	r.publish(r.changeRecords(1, first, nil, record{colID: 1, colTag: record{2000: 5, 2001: 6}, cdc.DeletedColumn: 0}, record{colID: 2, cdc.DeletedColumn: 0}))

	swapped := around(point(column(2000, "y", cdc.Long), column(2001, "x", cdc.Int)), cdc.DeletedColumn)
	r.publish(resetting(r.change(2, swapped)))
	require.ElementsMatch(t, []string{"{id=1 p={y=5 x=6} _weir_deleted=1}", "{id=2 p=- _weir_deleted=1}"}, r.readNested(swapped))

	r.log = "another"
	renumbered := around(point(column(2000, "x", cdc.Long), column(2001, "new", cdc.Int), column(2002, "y", cdc.Long)), cdc.DeletedColumn)
	r.publish(r.change(1, renumbered))
	assert.ElementsMatch(t, []string{"{id=1 p={x=6 new=- y=5} _weir_deleted=1}", "{id=2 p=- _weir_deleted=1}"}, r.readNested(renumbered))
}
