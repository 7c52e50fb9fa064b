package e2e

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestKillsLoseAndDoubleNothing(t *testing.T) {
	t.Parallel()
	kills := 6
	if *long {
		kills = 100
	}
	killRepeatedly(t, openBank(t, sharedServer(t)), kills)
}

func TestWithoutGTIDs(t *testing.T) {
	t.Parallel()
	// Small files, so that positions cross from one to the next all the time.
	s := startServer(t, append([]string{"--max-binlog-size=65536"}, withoutGTIDs...)...)
	b := openBank(t, s)
	s.purgeBinlogs(t)
	killRepeatedly(t, b, 3)
}

// killRepeatedly kills two runs in three while they stream, and the third while it recovers.
func killRepeatedly(t *testing.T, b bank, kills int) {
	n := newNode(t, b.database, settings{chunkRows: 500})
	stopTransfers := b.keepTransferring(t)
	n.catchUp(t)
	removeWitness := b.plantWitness(t)

	draw := seeded(t)
	for run := range kills {
		p := n.start(t)
		if run%3 != 2 {
			b.awaitCommit(t, p)
		}
		time.Sleep(time.Duration(20+draw.IntN(600)) * time.Millisecond) // Any moment must do.
		p.stop(t, syscall.SIGKILL)
		b.audit(t, n)
		if run == 0 || draw.IntN(3) == 0 {
			n.loseDisk(t)
		}
	}

	stopTransfers()
	n.catchUp(t)
	removeWitness()
	requireEqual(t, b.database, n)
	b.auditHistory(t, n)
	t.Logf("%d kills, %d transfers", kills, b.server.number(t, "SELECT COUNT(*) FROM "+b.name+".ledger"))
}

func TestKilledSnapshotResumes(t *testing.T) {
	t.Parallel()
	// Even rows hold a filler and are left alone, so the tap counts and stalls the snapshot but not the binlog.
	const rows, fillers = 40_000, 20_000
	d := sharedServer(t).createDatabase(t, fmt.Sprintf(`CREATE TABLE stock (id INT PRIMARY KEY, note VARCHAR(40), count INT);
		INSERT INTO stock %s i, IF(i %% 2, 'odd', '%s'), 0 FROM n`, series(rows), filler))
	draw := seeded(t)
	stopWriting := d.keepWriting(t, func() []string {
		odd := func() int { return 1 + 2*draw.IntN(fillers+100) }
		return []string{
			fmt.Sprintf("UPDATE stock SET count = count + 1 WHERE id = %d", odd()),
			fmt.Sprintf("UPDATE IGNORE stock SET id = %d WHERE id = %d", odd(), odd()),
			fmt.Sprintf("DELETE FROM stock WHERE id = %d", odd()),
			fmt.Sprintf("REPLACE INTO stock VALUES (%d, 'new', 0)", odd()),
		}
	})
	wire := newTap(t, d.server)
	wire.limit.Store(fillers * 7 / 10)
	n := newNode(t, d, settings{source: wire.source, chunkRows: 1000})

	p := n.start(t)
	midway := p.awaitStatus(t, func(s pipelineStatus) bool { return len(s.Tables) == 1 && s.Tables[0].Read.Rows >= rows/2 })
	p.awaitStatus(t, func(s pipelineStatus) bool { return s.Checkpoint > midway.Checkpoint })
	p.stop(t, syscall.SIGKILL)
	n.loseDisk(t)
	if copied, err := readTable(n.warehouse, d.name, "stock"); err == nil {
		assert.Zero(t, len(copied.Rows), "readers see half a snapshot") //nolint:testifylint // Empty would print every row.
	}

	wire.limit.Store(0)
	wire.fillers.Store(0)
	n.catchUp(t)
	assert.Positive(t, wire.fillers.Load(), "the snapshot was over before the kill")
	assert.Less(t, wire.fillers.Load(), int64(fillers*3/4), "the snapshot started over")
	stopWriting()
	n.catchUp(t)
	requireEqual(t, d, n)
}

func TestSIGTERMCommits(t *testing.T) {
	t.Parallel()
	d := startServer(t).createDatabase(t, "CREATE TABLE notes (id INT PRIMARY KEY); INSERT INTO notes VALUES (1)")
	wire := newTap(t, d.server)
	n := newNode(t, d, settings{source: wire.source, commitInterval: "10m"})
	n.catchUp(t)

	p := n.start(t)
	wire.awaitIdle(t, p)
	d.run(t, "INSERT INTO notes VALUES (2), (3); DELETE FROM notes WHERE id = 1")
	wire.awaitIdle(t, p)
	require.Error(t, difference(t, d, n.warehouse), "the changes were committed before their time")

	assert.Zero(t, p.stop(t, syscall.SIGTERM))
	requireEqual(t, d, n)
}

func TestMySQLRestartsUnderANode(t *testing.T) {
	t.Parallel()
	// The server is killed, so it must keep its own commits.
	s := startServer(t, "--innodb-flush-log-at-trx-commit=1", "--sync-binlog=1")
	b := openBank(t, s)
	n := newNode(t, b.database, settings{chunkRows: 500})
	n.catchUp(t)
	removeWitness := b.plantWitness(t)
	p := n.start(t)
	stopTransfers := b.keepTransferring(t)
	b.awaitCommit(t, p)
	stopTransfers()

	s.Stop()
	assert.Contains(t, p.awaitState(t, "retrying").Problem, s.Addr)
	s.restart(t)

	stopTransfers = b.keepTransferring(t)
	b.awaitCommit(t, p)
	stopTransfers()
	removeWitness()
	p.awaitEqual(t, b.database)
	p.awaitState(t, "running")
	b.auditHistory(t, n)
}

func TestTwoNodesOnOneLake(t *testing.T) {
	t.Parallel()
	b := openBank(t, sharedServer(t))
	first := newNode(t, b.database, settings{chunkRows: 500})
	second := newNode(t, b.database, settings{chunkRows: 500, warehouse: first.warehouse})
	first.catchUp(t)
	removeWitness := b.plantWitness(t)
	stopTransfers := b.keepTransferring(t)

	owner := first.start(t)
	b.awaitCommit(t, owner)
	before := owner.awaitState(t, "running")
	standby := second.start(t)
	standby.awaitState(t, "standby")
	for range 10 {
		b.awaitCommit(t, owner)
	}
	assert.Equal(t, before.Epoch, owner.awaitState(t, "running").Epoch, "the nodes fought")
	standby.awaitState(t, "standby")

	owner.stop(t, syscall.SIGKILL)
	b.awaitCommit(t, standby)
	assert.Equal(t, before.Epoch+1, standby.awaitState(t, "running").Epoch)

	// The old owner comes back with a disk that says it is in charge.
	first.start(t).awaitState(t, "standby")
	b.awaitCommit(t, standby)
	stopTransfers()
	removeWitness()
	standby.awaitEqual(t, b.database)
	b.auditHistory(t, first)
	assert.Equal(t, before.Epoch+1, standby.awaitState(t, "running").Epoch, "the nodes fought")
}
