package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Each migration is planned and then run, so that the plan is held to what happens.
func TestSchemaPlan(t *testing.T) {
	t.Parallel()
	d := sharedServer(t).createDatabase(t, `
		CREATE TABLE orders (id INT PRIMARY KEY, price DECIMAL(8,4), note VARCHAR(20));
		INSERT INTO orders `+series(50)+` i, i / 7, 'x' FROM n`)
	n := newNode(t, d, settings{})
	n.catchUp(t)
	for _, migration := range []struct {
		sql     string
		costs   []string
		changes []string
	}{
		{"CREATE INDEX by_note ON orders (note)", []string{"none"}, nil},
		{
			"ALTER TABLE orders CHANGE note memo VARCHAR(99) FIRST, MODIFY id BIGINT, ADD paid DATE", []string{"metadata"},
			[]string{"column note is renamed to memo", "column id goes from int to long", "column paid (date) is added", "the columns are reordered"},
		},
		{"ALTER TABLE orders ADD tier INT NOT NULL DEFAULT 3", []string{"rewrite"}, []string{"column tier (int) is added"}},
		{"ALTER TABLE orders MODIFY id BIGINT UNSIGNED", []string{"rewrite"}, []string{"column id goes from long to decimal(20,0)"}},
		{"RENAME TABLE orders TO sales; ALTER TABLE sales DROP paid", []string{"rewrite", "metadata", "metadata"}, nil},
		{"CREATE TABLE draft LIKE sales; ALTER TABLE draft MODIFY memo INT; INSERT INTO draft (id) VALUES (1)", []string{"metadata", "metadata"}, []string{"it was created"}},
		{"ALTER TABLE draft MODIFY memo DATE", []string{"reread"}, []string{"column memo goes from int to date"}},
		{"ALTER TABLE sales MODIFY price DECIMAL(8,2)", []string{"reread"}, []string{"column price goes from decimal(8,4) to decimal(8,2)"}},
	} {
		result := n.try(t, "schema", "plan", "--json", migration.sql)
		var plan struct {
			Impacts []struct {
				Cost    string   `json:"cost"`
				Changes []string `json:"changes"`
			} `json:"impacts"`
		}
		require.NoError(t, json.Unmarshal([]byte(result.stdout), &plan), result.stderr)
		var costs []string
		for _, impact := range plan.Impacts {
			costs = append(costs, impact.Cost)
		}
		require.Equal(t, migration.costs, costs, migration.sql)
		assert.Equal(t, migration.changes, plan.Impacts[0].Changes)
		rereads := costs[0] == "reread"
		assert.Equal(t, map[bool]int{false: 0, true: 3}[rereads], result.code)

		d.run(t, migration.sql)
		before := d.rowsFetched(t)
		n.catchUp(t)
		assert.Equal(t, rereads, d.rowsFetched(t) > before, migration.sql)
		requireEqual(t, d, n)
	}

	require.NoError(t, os.WriteFile(filepath.Join(n.dir, "up.sql"), []byte("\ufeff-- up\r\nALTER TABLE sales ADD _weir_x INT;\r\n"), 0o600))
	result := n.try(t, "schema", "plan", "--file", "up.sql", "--fail-on", "pause")
	assert.Equal(t, 3, result.code)
	assert.Contains(t, result.stdout, "line 2  "+d.name+".sales  pause")
	assert.Contains(t, n.fail(t, "schema", "plan", "ALTER TABLE nothing ADD x INT"), "there is no table")
	assert.Contains(t, n.fail(t, "schema", "plan", "ALTR TABLE sales"), "not understood")
}
