package e2e

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// sale is an order that is the same whenever it is made of its id.
type sale struct {
	id, customer, zip, cents int
	city                     string
}

func saleOf(id int) sale {
	draw := rand.New(rand.NewPCG(uint64(id), 1))
	customer := draw.IntN(80)
	return sale{id, 70_000 + customer, 10_000 + 37*(customer/2), 500 + draw.IntN(3000), []string{"Lyon", "Graz", "Porto", "Leeds"}[customer/20]}
}

// sales spells some in a layout, in which ID, CUSTOMER, ZIP, CENTS and CITY stand for their values.
func sales(layout string, from, to int) (records []string) {
	for id := from; id < to; id++ {
		s := saleOf(id)
		records = append(records, strings.NewReplacer(
			"ID", fmt.Sprint(s.id), "CUSTOMER", fmt.Sprint(s.customer), "ZIP", fmt.Sprint(s.zip), "CENTS", fmt.Sprint(s.cents), "CITY", s.city).Replace(layout))
	}
	return records
}

const (
	saleLayout    = `{"id": ID, "customer_id": CUSTOMER, "cents": CENTS, "city": "CITY"}`
	renamedLayout = `{"id": ID, "client_id": CUSTOMER, "cents": CENTS, "city": "CITY"}`
)

func healing(contracts string) []string { return []string{"contracts: {" + contracts + "}"} }

func (n *node) events(t *testing.T) lakeTable { return n.read(t, database{name: "app"}, "events") }

func (l lakeTable) fieldID(column string) int { return l.IDs[slices.Index(l.Columns, column)] }

// requireSales requires exactly the first few, with some columns as a layout spells them.
func (l lakeTable) requireSales(t *testing.T, count int, layout string, columns ...string) {
	t.Helper()
	require.Equal(t, slices.Sorted(slices.Values(sales(layout, 0, count))), l.lines(columns...))
}

func (n *node) requireOnlyRightCustomers(t *testing.T) {
	t.Helper()
	right := sales("ID CUSTOMER", 0, 2000)
	for _, snapshot := range n.readHistory(t, database{name: "app"}, "events") {
		require.Subset(t, right, snapshot.lines("id", "customer_id"))
	}
}

func (p *process) awaitSales(t *testing.T, count int) {
	t.Helper()
	p.await(t, func() error {
		table, err := readTable(p.node.warehouse, "app", "events")
		if err == nil && len(table.Rows) != count {
			return fmt.Errorf("there are %d rows", len(table.Rows))
		}
		return err
	})
}

type loggedDecision struct {
	Kind, Cause, Review string
	Exchange            struct {
		Model, Prompt string
		Rounds        []struct{ Answer, Outcome string }
	}
}

func (k *kafkaTopic) decisions(t *testing.T, n *node, kind string) (found []loggedDecision) {
	t.Helper()
	var copied lakeTable
	await(t, func() (err error) {
		copied, err = readTable(n.warehouse, "weir", "log_"+k.name)
		return err
	})
	for _, body := range copied.lines("body") {
		var checkpoint struct{ Decisions []loggedDecision }
		require.NoError(t, json.Unmarshal([]byte(body), &checkpoint))
		found = append(found, slices.DeleteFunc(checkpoint.Decisions, func(d loggedDecision) bool { return d.Kind != kind })...)
	}
	return found
}

func (k *kafkaTopic) mendings(t *testing.T, n *node) []loggedDecision {
	t.Helper()
	return slices.DeleteFunc(k.decisions(t, n, "version_applied"), func(d loggedDecision) bool { return !strings.Contains(d.Cause, "to mend app.events") })
}

func (n *node) openMends(t *testing.T) (ids []string) {
	t.Helper()
	var reviews []struct{ ID, Subject string }
	require.NoError(t, json.Unmarshal([]byte(n.succeed(t, "review", "list", "--json")), &reviews))
	for _, review := range reviews {
		if review.Subject == "mend" {
			ids = append(ids, review.ID)
		}
	}
	return ids
}

