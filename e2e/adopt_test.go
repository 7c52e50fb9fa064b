package e2e

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAdopt(t *testing.T) {
	t.Parallel()
	d := sharedServer(t).createDatabase(t, `CREATE TABLE items (id INT PRIMARY KEY, name TEXT); INSERT INTO items `+series(500)+` i, CONCAT('item ', i) FROM n;
		CREATE TABLE wrong LIKE items; INSERT INTO wrong VALUES (1, 'right'), (2, 'two');
		CREATE TABLE clicks (page INT); INSERT INTO clicks VALUES (1), (1), (2);
		CREATE TABLE tags (id INT PRIMARY KEY, item INT, FOREIGN KEY (item) REFERENCES items (id) ON DELETE CASCADE); INSERT INTO tags VALUES (1, 10), (2, 11), (3, 2)`)
	n := newNode(t, d, settings{sourceKeys: []string{"start_gtid: '" + d.server.executed(t) + "'"}})
	n.python(t, d, `
catalog.create_namespace(db)
for name, columns in {
    "items": {"id": pa.array(range(1, 501), pa.int32()), "name": [f"item {i}" for i in range(1, 501)], "_loaded_at": [0] * 500},
    "wrong": {"id": [1, 2], "name": ["wrong", "two"]},
    "clicks": {"page": [1, 1, 2]},
    "tags": {"id": [1, 2, 3], "item": [10, 11, 2]},
}.items():
    rows = pa.table(columns)
    catalog.create_table((db, name), rows.schema).append(rows)`)
	adopt := func(table string) []string { return []string{"table", "adopt", d.name + "." + table} }

	d.run(t, "UPDATE items SET name = 'before the first run' WHERE id = 1; DELETE FROM items WHERE id = 2; DELETE FROM clicks WHERE page = 1 LIMIT 1")
	p := n.start(t)
	assert.Contains(t, p.awaitCondition(t, "tags", "paused").Remedy, "weir table adopt")
	assert.Contains(t, n.fail(t, "table", "verify", d.name+".items"), "weir table adopt")
	d.run(t, "INSERT INTO items VALUES (501, 'while it is paused'); INSERT INTO clicks VALUES (3)")
	assert.Contains(t, n.succeed(t, adopt("items")...), "3 changing, 498 matching")
	p.await(t, func() error { return tableDifference(t, d, "items", n.warehouse) })
	assert.Contains(t, n.fail(t, adopt("items")...), "already")
	require.Zero(t, p.stop(t, syscall.SIGTERM))

	before := n.read(t, d, "wrong")
	refused := n.try(t, adopt("wrong")...)
	assert.Contains(t, refused.message(t), "was not adopted")
	assert.Contains(t, refused.stdout, "changed  id = 1  (in name)")
	assert.Equal(t, before, n.read(t, d, "wrong"))

	d.run(t, "DELETE FROM items WHERE id = 10; DELETE FROM clicks WHERE page = 2; UPDATE wrong SET name = 'overwritten' WHERE id = 1")
	for _, table := range []string{"clicks", "tags", "wrong"} {
		n.succeed(t, adopt(table)...)
	}
	assert.NotContains(t, d.fetchedDuring(t, n.catchUp), "items")
	requireEqual(t, d, n)
}
