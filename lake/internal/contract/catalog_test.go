package contract

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake/internal/catalog"
)

func columns() *iceberg.Schema {
	return iceberg.NewSchema(1, iceberg.NestedField{ID: 2001, Name: "Id", Type: iceberg.PrimitiveTypes.Int64}, iceberg.NestedField{ID: 1001, Name: "_weir_position", Type: iceberg.PrimitiveTypes.String})
}

func freshName() cdc.TableName { return cdc.TableName{Namespace: unique(), Name: "orders"} }

func (c client) draft(t *testing.T, name cdc.TableName) *catalog.Table {
	t.Helper()
	metadata, err := table.NewMetadata(iceberg.NewSchema(0), iceberg.UnpartitionedSpec, table.UnsortedSortOrder, c.files.Location(unique()), iceberg.Properties{"owner": "me"})
	require.NoError(t, err)
	placed, err := c.Place(t.Context(), &catalog.Table{Name: name, Metadata: metadata})
	require.NoError(t, err)
	return placed
}

// change adds a snapshot and sets a property, and gives a draft its columns.
func change(base *catalog.Table, value any) (updates []table.Update) {
	if base.Metadata.CurrentSchema().NumFields() == 0 {
		updates = []table.Update{table.NewAddSchemaUpdate(columns()), table.NewSetCurrentSchemaUpdate(1), table.NewRemoveSchemasUpdate([]int{0})}
	}
	next := &table.Snapshot{
		SnapshotID: 1 + rand.Int64N(1<<62), SequenceNumber: base.Metadata.LastSequenceNumber() + 1, TimestampMs: max(time.Now().UnixMilli(), base.Metadata.LastUpdatedMillis()),
		ManifestList: base.Metadata.Location() + "/metadata/snap.avro", Summary: &table.Summary{Operation: table.OpAppend}, SchemaID: new(1),
	}
	if parent := base.Metadata.CurrentSnapshot(); parent != nil {
		next.ParentSnapshotID = &parent.SnapshotID
	}
	return append(updates, table.NewAddSnapshotUpdate(next), table.NewSetSnapshotRefUpdate(table.MainBranch, next.SnapshotID, table.BranchRef, -1, -1, -1),
		table.NewSetPropertiesUpdate(iceberg.Properties{"value": fmt.Sprint(value)}))
}

func (c client) try(t *testing.T, base *catalog.Table, value any) error {
	_, err := c.Commit(t.Context(), base, change(base, value))
	return err
}

func (c client) set(t *testing.T, base *catalog.Table, value any) *catalog.Table {
	t.Helper()
	next, err := c.Commit(t.Context(), base, change(base, value))
	require.NoError(t, err)
	return next
}

func (c client) expect(t *testing.T, name cdc.TableName, value any) *catalog.Table {
	t.Helper()
	loaded, err := c.Load(t.Context(), name)
	require.NoError(t, err)
	require.Equal(t, fmt.Sprint(value), loaded.Metadata.Properties()["value"])
	return loaded
}

func TestCatalogKeepsNamesFieldIDsAndProperties(t *testing.T) {
	catalogs().each(t, func(t *testing.T, a adapter) {
		writer, reader, namespace := a.connect(t), a.connect(t), unique()
		want := []cdc.TableName{{Namespace: namespace, Name: "log_a_1"}, {Namespace: namespace, Name: "orders"}}
		if !a.PlainNames {
			want = append(want, cdc.TableName{Namespace: namespace + "X", Name: "É a+b'; --%2F"})
		}
		for _, name := range want {
			_, err := reader.Load(t.Context(), name)
			require.ErrorIs(t, err, catalog.ErrNoTable)
			created := writer.set(t, writer.draft(t, name), 1)
			loaded := reader.expect(t, name, 1).Metadata
			assert.Equal(t, columns().Fields(), loaded.CurrentSchema().Fields())
			assert.Equal(t, []any{2, 2001, "me", created.Metadata.TableUUID()}, []any{loaded.Version(), loaded.LastColumnID(), loaded.Properties()["owner"], loaded.TableUUID()})
			assert.Equal(t, loaded.CurrentSchema().ID, *loaded.CurrentSnapshot().SchemaID)
		}
		names, err := reader.List(t.Context())
		require.NoError(t, err)
		assert.Equal(t, want, slices.DeleteFunc(names, func(n cdc.TableName) bool { return n.Namespace != namespace && n.Namespace != namespace+"X" }))
	})
}

func TestCatalogRefusesAStaleCommit(t *testing.T) {
	catalogs().each(t, func(t *testing.T, a adapter) {
		one, other, name := a.connect(t), a.connect(t), freshName()
		base, stale := one.draft(t, name), other.draft(t, name)
		for value := range 3 {
			base = one.set(t, base, value)
			require.ErrorIs(t, other.try(t, stale, "stale"), catalog.ErrConflict)
			stale = other.expect(t, name, value)
		}
		for range 2 {
			require.NoError(t, one.Drop(t.Context(), name))
		}
		require.ErrorIs(t, other.try(t, stale, "dropped"), catalog.ErrConflict)
		one.set(t, one.draft(t, name), "anew")
		require.ErrorIs(t, other.try(t, stale, "replaced"), catalog.ErrConflict)
		other.expect(t, name, "anew")
	})
}

func TestCatalogLetsOneOfManyWin(t *testing.T) {
	catalogs().each(t, func(t *testing.T, a adapter) {
		if a.Racy {
			t.Skip("this catalog is known not to")
		}
		clients, name := []client{a.connect(t), a.connect(t), a.connect(t)}, freshName()
		base := clients[0].draft(t, name)
		for round := range 8 {
			winners := make(chan int, len(clients))
			var writers sync.WaitGroup
			for i, c := range clients {
				writers.Go(func() {
					if err := c.try(t, base, 10*round+i); err == nil {
						winners <- 10*round + i
					} else {
						assert.ErrorIs(t, err, catalog.ErrConflict)
					}
				})
			}
			writers.Wait()
			require.Len(t, winners, 1)
			base = clients[round%len(clients)].expect(t, name, <-winners)
		}
	})
}

func TestCatalogCommitsToSeveralTables(t *testing.T) {
	catalogs().each(t, func(t *testing.T, a adapter) {
		c := a.connect(t)
		both := func(first, second *catalog.Table, value any) ([]*catalog.Table, error) {
			return c.CommitAll(t.Context(), []catalog.Commit{{Base: first, Updates: change(first, value)}, {Base: second, Updates: change(second, value)}})
		}
		name := freshName()
		old, err := both(c.draft(t, name), c.draft(t, cdc.TableName{Namespace: name.Namespace, Name: "zones"}), 1)
		require.NoError(t, err)
		now, err := both(old[0], old[1], 2)
		require.NoError(t, err)
		_, err = both(now[0], old[1], 3)
		require.ErrorIs(t, err, catalog.ErrConflict)
		c.expect(t, now[0].Name, map[bool]int{true: 2, false: 3}[c.Atomic()])
		c.expect(t, now[1].Name, 2)
	})
}
