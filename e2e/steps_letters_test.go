package e2e

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestUpgradeDeadLettersAreMadeOnceUnderKills(t *testing.T) {
	t.Parallel()
	// Each bad value is written once, and noted in a table that is not followed.
	const rows = 600
	d := sharedServer(t).createDatabase(t, `CREATE TABLE readings (id INT PRIMARY KEY, value VARCHAR(20)); CREATE TABLE bad (value VARCHAR(20));
		INSERT INTO readings `+series(rows)+` i, IF(i % 7, i, CONCAT('first', i)) FROM n; INSERT INTO bad SELECT value FROM readings WHERE id % 7 = 0`)
	config := withSteps("match: DB.readings, steps: [cast: {value: int}]")
	config.tables, config.chunkRows, config.sourceKeys = []string{"readings"}, 50, []string{"reread: {rows_per_second: 300}"}
	n, draw := newNode(t, d, config), dice{seeded(t)}

	p := n.start(t)
	p.awaitStatus(t, func(s pipelineStatus) bool {
		return s.table("readings").Read.Rows >= rows/3 || s.table("readings").Condition == "live"
	})
	p.stop(t, syscall.SIGKILL)
	n.catchUp(t)

	writes, writer := 0, dice{seeded(t)}
	stopWriting := d.keepWriting(t, func() []string {
		writes++
		value, note := fmt.Sprint(writes), "DO 0"
		if writer.oneIn(3) {
			value = "late" + value
			note = "INSERT INTO bad VALUES ('" + value + "')"
		}
		return []string{
			"BEGIN", fmt.Sprintf("INSERT INTO readings VALUES (%d, '%s') ON DUPLICATE KEY UPDATE value = '%[2]s'", 1+writer.IntN(2*rows), value), note,
			fmt.Sprintf("DELETE FROM readings WHERE id = %d", 1+writer.IntN(8*rows)), writer.text("COMMIT", "COMMIT", "COMMIT", "ROLLBACK"),
		}
	})
	for run := range quickOrLong(3, 60) {
		p := n.start(t)
		if run%3 != 2 {
			p.awaitCommitTo(t, d, "readings")
		}
		time.Sleep(time.Duration(draw.IntN(400)) * time.Millisecond) // Any moment must do.
		if p.stop(t, syscall.SIGKILL); draw.oneIn(3) && n.hasDisk() {
			n.loseDisk(t)
		}
	}
	stopWriting()
	n.catchUp(t)

	requireMade(t, d, n, oracle{"readings", "id int, value int", "SELECT * FROM DB.readings WHERE value REGEXP '^[0-9]+$'"})
	want := d.lines(t, "SELECT 'readings step 1 value', value FROM DB.bad")
	require.Greater(t, len(want), rows/7, "no change failed")
	require.NoError(t, linesDifference(want, n.deadLetters(t, "value")))
	counted := 0
	for _, checkpoint := range n.log(t) {
		counted += checkpoint.Inputs[d.name+".readings"].DeadLetters
	}
	assert.Equal(t, len(want), counted, "the log's count")
}
