package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var someItems = "CREATE TABLE items (id INT PRIMARY KEY, qty INT, code VARCHAR(8)); INSERT INTO items " + series(20) + " i, i, i FROM n;"

// labelled returns steps that mark each row of items with a number.
func labelled(logic int) settings {
	return withSteps(fmt.Sprintf(`match: DB.items, steps: [compute: {logic: "%d"}]`, logic))
}

func allLabelled(logic int) oracle {
	return oracle{"items", "id int, qty int, code string, logic long", fmt.Sprintf("SELECT *, %d FROM DB.items", logic)}
}

func TestUpgradeKeepsOldRowsUnlessTheyCannotStay(t *testing.T) {
	t.Parallel()
	tables := []string{"kept", "bare", "retyped", "routed", "exploded", "imploded", "keyless"}
	d := sharedServer(t).createDatabase(t, onEach(tables, `CREATE TABLE @ (id INT PRIMARY KEY, qty INT, tags JSON);
		INSERT INTO @ VALUES (1, 10, '[1]'), (2, 20, '[2, 3]'), (3, 30, '[]');`)+"ALTER TABLE keyless DROP PRIMARY KEY")
	const label, explode = `compute: {logic: "1"}`, `parse_json: {tags: "list<int>"}, explode: tags`
	rules := func(steps ...string) (all []string) {
		for i, table := range tables {
			if steps[i] != "" {
				all = append(all, "match: DB."+table+", steps: ["+steps[i]+"]")
			}
		}
		return all
	}
	n := newNode(t, d, withSteps(rules(label, "", label, "route: [into: DB.here]", label, explode, label)...))
	n.catchUp(t)
	first := n.version(t)

	const relabel = `filter: "qty < 25", compute: {logic: "2"}, drop: [tags]`
	n.configure(t, d, withSteps(rules(relabel, relabel, `compute: {logic: "'two'"}`, "route: [into: DB.there]", explode, "drop: [tags]", relabel)...))
	applied := n.apply(t, "--trial=0")
	var announced []string
	for _, reread := range applied.Reread {
		announced = append(announced, strings.TrimPrefix(reread.Table, d.name+"."))
	}
	assert.ElementsMatch(t, tables[2:], announced)
	d.run(t, onEach(tables, "UPDATE @ SET qty = 11 WHERE id = 1; UPDATE @ SET qty = 26 WHERE id = 2; INSERT INTO @ VALUES (4, 4, '[4, 4]');"))
	fetched := d.fetchedDuring(t, n.catchUp)
	assert.NotContains(t, fetched, "kept")
	assert.NotContains(t, fetched, "bare")

	shown := []string{"id", "qty", "logic", "_weir_version"}
	assert.Equal(t, []string{"1 11 2 " + applied.To, "3 30 1 " + first, "4 4 2 " + applied.To}, n.read(t, d, "kept").lines(shown...))
	assert.Equal(t, []string{"1 11 2 " + applied.To, "3 30 NULL " + first, "4 4 2 " + applied.To}, n.read(t, d, "bare").lines(shown...))
	const plain, spread = "id int, qty int, tags string", "SELECT id, qty, tag FROM DB.%s, JSON_TABLE(tags, '$[*]' COLUMNS (tag INT PATH '$')) j"
	requireMade(t, d, n,
		oracle{"retyped", plain + ", logic string", "SELECT id, qty, tags, 'two' FROM DB.retyped"},
		oracle{"there", plain, "SELECT * FROM DB.routed"},
		oracle{"exploded", "id int, qty int, tags int", fmt.Sprintf(spread, "exploded")},
		oracle{"imploded", "id int, qty int", "SELECT id, qty FROM DB.imploded"},
		oracle{"keyless", "id int, qty int, logic long", "SELECT id, qty, 2 FROM DB.keyless WHERE qty < 25"})

	n.rollBack(t)
	d.run(t, onEach(tables, "DELETE FROM @ WHERE id = 1;"))
	fetched = d.fetchedDuring(t, n.catchUp)
	assert.NotContains(t, fetched, "kept")
	assert.NotContains(t, fetched, "bare")
	for _, table := range []string{"kept", "retyped", "exploded", "keyless"} {
		requireMade(t, d, n, oracle{table, plain + ", logic long", "SELECT *, 1 FROM DB." + table})
		assert.Equal(t, []string{first}, n.read(t, d, table).distinct("_weir_version"), table)
	}
	requireMade(t, d, n, oracle{"bare", plain, "SELECT * FROM DB.bare"}, oracle{"here", plain, "SELECT * FROM DB.routed"},
		oracle{"imploded", "id int, qty int, tags int", fmt.Sprintf(spread, "imploded")})
}

