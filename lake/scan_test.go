package lake_test

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake"
)

// scanned is a table that a test fills, one file at a time, and scans.
type scanned struct {
	*lake.Lake
	warehouse  string
	name       cdc.TableName
	index      *lake.Index
	checkpoint uint64
}

func newScanned(t *testing.T) *scanned {
	t.Helper()
	s := &scanned{warehouse: t.TempDir(), name: cdc.TableName{Namespace: "shop", Name: "orders"}}
	var err error
	s.Lake, err = lake.Open(t.Context(), lake.Config{Warehouse: s.warehouse})
	require.NoError(t, err)
	s.index, err = lake.OpenIndex(t.TempDir())
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, errors.Join(s.index.Close(), s.Close())) })
	return s
}

// upsert publishes rows whose first column is the key, given as one JSON array for each column.
func (s *scanned) upsert(t *testing.T, columns []cdc.Column, cells ...string) {
	t.Helper()
	schema := &cdc.Schema{Columns: slices.Clone(columns), Key: []int{cdc.FirstColumnID}}
	batch := &cdc.Batch{Table: s.name, Schema: schema}
	for i, column := range columns {
		schema.Columns[i].ID = cdc.FirstColumnID + i
		values, _, err := array.FromJSON(memory.DefaultAllocator, column.Type.Arrow(), strings.NewReader(cells[i]))
		require.NoError(t, err)
		batch.After.Columns = append(batch.After.Columns, values)
	}
	batch.After.Origins = []cdc.Origin{{Rows: batch.After.Len(), Position: "here"}}
	s.checkpoint++
	segment, err := s.Stage(batch, lake.Staging{Path: fmt.Sprint("staged/", s.checkpoint), Checkpoint: s.checkpoint, Version: "v"})
	require.NoError(t, err)
	change := lake.Change{Checkpoint: s.checkpoint, Schema: schema, Reset: s.checkpoint == 1, Segments: []lake.Segment{segment}}
	require.NoError(t, s.Publish(t.Context(), s.index, lake.Publication{Table: s.name, Pipeline: "p", Log: "log", Changes: []lake.Change{change}}))
}

// read returns the heading, then the rows sorted.
func (s *scanned) read(t *testing.T, options lake.ScanOptions) ([]string, error) {
	t.Helper()
	rows, err := s.Scan(t.Context(), s.name, options)
	if err != nil {
		return nil, err
	}
	var heading, lines []string
	for _, field := range rows.Schema.Fields() {
		heading = append(heading, field.Name)
	}
	for batch, err := range rows.Batches {
		if err != nil {
			return nil, err
		}
		for row := range int(batch.NumRows()) {
			var cells []string
			for _, column := range batch.Columns() {
				cells = append(cells, column.ValueStr(row))
			}
			lines = append(lines, strings.Join(cells, "|"))
		}
	}
	slices.Sort(lines)
	return append([]string{strings.Join(heading, "|")}, lines...), nil
}

func (s *scanned) expect(t *testing.T, options lake.ScanOptions, want ...string) {
	t.Helper()
	got, err := s.read(t, options)
	require.NoError(t, err, options.Filter)
	assert.Equal(t, want, got, options.Filter)
}

func scannedColumn(name string, kind cdc.Kind) cdc.Column {
	return cdc.Column{Name: name, Type: cdc.Type{Kind: kind}}
}

func TestScanOptions(t *testing.T) {
	s := newScanned(t)
	_, err := s.read(t, lake.ScanOptions{})
	assert.ErrorIs(t, err, lake.ErrNoTable)

	columns := []cdc.Column{scannedColumn("id", cdc.Int), scannedColumn("a.b c", cdc.String), scannedColumn("*", cdc.Int), scannedColumn("_row_id", cdc.Int)}
	s.upsert(t, columns, `[1, 2]`, `["old", null]`, `[10, 20]`, `[5, 6]`)
	between := time.Now()
	for time.Now().UnixMilli() == between.UnixMilli() {
		time.Sleep(time.Millisecond) // Snapshots are timed to the millisecond.
	}
	columns[1].Name = "d.e"
	s.upsert(t, columns, `[1, 3]`, `["new", ""]`, `[11, 30]`, `[7, 8]`)

	s.expect(t, lake.ScanOptions{}, "id|d.e|*|_row_id", "1|new|11|7", "2|(null)|20|6", "3||30|8")
	s.expect(t, lake.ScanOptions{Columns: []string{"*", "ID", "id"}, Filter: "`d.e` != 'new'"}, "*|id", "30|3")
	s.expect(t, lake.ScanOptions{Columns: []string{"_row_id"}, Filter: "`d.e` IS NULL"}, "_row_id", "6")
	s.expect(t, lake.ScanOptions{Columns: []string{"id"}, Filter: "id > 2", Limit: 1}, "id", "3")
	s.expect(t, lake.ScanOptions{Columns: []string{"a.b c"}, Filter: "id = 1", AsOf: between}, "a.b c", "old")
	for limit := range int64(4) {
		got, err := s.read(t, lake.ScanOptions{Limit: limit + 1, WeirColumns: true})
		require.NoError(t, err)
		assert.Len(t, got[1:], int(min(limit+1, 3)))
		assert.Contains(t, got[0], "|"+cdc.ReservedPrefix)
	}

	for want, options := range map[string]lake.ScanOptions{
		`the nearest is "d.e"`:       {Columns: []string{"de"}},
		"no snapshot 7; its history": {Snapshot: 7},
		"no snapshot as old as 1970": {AsOf: time.Unix(1, 0)},
	} {
		_, err := s.read(t, options)
		assert.ErrorContains(t, err, want)
	}
	s.name.Name = "order"
	_, err = s.read(t, lake.ScanOptions{})
	assert.ErrorContains(t, err, "the nearest is shop.orders")
}

