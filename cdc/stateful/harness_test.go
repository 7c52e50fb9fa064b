package stateful

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/internal/column"
	"github.com/weir/weir/cdc/stateful/internal/codec"
	"github.com/weir/weir/cdc/statetest"
	"github.com/weir/weir/cdc/steps"
)

var (
	eventTable  = tableName("f.events")
	policyTable = tableName("f.policies")
	outTable    = tableName("f.out")

	eventSchema  = schemaOf(0, "id long", "car string", "at timestamptz", "speed long", "profile long", "zone long", "fuel double")
	policySchema = schemaOf(1, "id long", "profile int", "zone long", "top long")
)

const second = int64(time.Second / time.Microsecond)

func schemaOf(keys int, columns ...string) *cdc.Schema {
	schema := &cdc.Schema{AppendOnly: keys == 0}
	for i, text := range columns {
		name, spelled, _ := strings.Cut(text, " ")
		of, err := steps.ParseType(spelled)
		if err != nil {
			panic(err)
		}
		if schema.Columns = append(schema.Columns, cdc.Column{ID: cdc.FirstColumnID + i, Name: name, Type: of}); i < keys {
			schema.Key = append(schema.Key, cdc.FirstColumnID+i)
		}
	}
	return schema
}

// row is a position, and then boxed values, where an int stands for an int64.
type row []any

func imagesOf(schema *cdc.Schema, rows ...row) (images cdc.Images) {
	for place, c := range schema.Columns {
		boxed := make([]any, len(rows))
		for i, r := range rows {
			if number, is := r[place+1].(int); is {
				boxed[i] = int64(number)
			} else {
				boxed[i] = r[place+1]
			}
		}
		images.Columns = append(images.Columns, codec.Column(c.Type.Arrow(), boxed))
	}
	for _, r := range rows {
		images.Origins = append(images.Origins, cdc.Origin{Rows: 1, Position: r[0].(string)})
	}
	return images
}

func inserts(table cdc.TableName, schema *cdc.Schema, rows ...row) *cdc.Batch {
	return &cdc.Batch{Table: table, Schema: schema, After: imagesOf(schema, rows...)}
}

func deletes(table cdc.TableName, schema *cdc.Schema, rows ...row) *cdc.Batch {
	return &cdc.Batch{Table: table, Schema: schema, Before: imagesOf(schema, rows...), Retractions: make([]cdc.Retraction, len(rows))}
}

func parse(tb testing.TB, text string) []Derive {
	tb.Helper()
	d := Derive{Into: outTable.String(), From: eventTable.String()}
	decoder := yaml.NewDecoder(strings.NewReader(text))
	decoder.KnownFields(true)
	require.NoError(tb, decoder.Decode(&d))
	return []Derive{d}
}

// rig is an engine with a clock, and a lake that holds its output to the contracts of a sink.
type rig struct {
	testing.TB
	*Engine
	derives []Derive
	state   *statetest.Memory
	now     time.Time
	budget  int

	schema    *cdc.Schema
	rows      map[string]map[string]any
	letters   []cdc.DeadLetter
	decisions []cdc.Decision
	total     Counts
	// changed says that the open cut has rows, and outputs counts all calls.
	changed bool
	outputs int
	offsets map[int]int
}

func newRig(tb testing.TB, text string) *rig {
	g := &rig{TB: tb, state: statetest.New(), now: time.Unix(1e6, 0), budget: dueRows, rows: map[string]map[string]any{}, offsets: map[int]int{}}
	g.upgrade(text)
	return g
}

func (g *rig) upgrade(text string) {
	g.derives = parse(g, text)
	g.restart()
}

func (g *rig) restart() {
	var err error
	g.Engine, err = New(g.derives, g.state, lakeOf{g}, func() time.Time { return g.now })
	require.NoError(g, err)
	g.Engine.budget = g.budget
}

type lakeOf struct{ *rig }

func (g lakeOf) Decide(d cdc.Decision) {
	if g.decisions, g.outputs = append(g.decisions, d), g.outputs+1; d.Schema != nil {
		require.False(g, g.changed, "a schema follows changes in one cut")
		g.schema = d.Schema
	}
	if d.Kind == cdc.TableCreated {
		clear(g.rows)
	}
}

func boxedRows(schema *cdc.Schema, images cdc.Images) []map[string]any {
	rows := make([]map[string]any, images.Len())
	for i := range rows {
		rows[i] = map[string]any{}
		for place, c := range schema.Columns {
			rows[i][c.Name] = column.Reader(images.Columns[place])(i)
		}
	}
	return rows
}

