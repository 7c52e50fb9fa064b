package e2e

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func (m *member) eventsState(t *testing.T) (state controlState) {
	t.Helper()
	await(t, func() error { return m.call(t.Context(), http.MethodGet, "/v1/pipelines/events", nil, &state) })
	return state
}

func (m *member) send(t *testing.T, name, pipeline string, base int) (done versionSwitch) {
	t.Helper()
	require.NoError(t, m.call(t.Context(), http.MethodPut, "/v1/pipelines/"+name, settingsMap{"yaml": "pipelines:\n" + pipeline, "base": base}, &done))
	return done
}

// loseQuorum leaves one node, and has that begin a new cluster which the others join.
func (c *cluster) loseQuorum(t *testing.T, survivor *member) {
	t.Helper()
	for _, m := range c.others(survivor) {
		m.kill(t)
		m.loseDisk(t)
	}
	survivor.kill(t)
	survivor.succeed(t, "cluster", "recover")
	c.start(t)
}

func (c *cluster) loseAllDisks(t *testing.T, options ...string) {
	t.Helper()
	for _, m := range c.members {
		m.kill(t)
		m.loseDisk(t)
	}
	for _, m := range c.members {
		m.start(t, options...)
	}
}

func TestClusterIsRecoveredFromOneNode(t *testing.T) {
	t.Parallel()
	f := newFeed(t)
	c := f.startCluster(t, clusterSettings{failoverAfter: "4s"}) // The command waits half of that for its peers.
	before, survivor := c.awaitWhole(t), c.members[1]
	survivor.stop(t)
	c.awaitWhole(t)
	assert.Contains(t, survivor.fail(t, "cluster", "recover"), "needs no recovery")
	survivor.start(t)
	assert.Equal(t, before.ID, c.awaitWhole(t).ID)

	c.loseQuorum(t, survivor)
	assert.NotEqual(t, before.ID, c.awaitWhole(t).ID)
	f.flows(t, c)
}

func TestClusterComesBackWithoutItsDisks(t *testing.T) {
	t.Parallel()
	f := newFeed(t)
	c := startCluster(t, clusterSettings{})
	created := c.members[0].send(t, "events", f.pipeline("100ms"), 0)
	f.flows(t, c)
	applied := c.members[1].send(t, "events", f.pipeline("150ms"), created.Checkpoint)

	c.loseAllDisks(t)
	f.flows(t, c)
	assert.Equal(t, controlState{Base: applied.Checkpoint, Version: applied.To}, c.members[2].eventsState(t))
}

// An object store cannot tell that the old owners are gone, so this takes the operator's word.
func TestClusterDisastersLoseAndDoubleNothing(t *testing.T) {
	needLong(t)
	c := startChaos(t, seeded(t), 0, "")
	c.loseQuorum(t, c.members[2])
	c.recover(t)
	c.loseAllDisks(t, "--take-over")
	c.recover(t)
	c.conclude(t)
}

func TestClusterRelievesAnOwnerWithoutALake(t *testing.T) {
	needLong(t)
	c := startChaos(t, seeded(t), 0, "")
	owner := c.owner(t, "bank", 0)
	lift := shut(false, &c.lake.toCatalog[owner.name].requests, &c.lake.toStore[owner.name].requests)
	c.waitForPublications(t, c.others(owner))
	require.True(t, lift())
	c.recover(t)
	c.conclude(t)
}

func TestClusterTakesUpAChangedFileOnly(t *testing.T) {
	t.Parallel()
	f := newFeed(t)
	c := f.startCluster(t, clusterSettings{})
	others := c.others(c.owner(t, "events", 0))
	changed, unchanged := others[0], others[1]
	first := unchanged.eventsState(t)
	restart := func(m *member) {
		m.stop(t)
		m.start(t)
		c.awaitWhole(t)
		m.process.awaitReady(t)
		// Orders are carried out in turn, so any that the start left has been when this one is.
		require.NoError(t, m.call(t.Context(), http.MethodPost, "/v1/pipelines/events/resume", settingsMap{}, nil))
	}

	changed.pipelines = f.pipeline("150ms")
	restart(changed)
	second := unchanged.eventsState(t)
	require.NotEqual(t, first.Version, second.Version)
	restart(unchanged)
	assert.Equal(t, second, changed.eventsState(t))

	sent := unchanged.send(t, "events", f.pipeline("200ms"), second.Base)
	restart(changed)
	restart(c.owner(t, "events", 0))
	assert.Equal(t, controlState{Base: sent.Checkpoint, Version: sent.To}, changed.eventsState(t))
	f.flows(t, c)
}
