package contract

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake"
)

// A REST catalog is sent updates and requirements, where the others are sent the outcome.
func TestARESTCatalogTakesTagsAndRestores(t *testing.T) {
	t.Parallel()
	ctx, name := t.Context(), cdc.TableName{Namespace: "shop", Name: "orders"}
	l := must(lake.Open(ctx, lake.Config{Warehouse: t.TempDir(), Catalog: lake.CatalogConfig{URL: newFakeREST(t, &fakeREST{}).url}}))
	defer l.Close()
	index := must(lake.OpenIndex(t.TempDir()))
	defer index.Close()
	publish := func(change lake.Change, kind cdc.Kind) int64 {
		change.Schema = &cdc.Schema{Columns: []cdc.Column{{ID: cdc.FirstColumnID, Name: "id", Type: cdc.Type{Kind: kind}}}, Key: []int{cdc.FirstColumnID}}
		require.NoError(t, l.Publish(ctx, index, lake.Publication{Table: name, Pipeline: "p", Log: "log", Changes: []lake.Change{change}}))
		shown := must(l.Snapshot(ctx, name))
		require.Equal(t, change.Checkpoint, shown.Checkpoint)
		return shown.ID
	}
	expire := func() int {
		return must(l.Expire(ctx, name, "p", func() (lake.Retention, error) { return lake.Retention{Now: time.Now().Add(time.Hour)}, nil })).Snapshots()
	}
	saved := publish(lake.Change{Checkpoint: 1, Reset: true}, cdc.Int)
	require.NoError(t, l.Tag(ctx, name, "p", "saved", saved))
	publish(lake.Change{Checkpoint: 2}, cdc.Long)
	publish(lake.Change{Checkpoint: 3, Restore: saved}, cdc.Int)
	assert.Equal(t, 1, expire())
	publish(lake.Change{Checkpoint: 4, Restore: saved}, cdc.Int)
	require.NoError(t, l.Untag(ctx, name, "p", "saved"))
	assert.Equal(t, 2, expire())
	assert.ErrorIs(t, l.Tag(ctx, name, "p", "saved", saved), cdc.ErrUnavailable)
}
