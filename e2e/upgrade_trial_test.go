package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestUpgradeThatFailsItsTrialIsRolledBack(t *testing.T) {
	t.Parallel()
	casting := withSteps(`match: DB.items, steps: [cast: {code: int}, compute: {code: "string(code)", logic: "2"}]`)
	for _, failure := range []struct {
		name string
		next func(*testing.T, database) settings
		// sql runs once the version has taken over.
		sql, cause string
	}{
		{"dead letters", func(*testing.T, database) settings { return casting }, "UPDATE items SET code = 'bad' WHERE id BETWEEN 1 AND 5", "5 of 5 rows were dead letters"},
		{"a paused table", func(*testing.T, database) settings {
			return withSteps(`match: DB.items, steps: [compute: {logic: "size(spare)"}]`)
		}, "ALTER TABLE items DROP spare; UPDATE items SET qty = 0 WHERE id BETWEEN 1 AND 5", "it paused"},
		{"a refused login", func(t *testing.T, d database) settings {
			d.run(t, "SET sql_log_bin = 0; CREATE USER IF NOT EXISTS needs_password IDENTIFIED BY 'secret'; SET sql_log_bin = 1")
			s := labelled(2)
			s.source = "mysql: mysql://needs_password@" + d.server.Addr
			return s
		}, "DELETE FROM items WHERE id = 1", "it cannot commit"},
		{"a silent server", func(t *testing.T, _ database) settings {
			needLong(t)
			silent := listen(t)
			t.Cleanup(func() { _ = silent.Close() })
			s := labelled(2)
			s.source = "mysql: mysql://root@" + silent.Addr().String()
			return s
		}, "DELETE FROM items WHERE id = 1", "it has not committed for"},
	} {
		t.Run(failure.name, func(t *testing.T) {
			t.Parallel()
			d := sharedServer(t).createDatabase(t, someItems+"ALTER TABLE items ADD spare VARCHAR(8) NOT NULL DEFAULT 'ab'")
			n, next := newNode(t, d, labelled(1)), failure.next(t, d)
			n.catchUp(t)
			first, p := n.version(t), n.start(t)
			removeWitness := plantWitness(t, d, "items", "0, '0', ''")
			p.awaitState(t, "running")

			n.configure(t, d, next)
			waiting := n.startCommand(t, "pipeline", "apply", "--wait")
			p.await(t, func() error { return expect(len(switches(n.log(t))) > 0, "the version has not taken over") })
			d.run(t, failure.sql)
			assert.Contains(t, waiting().message(t), failure.cause)
			assert.Equal(t, first, n.version(t))

			d.run(t, "INSERT INTO items (id, qty, code) VALUES (21, 21, 'after')")
			p.await(t, func() error {
				return linesDifference(d.lines(t, "SELECT id, qty, code, 1, '"+first+"' FROM DB.items WHERE id > 0"),
					n.read(t, d, "items").lines("id", "qty", "code", "logic", "_weir_version"))
			})
			removeWitness()
			p.awaitCondition(t, "items", "live")
			rollbacks := decided(n.log(t), "rolled_back")
			require.Len(t, rollbacks, 1)
			assert.Contains(t, rollbacks[0], failure.cause)
		})
	}
}

func TestUpgradeThatPassesItsTrialStands(t *testing.T) {
	t.Parallel()
	d := sharedServer(t).createDatabase(t, someItems)
	n := newNode(t, d, labelled(1))
	n.catchUp(t)
	n.configure(t, d, withSteps(`match: DB.items, steps: [compute: {logic: "int(code)"}]`))
	// The source is idle, which is not a version's fault. With no node, the trial waits for one.
	waiting := n.startCommand(t, "pipeline", "apply", "--wait", "--trial=1s", "--max-dead-letters=0")
	await(t, func() error { return expect(len(switches(n.log(t))) > 0, "the version has not taken over") })
	p := n.start(t)
	result := waiting()
	require.Zero(t, result.code, result.stderr)

	d.run(t, "UPDATE items SET code = IF(id < 6, 'bad', id + 100)")
	p.awaitMade(t, d, oracle{"items", "id int, qty int, code string, logic long", "SELECT *, code FROM DB.items WHERE id >= 6"})
	d.run(t, "DELETE FROM items WHERE id = 20")
	p.awaitMade(t, d, oracle{"items", "id int, qty int, code string, logic long", "SELECT *, code FROM DB.items WHERE id >= 6"})
	assert.Len(t, n.deadLetters(t, "id"), 5)
	log := n.log(t)
	assert.Len(t, decided(log, "trial_passed"), 1)
	assert.Len(t, switches(log), 1)
}
