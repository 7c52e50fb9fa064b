package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var tablesWithSteps = `CREATE TABLE shops (id INT PRIMARY KEY);
	CREATE TABLE items (id INT PRIMARY KEY, price INT, code VARCHAR(9), note TEXT);
	CREATE TABLE orders (id INT PRIMARY KEY, region VARCHAR(9), total INT);
	CREATE TABLE carts (id INT PRIMARY KEY, content JSON);
	CREATE TABLE clicks (page INT, seconds INT);
	CREATE TABLE staff (id INT PRIMARY KEY, shop INT, name TEXT, FOREIGN KEY (shop) REFERENCES shops (id) ON DELETE SET NULL);
	CREATE TABLE idle LIKE staff; ALTER TABLE idle ADD FOREIGN KEY (shop) REFERENCES shops (id) ON DELETE SET NULL;
	CREATE TABLE part1 (id INT PRIMARY KEY, v INT, old INT); CREATE TABLE part2 LIKE part1;
	INSERT INTO shops VALUES (1), (2), (3); INSERT INTO staff VALUES (1, 1, 'a'), (2, 2, 'b'); INSERT INTO idle VALUES (1, NULL, 'a'), (2, 3, 'b');
	INSERT INTO items ` + series(600) + ` i, i % 100, IF(i % 50 = 7, 'no number', i), 'x' FROM n;
	INSERT INTO orders ` + series(600) + ` i, ELT(1 + i % 3, 'eu', 'us', 'none'), i FROM n;
	INSERT INTO carts ` + series(600) + ` i, JSON_ARRAY(JSON_OBJECT('sku', i, 'tags', JSON_ARRAY('a')), JSON_OBJECT('sku', 0)) FROM n;
	INSERT INTO clicks ` + series(600) + ` i % 20, i % 7 FROM n;
	INSERT INTO part1 VALUES (1, 1, 1), (2, 2, 2); INSERT INTO part2 SELECT * FROM part1`

func rulesWithSteps(leastPrice int) settings {
	config := withRules(
		fmt.Sprintf(`match: DB.items, steps: [{filter: "price >= %d"}, {cast: {code: long, id: string}}, {compute: {twice: "price * 2"}}, {drop: [note]}]`, leastPrice),
		`match: DB.orders, steps: [{route: [{when: "region == 'eu'", into: DB.eu}, {when: "region == 'us'", into: DB.us}]}]`,
		`match: DB.carts, steps: [{parse_json: {content: "list<struct<sku: long, tags: list<string>>>"}}, {explode: content}]`,
		`match: DB.clicks, steps: [{filter: "seconds > 2"}, {drop: [seconds]}]`,
		`match: DB.staff, steps: [{rename: {name: called}}]`,
		`match: DB.idle, steps: [{filter: "shop == null"}]`,
		`match: "DB.part?", into: DB.parts`, `match: DB.parts, steps: [{rename: {old: former}}]`,
	)
	config.chunkRows = 100
	return config
}