func TestContractsHealARenameOnKafkaAndUndoIt(t *testing.T) {
	t.Parallel()
	k := kafkaFor(t).createTopic(t, 1)
	settings := kafkaSettings{stream: "key: [id]", pipeline: healing("autonomy: apply, enforce: true, deadline: 200ms, warmup_rows: 300")}
	n := k.newNode(t, settings)
	k.produce(t, 0, sales(saleLayout, 0, 600)...)
	p := n.start(t)
	p.awaitSales(t, 600)
	before := n.events(t)

	k.produce(t, 0, sales(renamedLayout, 600, 800)...)
	p.awaitSales(t, 800)
	k.produce(t, 0, slices.Concat(sales(renamedLayout, 800, 850), sales(saleLayout, 850, 900))...)
	p.awaitSales(t, 900)
	healed := n.events(t)
	healed.requireSales(t, 900, "ID CUSTOMER", "id", "customer_id")
	require.Equal(t, before.own(), healed.own())
	require.Equal(t, before.fieldID("customer_id"), healed.fieldID("customer_id"))
	n.requireOnlyRightCustomers(t)
	require.Contains(t, k.decisions(t, n, "drifted")[0].Cause, "customer_id is missing; new: client_id")
	mendings := k.mendings(t, n)
	require.Len(t, mendings, 1)
	for _, words := range []string{"take customer_id from client_id", "the values are alike", "no embedding model"} {
		require.Contains(t, mendings[0].Cause, words)
	}

	n.rollBack(t)
	k.produce(t, 0, sales(renamedLayout, 900, 950)...)
	require.Zero(t, p.stop(t, syscall.SIGTERM))
	n.succeed(t, "dlq", "replay", "--all")
	n.catchUp(t)
	require.Equal(t, slices.Sorted(slices.Values(slices.Concat(sales("ID", 0, 600), sales("ID", 850, 900)))), n.events(t).lines("id"))
	require.Len(t, n.letters(t), 300, "each healed row is a dead letter again, which this version cannot let in")
	require.Len(t, k.mendings(t, n), 1)
	require.Empty(t, n.openMends(t))
	n.requireOnlyRightCustomers(t)

	settings.pipeline = append(settings.pipeline, "tables: [{match: app.events, steps: [{moved: {customer_id: client_id}}, {rename: {customer_id: client_id}}]}]")
	k.configure(t, n, settings)
	n.succeed(t, "dlq", "replay", "--all")
	n.catchUp(t)
	followed := n.events(t)
	followed.requireSales(t, 950, "ID CUSTOMER", "id", "client_id")
	require.Equal(t, before.fieldID("customer_id"), followed.fieldID("client_id"))
	require.Empty(t, n.letters(t))
}

func TestContractsUndoOnlyTheSecondMendOfAField(t *testing.T) {
	t.Parallel()
	k := kafkaFor(t).createTopic(t, 1)
	n := k.newNode(t, kafkaSettings{stream: "key: [id]", pipeline: healing("autonomy: apply")})
	for i, name := range []string{"customer_id", "client_id", "customerId"} {
		k.produce(t, 0, sales(strings.Replace(saleLayout, "customer_id", name, 1), 400*i, 400*(i+1))...)
		n.catchUp(t)
	}
	n.events(t).requireSales(t, 1200, "ID CUSTOMER", "id", "customer_id")
	n.rollBack(t)
	n.catchUp(t)
	n.events(t).requireSales(t, 800, "ID CUSTOMER", "id", "customer_id")
	require.Len(t, n.letters(t), 400)
}

// Each quarantined update leaves a deleted row with only its key, and there are more of those than a sample holds.
func TestContractsHealATableThatIsRenamedAndKeepsItsDeletes(t *testing.T) {
	t.Parallel()
	const rows = 1100
	k := kafkaFor(t).createTopic(t, 1)
	n := k.newNode(t, kafkaSettings{stream: "key: [id]", pipeline: append(healing("autonomy: apply"),
		"tables: [{match: app.events, into: app.sales, mode: soft-delete, contract: {rules: [{required: customer_id, action: quarantine}]}}]")})
	k.produce(t, 0, sales(saleLayout, 0, rows)...)
	n.catchUp(t)
	k.produce(t, 0, sales(renamedLayout, 0, rows)...)
	n.catchUp(t)
	n.read(t, database{name: "app"}, "sales").requireSales(t, rows, "ID CUSTOMER", "id", "customer_id")
	require.Empty(t, n.letters(t))
}

