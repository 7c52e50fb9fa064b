package contract

import (
	"strings"
	"testing"
	"time"

	"github.com/apache/iceberg-go/table"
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

// A REST catalog cannot be asked to refuse a commit because the table has gained a ref.
func TestAnExpirySparesABranchThatARESTCatalogTookMeanwhile(t *testing.T) {
	t.Parallel()
	ctx, name, f := t.Context(), cdc.TableName{Namespace: "shop", Name: "orders"}, newFakeREST(t, &fakeREST{})
	l := must(lake.Open(ctx, lake.Config{Warehouse: t.TempDir(), Catalog: lake.CatalogConfig{URL: f.url}}))
	defer l.Close()
	index := must(lake.OpenIndex(t.TempDir()))
	defer index.Close()
	schema := &cdc.Schema{Columns: []cdc.Column{{ID: cdc.FirstColumnID, Name: "id", Type: cdc.Type{Kind: cdc.Int}}}, Key: []int{cdc.FirstColumnID}}
	for checkpoint := range uint64(2) {
		changes := []lake.Change{{Checkpoint: checkpoint + 1, Schema: schema, Reset: true}}
		require.NoError(t, l.Publish(ctx, index, lake.Publication{Table: name, Pipeline: "p", Log: "log", Changes: changes}))
	}
	tip := f.tables[name].Snapshots()[0]
	tip.SnapshotID, tip.ParentSnapshotID, tip.SequenceNumber, tip.TimestampMs = 7, new(tip.SnapshotID), 3, time.Now().UnixMilli()
	expiry := must(l.Expire(ctx, name, "p", func() (lake.Retention, error) {
		branch := []table.Update{table.NewAddSnapshotUpdate(&tip), table.NewSetSnapshotRefUpdate("audit", tip.SnapshotID, table.BranchRef, -1, -1, -1)}
		f.tables[name] = must(table.UpdateTableMetadata(f.tables[name], branch, ""))
		return lake.Retention{Now: time.Now().Add(time.Hour)}, nil
	}))
	require.Equal(t, 1, expiry.Snapshots())
	must(expiry.Purge(ctx))
	assert.FileExists(t, strings.TrimPrefix(tip.ManifestList, "file://"))
}
