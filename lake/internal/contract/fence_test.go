package contract

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake"
)

// A REST catalog would take the sleeper's commit after one that only sets properties.
func TestASweepFencesACommitWhoseFilesItRemoves(t *testing.T) {
	t.Parallel()
	for _, catalog := range []lake.CatalogConfig{{}, {URL: newFakeREST(t, &fakeREST{}).url}} {
		ctx, name, warehouse := t.Context(), cdc.TableName{Namespace: "shop", Name: "orders"}, t.TempDir()
		var asleep func()
		l := must(lake.Open(ctx, lake.Config{Warehouse: warehouse, Catalog: catalog, Intercept: func(operation, _ string, do func() error) error {
			if meanwhile := asleep; meanwhile != nil && operation == "catalog-commit" {
				asleep = nil
				meanwhile()
			}
			return do()
		}}))
		defer l.Close()
		index := must(lake.OpenIndex(t.TempDir()))
		defer index.Close()
		schema := &cdc.Schema{Columns: []cdc.Column{{ID: cdc.FirstColumnID, Name: "id", Type: cdc.Type{Kind: cdc.Int}}}, Key: []int{cdc.FirstColumnID}}
		publish := func(change lake.Change) {
			change.Schema = schema
			require.NoError(t, l.Publish(ctx, index, lake.Publication{Table: name, Pipeline: "p", Log: "log", Changes: []lake.Change{change}}))
		}
		sweep := func() int64 {
			return must(l.RemoveOrphans(ctx, name, "p", lake.Sweep{Before: time.Now().Add(time.Hour), Settle: func() ([]lake.File, error) { return nil, nil }})).Files
		}
		publish(lake.Change{Checkpoint: 1, Reset: true})
		asleep = func() { require.Positive(t, sweep()) }
		publish(lake.Change{Checkpoint: 2})
		require.Nil(t, asleep)

		// Another process has none of the files in memory.
		other := must(lake.Open(ctx, lake.Config{Warehouse: warehouse, Catalog: catalog}))
		defer other.Close()
		shown := must(other.Snapshot(ctx, name))
		require.EqualValues(t, 2, shown.Checkpoint)
		require.NoError(t, other.Rows(ctx, name, shown.ID, schema, func(*cdc.Batch) error { return nil }))
		require.NoError(t, other.CheckTable(ctx, name, "p", "log"))

		sweep()
		asleep = func() { t.Error("a sweep that finds nothing has committed") }
		require.Zero(t, sweep())
	}
}
