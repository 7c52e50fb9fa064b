package e2e

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var upgradeRounds = flag.Int("upgrade-rounds", 12, "how often the long form upgrades and rolls back under kills")

// ordeal is a bank with orders and a history of ticks, whose pipeline is upgraded and rolled back
// between kills. A control pipeline in another lake only ever runs the first version.
type ordeal struct {
	bank
	subject, control *node
	draw             dice
	// first is the first version, and readAt is the position of the snapshots.
	first, readAt string
	ticks         int
	audited       map[int64]bool
}

const ledgerRule = `match: DB.ledger, steps: [filter: "amount > 10", drop: [payee]]`

func firstLogic() settings {
	return withSteps(ledgerRule,
		`match: DB.accounts, steps: [compute: {cents: "balance * 100"}]`,
		`match: DB.orders, steps: [filter: "qty > 2", scale: {price: 100}, rename: {note: remark}]`,
		`match: DB.ticks, mode: history, steps: [compute: {logic: "1"}]`)
}

// secondLogic loses what the first needs: rows, a column, and the values of another.
func secondLogic() settings {
	return withSteps(ledgerRule,
		`match: DB.accounts, steps: [compute: {cents: "0", rich: "balance > 1000"}]`,
		`match: DB.orders, steps: [filter: "qty < 7", scale: {price: 100}, compute: {share: "div(100, qty)"}, drop: [note]]`,
		`match: DB.ticks, mode: history, steps: [compute: {logic: "2"}]`)
}

func firstLogicInSQL() []oracle {
	return []oracle{
		{"ledger", "payer int, amount int", "SELECT payer, amount FROM DB.ledger WHERE amount > 10"},
		{"accounts", "id int, balance long, cents long", "SELECT id, balance, balance * 100 FROM DB.accounts"},
		{"orders", "id int, qty int, price decimal(8,0), remark string", "SELECT id, qty, ROUND(price * 100), note FROM DB.orders WHERE qty > 2"},
		{"ticks", "id int, logic long", "SELECT id, 1 FROM DB.ticks"},
	}
}

func TestUpgradeAndRollbackUnderKills(t *testing.T) {
	t.Parallel()
	o := &ordeal{bank: openBank(t, startServer(t)), draw: dice{seeded(t)}, audited: map[int64]bool{}}
	o.run(t, `CREATE TABLE orders (id INT PRIMARY KEY, qty INT, price DECIMAL(8,2), note VARCHAR(20)); CREATE TABLE ticks (id INT PRIMARY KEY);
		INSERT INTO orders `+series(300)+` i, i % 10, i / 4, CONCAT('note ', i) FROM n; INSERT INTO ticks VALUES (0)`)
	o.subject, o.control = newNode(t, o.database, firstLogic()), newNode(t, o.database, firstLogic())
	o.subject.catchUp(t)
	o.control.catchUp(t)
	o.first, o.readAt = o.subject.version(t), o.server.executed(t)
	o.subject.succeed(t, "savepoint", "create", "start")

	for round := range quickOrLong(1, *upgradeRounds) {
		removeWitnesses := o.plantWitnesses(t)
		stopWriting := o.keepBusy(t)
		o.killStreaming(t)
		o.killSwitching(t, false, "pipeline", "apply", "--trial=0")
		o.killStreaming(t)
		stopWriting()
		o.subject.catchUp(t)
		o.requireOneSwitch(t, 2*round+1)

		o.control.catchUp(t)
		o.server.purgeBinlogs(t)
		before := o.subject.log(t)
		stopWriting = o.keepBusy(t)
		o.killSwitching(t, true, "pipeline", "rollback")
		o.killStreaming(t)
		stopWriting()
		o.subject.catchUp(t)
		o.control.catchUp(t)
		removeWitnesses()

		require.Equal(t, o.first, o.subject.version(t), "the file, which is unchanged since the upgrade, undid the rollback")
		require.Equal(t, before, o.subject.log(t)[:len(before)], "the log did more than grow")
		requireMade(t, o.database, o.subject, firstLogicInSQL()...)
		o.requireLikeControl(t, "accounts")
		o.requireLikeControl(t, "orders")
		o.requireLikeControl(t, "ticks")
		// A rollback leaves alone a table whose steps are the same, so its rows still say which version ran those.
		o.requireLikeControl(t, "ledger", "_weir_version")
		o.auditNewSnapshots(t)
	}

	require.Len(t, o.subject.switchVersion(t, "savepoint", "restore", "start").Replayed, len(firstLogicInSQL()))
	for _, made := range firstLogicInSQL() {
		o.requireLikeControl(t, made.table)
	}
	t.Logf("%d transactions on orders and ticks, %d snapshots audited", o.ticks, len(o.audited))
}

func (o *ordeal) plantWitnesses(t *testing.T) (remove func()) {
	t.Helper()
	inOrders, inAccounts := plantWitness(t, o.database, "orders", "5, 0, 'witness'"), plantWitness(t, o.database, "accounts", "0")
	return func() {
		inOrders()
		inAccounts()
	}
}

func (o *ordeal) keepBusy(t *testing.T) (stop func()) {
	t.Helper()
	draw := dice{seeded(t)}
	stopTransfers := o.keepTransferring(t)
	stopOrders := o.keepWriting(t, func() []string {
		o.ticks++
		id, other, qty := 1+draw.IntN(400), 1+draw.IntN(400), draw.IntN(10)
		return []string{"BEGIN", fmt.Sprintf("INSERT INTO ticks VALUES (%d)", o.ticks), draw.text(
			fmt.Sprintf("REPLACE INTO orders VALUES (%d, %d, %d.25, 'new %d')", id, qty, other, o.ticks),
			fmt.Sprintf("UPDATE orders SET qty = %d, price = price + 1 WHERE id = %d", qty, id),
			fmt.Sprintf("UPDATE IGNORE orders SET id = %d WHERE id = %d", other, id),
			fmt.Sprintf("DELETE FROM orders WHERE id = %d", id),
		), "COMMIT"}
	})
	return func() {
		stopTransfers()
		stopOrders()
	}
}