func TestContractsHealRestructuredRecordsAndUndoIt(t *testing.T) {
	t.Parallel()
	const nested = `{"id": ID, "cents": CENTS, "address": {"city": "CITY", "zip": ZIP}}`
	for name, c := range map[string]struct {
		stream, before, after, want string
		columns                     []string
	}{
		"a move out of a struct": {
			"", nested, `{"id": ID, "cents": CENTS, "address": {"city": "CITY"}, "zip": ZIP}`, "ID {'city': 'CITY', 'zip': ZIP}", []string{"id", "address"},
		},
		"the key": {
			"key: [order_id]", `{"order_id": ID, "cents": CENTS}`, `{"orderId": ID, "cents": CENTS}`, "ID CENTS", []string{"order_id", "cents"},
		},
		"a chain": {
			"", `{"id": ID, "account": CUSTOMER, "account_zip": ZIP, "zip": "CITY", "zip_city": "x-ZIP"}`,
			`{"id": ID, "account": CUSTOMER, "account_zip": ZIP, "city": "CITY", "zip": "x-ZIP"}`, "ID CITY x-ZIP", []string{"id", "zip", "zip_city"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			k := kafkaFor(t).createTopic(t, 1)
			n := k.newNode(t, kafkaSettings{stream: c.stream, pipeline: healing("autonomy: apply")})
			k.produce(t, 0, slices.Concat(sales(c.before, 0, 400), sales(c.after, 400, 700), sales(c.before, 700, 710))...)
			output := n.try(t, "run", "--until-caught-up").stderr
			require.Len(t, k.mendings(t, n), 1, output)
			n.events(t).requireSales(t, 710, c.want, c.columns...)

			n.rollBack(t)
			require.Equal(t, slices.Sorted(slices.Values(slices.Concat(sales(c.want, 0, 400), sales(c.want, 700, 710)))), n.events(t).lines(c.columns...))
			require.Len(t, n.letters(t), 300)
			if c.before == nested {
				k.configure(t, n, kafkaSettings{stream: "optional: [address.zip]"})
				n.succeed(t, "dlq", "replay", "--all")
				n.catchUp(t)
				require.Subset(t, n.events(t).lines("id", "zip"), sales("ID ZIP", 400, 700), "the two are columns of their own")
			}
		})
	}
}

func TestContractsLetAnUnsureMatchWait(t *testing.T) {
	t.Parallel()
	const before, after = `{"id": ID, "start_zip": ZIP, "cents": CENTS}`, `{"id": ID, "end_zip": ZIP, "cents": CENTS}`
	for _, answer := range []string{"approve", "reject"} {
		t.Run(answer, func(t *testing.T) {
			t.Parallel()
			k := kafkaFor(t).createTopic(t, 1)
			n := k.newNode(t, kafkaSettings{pipeline: healing("autonomy: apply")})
			k.produce(t, 0, slices.Concat(sales(before, 0, 300), sales(after, 300, 400))...)
			n.catchUp(t)
			require.Contains(t, n.try(t, "run", "--until-caught-up").stderr, "a mend waits for `weir review`")
			require.Len(t, k.decisions(t, n, "mend_proposed"), 1)
			require.Len(t, n.letters(t), 100)
			id := n.openMends(t)[0]
			require.Contains(t, n.succeed(t, "review", "show", id), "it is not sure that end_zip is start_zip")
			require.Regexp(t, `\+.*start_zip: end_zip`, n.succeed(t, "review", "show", id, "--patch"))

			n.succeed(t, "review", answer, id)
			k.produce(t, 0, sales(after, 400, 700)...)
			n.catchUp(t)
			n.events(t).requireSales(t, map[string]int{"approve": 700, "reject": 300}[answer], "ID ZIP", "id", "start_zip")
			require.Empty(t, n.openMends(t))
		})
	}
}

