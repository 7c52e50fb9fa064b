package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func startPair(t *testing.T) (primary, replica *server) {
	t.Helper()
	primary, replica = startServer(t), startServer(t, "--server-id=2")
	replica.follow(t, primary)
	return primary, replica
}

func (s *server) follow(t *testing.T, primary *server) {
	t.Helper()
	s.script(t, "mysql", fmt.Sprintf(`SET GLOBAL read_only = ON;
		CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT = %s, SOURCE_USER = 'root', SOURCE_AUTO_POSITION = 1;
		START REPLICA`, port(primary.Addr)))
}

func (s *server) executed(t *testing.T) string {
	t.Helper()
	return s.value(t, "SELECT REPLACE(@@gtid_executed, '\\n', '')")
}

func (s *server) awaitLevelWith(t *testing.T, primary *server) {
	t.Helper()
	require.Zero(t, s.number(t, fmt.Sprintf("SELECT WAIT_FOR_EXECUTED_GTID_SET('%s', %d)", primary.executed(t), int(patience.Seconds()))))
}

func (s *server) promote(t *testing.T) {
	t.Helper()
	s.script(t, "mysql", "STOP REPLICA; RESET REPLICA ALL; SET GLOBAL read_only = OFF")
}

func (b bank) on(s *server) bank { return bank{database{s, b.name}} }

// transferUntilCommit returns when the node has committed some of the transfers that it makes.
func (b bank) transferUntilCommit(t *testing.T, p *process) {
	t.Helper()
	stop := b.keepTransferring(t)
	b.awaitCommit(t, p)
	stop()
}

// abandonment returns the line that a refusal says to add to the source.
func abandonment(t *testing.T, refusal string) string {
	t.Helper()
	advice := regexp.MustCompile("`(abandon_position: .*?)`").FindStringSubmatch(refusal)
	require.NotNil(t, advice, refusal)
	return advice[1]
}

func TestFailoverByGTID(t *testing.T) {
	t.Parallel()
	first, second := startPair(t)
	b := openBank(t, first)
	n := newNode(t, b.database, settings{chunkRows: 500, sourceKeys: []string{"failover: [" + second.Addr + "]"}})
	n.catchUp(t)
	second.awaitLevelWith(t, first)
	b.plantWitness(t)
	removeWitness := b.on(second).plantWitness(t)
	p := n.start(t)
	b.transferUntilCommit(t, p)

	// A planned switch. The old primary stays up, and hears of no later change.
	first.script(t, "mysql", "SET GLOBAL read_only = ON")
	second.awaitLevelWith(t, first)
	second.promote(t)
	b.on(second).transferUntilCommit(t, p)
	removeWitness()
	p.awaitEqual(t, b.on(second).database)

	// A crash, while the replica is ahead of the lake.
	first.follow(t, second)
	b.on(second).transferUntilCommit(t, p)
	require.NoError(t, p.command.Process.Signal(syscall.SIGSTOP))
	b.on(second).run(t, "INSERT INTO ledger "+series(20_000)+" i, i, 0 FROM n")
	first.awaitLevelWith(t, second)
	second.Stop()
	require.NoError(t, p.command.Process.Signal(syscall.SIGCONT))
	first.promote(t)
	b.transferUntilCommit(t, p)
	b.run(t, "SET sql_log_bin = 0; DELETE FROM ledger WHERE payer = 0")
	p.awaitEqual(t, b.database)
	b.auditHistory(t, n)
}

func TestServerThatLacksTransactionsIsRefused(t *testing.T) {
	t.Parallel()
	primary, replica := startPair(t)
	d := primary.createDatabase(t, oneTable)
	survivor := database{replica, d.name}
	replica.awaitLevelWith(t, primary)
	replica.promote(t)
	d.run(t, "INSERT INTO notes VALUES (2, 'never replicated')")
	config := settings{sourceKeys: []string{"failover: [" + replica.Addr + "]"}}
	n := newNode(t, d, config)
	p := n.start(t)
	p.awaitEqual(t, d)

	primary.Stop()
	survivor.run(t, "INSERT INTO notes VALUES (3, 'after the split')")
	refusal := p.awaitStatus(t, func(s pipelineStatus) bool {
		return regexp.MustCompile(replica.Addr + " lacks transactions").MatchString(s.Problem)
	}).Problem
	assert.Equal(t, []string{"1", "2"}, n.read(t, d, "notes").lines("id"))
	assert.Zero(t, p.stop(t, syscall.SIGTERM))

	config.sourceKeys = append(config.sourceKeys, abandonment(t, refusal))
	n.configure(t, d, config)
	n.catchUp(t)
	requireEqual(t, survivor, n)

	// Left in the file, the key gives up no later position.
	survivor.run(t, "INSERT INTO notes VALUES (4, 'later')")
	assert.Empty(t, survivor.fetchedDuring(t, n.catchUp))
	requireEqual(t, survivor, n)
}

