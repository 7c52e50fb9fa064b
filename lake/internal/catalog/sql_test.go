package catalog

import (
	"database/sql"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
)

func TestACatalogWithoutTheTypeColumnWorks(t *testing.T) {
	dir := t.TempDir()
	db, err := sql.Open("sqlite", filepath.Join(dir, FileName))
	require.NoError(t, err)
	_, err = db.ExecContext(t.Context(), createNamespaces+";"+strings.Replace(createTables, "iceberg_type VARCHAR(5),", "", 1))
	require.NoError(t, err)
	require.NoError(t, db.Close())

	c := open(t, dir)
	created, err := c.Commit(t.Context(), draft(t, c, "t"), set(1))
	require.NoError(t, err)
	names, err := c.List(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []cdc.TableName{created.Name}, names)
}
