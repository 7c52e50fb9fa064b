package catalog

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake/internal/store"
)

func open(t *testing.T, dir string) *Catalog {
	t.Helper()
	c, err := Open(t.Context(), store.New(dir, nil), true)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, c.Close()) })
	return c
}

func draft(t *testing.T, c *Catalog, name string) *Table {
	t.Helper()
	properties := iceberg.Properties{table.MetadataDeleteAfterCommitEnabledKey: "true", table.MetadataPreviousVersionsMaxKey: "2"}
	metadata, err := table.NewMetadata(iceberg.NewSchema(0), iceberg.UnpartitionedSpec, table.UnsortedSortOrder, c.store.Location(name), properties)
	require.NoError(t, err)
	return &Table{Name: cdc.TableName{Namespace: "n", Name: name}, Metadata: metadata}
}

func set(value any) []table.Update {
	return []table.Update{table.NewSetPropertiesUpdate(iceberg.Properties{"value": fmt.Sprint(value)})}
}

func TestOneOfManyCommitsOnAVersionWins(t *testing.T) {
	dir := t.TempDir()
	catalogs := []*Catalog{open(t, dir), open(t, dir), open(t, dir)}
	base := draft(t, catalogs[0], "t")
	for round := range 6 {
		var wins, winner atomic.Int64
		var writers sync.WaitGroup
		for i, c := range catalogs {
			writers.Go(func() {
				value := int64(10*round + i)
				if _, err := c.Commit(t.Context(), base, set(value)); err != nil {
					assert.ErrorIs(t, err, ErrConflict)
					return
				}
				wins.Add(1)
				winner.Store(value)
			})
		}
		writers.Wait()
		require.EqualValues(t, 1, wins.Load())
		for _, c := range catalogs {
			var err error
			base, err = c.Load(t.Context(), base.Name)
			require.NoError(t, err)
			assert.Equal(t, fmt.Sprint(winner.Load()), base.Metadata.Properties()["value"])
		}
	}
	kept, err := os.ReadDir(filepath.Join(dir, "t", "metadata"))
	require.NoError(t, err)
	require.Len(t, kept, 3, "the current version and two before it")
	assert.Regexp(t, `^00005-`, kept[2].Name())
}

func TestListAndLoad(t *testing.T) {
	dir := t.TempDir()
	c := open(t, dir)
	var last *Table
	for _, name := range []string{"b", "B", "a'; --"} {
		var err error
		last, err = c.Commit(t.Context(), draft(t, c, name), set(1))
		require.NoError(t, err)
	}
	names, err := c.List(t.Context())
	require.NoError(t, err)
	assert.Equal(t, "[n.B n.a'; -- n.b]", fmt.Sprint(names))
	_, err = c.Load(t.Context(), cdc.TableName{Namespace: "n", Name: "c"})
	assert.ErrorIs(t, err, ErrNoTable)

	require.NoError(t, os.Truncate(store.Path(last.Location), 20))
	_, err = open(t, dir).Load(t.Context(), last.Name)
	assert.ErrorIs(t, err, store.ErrDamaged)
}

func TestADamagedDatabaseIsExplained(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, FileName), bytes.Repeat([]byte("junk"), 2000), 0o600))
	_, err := Open(t.Context(), store.New(dir, nil), true)
	assert.ErrorContains(t, err, "is not a SQLite database; restore it")
}
