package lake_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake"
)

// nestedTable is a table of random nested columns, beside the rows that it should hold.
type nestedTable struct {
	*rig
	inventor
	schema     *cdc.Schema
	records    []record
	checkpoint uint64
	lastRow    int
	highestID  int
}

// The seed also chooses whether there is a key, a layout and format v3.
func newNestedTable(r *rig, seed uint64) *nestedTable {
	n := &nestedTable{rig: r, inventor: newInventor(seed), schema: &cdc.Schema{Columns: []cdc.Column{column(colID, "id", cdc.Int)}}}
	for i := range 3 {
		n.schema.Columns = append(n.schema.Columns, n.field(fmt.Sprint("c", i), 4))
	}
	if r.layout = (lake.Layout{FormatVersion: 2 + int(seed/4%2)}); seed%2 == 0 {
		n.schema.Key = []int{colID}
	}
	if seed/2%2 == 0 {
		r.layout.PartitionBy, r.layout.SortBy = []string{"bucket(2, id)"}, []string{"id desc"}
	}
	return n
}

func (n *nestedTable) evolveColumns() {
	sameFields := n.IntN(3) == 0
	n.schema = altered(n.schema, func(s *cdc.Schema) {
		for i, c := range s.Columns[1:] {
			s.Columns[i+1].Type = n.evolve(c.Type, sameFields)
			require.True(n.t, c.Type.WidensTo(s.Columns[i+1].Type))
		}
		if !sameFields && n.IntN(3) == 0 {
			s.Columns = append(s.Columns, n.field(fmt.Sprint("c", len(s.Columns)), 2))
		}
	})
}

// next stages deletes of some rows and a number of inserts.
func (n *nestedTable) next(inserted int) (change lake.Change, before, after []record) {
	n.records = slices.DeleteFunc(n.records, func(r record) bool {
		deleted := n.IntN(5) == 0
		if deleted {
			before = append(before, r)
		}
		return deleted
	})
	for range inserted {
		r := n.record(n.schema.Columns)
		n.lastRow++
		if r[colID] = n.lastRow; len(n.schema.Key) == 0 {
			r[colID] = n.lastRow % 2 // So that the nested values must tell rows apart.
		}
		after = append(after, r)
	}
	n.records, n.checkpoint = append(n.records, after...), n.checkpoint+1
	for _, c := range n.schema.Columns {
		for _, field := range append(c.Type.Inner(), c) {
			n.highestID = max(n.highestID, field.ID)
		}
	}
	change = n.change(n.checkpoint, n.schema)
	change.Segments = []lake.Segment{n.stage(n.checkpoint, &cdc.Batch{
		Table: n.name, Schema: n.schema, After: n.arraysOf(n.schema, after), Before: n.arraysOf(n.schema, before), Retractions: make([]cdc.Retraction, len(before)),
	})}
	return change, before, after
}

func (r *rig) readNested(schema *cdc.Schema) (lines []string) {
	r.t.Helper()
	require.NoError(r.t, r.Rows(r.t.Context(), r.name, r.current().ID, schema, func(batch *cdc.Batch) error {
		for i, c := range schema.Columns {
			require.True(r.t, arrow.TypeEqual(c.Type.Arrow(), batch.After.Columns[i].DataType(), arrow.CheckMetadata()), c.Type)
		}
		lines = append(lines, spellArrays(schema, batch.After.Columns)...)
		return nil
	}))
	return lines
}

func (r *rig) scanNested(schema *cdc.Schema, where string) (lines []string) {
	r.t.Helper()
	scanned, err := r.Scan(r.t.Context(), r.name, lake.ScanOptions{Columns: namesOf(schema), Filter: where})
	require.NoError(r.t, err)
	for batch, err := range scanned.Batches {
		require.NoError(r.t, err)
		lines = append(lines, spellArrays(schema, batch.Columns())...)
	}
	return lines
}

func (r *rig) expectRecords(schema *cdc.Schema, records []record) {
	r.t.Helper()
	same := func(want []record, got []string, how string) {
		r.t.Helper()
		require.Equal(r.t, slices.Sorted(slices.Values(spellRecords(schema, want))), slices.Sorted(slices.Values(got)), how)
	}
	same(records, r.readNested(schema), "reading")
	same(records, r.scanNested(schema, ""), "scanning")
	tested := schema.Columns[1]
	present := slices.DeleteFunc(slices.Clone(records), func(r record) bool { return r[tested.ID] == nil })
	same(present, r.scanNested(schema, tested.Name+" IS NOT NULL"), "filtering")
}

func TestNestedColumnsKeepTheirValuesThroughEverything(t *testing.T) {
	for seed := range uint64(24) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			n := newNestedTable(newRig(t), seed)
			for round := range 4 {
				change, before, after := n.next(1 + n.IntN(40))
				if round == 2 {
					n.index = newIndex(t)
				}
				n.publish(change)
				n.expectRecords(n.schema, n.records)
				if n.IntN(3) == 0 || round == 3 {
					n.compactAll()
					n.expectRecords(n.schema, n.records)
				}
				assert.Equal(t, n.highestID, n.metadata().LastColumnID())

				n.evolveColumns()
				replayed, err := n.Replay(t.Context(), n.name, n.schema, change.Segments[0])
				require.NoError(t, err)
				require.Equal(t, spellRecords(n.schema, after), spellArrays(n.schema, replayed.After.Columns))
				require.Equal(t, spellRecords(n.schema, before), spellArrays(n.schema, replayed.Before.Columns))
			}
		})
	}
}

// pyiceberg 0.12 reads a null list or map of structs as an empty one, so those are told apart by
// pyarrow, in the files. And within a list of lists it finds an old file's fields by name.
func TestPyicebergSeesTheSameNestedValues(t *testing.T) {
	needPython(t)
	t.Parallel()
	r, want := newRig(t), map[string][]string{}
	for seed := range uint64(16) {
		r.name.Name = fmt.Sprint("t", seed)
		n := newNestedTable(r, seed)
		n.shallow = seed < 8
		for round := range 3 {
			change, _, _ := n.next(20)
			if n.publish(change); round == 2 && !n.shallow {
				n.compactAll()
			}
			want[r.name.Name] = spellRecords(n.schema, n.records)
			n.evolveColumns()
		}
	}
	var complaints strings.Builder
	command := exec.CommandContext(t.Context(), os.Getenv("WEIR_PYTHON"), append([]string{"testdata/nested.py", r.warehouse}, slices.Collect(maps.Keys(want))...)...)
	command.Stderr = &complaints
	output, err := command.Output()
	require.NoError(t, err, complaints.String())
	var found map[string]struct{ Scanned, Stored []string }
	require.NoError(t, json.Unmarshal(output, &found))
	blurred := func(lines []string) []string {
		return strings.Split(strings.ReplaceAll(strings.Join(lines, "\n"), "[]", "-"), "\n")
	}
	for seed := range 16 {
		name := fmt.Sprint("t", seed)
		assert.ElementsMatch(t, blurred(want[name]), blurred(found[name].Scanned), name)
		if seed >= 8 {
			assert.ElementsMatch(t, want[name], found[name].Stored, name)
		}
	}
}
