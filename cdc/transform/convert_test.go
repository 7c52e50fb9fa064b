package transform

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/steps"
)

// emptyLake gives back no row.
type emptyLake struct{ cdc.Lookback }

func (emptyLake) Pin(context.Context, cdc.TableName) (string, error) { return "", nil }

func (emptyLake) ReadPinned(context.Context, cdc.TableName, string, *cdc.Schema, func(*cdc.Batch) error) error {
	return nil
}

func TestARebuildKnowsOfAConversion(t *testing.T) {
	list := []steps.Step{{Filter: "id > 0"}}
	r, then := &rig{T: t, Lookback: emptyLake{}, stream: true}, schemaOf(t, "0 id long", "1 qty string")
	r.run(list, deciding(cdc.TableCreated, then))
	rebuild := func() *Rebuild {
		made, err := NewRebuild(Program{Stream: true, Steps: func(cdc.TableName) []steps.Step { return list }}, r.bookmark.Steps)
		require.NoError(t, err)
		return made
	}
	earlier := rebuild()
	require.True(t, rebuild().Rewind(orders, earlier))
	heard := r.run(list, func(to cdc.Sink) {
		deciding(cdc.TableAltered, schemaOf(t, "0 id long", "2 qty long", "1 qty_string string"))(to)
		require.NoError(t, to.(cdc.Converter).Convert(t.Context(), orders, map[int]int{cdc.FirstColumnID + 2: cdc.FirstColumnID + 1}))
		deciding(cdc.TableAltered, schemaOf(t, "0 id long", "2 qty long"))(to)
	})
	assert.Equal(t, []string{"table_stale orders", "read_began orders: 0 id long, 2 qty long", "read_ended orders"}, heard[2:])

	now := rebuild()
	assert.False(t, now.Rewind(orders, earlier), "the savepoint's rows lack the new column")
	revised := func(row string) (*cdc.Batch, error) {
		return now.Revised(t.Context(), now.Tables()[0], then, func(schema *cdc.Schema) (*cdc.Batch, error) { return inserts(t, schema, row), nil })
	}
	events, err := revised("1,7")
	require.NoError(t, err)
	assert.Equal(t, now.Tables()[0].Schema, events.Schema)
	assert.Equal(t, "[7]", events.After.Columns[1].String())
	_, err = revised("1,x")
	assert.ErrorIs(t, err, cdc.ErrUnavailable)
}