func (o *ordeal) kill(t *testing.T, p *process, withinMillis int) {
	t.Helper()
	time.Sleep(time.Duration(o.draw.IntN(withinMillis)) * time.Millisecond) // Any moment must do.
	p.stop(t, syscall.SIGKILL)
	if o.draw.oneIn(3) && o.subject.hasDisk() {
		o.subject.loseDisk(t)
	}
}

func (o *ordeal) killStreaming(t *testing.T) {
	t.Helper()
	for range quickOrLong(1, 2) {
		p := o.subject.start(t)
		o.awaitCommit(t, p)
		o.kill(t, p, 400)
		o.audit(t, o.subject)
	}
}

// killSwitching runs a command until it has had its effect. Each time the node is killed meanwhile, so that
// the command takes over from it, and at first the command may be killed too.
func (o *ordeal) killSwitching(t *testing.T, toFirst bool, args ...string) {
	t.Helper()
	for attempt := 0; (o.subject.version(t) == o.first) != toFirst; attempt++ {
		require.Less(t, attempt, 4, "weir %s has no effect", args)
		p := o.subject.start(t)
		o.awaitCommit(t, p)
		if (o.subject.version(t) == o.first) == toFirst { // The node found the request of a command that was killed.
			o.kill(t, p, 100)
			return
		}
		o.subject.configure(t, o.database, secondLogic())
		var said strings.Builder
		command := o.subject.command(t.Context(), args...)
		command.Stdout, command.Stderr = &said, &said
		require.NoError(t, command.Start())
		o.kill(t, p, 1500)
		if attempt < 2 && o.draw.oneIn(2) {
			time.Sleep(time.Duration(o.draw.IntN(400)) * time.Millisecond)
			_ = command.Process.Kill() // It may have ended.
			_ = command.Wait()
		} else {
			require.NoError(t, command.Wait(), "%s", &said)
		}
		o.audit(t, o.subject)
	}
}

// requireOneSwitch requires that each tick is there once, made by the version of its checkpoint,
// and that those of the second version are all that follow one tick.
func (o *ordeal) requireOneSwitch(t *testing.T, wantSwitches int) {
	t.Helper()
	log := o.subject.log(t)
	found := switches(log)
	require.Len(t, found, wantSwitches)
	upgrade := found[len(found)-1]
	assert.Empty(t, upgrade.Inputs, "the checkpoint of the switch has events")

	copied := o.subject.read(t, o.database, "ticks")
	require.NoError(t, linesDifference(o.lines(t, "SELECT id FROM DB.ticks"), copied.lines("id")))
	made := make([]string, len(copied.Rows))
	for _, row := range copied.lines("id", "_weir_checkpoint", "logic", "_weir_version") {
		var id, checkpoint int
		var logic, version string
		_, err := fmt.Sscan(row, &id, &checkpoint, &logic, &version)
		require.NoError(t, err)
		want := "1 " + o.first
		if checkpoint > upgrade.Number {
			want = "2 " + upgrade.Version
		}
		made[id] = logic + " " + version
		require.Equal(t, want, made[id], "tick %d of checkpoint %d, and the switch is at %d", id, checkpoint, upgrade.Number)
	}
	require.Equal(t, []string{"1 " + o.first, "2 " + upgrade.Version}, slices.Compact(made))

	counted := 0
	for _, checkpoint := range log {
		counted += checkpoint.Inputs[o.name+".ticks"].Rows
	}
	require.Equal(t, len(made), counted, "the ticks that the log says passed the steps")
}

// requireLikeControl compares Weir's own columns too, but for those that count a pipeline's checkpoints and events.
func (o *ordeal) requireLikeControl(t *testing.T, table string, except ...string) {
	t.Helper()
	got, want := o.subject.read(t, o.database, table), o.control.read(t, o.database, table)
	require.Equal(t, [][]string{want.Columns, want.Types}, [][]string{got.Columns, got.Types}, table)
	require.Subset(t, want.Columns, []string{"_weir_version", "_weir_position"})
	position, sourceTime := slices.Index(want.Columns, "_weir_position"), slices.Index(want.Columns, "_weir_source_time")
	for _, row := range slices.Concat(got.Rows, want.Rows) {
		if *row[position] == o.readAt {
			row[sourceTime] = nil // Each pipeline read the row at a time of its own.
		}
	}
	except = append(except, "_weir_checkpoint", "_weir_sequence")
	compared := where(want.Columns, func(name string) bool { return !slices.Contains(except, name) })
	require.NoError(t, linesDifference(want.lines(compared...), got.lines(compared...)), "%s, with the control in place of MySQL: %s", table, compared)
}

// auditNewSnapshots audits each in the long form. Otherwise it takes a few, since each kill had one audited.
func (o *ordeal) auditNewSnapshots(t *testing.T) {
	t.Helper()
	history := o.subject.read(t, o.database, "accounts").History
	for i := len(history) - 1; i > 0 && !o.audited[history[i]]; i -= quickOrLong(1+len(history)/6, 1) {
		o.auditSnapshot(t, o.subject, history[i])
		o.audited[history[i]] = true
	}
}
