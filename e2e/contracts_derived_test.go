package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Both derived tables remember: one the ids that it has seen, and one the open window.
const heldDerives = `    derive:
      - {into: ways.copies, from: ways.events, steps: [deduplicate: {by: [id], ttl: 1h}]}
      - into: ways.sums
        from: ways.events
        time: {column: at, idle_after: 24h}
        steps: [parse_time: {at: {format: unix}}, window: {tumble: 10s, aggregates: {total: "sum(v)"}}]
    tables: [{match: "ways.*", contract: {rules: [{range: {column: v, max: 50}, action: hold}]}}]
`

func (n *node) addToFile(t *testing.T, text string) {
	t.Helper()
	config, err := os.ReadFile(filepath.Join(n.dir, "weir.yaml"))
	require.NoError(t, err)
	n.write(t, "weir.yaml", string(config)+text)
}

// dropEvents takes an id, a value and a second for each.
func (n *node) dropEvents(t *testing.T, events ...[3]int) {
	t.Helper()
	var text string
	for _, e := range events {
		text += fmt.Sprintf(`{"id": %d, "v": %d, "at": %d}`+"\n", e[0], e[1], 1_700_000_000+e[2])
	}
	n.dropFile(t, fmt.Sprint(events[0][0], ".jsonl"), text)
}

func (n *node) requireDerived(t *testing.T, values, totals string) {
	t.Helper()
	require.Equal(t, strings.Fields(values), n.wayTable(t, "copies").lines("v"))
	require.Equal(t, strings.Fields(totals), n.wayTable(t, "sums").lines("total"))
}

func TestContractsHoldFixAndUndoWhatIsDerived(t *testing.T) {
	t.Parallel()
	n := newWayIn(t, `files: {path: ./in, settle: 1ms}, format: json, streams: [{into: ways.events}]`)
	n.addToFile(t, heldDerives)
	n.write(t, "fix.yaml", "[compute: {v: v / 100}]")
	n.dropEvents(t, [3]int{1, 1, 0}, [3]int{2, 2, 11})
	n.catchUp(t)
	n.dropEvents(t, [3]int{3, 3, 12}, [3]int{4, 400, 13}, [3]int{5, 500, 21})
	review := n.heldFor(t, "events", "v is not at most 50")
	n.requireDerived(t, "1 2", "1")
	status, err := n.status(t)
	require.NoError(t, err)
	require.Equal(t, "held", status.table("sums").Condition)
	require.Contains(t, status.table("sums").Cause, "derived from ways.events")
	require.Contains(t, n.fail(t, "review", "reject", review), "ways.copies is derived from them")

	onset := strings.Fields(n.succeed(t, "table", "scan", "ways.events", "--branch", "weir-held", "--filter", "id = 4", "--columns", "_weir_position", "--format", "csv"))
	fix := []string{"review", "approve", review, "--steps", "fix.yaml", "--from", onset[1]}
	require.Contains(t, n.fail(t, fix...), "a `cast` keeps it a long", "the sound rows would be null")
	n.write(t, "fix.yaml", "[compute: {v: v / 100}, cast: {v: long}]")
	n.succeed(t, fix...)
	n.catchUp(t)
	n.requireDerived(t, "1 2 3 4 5", "1 9")
	n.dropEvents(t, [3]int{6, 100, 22}, [3]int{3, 900, 23}, [3]int{7, 700, 31})
	n.catchUp(t)
	n.requireDerived(t, "1 1 2 3 4 5 7", "1 15 9")

	n.rollBack(t)
	review = n.heldFor(t, "events", "v is not at most 50")
	n.requireDerived(t, "1 1 2 3 4 5 7", "1 15 9")
	n.write(t, "fix.yaml", "[compute: {v: 'v > 50 ? v / 50 : v'}, cast: {v: long}]")
	n.succeed(t, "review", "approve", review, "--steps", "fix.yaml", "--from", "held")
	n.catchUp(t)
	n.requireDerived(t, "1 10 14 2 2 3 8", "1 13 30")

	n.dropEvents(t, [3]int{8, 5000, 41})
	n.succeed(t, "review", "approve", n.heldFor(t, "events", "v is not at most 50"))
	n.catchUp(t)
	n.requireDerived(t, "1 10 100 14 2 2 3 8", "1 13 14 30")
}

func TestContractsKeepQuarantinedRowsFromDerivedTables(t *testing.T) {
	t.Parallel()
	n := newWayIn(t, `files: {path: ./in, settle: 1ms}, format: json, streams: [{into: ways.events}]`)
	n.addToFile(t, strings.Replace(heldDerives, "hold", "quarantine}, {unique: [id], action: quarantine", 1))
	n.dropEvents(t, [3]int{1, 1, 0}, [3]int{2, 200, 1}, [3]int{2, 2, 2}, [3]int{1, 9, 3}, [3]int{3, 3, 11})
	n.catchUp(t)
	n.requireDerived(t, "1 2 3", "3")
	require.Equal(t, []string{"contract", "contract"}, n.openLetters(t))

	n.rewriteConfig(t, "ttl: 1h", "ttl: 2h")
	n.apply(t, "--reprocess", "--trial", "0")
	n.catchUp(t)
	n.requireDerived(t, "1 2 3", "3")
}

