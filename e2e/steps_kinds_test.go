package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// recipe is some steps and what they have to make. In both, @ stands for the source's table.
type recipe struct {
	name, steps string
	made        []oracle
}

// recipes use every kind of step. A code that is no number fails the casts.
func recipes() []recipe {
	const good = " FROM DB.@ WHERE code <> 'bad'"
	return []recipe{
		{"plain", `rename: {qty: units}, drop: [doc, tags], cast: {code: long}, default: {units: -1}, scale: {price: 100},
			parse_time: {stamp: {format: "%d/%m/%Y %H:%M", zone: Asia/Tokyo}}`, []oracle{{"@",
			"id int, units int, price decimal(8,0), code long, stamp timestamptz",
			"SELECT id, COALESCE(qty, -1), ROUND(price * 100), code, CAST(STR_TO_DATE(stamp, '%d/%m/%Y %H:%i') - INTERVAL 9 HOUR AS DATETIME)" + good}}},
		{"nested", `drop: [qty, price, code, stamp, tags], parse_json: {doc: "struct<city: string, floor: int>"}, flatten: doc`, []oracle{{"@",
			"id int, doc_city string, doc_floor int", "SELECT id, doc->>'$.city', doc->>'$.floor' FROM DB.@"}}},
		{"exploded", `drop: [qty, price, stamp, doc], cast: {code: int}, parse_json: {tags: "list<int>"}, explode: tags`, []oracle{{"@",
			"id int, code int, tags int", "SELECT id, code, tag FROM DB.@, JSON_TABLE(tags, '$[*]' COLUMNS (tag INT PATH '$')) j WHERE code <> 'bad'"}}},
		{"computed", `default: {qty: 0}, filter: "qty > 2", compute: {total: "price * qty"}, cast: {total: "decimal(12,2)"},
			drop: [price, code, stamp, doc, tags]`, []oracle{{"@",
			"id int, qty int, total decimal(12,2)", "SELECT id, qty, price * qty FROM DB.@ WHERE qty > 2"}}},
		{"routed", `default: {qty: 0}, drop: [price, code, stamp, doc, tags],
			route: [{when: "qty > 5", into: DB.@_many}, {when: "qty > 0", into: DB.@_few}]`, []oracle{
			{"@_many", "id int, qty int", "SELECT id, qty FROM DB.@ WHERE qty > 5"},
			{"@_few", "id int, qty int", "SELECT id, qty FROM DB.@ WHERE qty BETWEEN 1 AND 5"}}},
		{"rekeyed", `compute: {id: "id % 7"}, drop: [price, code, stamp, doc, tags]`, []oracle{{"@",
			"id long, qty int", "SELECT id % 7, qty FROM DB.@"}}},
	}
}

const goodsRows = 120

// goods returns the values of a row of the recipes' tables, from an expression for its id and one for the rest.
func goods(id, salt string) string {
	return strings.NewReplacer("?", "("+salt+")", "#", id).Replace(`#, NULLIF(? % 10, 9), ? % 1000 / 8, IF(? % 11, ? % 97, 'bad'),
		DATE_FORMAT('2024-01-01' + INTERVAL ? HOUR, '%d/%m/%Y %H:%i'), IF(? % 13, JSON_OBJECT('city', CONCAT('é', ? % 5), 'floor', ? % 4), NULL),
		ELT(1 + ? % 5, '[]', '[1]', '[2, 2]', '[3, 1, 4]', NULL)`)
}

// changeGoods returns one change to a table, of any kind.
func changeGoods(draw dice, table string) string {
	id, salt := 1+draw.IntN(goodsRows+20), draw.IntN(10_000)
	return strings.ReplaceAll(draw.text(
		fmt.Sprintf("INSERT IGNORE INTO @ VALUES (%s)", goods(fmt.Sprint(id), fmt.Sprint(salt))),
		fmt.Sprintf("REPLACE INTO @ VALUES (%s)", goods(fmt.Sprint(id), fmt.Sprint(salt))),
		fmt.Sprintf("UPDATE @ SET qty = NULLIF(%d, 9) WHERE id BETWEEN %d AND %[2]d + 3", salt%10, id),
		fmt.Sprintf("UPDATE @ SET code = '%s', price = price + 1 WHERE id BETWEEN %d AND %[2]d + 3", draw.text("bad", "7", "-8"), id),
		fmt.Sprintf("UPDATE @ SET tags = '%s', doc = JSON_SET(doc, '$.floor', %d) WHERE id = %d", draw.text("[]", "[5]", "[6, 7, 6, 8]"), salt, id),
		fmt.Sprintf("UPDATE IGNORE @ SET id = %d WHERE id = %d", 1+salt%(goodsRows+20), id),
		fmt.Sprintf("DELETE FROM @ WHERE id = %d LIMIT 1", id),
	), "@", table)
}

// kitchen has a table with a key and one without for each recipe.
type kitchen struct {
	database
	tables, rules []string
	oracles       []oracle
}

func openKitchen(t *testing.T) (k kitchen) {
	t.Helper()
	var script strings.Builder
	for _, r := range recipes() {
		for suffix, key := range map[string]string{"": "PRIMARY KEY", "_keyless": ""} {
			named := strings.NewReplacer("@", r.name+suffix).Replace
			fmt.Fprintf(&script, named(`CREATE TABLE @ (id INT %s, qty INT, price DECIMAL(8,2), code VARCHAR(8), stamp VARCHAR(20), doc JSON, tags JSON);
				INSERT INTO @ %s %s FROM n;`), key, series(goodsRows), goods("i", "i * 37"))
			k.tables, k.rules = append(k.tables, named("@")), append(k.rules, named("match: DB.@, steps: ["+r.steps+"]"))
			for _, o := range r.made {
				k.oracles = append(k.oracles, oracle{named(o.table), o.columns, named(o.query)})
			}
		}
	}
	k.database = sharedServer(t).createDatabase(t, script.String())
	return k
}

