package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestLakeStoresAndCatalogs(t *testing.T) {
	for name, start := range farLakes() {
		t.Run(name, func(t *testing.T) {
			l := start(t)
			t.Run("ingest", func(t *testing.T) { ingestInto(t, l) })
			t.Run("maintain", func(t *testing.T) { maintainIn(t, l) })
			t.Run("contract", func(t *testing.T) {
				command := exec.CommandContext(t.Context(), "go", "test", "-count=1", "-run=^Test(Store|Catalog)", "../lake/internal/contract")
				command.Env = append(os.Environ(), "WEIR_CONTRACT="+asJSON(t, l.contract))
				said, err := command.CombinedOutput()
				require.NoError(t, err, "%s", said)
			})
		})
	}
}

func ingestInto(t *testing.T, l farLake) {
	d := sharedServer(t).createDatabase(t, fmt.Sprintf(`CREATE TABLE orders (id INT PRIMARY KEY, note VARCHAR(20)); CREATE TABLE visits (page INT);
		INSERT INTO orders %s i, CONCAT('note ', i) FROM n; INSERT INTO visits VALUES (1), (1), (2)`, series(500)))
	n := l.newNode(t, d, settings{})
	status, err := n.status(t)
	require.NoError(t, err)
	assert.Equal(t, "stopped", status.State)
	assert.Contains(t, n.succeed(t, "check"), "it lists 0 tables, and refuses a stale commit")
	assert.Contains(t, n.succeed(t, "check"), "it lists 0 tables", "the first check left its table")
	n.catchUp(t)

	// A clean stop lets another cluster in at once, and its index is built from the store.
	n.loseDisk(t)
	d.run(t, `UPDATE orders SET note = NULL WHERE id % 7 = 0; DELETE FROM orders WHERE id % 5 = 0; DELETE FROM visits WHERE page = 1 LIMIT 1;
		ALTER TABLE orders ADD COLUMN size INT DEFAULT 3; INSERT INTO orders VALUES (1000, 'é', 4); CREATE TABLE later (id INT PRIMARY KEY); INSERT INTO later VALUES (1)`)
	n.succeed(t, "table", "resync", d.name+".visits")
	n.catchUp(t)
	l.requireEqual(t, d)
	n.succeed(t, "table", "verify")
	assert.Contains(t, n.succeed(t, "table", "scan", d.name+".orders", "--filter", "id = 1000"), "é")
}

func TestLakeKillsOnMinIOAndPostgreSQL(t *testing.T) {
	const kills = 12
	l := minioAndPostgreSQL(t)
	b := openBank(t, sharedServer(t))
	n := l.newNode(t, b.database, settings{chunkRows: 500, commitInterval: "400ms", pipelineKeys: []string{"takeover_after: 3s"}})
	stopTransfers := b.keepTransferring(t)
	n.catchUp(t)
	removeWitness := b.plantWitness(t)

	draw := seeded(t)
	for run := range kills {
		before, err := n.status(t)
		require.NoError(t, err)
		p := n.start(t)
		if run%3 != 2 { // The third is killed while it recovers.
			p.awaitStatus(t, func(s pipelineStatus) bool { return s.Epoch > before.Epoch && s.Checkpoint > before.Checkpoint+1 })
		}
		time.Sleep(time.Duration(20+draw.IntN(600)) * time.Millisecond) // Any moment must do.
		p.stop(t, syscall.SIGKILL)
		rows, total := l.read(t, b.database, "--only=accounts")["accounts"], 0
		for _, row := range rows {
			balance, err := strconv.Atoi(strings.Fields(row)[1])
			require.NoError(t, err)
			total += balance
		}
		require.Equal(t, [2]int{accounts, accounts * openingBalance}, [2]int{len(rows), total})
		if run == 0 || draw.IntN(3) == 0 {
			n.loseDisk(t)
		}
	}
	stopTransfers()
	n.succeed(t, "run", "--until-caught-up", "--take-over")
	removeWitness()
	l.requireEqual(t, b.database)
	t.Logf("%d kills, %d transfers", kills, b.server.number(t, "SELECT COUNT(*) FROM "+b.name+".ledger"))
}

func TestLakeTakeoverInAnObjectStore(t *testing.T) {
	l := inS3(startMinIO(t)).withSQLite(t)
	d := sharedServer(t).createDatabase(t, "CREATE TABLE notes (id INT PRIMARY KEY); INSERT INTO notes VALUES (1)")
	crash := func(n *node) {
		p := n.start(t)
		p.awaitReady(t)
		p.awaitState(t, "running")
		p.stop(t, syscall.SIGKILL)
	}
	first, second := l.newNode(t, d, settings{}), l.newNode(t, d, settings{})
	crash(first)
	first.catchUp(t) // The same cluster does not wait.
	crash(first)
	assert.Contains(t, second.fail(t, "run", "--until-caught-up"), "or has crashed; stop that node, wait for its takeover_after to pass, or run this one with --take-over")
	second.succeed(t, "run", "--until-caught-up", "--take-over")

	brief := l.newNode(t, d, settings{pipelineKeys: []string{"takeover_after: 2s"}})
	crash(brief)
	await(t, func() error {
		if status, err := brief.status(t); err != nil || status.State != "stopped" {
			return fmt.Errorf("a crashed node is %s (%w)", status.State, err)
		}
		return nil
	})
	d.run(t, "INSERT INTO notes VALUES (2)")
	p := first.start(t)
	p.awaitReady(t)
	p.awaitState(t, "running")
	assert.Zero(t, p.stop(t, syscall.SIGTERM))
	assert.Contains(t, p.output(t), "let its lease run out")
	first.catchUp(t)
	l.requireEqual(t, d)
}

func TestEnginesAttachToTheEmbeddedCatalog(t *testing.T) {
	t.Parallel()
	d := sharedServer(t).createDatabase(t, "CREATE TABLE `é a+b` (id INT PRIMARY KEY); INSERT INTO `é a+b` VALUES (1), (2)")
	n := newNode(t, d, settings{})
	n.catchUp(t)
	p := n.start(t)
	p.awaitReady(t)
	farLake{pyiceberg: settingsMap{"type": "rest", "uri": "http://" + n.address + "/iceberg"}}.requireEqual(t, d, "--refuse-writes")
}
