package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"
)

// nodeFault takes out one node at a time, and returns when it has brought that back.
// It reports whether it has bitten.
type nodeFault struct {
	name   string
	inject func(c *chaos, t *testing.T, d dice) (bit bool)
}

var (
	stopAtCommit = nodeFault{"SIGSTOP at a commit", func(c *chaos, t *testing.T, d dice) bool {
		pipeline := d.text("bank", "events")
		return c.freezeAt(t, func(s statement) bool { return s.appendsTo(pipeline) })
	}}
	stopAtPublish = nodeFault{"SIGSTOP at a publish", func(c *chaos, t *testing.T, d dice) bool {
		table := d.text("", eventsTable) // The bank's tables share a transaction.
		return c.freezeAt(t, func(s statement) bool { return s.begins && s.table == table })
	}}
	// The catalog then holds locks for the stopped node.
	stopInPublish = nodeFault{"SIGSTOP within a publish", func(c *chaos, t *testing.T, _ dice) bool {
		return c.freezeAt(t, func(s statement) bool { return s.ends && !s.begins })
	}}

	quickNodeFaults = []nodeFault{
		stopAtCommit, stopAtPublish, {"kill -9 and a lost disk", (*chaos).loseDisk}, {"partition", (*chaos).isolate}, {"drain", (*chaos).drain},
	}
	allNodeFaults = append([]nodeFault{
		stopInPublish, {"SIGSTOP", (*chaos).freeze}, {"kill -9 past a takeover", (*chaos).kill}, {"kill -9 and a restart at once", (*chaos).crash},
		{"one-way partition", (*chaos).mute}, {"rolling restart", (*chaos).restartAll},
	}, quickNodeFaults...)
)

// victim is the leader, or the owner of a pipeline.
func (c *chaos) victim(t *testing.T, d dice) (*member, clusterStatus) {
	t.Helper()
	pipeline := d.text("bank", "bank", "events", "steered", "")
	var m *member
	status := c.waitForStatus(t, func(s clusterStatus) bool {
		if m = c.member(s.Leader); pipeline != "" {
			m = c.member(s.task(pipeline, 0).Node)
		}
		return m != nil && m.running()
	})
	return m, status
}

// outlast returns once the other nodes do all the work. It reports whether that took a takeover or an election.
func (c *chaos) outlast(t *testing.T, m *member, before clusterStatus) bool {
	t.Helper()
	c.note("waiting for the others to take over from " + m.name)
	c.waitForStatus(t, func(s clusterStatus) bool { return s.Leader != m.name && len(s.tasksOn(m)) == 0 })
	c.waitForPublications(t, c.others(m))
	return before.Leader == m.name || len(before.tasksOn(m)) > 0
}

func (c *chaos) kill(t *testing.T, d dice) bool {
	m, before := c.victim(t, d)
	c.end(t, m, syscall.SIGKILL)
	defer c.revive(t, m)
	return c.outlast(t, m, before)
}

func (c *chaos) crash(t *testing.T, d dice) bool {
	m, _ := c.victim(t, d)
	c.end(t, m, syscall.SIGKILL)
	c.revive(t, m)
	return true
}

func (c *chaos) loseDisk(t *testing.T, d dice) bool {
	m, before := c.victim(t, d)
	c.end(t, m, syscall.SIGKILL)
	if m.loseDisk(t); d.oneIn(2) {
		c.outlast(t, m, before)
	}
	c.revive(t, m)
	c.waitForStatus(t, func(s clusterStatus) bool {
		return len(s.Nodes) == len(c.members) && s.node(m.name).ID != before.node(m.name).ID
	})
	return true
}

func (c *chaos) freeze(t *testing.T, d dice) bool {
	m, before := c.victim(t, d)
	m.freeze(t)
	defer m.thaw(t)
	return c.outlast(t, m, before)
}

// freezeAt stops the node that next sends such a statement, which reaches the catalog only after the takeover.
func (c *chaos) freezeAt(t *testing.T, moment func(statement) bool) bool {
	before := c.waitForStatus(t, func(clusterStatus) bool { return true })
	held := c.lake.tap.set(true, moment)
	c.wait(t, func() error { return expect(isClosed(held.sprung), "no node has come to that moment") })
	m, table := c.member(held.caught.node), held.caught.table
	m.freeze(t)
	commits := c.lake.tap.commitsTo(table, c.others(m))
	bit := c.outlast(t, m, before)
	if table != "" && !strings.HasPrefix(table, "weir.task") { // A rescaling may have ended that task.
		c.wait(t, func() error {
			return expect(c.lake.tap.commitsTo(table, c.others(m)) > commits, "no other node writes "+table)
		})
	}
	c.lake.tap.release(held)
	m.thaw(t)
	return bit
}

// isolate leaves the node the lake, so it works on until it is fenced.
func (c *chaos) isolate(t *testing.T, d dice) bool {
	m, before := c.victim(t, d)
	lift := shut(d.oneIn(2), c.network.between(m, c.others(m)...)...)
	bit := c.outlast(t, m, before)
	return lift() && bit
}

// mute lets the others call the node, which cannot call them.
func (c *chaos) mute(t *testing.T, d dice) bool {
	m, before := c.victim(t, d)
	lift := shut(d.oneIn(2), c.network.calls(m, c.others(m)...)...)
	bit := c.outlast(t, m, before)
	return lift() && bit
}

func (c *chaos) drain(t *testing.T, d dice) bool {
	m, before := c.victim(t, d)
	asked := pick(d, c.members)
	ask := func(what string) {
		c.wait(t, func() error {
			return asked.call(t.Context(), http.MethodPost, fmt.Sprintf("/v1/cluster/nodes/%s/%s", m.name, what), settingsMap{}, nil)
		})
	}
	ask("drain")
	c.waitForStatus(t, func(s clusterStatus) bool { return s.node(m.name).State == "drained" && len(s.tasksOn(m)) == 0 })
	ask("join")
	return len(before.tasksOn(m)) > 0
}

func (c *chaos) restartAll(t *testing.T, d dice) bool {
	for _, i := range d.Perm(len(c.members)) {
		c.end(t, c.members[i], syscall.SIGTERM)
		c.revive(t, c.members[i])
		c.waitUntilWhole(t)
	}
	return true
}