func TestScanOpensOnlyFilesThatCanMatch(t *testing.T) {
	s := newScanned(t)
	columns := []cdc.Column{scannedColumn("id", cdc.Int)}
	s.upsert(t, columns, `[1, 2]`)
	low, err := filepath.Glob(filepath.Join(s.warehouse, "shop", "orders", "data", "*"))
	require.NoError(t, err)
	require.Len(t, low, 1)
	s.upsert(t, columns, `[8, 9]`)
	require.NoError(t, os.Remove(low[0]))

	s.expect(t, lake.ScanOptions{Filter: "id > 8"}, "id", "9")
	_, err = s.read(t, lake.ScanOptions{})
	assert.ErrorContains(t, err, "cannot be read")
}

// A wrong bound, or a right one misread, would make a filter lose rows in silence.
func TestScanRulesOutNoFileThatMatches(t *testing.T) {
	long := strings.Repeat("x", 70)
	kinds := []struct {
		narrow, wide cdc.Type
		ascending    []string
	}{
		{cdc.Type{Kind: cdc.Int}, cdc.Type{Kind: cdc.Long}, []string{"-2147483648", "-1", "0", "256"}},
		{cdc.Type{Kind: cdc.Float}, cdc.Type{Kind: cdc.Double}, []string{"-1.5", "0", "0.25", "1024"}},
		{cdc.Type{Kind: cdc.Decimal, Precision: 5, Scale: 2}, cdc.Type{Kind: cdc.Decimal, Precision: 30, Scale: 2}, []string{`"-999.99"`, `"-1.28"`, `"0"`, `"1.28"`}},
		{cdc.Type{Kind: cdc.String}, cdc.Type{Kind: cdc.String}, []string{`""`, `"` + long + `a"`, `"` + long + `b"`, `"é"`}},
		{cdc.Type{Kind: cdc.Date}, cdc.Type{Kind: cdc.Date}, []string{`"1000-01-01"`, `"1969-12-31"`, `"1970-01-01"`, `"9999-12-31"`}},
		{cdc.Type{Kind: cdc.TimestampTZ}, cdc.Type{Kind: cdc.TimestampTZ}, []string{`"1969-12-31T23:59:59Z"`, `"2024-01-01T00:00:00Z"`, `"2024-01-01T00:00:00.000001Z"`}},
		{cdc.Type{Kind: cdc.Boolean}, cdc.Type{Kind: cdc.Boolean}, []string{"false", "true"}},
	}
	tests := map[string]func(cell, value int) bool{
		"= %s": func(c, v int) bool { return c == v }, "!= %s": func(c, v int) bool { return c != v },
		"< %s": func(c, v int) bool { return c < v }, ">= %s": func(c, v int) bool { return c >= v },
		"> %s": func(c, v int) bool { return c > v }, "<= %s": func(c, v int) bool { return c <= v },
	}
	draw := rand.New(rand.NewPCG(1, 2))
	for _, kind := range kinds {
		s := newScanned(t)
		columns := []cdc.Column{scannedColumn("id", cdc.Int), {Name: "v", Type: kind.narrow}}
		s.upsert(t, columns[:1], `[10]`)
		ranks := map[int]int{} // by id, of the rows that are not null
		for file := range 6 {
			if file == 4 {
				columns[1].Type = kind.wide
			}
			id := 20 + 2*file
			ranks[id], ranks[id+1] = file%len(kind.ascending), draw.IntN(len(kind.ascending))
			s.upsert(t, columns, fmt.Sprintf("[%d, %d]", id, id+1), fmt.Sprintf("[%s, %s]", kind.ascending[ranks[id]], kind.ascending[ranks[id+1]]))
		}
		s.upsert(t, columns, `[11]`, `[null]`)

		onlyID := []string{"id"}
		s.expect(t, lake.ScanOptions{Columns: onlyID, Filter: "v IS NULL"}, "id", "10", "11")
		for rank, value := range kind.ascending {
			for test, passes := range tests {
				want := []string{"id"}
				for _, id := range slices.Sorted(maps.Keys(ranks)) {
					if passes(ranks[id], rank) {
						want = append(want, fmt.Sprint(id))
					}
				}
				s.expect(t, lake.ScanOptions{Columns: onlyID, Filter: "v " + fmt.Sprintf(test, value)}, want...)
				if test == "= %s" { // A list of one would be turned into a comparison.
					last := kind.ascending[len(kind.ascending)-1]
					s.expect(t, lake.ScanOptions{Columns: onlyID, Filter: fmt.Sprintf("v IN (%s, %s) AND v <= %[1]s", value, last)}, want...)
				}
			}
		}
	}
}