func (g lakeOf) Append(_ context.Context, batch *cdc.Batch) error {
	if g.outputs++; batch.Table == cdc.DeadLetterTable() {
		g.letters = append(g.letters, cdc.ReadDeadLetters(batch)...)
		return nil
	}
	require.True(g, g.schema.Equal(batch.Schema))
	for i, values := range batch.After.Columns {
		require.True(g, arrow.TypeEqual(values.DataType(), batch.Schema.Columns[i].Type.Arrow()), batch.Schema.Columns[i].Name)
	}
	g.changed = true
	befores, afters, next := boxedRows(batch.Schema, batch.Before), boxedRows(batch.Schema, batch.After), 0
	require.Len(g, befores, len(batch.Retractions))
	for at := 0; at <= len(afters); at++ {
		for ; next < len(befores) && int(batch.Retractions[next].At) == at; next++ {
			key := befores[next][windowColumn].(string)
			require.Equal(g, g.rows[key], befores[next], "a before image is not the table's row")
			require.True(g, !batch.Retractions[next].Update || afters[at][windowColumn] == key)
			delete(g.rows, key)
		}
		if at < len(afters) {
			key, keyed := afters[at][windowColumn].(string)
			if !keyed {
				key = fmt.Sprint(len(g.rows))
			}
			require.Nil(g, g.rows[key], "a window is inserted twice")
			g.rows[key] = afters[at]
		}
	}
	return nil
}

func (g *rig) give(batch *cdc.Batch) { require.NoError(g, g.Engine.Append(g.Context(), batch)) }

// send gives one event of a partition, at a time in seconds.
func (g *rig) send(partition int, car string, at int64, speed int) {
	g.offsets[partition]++
	position := fmt.Sprintf("t/%d@%d", partition, g.offsets[partition])
	g.give(inserts(eventTable, eventSchema, row{position, g.offsets[partition], car, at * second, speed, 1, 1, 0.5}))
}

func (g *rig) decide(kind cdc.DecisionKind, table cdc.TableName, schema *cdc.Schema) {
	g.Engine.Decide(cdc.Decision{Kind: kind, Table: table, Schema: schema})
}

// cut says for each partition whether it is behind.
func (g *rig) cut(behind ...bool) Record {
	cut := cdc.Cut{CaughtUp: !slices.Contains(behind, true)}
	for partition, is := range behind {
		cut.Backlogs = append(cut.Backlogs, cdc.Backlog{Stream: "t", Partition: int32(partition), Behind: is})
	}
	before, outputs := g.state.Clone(), g.outputs
	record, err := g.Cut(g.Context(), cut)
	require.NoError(g, err)
	if !record.Changed {
		require.Equal(g, before, g.state, "a cut that need not be committed wrote state")
		require.Equal(g, outputs, g.outputs)
	}
	c := record.Tables[outTable].Counts
	require.Equal(g, c.Events+c.Added, c.Duplicates+c.Unmatched+c.Filtered+c.Dropped+c.DeadLetters+c.Taken, "%+v", c)
	g.total, g.changed = g.total.Plus(c), false
	require.Len(g, g.letters, int(g.total.DeadLetters+g.total.WindowsFailed))
	return record
}

// watermark cuts, and returns it in seconds.
func (g *rig) watermark(behind ...bool) int64 {
	if mark := g.cut(behind...).Tables[outTable].Watermark; !mark.IsZero() {
		return mark.Unix()
	}
	return -1
}

// table prints some columns of each row, with a window's bounds in seconds.
func (g *rig) table(names ...string) (lines []string) {
	for r := range maps.Values(g.rows) {
		var cells []any
		for _, name := range names {
			require.Contains(g, r, name)
			if cells = append(cells, r[name]); name == startColumn || name == endColumn {
				cells[len(cells)-1] = r[name].(int64) / second
			}
		}
		lines = append(lines, strings.TrimSpace(fmt.Sprintln(cells...)))
	}
	slices.Sort(lines)
	return lines
}

func (g *rig) inputs(r map[string]any) (inputs Inputs) {
	decoder := json.NewDecoder(strings.NewReader(r[InputsColumn].(string)))
	decoder.DisallowUnknownFields()
	require.NoError(g, decoder.Decode(&inputs))
	return inputs
}

func (g *rig) told(kind cdc.DecisionKind) (causes []string) {
	for _, d := range g.decisions {
		if d.Kind == kind {
			causes = append(causes, d.Cause)
		}
	}
	return causes
}

func (g *rig) entries() (all []codec.Entry) {
	all, err := codec.Page(g.state, []byte{0}, []byte(marksKey), 1<<30)
	require.NoError(g, err)
	return all
}