func TestReadsGoToTheReplica(t *testing.T) {
	t.Parallel()
	primary, replica := startPair(t)
	d := primary.createDatabase(t, "CREATE TABLE stock (id INT PRIMARY KEY, count INT); INSERT INTO stock "+series(500)+" i, 0 FROM n")
	replica.awaitLevelWith(t, primary)
	// Rows that were read from the replica as it is now would be older than the start of the stream.
	replica.script(t, "mysql", "STOP REPLICA SQL_THREAD")
	d.run(t, "UPDATE stock SET count = 1")
	n := newNode(t, d, settings{sourceKeys: []string{"reread: {replica: " + replica.Addr + "}"}})

	assert.Empty(t, d.fetchedDuring(t, func(t *testing.T) {
		p := n.start(t)
		p.await(t, func() error {
			if replica.number(t, "SELECT COUNT(*) FROM performance_schema.processlist WHERE info LIKE 'SELECT WAIT_FOR%'") == 0 {
				return fmt.Errorf("nothing waits for %s", replica.Addr)
			}
			return nil
		})
		replica.script(t, "mysql", "START REPLICA")
		p.awaitCondition(t, "stock", "live")
	}))
	requireEqual(t, d, n)
}

func TestPurgedBinlogs(t *testing.T) {
	t.Parallel()
	for name, options := range map[string][]string{"by GTID": nil, "by position": withoutGTIDs} {
		t.Run(name, func(t *testing.T) {
			s := startServer(t, options...)
			d := s.createDatabase(t, oneTable+"CREATE TABLE gone (id INT); INSERT INTO gone VALUES (1)")
			n := newNode(t, d, settings{})
			n.catchUp(t)
			d.run(t, `ALTER TABLE notes ADD added INT DEFAULT 7 FIRST; INSERT INTO notes VALUES (8, 2, 'two'); DELETE FROM notes WHERE id = 1;
				DROP TABLE gone; CREATE TABLE fresh (id INT); INSERT INTO fresh VALUES (1), (1)`)
			s.purgeBinlogs(t)
			d.run(t, "INSERT INTO notes VALUES (9, 3, 'three')")

			ran := n.try(t, "run", "--until-caught-up")
			require.Zero(t, ran.code, ran.stderr)
			assert.Contains(t, ran.stderr, "has purged binlogs")
			requireEqual(t, d, n)
			requireDroppedAreEmpty(t, d, n)
			assert.Empty(t, d.fetchedDuring(t, n.catchUp))
		})
	}
}

var withoutGTIDs = []string{"--gtid-mode=OFF", "--enforce-gtid-consistency=OFF"}

func TestChangedServerIsNoticedWithoutGTIDs(t *testing.T) {
	t.Parallel()
	s := startServer(t, withoutGTIDs...)
	d := s.createDatabase(t, oneTable)
	n := newNode(t, d, settings{})
	refusedThenAbandoned := func(cause string) {
		// The binlog is longer than it was, so the old position exists.
		d.run(t, "INSERT INTO notes SELECT MAX(id) + 1, REPEAT('x', 9000) FROM notes")
		refusal := n.fail(t, "run", "--until-caught-up")
		assert.Contains(t, refusal, cause)
		require.Error(t, difference(t, d, n.warehouse))
		n.configure(t, d, settings{sourceKeys: []string{abandonment(t, refusal)}})
		n.catchUp(t)
		requireEqual(t, d, n)
	}
	n.catchUp(t)

	// A file is told from its namesake by the second in which it was begun.
	d.run(t, "DO SLEEP(1); RESET BINARY LOGS AND GTIDS")
	refusedThenAbandoned("the server was reset, restored or replaced")

	s.shutDown(t)
	require.NoError(t, os.Remove(filepath.Join(s.dir, "data", "auto.cnf")))
	s.restart(t)
	refusedThenAbandoned("is not the server whose binlog Weir was reading")
}
