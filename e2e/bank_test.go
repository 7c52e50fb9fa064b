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
	return b.keepWriting(t, func() []string {
		payer, payee, amount, end := 1+draw.IntN(accounts), 1+draw.IntN(accounts), 1+draw.IntN(50), "COMMIT"
		if draw.IntN(20) == 0 {
			end = "ROLLBACK"
		}
		return []string{
			"BEGIN",
			fmt.Sprintf("UPDATE accounts SET balance = balance - %d WHERE id = %d", amount, payer),
			fmt.Sprintf("INSERT INTO ledger VALUES (%d, %d, %d)", payer, payee, amount),
			fmt.Sprintf("UPDATE accounts SET balance = balance + %d WHERE id = %d", amount, payee),
			end,
		}
	})
}

// audit checks the lake's total and returns the snapshot that it checked.
func (b bank) audit(t *testing.T, n *node) int64 {
	t.Helper()
	copied, err := readTable(n.warehouse, b.name, "accounts")
	require.NoError(t, err)
	total, place := 0, slices.Index(copied.Columns, "balance")
	for _, row := range copied.Rows {
		balance, err := strconv.Atoi(*row[place])
		require.NoError(t, err)
		total += balance
	}
	require.Equal(t, [2]int{accounts, accounts * openingBalance}, [2]int{len(copied.Rows), total}, "the accounts and money of snapshot %d", copied.Snapshot)
	return copied.Snapshot
}

// awaitCommit audits every snapshot that it sees until there is a new one.
func (b bank) awaitCommit(t *testing.T, p *process) {
	t.Helper()
	before := b.audit(t, p.node)
	p.await(t, func() error {
		if b.audit(t, p.node) == before {
			return errors.New("nothing was committed")
		}
		return nil
	})
}

// plantWitness adds a row that is in no binlog. It reaches the lake only if
// the table is read again, which must not pass for recovery.
func (b bank) plantWitness(t *testing.T) (remove func()) {
	t.Helper()
	b.run(t, "SET sql_log_bin = 0; INSERT INTO ledger VALUES (0, 0, 0)")
	return func() { b.run(t, "SET sql_log_bin = 0; DELETE FROM ledger WHERE payer = 0") }
}
