package e2e

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

const accounts, openingBalance = 2000, 1000

// bank is a workload in which every transaction conserves money, so a snapshot
// with another total shows half a transaction, a lost row or a doubled one. Its
// ledger has no key, so a replayed insert cannot hide behind an upsert.
type bank struct{ database }

func openBank(t *testing.T, s *server) bank {
	t.Helper()
	return bank{s.createDatabase(t, fmt.Sprintf(`
		CREATE TABLE accounts (id INT PRIMARY KEY, balance BIGINT NOT NULL);
		CREATE TABLE ledger (payer INT, payee INT, amount INT);
		INSERT INTO accounts %s i, %d FROM n`, series(accounts), openingBalance))}
}

// seeded returns a generator whose seed is logged, and taken from -seed if that is given.
func seeded(t *testing.T) *rand.Rand {
	t.Helper()
	chosen := cmp.Or(*seed, rand.Uint64())
	t.Logf("-seed=%d", chosen)
	return rand.New(rand.NewPCG(chosen, 0))
}

func (b bank) keepTransferring(t *testing.T) (stop func()) {
	t.Helper()
	draw := seeded(t)
	account := func() int { return 1 + draw.IntN(accounts) }
	return b.keepWriting(t, func() []string {
		payer, payee, amount, end := account(), account(), 1+draw.IntN(50), "COMMIT"
		if draw.IntN(20) == 0 {
			end = "ROLLBACK"
		}
		return transfer(payer, payee, amount, end)
	})
}

func transfer(payer, payee, amount int, end string) []string {
	return []string{
		"BEGIN",
		fmt.Sprintf("UPDATE accounts SET balance = balance - %d WHERE id = %d", amount, payer),
		fmt.Sprintf("INSERT INTO ledger VALUES (%d, %d, %d)", payer, payee, amount),
		fmt.Sprintf("UPDATE accounts SET balance = balance + %d WHERE id = %d", amount, payee),
		end,
	}
}

// audit checks the lake's total.
func (b bank) audit(t *testing.T, n *node) {
	t.Helper()
	b.auditSnapshot(t, n, n.currentSnapshot(t, b.database, "accounts"))
}

func (b bank) auditSnapshot(t *testing.T, n *node, snapshot int64) {
	t.Helper()
	copied, err := suite.reader.ask(readerRequest{Warehouse: n.warehouse, Namespace: b.name, Table: "accounts", Snapshot: snapshot})
	require.NoError(t, err)
	total, place := 0, slices.Index(copied.Columns, "balance")
	for _, row := range copied.Rows {
		balance, err := strconv.Atoi(*row[place])
		require.NoError(t, err)
		total += balance
	}
	require.Equal(t, [2]int{accounts, accounts * openingBalance}, [2]int{len(copied.Rows), total}, "the accounts and money of snapshot %d", snapshot)
}

// awaitCommit returns once there is a new snapshot. It reads no rows, since a table that is
// written while it is read gains files faster than a slow reader opens them.
func (b bank) awaitCommit(t *testing.T, p *process) {
	t.Helper()
	before := p.node.currentSnapshot(t, b.database, "accounts")
	p.await(t, func() error {
		if p.node.currentSnapshot(t, b.database, "accounts") == before {
			return errors.New("nothing was committed")
		}
		return nil
	})
}

// auditHistory checks snapshots from all through the table's past.
func (b bank) auditHistory(t *testing.T, n *node) {
	t.Helper()
	history := n.read(t, b.database, "accounts").History
	for i := len(history) - 1; i > 0; i -= 1 + len(history)/8 {
		b.auditSnapshot(t, n, history[i])
	}
}

// plantWitness adds a row that is in no binlog. It reaches the lake only if
// the table is read again, which must not pass for recovery.
func (b bank) plantWitness(t *testing.T) (remove func()) {
	t.Helper()
	b.run(t, "SET sql_log_bin = 0; INSERT INTO ledger VALUES (0, 0, 0)")
	return func() { b.run(t, "SET sql_log_bin = 0; DELETE FROM ledger WHERE payer = 0") }
}
