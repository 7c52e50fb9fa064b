package transform

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/steps"
)

var orders = cdc.TableName{Namespace: "shop", Name: "orders"}

// schemaOf reads columns such as "2 price long", whose ids count from the first. The first column is the key.
func schemaOf(t *testing.T, columns ...string) *cdc.Schema {
	schema := &cdc.Schema{Key: []int{cdc.FirstColumnID}}
	for _, text := range columns {
		var column cdc.Column
		var kind string
		_, err := fmt.Sscan(text, &column.ID, &column.Name, &kind)
		require.NoError(t, err)
		column.ID += cdc.FirstColumnID
		column.Type, err = steps.ParseType(kind)
		require.NoError(t, err)
		schema.Columns = append(schema.Columns, column)
	}
	return schema
}

// describe is the inverse of schemaOf, with "*" for an id that steps gave out.
func describe(schema *cdc.Schema) string {
	var columns []string
	for _, column := range schema.Columns {
		id := fmt.Sprint(column.ID - cdc.FirstColumnID)
		if column.ID >= firstOwnID {
			id = "*"
		}
		columns = append(columns, fmt.Sprint(id, " ", column.Name, " ", column.Type))
	}
	return strings.Join(columns, ", ")
}

func inserts(t *testing.T, schema *cdc.Schema, rows ...string) *cdc.Batch {
	batch := &cdc.Batch{Table: orders, Schema: schema, After: cdc.Images{Origins: []cdc.Origin{{Rows: len(rows), Position: "p"}}}}
	for i, column := range schema.Columns {
		builder := array.NewBuilder(memory.DefaultAllocator, column.Type.Arrow())
		for _, row := range rows {
			require.NoError(t, builder.AppendValueFromString(strings.Split(row, ",")[i]))
		}
		batch.After.Columns = append(batch.After.Columns, builder.NewArray())
	}
	return batch
}

// rig is on both sides of the wrapper, and keeps a line for all that comes out of it.
type rig struct {
	*testing.T
	cdc.Lookback
	bookmark cdc.Bookmark
	stream   bool
	script   func(cdc.Sink)
	heard    []string
	schema   *cdc.Schema
	last     cdc.Cut
}

// run runs a script of the source under some steps of the orders, cuts, and returns what was heard.
func (r *rig) run(list []steps.Step, script func(cdc.Sink)) []string {
	r.heard, r.script = nil, script
	program := Program{Stream: r.stream, Steps: func(table cdc.TableName) []steps.Step {
		if table != orders {
			return nil
		}
		return list
	}}
	require.NoError(r, Wrap(r, program).Run(r.Context(), r.bookmark, r))
	return r.heard
}

func deciding(kind cdc.DecisionKind, schema *cdc.Schema) func(cdc.Sink) {
	return func(to cdc.Sink) { to.Decide(cdc.Decision{Kind: kind, Table: orders, Schema: schema}) }
}

func (r *rig) Run(ctx context.Context, _ cdc.Bookmark, to cdc.Sink) error {
	if r.script != nil {
		r.script(to)
	}
	return to.Cut(ctx, cdc.Cut{CaughtUp: true})
}

func (r *rig) hear(parts ...any) {
	r.heard = append(r.heard, strings.TrimSpace(fmt.Sprintln(parts...)))
}

func (r *rig) Request(request cdc.Request) { r.hear("asked to", request.Kind, request.Table.Name) }

func (r *rig) Decide(d cdc.Decision) {
	if d.Schema == nil {
		r.hear(d.Kind, d.Table.Name)
		return
	}
	r.schema = d.Schema
	r.hear(d.Kind, d.Table.Name+":", describe(d.Schema))
}

func (r *rig) Append(_ context.Context, rows *cdc.Batch) error {
	r.hear(rows.Table.Name, "gains", rows.After.Len(), "and loses", len(rows.Retractions))
	return nil
}

func (r *rig) Stage(ctx context.Context, rows *cdc.Batch) (cdc.Chunk, error) {
	return rows, r.Append(ctx, rows)
}
func (r *rig) Report(cdc.TableName, cdc.ReadProgress) {}
func (r *rig) Due() <-chan struct{}                   { return nil }

func (r *rig) Cut(_ context.Context, cut cdc.Cut) error {
	r.bookmark, r.last = cut.Bookmark, cut
	return nil
}

func (r *rig) Recall(context.Context, cdc.TableName, *cdc.Schema, func(*cdc.Batch) error) error {
	return nil
}