func TestContractsHealOnlyAsFarAsTheirAutonomyGoes(t *testing.T) {
	t.Parallel()
	k := kafkaFor(t).createTopic(t, 1)
	n := k.newNode(t, kafkaSettings{pipeline: healing("autonomy: observe, embedding_model: ./absent")})
	k.produce(t, 0, slices.Concat(sales(saleLayout, 0, 300), sales(renamedLayout, 300, 500))...)
	n.catchUp(t)
	require.Contains(t, k.decisions(t, n, "mend_proposed")[0].Cause, "the embedding model could not be used")
	require.Empty(t, n.openMends(t))

	k.configure(t, n, kafkaSettings{})
	n.catchUp(t)
	require.Len(t, n.openMends(t), 1)
	require.Len(t, n.events(t).Rows, 300)

	k.configure(t, n, kafkaSettings{pipeline: healing("autonomy: apply")})
	n.catchUp(t)
	n.events(t).requireSales(t, 500, "ID CUSTOMER", "id", "customer_id")
	require.Empty(t, n.openMends(t))
}

func TestContractsHealARenameThatRaisesNoDrift(t *testing.T) {
	t.Parallel()
	for _, enforce := range []bool{true, false} {
		t.Run(fmt.Sprint("enforce=", enforce), func(t *testing.T) {
			t.Parallel()
			k := kafkaFor(t).createTopic(t, 1)
			n := k.newNode(t, kafkaSettings{stream: "optional: [customer_id]", pipeline: healing(fmt.Sprint("autonomy: apply, warmup_rows: 600, window_rows: 60, enforce: ", enforce))})
			k.produce(t, 0, sales(saleLayout, 0, 1200)...)
			n.catchUp(t)
			k.produce(t, 0, sales(renamedLayout, 1200, 1600)...)
			n.catchUp(t)
			n.events(t).requireSales(t, 1600, "ID CUSTOMER", "id", "customer_id")
			if enforce {
				n.rollBack(t)
				require.Contains(t, n.try(t, "run", "--until-caught-up").stderr, "held")
				require.Len(t, k.mendings(t, n), 1)
				n.requireOnlyRightCustomers(t)
			}
		})
	}
}

func TestContractsHealASwapOnce(t *testing.T) {
	t.Parallel()
	k := kafkaFor(t).createTopic(t, 1)
	n := k.newNode(t, kafkaSettings{pipeline: healing("autonomy: apply, enforce: true, warmup_rows: 600, window_rows: 60")})
	k.produce(t, 0, sales(saleLayout, 0, 1200)...)
	n.catchUp(t)
	k.produce(t, 0, sales(`{"id": ID, "customer_id": CENTS, "cents": CUSTOMER, "city": "CITY"}`, 1200, 1600)...)
	n.catchUp(t)
	n.events(t).requireSales(t, 1600, "ID CUSTOMER CENTS", "id", "customer_id", "cents")
	n.rollBack(t)
	require.Contains(t, n.try(t, "run", "--until-caught-up").stderr, "an earlier version has had it")
	n.requireOnlyRightCustomers(t)
}

func TestContractsHealOnceUnderKills(t *testing.T) {
	t.Parallel()
	k, draw := kafkaFor(t).createTopic(t, 1), dice{seeded(t)}
	n := k.newNode(t, kafkaSettings{pipeline: healing("autonomy: apply")})
	k.produce(t, 0, slices.Concat(sales(saleLayout, 0, 400), sales(renamedLayout, 400, 2000))...)
	for range quickOrLong(3, 12) {
		p := n.start(t)
		p.awaitReady(t)
		time.Sleep(time.Duration(draw.IntN(1500)) * time.Millisecond) // Any moment must do.
		if p.stop(t, syscall.SIGKILL); draw.oneIn(2) {
			n.loseDisk(t)
		}
	}
	n.catchUp(t)
	n.events(t).requireSales(t, 2000, "ID CUSTOMER", "id", "customer_id")
	require.Len(t, k.mendings(t, n), 1)
	require.Equal(t, map[string]int{"recovered": 1600}, n.outcomes(t))
}
