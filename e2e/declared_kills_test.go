package e2e

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// MySQL enforces the same constraints, so any letter or hold is a false alarm.
func TestContractsThatTheSourceKeepsAreNeverBroken(t *testing.T) {
	t.Parallel()
	const rows = 200
	d := sharedServer(t).createDatabase(t, `CREATE TABLE people (id INT PRIMARY KEY);
		CREATE TABLE buys (id INT PRIMARY KEY, person INT, code INT UNIQUE, FOREIGN KEY (person) REFERENCES people (id));
		INSERT INTO people `+series(rows)+` i FROM n; INSERT INTO buys SELECT id, id, id FROM people`)
	config := withSteps(`match: DB.buys, contract: {rules: [{unique: [code], action: quarantine}, {reference: {columns: [person], table: DB.people, to: [id]}, action: hold}]}`)
	config.chunkRows, config.sourceKeys = 20, []string{"reread: {rows_per_second: 300}"}
	n, writer := newNode(t, d, config), dice{seeded(t)}
	stopWriting := d.keepWriting(t, func() []string {
		id := func() int { return 1 + writer.IntN(rows+20) }
		person, gone := id(), id()
		return []string{
			"BEGIN", fmt.Sprintf("INSERT IGNORE INTO people VALUES (%d)", person), fmt.Sprintf("REPLACE INTO buys VALUES (%d, %d, %d)", id(), person, id()),
			fmt.Sprintf("UPDATE IGNORE buys SET code = %d WHERE id = %d", id(), id()),
			fmt.Sprintf("DELETE FROM buys WHERE person = %d", gone), fmt.Sprintf("DELETE FROM people WHERE id = %d", gone), "COMMIT",
		}
	})
	for run := range quickOrLong(3, 30) {
		if run%3 > 0 {
			n.succeed(t, "table", "resync", d.name+[]string{".people", ".buys"}[run%3-1])
		}
		p := n.start(t)
		p.awaitCondition(t, "buys", "live")
		for range 2 {
			p.awaitCommitTo(t, d, "buys")
		}
		p.stop(t, syscall.SIGKILL)
	}
	stopWriting()
	n.catchUp(t)
	require.Empty(t, decided(n.log(t), "contract_breached"))
	require.Empty(t, n.letters(t))
	requireEqual(t, d, n)
}
