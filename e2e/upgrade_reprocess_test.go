package e2e

import (
	"errors"
	"fmt"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestUpgradeReprocessShowsNoHalfState(t *testing.T) {
	t.Parallel()
	// The journal has all the rows of a table that was created under the pipeline, and not those that were read.
	for way, journalled := range map[string]bool{"from the journal": true, "by a re-read": false} {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			reprocessUnderLoad(t, journalled)
		})
	}
}

func reprocessUnderLoad(t *testing.T, journalled bool) {
	logic := func(factor int) settings {
		s := withSteps(fmt.Sprintf(`match: DB.accounts, steps: [compute: {logic: "%d", scaled: "balance * %[1]d"}]`, factor))
		s.chunkRows, s.sourceKeys = 200, []string{"reread: {rows_per_second: 2000}"} // So that a read takes several commits.
		return s
	}
	b := openBank(t, sharedServer(t))
	n := newNode(t, b.database, logic(1))
	if journalled {
		b.run(t, "DROP TABLE accounts")
		n.catchUp(t)
		b.run(t, fmt.Sprintf("CREATE TABLE accounts (id INT PRIMARY KEY, balance BIGINT NOT NULL); INSERT INTO accounts %s i, %d FROM n", series(accounts), openingBalance))
	}
	n.catchUp(t)
	if journalled {
		defer plantWitness(t, b.database, "accounts", "0")()
	}
	p, stopTransfers := n.start(t), b.keepTransferring(t)
	b.awaitCommit(t, p)
	last := n.currentSnapshot(t, b.database, "accounts")

	n.configure(t, b.database, logic(2))
	applied := n.apply(t, "--reprocess", "--trial=0")
	if journalled {
		assert.Equal(t, []string{b.name + ".accounts"}, applied.Replayed)
		assert.Empty(t, applied.Reread)
	} else {
		assert.Empty(t, applied.Replayed)
		assert.Len(t, applied.Reread, 1)
	}
	p.await(t, func() error {
		if copied, err := readTable(n.warehouse, b.name, "accounts"); err != nil || !slices.Contains(copied.distinct("logic"), "2") {
			return errors.Join(err, errors.New("no row is of the new version"))
		}
		return nil
	})
	stopTransfers()
	p.stop(t, syscall.SIGKILL)
	n.catchUp(t)
	requireMade(t, b.database, n, oracle{"accounts", "id int, balance long, logic long, scaled long", "SELECT *, 2, balance * 2 FROM DB.accounts WHERE id > 0"})

	history := n.read(t, b.database, "accounts").History
	var shown []string
	for _, snapshot := range history[slices.Index(history, last):] {
		b.auditSnapshot(t, n, snapshot)
		makers := slices.Compact(n.readAt(t, b.database, "accounts", snapshot).lines("logic", "_weir_version"))
		require.Len(t, makers, 1, "snapshot %d has rows of two versions", snapshot)
		if shown = append(shown, makers[0]); !*long && makers[0] == "2 "+applied.To {
			break
		}
	}
	assert.Equal(t, []string{"1 " + applied.From, "2 " + applied.To}, slices.Compact(shown))
}