func TestVerifyTablesWithSteps(t *testing.T) {
	t.Parallel()
	d := sharedServer(t).createDatabase(t, tablesWithSteps)
	config := rulesWithSteps(5)
	// These tables are then behind the journal most of the time.
	config.pipelineKeys[1] = strings.Replace(config.pipelineKeys[1], "[{", `[{match: "DB.*", publish_interval: 2s}, {`, 1)
	n := nodeWithRules(t, d, config)
	n.catchUp(t)
	d.run(t, "ALTER TABLE part1 DROP old")
	n.catchUp(t)
	p := n.start(t)
	p.awaitState(t, "running")
	requireAllEqual := func() map[string]verification {
		results, code := n.verify(t)
		require.Len(t, results, 9)
		for _, v := range results {
			require.Equal(t, "equal", v.Outcome, "%+v", v)
			require.Positive(t, v.Equal, "%+v", v)
		}
		require.Zero(t, code)
		return results
	}

	draw := seeded(t)
	stop := d.keepWriting(t, func() []string {
		id := 1 + draw.IntN(200)
		return []string{
			fmt.Sprintf("UPDATE items SET price = %d, code = ELT(%d, '1', '2', 'no number') WHERE id = %d", draw.IntN(10), 1+draw.IntN(3), id),
			fmt.Sprintf("UPDATE orders SET region = ELT(%d, 'eu', 'us', 'none') WHERE id = %d", 1+draw.IntN(3), id),
			fmt.Sprintf(`UPDATE carts SET content = ELT(%d, '[]', '[{"sku": 1}]', '[{"sku": 1}, {"sku": 1}, {"sku": 2}]') WHERE id = %d`, 1+draw.IntN(3), id),
			fmt.Sprintf("INSERT INTO clicks VALUES (%d, %d)", draw.IntN(20), draw.IntN(7)),
			fmt.Sprintf("UPDATE clicks SET seconds = %d WHERE page = %d LIMIT 1", draw.IntN(7), draw.IntN(20)),
			fmt.Sprintf("DELETE FROM clicks WHERE page = %d LIMIT 1", draw.IntN(20)),
			fmt.Sprintf("DELETE FROM %s WHERE id = %d", []string{"items", "orders", "carts"}[draw.IntN(3)], 200+draw.IntN(100)),
		}
	})
	requireAllEqual()
	stop()
	require.Zero(t, p.stop(t, syscall.SIGTERM))
	n.catchUp(t)

	// A cascade is followed where the lake has all the rows, and leaves a doubt where it may let one through a filter.
	d.run(t, "DELETE FROM shops WHERE id IN (2, 3)")
	results, _ := n.verify(t, d.name+".staff", d.name+".idle")
	assert.Equal(t, verification{Table: d.name + ".staff", Outcome: "equal", Equal: 1, Changing: 1}, results["staff"])
	assert.Equal(t, "inconclusive", results["idle"].Outcome)
	n.catchUp(t)

	d.run(t, `SET sql_log_bin = 0; UPDATE items SET price = 0 WHERE id = 410; UPDATE items SET code = '457' WHERE id = 457;
		UPDATE items SET price = 99 WHERE id = 420; UPDATE items SET note = 'not in the lake' WHERE id = 430; UPDATE orders SET region = 'us' WHERE id = 402;
		UPDATE carts SET content = JSON_REMOVE(content, '$[1]') WHERE id = 400; UPDATE carts SET content = JSON_SET(content, '$[0].tags[0]', 'b') WHERE id = 401;
		INSERT INTO clicks VALUES (77, 9), (78, 0); UPDATE part2 SET old = 9 WHERE id = 1`)
	found := n.try(t, "table", "verify")
	assert.Equal(t, 1, found.code)
	for _, text := range []string{
		".items is different: 1 missing, 1 extra, 1 changed,", "extra    _weir_key_id = 410\n", "missing  _weir_key_id = 457\n", "changed  _weir_key_id = 420  (in price, twice)\n",
		".eu is different: 1 extra,", ".us is different: 1 missing,", ".carts is different: 2 changed,", "changed  id = 400\n", "changed  id = 401  (in content)\n",
		".clicks is different: 1 missing,", "missing  page = 77\n", ".parts is different: 1 changed,", "(in former)\n",
	} {
		assert.Contains(t, found.stdout, text)
	}
	n.start(t).awaitState(t, "running")
	results, code := n.verify(t, "--repair")
	assert.Zero(t, code, "%+v", results)
	for _, table := range []string{"items", "eu", "carts", "parts"} {
		assert.Equal(t, "repair", results[table].Repair.Kind, table)
		assert.Equal(t, "equal", results[table].Afterwards.Outcome, table)
	}

	// It goes by the version that runs, whatever the file says.
	n.configure(t, d, rulesWithSteps(50))
	before := requireAllEqual()["items"].Equal
	n.succeed(t, "pipeline", "apply")
	assert.Contains(t, n.fail(t, "table", "verify", d.name+".items"), "`weir pipeline apply --reprocess`")
	n.succeed(t, "pipeline", "apply", "--reprocess")
	assert.Less(t, requireAllEqual()["items"].Equal, before)

	assert.Contains(t, n.fail(t, "table", "adopt", d.name+".eu"), "is made by steps")
	for sql, said := range map[string]string{
		"ALTER TABLE items DROP price":                                               "because its steps use column price",
		"ALTER TABLE items ADD tier INT NOT NULL DEFAULT 3":                          ".items  reread",
		"RENAME TABLE items TO goods":                                                ".goods  reread",
		"ALTER TABLE items MODIFY price BIGINT":                                      "do not take the new type of column price",
		"ALTER TABLE items RENAME COLUMN price TO cost":                              ".items  metadata",
		"ALTER TABLE items RENAME COLUMN price TO cost; ALTER TABLE items DROP cost": "because its steps use column cost",
	} {
		assert.Contains(t, n.try(t, "schema", "plan", sql).stdout, said, sql)
	}
}