func TestUpgradeOnlyAChangedFileIsApplied(t *testing.T) {
	t.Parallel()
	d := sharedServer(t).createDatabase(t, someItems)
	n := newNode(t, d, labelled(1))
	next := 100
	// runs starts the node afresh, and returns the label that it gives a new row.
	runs := func() string {
		next++
		d.run(t, fmt.Sprintf("INSERT INTO items VALUES (%d, 0, '')", next))
		n.catchUp(t)
		rows := n.read(t, d, "items").lines("id", "logic")
		return strings.TrimPrefix(rows[slices.IndexFunc(rows, func(row string) bool { return strings.HasPrefix(row, fmt.Sprint(next, " ")) })], fmt.Sprint(next, " "))
	}
	require.Equal(t, "1", runs())
	assert.Contains(t, n.fail(t, "pipeline", "rollback"), "no version came before")

	elsewhere := newNode(t, d, func() settings { s := labelled(2); s.warehouse = n.warehouse; return s }())
	require.NotZero(t, elsewhere.apply(t, "--trial=0").Checkpoint)
	assert.Zero(t, elsewhere.apply(t, "--trial=0").Checkpoint, "the same version took over again")
	n.loseDisk(t)
	require.Equal(t, "2", runs(), "an unchanged file undid an apply")

	n.configure(t, d, labelled(3))
	require.Equal(t, "3", runs(), "a changed file was not applied")

	p := n.start(t)
	p.awaitState(t, "running")
	require.True(t, n.rollBack(t).Running)
	require.Zero(t, p.stop(t, syscall.SIGTERM))
	n.loseDisk(t)
	require.Equal(t, "2", runs(), "an unchanged file undid a rollback")

	require.False(t, n.rollBack(t).Running)
	require.Equal(t, "1", runs())
	requireMade(t, d, n, allLabelled(1))
	assert.Len(t, switches(n.log(t)), 4)
}

func TestUpgradeRefusesAMistakeAtItsLine(t *testing.T) {
	t.Parallel()
	d := sharedServer(t).createDatabase(t, someItems)
	n := newNode(t, d, labelled(1))
	n.catchUp(t)
	before := n.log(t)
	for _, mistake := range []struct{ steps, blamed, cause string }{
		{"- drop:\n  - code\n  - qyt", "qyt", "qty"},
		{"- rename: {qty: units}\n- scale:\n    units: 2\n    code: 10", "code: 10", "string"},
		{"- cast: {qty: integral}", "integral", "integral"},
		{"- drop: [code]\n- compute:\n    a: qty + 1\n    b: qty + 'x'", "b: qty", "string"},
		{"- drop: [code]\n- filter: qty + 1", "filter", "bool"},
		{"- route:\n  - {when: qty > 1, into: DB.a}\n  - {when: size > 1, into: DB.b}", "size > 1", "size"},
		{"- explode: qty", "explode", "list"},
	} {
		keys := []string{"tables:", "  - match: DB.items", "    steps:"}
		for step := range strings.SplitSeq(mistake.steps, "\n") {
			keys = append(keys, "      "+step)
		}
		n.configure(t, d, settings{chunkRows: 500, pipelineKeys: keys})
		file, err := os.ReadFile(filepath.Join(n.dir, "weir.yaml"))
		require.NoError(t, err)
		above, _, _ := strings.Cut(string(file), mistake.blamed)
		message := n.fail(t, "pipeline", "apply")
		assert.Contains(t, message, fmt.Sprintf("weir.yaml:%d:", 1+strings.Count(above, "\n")), mistake.steps)
		assert.Contains(t, message, mistake.cause, mistake.steps)
	}
	assert.Equal(t, before, n.log(t), "a version that was refused reached the log")
	assert.Regexp(t, `weir.yaml:\d+: step 1 does not fit`, n.fail(t, "run", "--until-caught-up"))
	assert.NotContains(t, n.succeed(t, "pipeline", "history"), "changed file")
}