func (k kitchen) changes(draw dice, count int) (statements []string) {
	for range count {
		statements = append(statements, changeGoods(draw, pick(draw, k.tables)))
	}
	return statements
}

func TestUpgradeEachStepFollowsEachChange(t *testing.T) {
	t.Parallel()
	k, draw := openKitchen(t), dice{seeded(t)}
	config := withSteps(k.rules...)
	config.chunkRows = 25
	n := newNode(t, k.database, config)
	write := func(image string) {
		k.run(t, "SET binlog_row_image = "+image+";"+strings.Join(k.changes(draw, 40*len(k.tables)), ";"))
	}

	t.Log("the first snapshot, under writes")
	stopWriting := k.keepWriting(t, func() []string { return k.changes(draw, 3) })
	n.catchUp(t)
	stopWriting()
	n.catchUp(t)
	requireMade(t, k.database, n, k.oracles...)

	t.Log("full row images")
	write("FULL")
	assert.Empty(t, k.fetchedDuring(t, n.catchUp))
	requireMade(t, k.database, n, k.oracles...)

	t.Log("minimal row images, after a lost disk")
	n.loseDisk(t)
	write("MINIMAL")
	n.catchUp(t)
	requireMade(t, k.database, n, k.oracles...)

	for round := 0; *long && round < 20; round++ {
		t.Log("kills, round", round)
		p := n.start(t)
		write(draw.text("FULL", "FULL", "MINIMAL", "NOBLOB"))
		time.Sleep(time.Duration(draw.IntN(600)) * time.Millisecond) // Any moment must do.
		p.stop(t, syscall.SIGKILL)
		if draw.oneIn(3) {
			n.loseDisk(t)
		}
		n.catchUp(t)
		requireMade(t, k.database, n, k.oracles...)
	}
}

func TestUpgradeStepsFollowDDL(t *testing.T) {
	t.Parallel()
	d := sharedServer(t).createDatabase(t, `CREATE TABLE items (id INT PRIMARY KEY, qty INT, note TEXT); CREATE TABLE other (id INT PRIMARY KEY);
		INSERT INTO items `+series(20)+` i, i, 'a' FROM n`)
	n := newNode(t, d, withSteps(`match: DB.items, steps: [filter: "qty > 5", compute: {twice: "qty * 2"}, rename: {note: remark}]`))
	n.catchUp(t)
	for _, step := range []struct {
		sql, columns, query string
		// The lake has only some of the rows, so a change that rewrites them may need the source.
		mayRead bool
	}{
		{"ALTER TABLE items ADD w INT; UPDATE items SET w = 1, qty = qty - 3 WHERE id < 10",
			"id int, qty int, remark string, w int, twice long", "id, qty, note, w, qty * 2 FROM DB.items WHERE qty > 5", false},
		{"ALTER TABLE items RENAME COLUMN qty TO units, RENAME COLUMN note TO memo; UPDATE items SET units = 9 WHERE id IN (1, 20)",
			"id int, units int, remark string, w int, twice long", "id, units, memo, w, units * 2 FROM DB.items WHERE units > 5", false},
		{"ALTER TABLE items DROP w, MODIFY units BIGINT; UPDATE items SET units = 5000000000 WHERE id = 2",
			"id int, units long, remark string, twice long", "id, units, memo, units * 2 FROM DB.items WHERE units > 5", false},
		{"ALTER TABLE items ADD k INT NOT NULL DEFAULT 7 FIRST; UPDATE items SET k = 8, units = 6 WHERE id = 3",
			"k int, id int, units long, remark string, twice long", "k, id, units, memo, units * 2 FROM DB.items WHERE units > 5", true},
		{"ALTER TABLE items DROP PRIMARY KEY, ADD PRIMARY KEY (k, id); UPDATE items SET k = 9 WHERE id > 17; DELETE FROM items WHERE id = 15",
			"k int, id int, units long, remark string, twice long", "k, id, units, memo, units * 2 FROM DB.items WHERE units > 5", true},
		{"TRUNCATE items; INSERT INTO items VALUES (1, 1, 1, 'b'), (1, 2, 6, 'c')",
			"k int, id int, units long, remark string, twice long", "k, id, units, memo, units * 2 FROM DB.items WHERE units > 5", false},
	} {
		t.Log(step.sql)
		d.run(t, step.sql)
		if fetched := d.fetchedDuring(t, n.catchUp); !step.mayRead {
			assert.Empty(t, fetched, step.sql)
		}
		requireMade(t, d, n, oracle{"items", step.columns, "SELECT " + step.query})
	}

	t.Log("a column that the steps use is dropped")
	d.run(t, "ALTER TABLE items DROP units; INSERT INTO items VALUES (1, 3, 'd'); INSERT INTO other VALUES (1)")
	p := n.start(t)
	paused := p.awaitCondition(t, "items", "paused")
	assert.Contains(t, paused.Cause, "qty")
	assert.NotEmpty(t, paused.Remedy)
	p.await(t, func() error { return tableDifference(t, d, "other", n.warehouse) })
	require.Equal(t, []string{"2 6 12"}, n.read(t, d, "items").lines("id", "units", "twice"))

	n.configure(t, d, withSteps(`match: DB.items, steps: [filter: "id > 1", rename: {memo: remark}]`))
	n.apply(t)
	p.awaitMade(t, d, oracle{"items", "k int, id int, remark string", "SELECT k, id, memo FROM DB.items WHERE id > 1"})
	p.awaitCondition(t, "items", "live")
}
