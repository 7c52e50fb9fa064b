package e2e

import (
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

const (
	eventsTable     = "app.events"
	eventPartitions = 4
	// Maintenance has to fall within a run.
	busyPipeline = `    commit_interval: 400ms
    maintenance: {snapshot_retention: 10s, journal_retention: 10s}
`
)

// chaos is a cluster under load, with proxies on all its ways and a reader that audits its lake.
// Its pipelines are bank, events and steered.
type chaos struct {
	*cluster
	lake     *faultyLake
	network  peerNetwork
	audit    *lakeAudit
	events   *kafkaTopic
	steered  *kafkaTopic
	ledger   string
	stopLoad func()
	leader   atomic.Pointer[member]
	// diary has the times of the faults, to be read beside the nodes' logs.
	diary *log.Logger
	// down is the member that is meant not to run, if any.
	down *member
	// lenient lets a fault go on when the reader objects.
	lenient bool
}

// startChaos may be given a faulty program to run, and is then lenient.
func startChaos(t *testing.T, draw *rand.Rand, workers int, program string) *chaos {
	t.Helper()
	needTools(t)
	c := &chaos{cluster: newCluster(t, clusterSettings{workers: workers, failoverAfter: "1s"}), lenient: program != ""}
	c.network, c.lake = c.proxyPeers(t), c.useFaultyLake(t)
	diary, err := os.Create(filepath.Join(c.dir, "faults.log"))
	require.NoError(t, err)
	t.Cleanup(func() { _ = diary.Close() })
	c.diary = log.New(diary, "", log.Ltime|log.Lmicroseconds|log.LUTC)

	b, broker := openBank(t, startServer(t)), kafkaFor(t)
	c.events, c.steered, c.ledger = broker.createTopic(t, eventPartitions), broker.createTopic(t, 1), b.name+".ledger"
	sources, stopTransfers := b.recordTransfers(t, rand.New(rand.NewPCG(draw.Uint64(), 0)))
	sends, stopSends := c.events.recordSends(t, eventPartitions, rand.New(rand.NewPCG(draw.Uint64(), 0)))
	sources[eventsTable], c.stopLoad = sends, func() { stopTransfers(); stopSends() }
	c.audit = c.lake.audit(t, sources)

	for _, m := range c.members {
		m.program = program
		m.pipelines = fmt.Sprintf("  - name: bank\n    source: {mysql: \"mysql://root@%s\", tables: [\"%s.*\"]}\n", b.server.Addr, b.name) +
			busyPipeline + c.eventsPipeline(1) + c.steered.steeredPipeline(0)
		m.start(t)
	}
	c.recover(t)
	return c
}

func (c *chaos) eventsPipeline(tasks int) string {
	return fmt.Sprintf("  - name: events\n    source: {kafka: {brokers: [%q], topics: [%s]}, streams: [{match: %[2]s, into: %s, columns: {id: long}}]}\n",
		c.events.address, c.events.name, eventsTable) + fmt.Sprintf("    tasks: %d\n", tasks) + busyPipeline
}

func (c *chaos) note(text string) { c.diary.Print(text) }

func (c *chaos) end(t *testing.T, m *member, signal os.Signal) {
	t.Helper()
	c.note(fmt.Sprintf("node %s is %s", m.name, signal))
	c.down = m
	m.process.stop(t, signal)
}

func (c *chaos) revive(t *testing.T, m *member) {
	t.Helper()
	c.note("node " + m.name + " starts")
	c.down = nil
	m.start(t)
}

// wait is await that fails as soon as a node stops or the reader objects.
func (c *chaos) wait(t *testing.T, condition func() error) {
	t.Helper()
	await(t, func() error {
		if violations := c.audit.violations(); violations != "" && !c.lenient {
			t.Fatalf("the reader objects:\n%s", violations)
		}
		for _, m := range c.others(c.down) {
			require.True(t, m.running(), "node %s stopped by itself", m.name)
		}
		return condition()
	})
}

func (c *chaos) waitForStatus(t *testing.T, wanted func(clusterStatus) bool) (status clusterStatus) {
	t.Helper()
	c.wait(t, func() (err error) {
		if status, err = c.status(t.Context()); err == nil && !wanted(status) {
			return fmt.Errorf("the cluster is %+v", status)
		}
		return err
	})
	return status
}

func (c *chaos) waitUntilWhole(t *testing.T) {
	t.Helper()
	c.wait(t, func() error {
		status, err := c.whole(t.Context(), c.members)
		if err == nil {
			c.leader.Store(c.member(status.Leader))
		}
		return err
	})
}

// publications returns a condition: that some nodes have written each pipeline's table since.
func (c *chaos) publications(by []*member) func() error {
	ledger, events := c.lake.tap.commitsTo(c.ledger, by), c.lake.tap.commitsTo(eventsTable, by)
	return func() error {
		return errors.Join(
			expect(c.lake.tap.commitsTo(c.ledger, by) > ledger, "the bank's ledger is not published"),
			expect(c.lake.tap.commitsTo(eventsTable, by) > events, "the events are not published"))
	}
}

func (c *chaos) waitForPublications(t *testing.T, by []*member) {
	t.Helper()
	c.wait(t, c.publications(by))
}

// recover returns once every node is up and the tables move.
func (c *chaos) recover(t *testing.T) {
	t.Helper()
	published := c.publications(c.members)
	c.waitUntilWhole(t)
	c.wait(t, published)
}

// conclude ends the load and then the nodes, and requires the tables to equal their sources.
func (c *chaos) conclude(t *testing.T) {
	t.Helper()
	c.stopLoad()
	c.wait(t, c.audit.behind)
	for _, m := range c.members {
		m.kill(t)
	}
	c.audit.conclude(t)
}
