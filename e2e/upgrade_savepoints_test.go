package e2e

import (
	"encoding/json"
	"fmt"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type shownSavepoint struct {
	Name, Version, Tag string
	Checkpoint         int
	Replayable         bool
	Tables             []struct {
		Snapshot int64 `json:",string"`
	}
}

func (n *node) savepoint(t *testing.T, verb, name string) (saved shownSavepoint) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(n.succeed(t, "savepoint", verb, name, "--json")), &saved))
	return saved
}

func TestUpgradeSavepointOutlastsRetentionAndItsCluster(t *testing.T) {
	t.Parallel()
	d := sharedServer(t).createDatabase(t, someItems)
	forgetful := func(logic int, warehouse string) settings {
		s := labelled(logic)
		s.warehouse, s.pipelineKeys = warehouse, append(s.pipelineKeys, "maintenance: {snapshot_retention: 1s, journal_retention: 1s}")
		return s
	}
	n := newNode(t, d, forgetful(1, ""))
	n.catchUp(t)
	removeWitness := plantWitness(t, d, "items", "0, ''")
	// awaitExpiry changes rows until a snapshot has gone, and the journal before a checkpoint.
	awaitExpiry := func(p *process, snapshot int64, checkpoint int) {
		p.await(t, func() error {
			d.run(t, "UPDATE items SET qty = qty + 1 WHERE id BETWEEN 1 AND 5")
			p.node.succeed(t, "table", "compact")
			if p.node.try(t, "table", "scan", d.name+".items", "--snapshot", fmt.Sprint(snapshot)).code == 0 {
				return fmt.Errorf("snapshot %d has not expired", snapshot)
			}
			log := p.node.log(t)
			return expect(log[len(log)-1].Kept.Journal >= checkpoint, "the journal has not expired")
		})
	}

	p := n.start(t)
	d.run(t, "UPDATE items SET qty = 0 WHERE id = 20")
	p.awaitMade(t, d, oracle{"items", allLabelled(1).columns, allLabelled(1).query + " WHERE id > 0"})
	saved := n.savepoint(t, "create", "good")
	require.Len(t, saved.Tables, 1)
	then := n.read(t, d, "items").lines("id", "qty", "logic")
	assert.Contains(t, n.fail(t, "savepoint", "create", "good"), "already")

	n.configure(t, d, forgetful(2, ""))
	n.succeed(t, "savepoint", "delete", n.apply(t, "--trial=0").Savepoint)
	d.run(t, "UPDATE items SET code = 'later' WHERE id > 10; DELETE FROM items WHERE id = 7")
	p.await(t, func() error { return expect(len(n.read(t, d, "items").Rows) == 19, "the change is not published") })
	awaitExpiry(p, n.currentSnapshot(t, d, "items"), saved.Checkpoint)
	assert.Equal(t, then, n.readAt(t, d, "items", saved.Tables[0].Snapshot).lines("id", "qty", "logic"))
	p.stop(t, syscall.SIGKILL)

	moved := newNode(t, d, forgetful(2, n.warehouse))
	assert.Equal(t, saved, moved.savepoint(t, "show", "good"))
	restored := moved.switchVersion(t, "savepoint", "restore", "good")
	assert.Equal(t, []any{saved.Version, []string{d.name + ".items"}}, []any{restored.To, restored.Replayed})
	d.run(t, "INSERT INTO items VALUES (21, 21, 'moved')")
	moved.catchUp(t)
	removeWitness()
	requireMade(t, d, moved, allLabelled(1))
	assert.Equal(t, []string{saved.Version}, moved.read(t, d, "items").distinct("_weir_version"))

	moved.succeed(t, "savepoint", "delete", "good")
	assert.Contains(t, moved.fail(t, "savepoint", "restore", "good"), "no savepoint")
	p = moved.start(t)
	p.awaitState(t, "running")
	awaitExpiry(p, saved.Tables[0].Snapshot, restored.Checkpoint)
	p.awaitMade(t, d, allLabelled(1))
}
