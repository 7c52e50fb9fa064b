package e2e

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnAddedConstantRewritesNoFileOfFormatV3(t *testing.T) {
	t.Parallel()
	d := sharedServer(t).createDatabase(t, "CREATE TABLE notes (id INT PRIMARY KEY, body TEXT); INSERT INTO notes VALUES (1, 'a'), (2, 'b'), (3, 'c')")
	n := newNode(t, d, settings{pipelineKeys: []string{`tables: [{match: "DB.notes", format_version: 3}]`}})
	files := func() []string {
		found, err := filepath.Glob(filepath.Join(n.warehouse, "*", "notes", "data", "*"))
		require.NoError(t, err)
		require.NotEmpty(t, found)
		return found
	}
	n.catchUp(t)
	before := files()
	d.run(t, "ALTER TABLE notes ADD stars INT NOT NULL DEFAULT 5, ADD state VARCHAR(9) NOT NULL, ADD price DECIMAL(6,2) DEFAULT 1.5")
	n.catchUp(t)
	assert.Equal(t, before, files())
	requireEqual(t, d, n)

	d.run(t, "UPDATE notes SET price = NULL WHERE id = 1; ALTER TABLE notes MODIFY stars BIGINT NOT NULL DEFAULT 6")
	n.catchUp(t)
	requireEqual(t, d, n)

	d.run(t, "ALTER TABLE notes ADD born DATE DEFAULT '2020-02-29'")
	n.catchUp(t)
	requireEqual(t, d, n)
}