func TestContractsLetHeldDerivesBeGivenUp(t *testing.T) {
	t.Parallel()
	n := newWayIn(t, `files: {path: ./in, settle: 1ms}, format: json, streams: [{into: ways.events}]`)
	n.addToFile(t, heldDerives)
	n.dropEvents(t, [3]int{1, 1, 0}, [3]int{2, 2, 11})
	n.catchUp(t)
	n.dropEvents(t, [3]int{3, 300, 12}, [3]int{4, 4, 21})
	review := n.heldFor(t, "events", "v is not at most 50")
	n.rewriteConfig(t, "into: ways.sums", "into: ways.totals")
	n.apply(t, "--drop-state", "--trial", "0")
	n.heldFor(t, "events", "v is not at most 50")
	n.succeed(t, "review", "approve", review)
	n.dropEvents(t, [3]int{5, 5, 22}, [3]int{6, 6, 31})
	n.catchUp(t)
	n.requireDerived(t, "1 2 300 4 5 6", "1")
	require.Equal(t, []string{"5"}, n.wayTable(t, "totals").lines("total"))
}

// The database's rows are looked up, and sent on with what is derived from them.
func TestContractsKeepAHeldLookupTableFromOutputs(t *testing.T) {
	t.Parallel()
	o := newOutlet(t, kafkaFor(t).plain, sharedServer(t).createDatabase(t, `CREATE TABLE prices (id INT PRIMARY KEY, v INT); INSERT INTO prices VALUES (1, 1);
		CREATE TABLE sales (id INT PRIMARY KEY, item INT)`))
	n := newNode(t, o.database, o.with(`tables: ["DB.prices", "DB.priced"]`,
		`derive: [{into: DB.priced, from: DB.sales, steps: [lookup: {table: DB.prices, as: price, on: {item: id}}]}]`,
		`tables: [{match: DB.prices, contract: {rules: [{range: {column: v, max: 50}, action: hold}]}}]`))
	sell := func(id, price int) {
		t.Helper()
		o.run(t, fmt.Sprint("UPDATE prices SET v = ", price))
		n.try(t, "run", "--until-caught-up")
		o.run(t, fmt.Sprintf("INSERT INTO sales VALUES (%d, 1)", id))
	}
	requireSent := func(price string, sold ...string) {
		t.Helper()
		require.Equal(t, sold, n.read(t, o.database, "priced").lines("price_v"))
		require.Equal(t, []string{price}, fold(o.messages(t, "json", "prices"), "v"))
		require.Equal(t, sold, fold(o.messages(t, "json", "priced"), "price_v"))
	}
	n.catchUp(t)
	sell(1, 2)
	n.catchUp(t)
	sell(2, 300)
	review := n.heldFor(t, "prices", "v is not at most 50")
	requireSent("2", "2")

	n.write(t, "fix.yaml", "[compute: {v: 'v > 50 ? v / 100 : v'}, cast: {v: int}]")
	n.succeed(t, "review", "approve", review, "--steps", "fix.yaml", "--from", "held")
	n.catchUp(t)
	requireSent("3", "2", "3")

	// A read takes the wrong price out of its own table only.
	sell(3, 40_000)
	n.heldFor(t, "prices", "v is not at most 50")
	o.run(t, "UPDATE prices SET v = 4")
	n.succeed(t, "table", "resync", o.topic("prices"))
	review = n.heldFor(t, "priced", "were never accepted")
	requireSent("4", "2", "3")
	require.Contains(t, n.succeed(t, "review", "show", review), "not possible for a derived table")
	require.Contains(t, n.fail(t, "review", "approve", review, "--fix"), "another `into`")
	n.succeed(t, "review", "approve", review)
	n.catchUp(t)
	requireSent("4", "2", "3", "400")
}

func TestContractsTellAStreamFromADatabaseBesideIt(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 1)
	f.run(t, "CREATE TABLE codes (id INT PRIMARY KEY, v INT); INSERT INTO codes VALUES (1, 1)")
	n := f.newNode(t, f.withSources(policiesSource, "      events: {files: {path: ./in, settle: 1ms}, format: json, streams: [{into: app.events, key: [id]}]}\n",
		"    contracts: {autonomy: apply}\n    tables:\n",
		"      - {match: app.events, contract: {rules: [{required: city, action: quarantine}]}}\n",
		"      - {match: fleet.codes, contract: {rules: [{required: v, action: quarantine}]}}\n"))
	n.dropFile(t, "1.jsonl", `{"id": 9000, "customer_id": 70001, "cents": 600}`)
	n.catchUp(t)
	require.Equal(t, []string{"contract"}, n.openLetters(t), "a field that no record has had is null")

	n.dropFile(t, "2.jsonl", strings.Join(append(sales(saleLayout, 0, 300), sales(renamedLayout, 300, 500)...), "\n"))
	n.catchUp(t)
	n.catchUp(t)
	n.events(t).requireSales(t, 500, "ID CUSTOMER", "id", "customer_id")
	n.rollBack(t)
	n.catchUp(t)
	n.events(t).requireSales(t, 300, "ID CUSTOMER", "id", "customer_id")

	f.run(t, "ALTER TABLE codes DROP COLUMN v")
	n.heldFor(t, "codes", "is not checked")
}
