package e2e

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// feed is a topic that the pipeline `events` appends to app.events, in a cluster with a local warehouse.
type feed struct {
	*kafkaTopic
	ids []string
}

func newFeed(t *testing.T) *feed {
	t.Helper()
	return &feed{kafkaTopic: kafkaFor(t).createTopic(t, 1)}
}

func (f *feed) pipeline(commitInterval string) string {
	return fmt.Sprintf("  - {name: events, commit_interval: %s, source: {kafka: {brokers: [%q], topics: [%s]}, streams: [{match: %[3]s, into: %s}]}}\n",
		commitInterval, f.address, f.name, eventsTable)
}

func (f *feed) startCluster(t *testing.T, s clusterSettings) *cluster {
	t.Helper()
	s.pipelines = f.pipeline("100ms")
	c := startCluster(t, s)
	f.flows(t, c)
	return c
}

// flows sends a record, and returns once the table has each that was ever sent, once.
func (f *feed) flows(t *testing.T, c *cluster) {
	t.Helper()
	id := 100 + len(f.ids)
	f.produceIDs(t, 0, id)
	f.ids = append(f.ids, fmt.Sprint(id))
	await(t, func() error {
		table, err := readTable(c.warehouse, "app", "events")
		if err != nil {
			return err
		}
		return expect(assert.ObjectsAreEqual(f.ids, table.lines("id")), fmt.Sprint("the ids are ", table.lines("id")))
	})
}

// awaitExit returns the last line of a node that ends by itself.
func (m *member) awaitExit(t *testing.T) string {
	t.Helper()
	await(t, func() error { return expect(!m.running(), "node "+m.name+" still runs") })
	said := strings.TrimSpace(m.process.output(t))
	return said[strings.LastIndex(said, "\n")+1:]
}

// order gives the node a command, until the cluster has a leader to carry it out.
func (m *member) order(t *testing.T, args ...string) {
	t.Helper()
	await(t, func() error {
		result := m.try(t, append(args, "--node", "http://"+m.address)...)
		return expect(result.code == 0, result.stderr)
	})
}

// awaitDecisions returns once the cluster's log has some text of each.
func (c *cluster) awaitDecisions(t *testing.T, texts ...string) {
	t.Helper()
	await(t, func() error {
		log, err := readTable(c.warehouse, "weir", "cluster_weir")
		for _, text := range texts {
			if bodies := strings.Join(log.lines("body"), "\n"); err == nil {
				err = expect(regexp.MustCompile(text).MatchString(bodies), "there is no "+text+" in:\n"+bodies)
			}
		}
		return err
	})
}

func TestClusterTakesInDrainsAndLetsGo(t *testing.T) {
	t.Parallel()
	f := newFeed(t)
	c := f.startCluster(t, clusterSettings{})
	worker := c.add(t, "worker")
	worker.start(t)
	assert.Len(t, c.awaitWhole(t).Nodes, 4)

	for _, m := range c.others(worker) {
		worker.order(t, "cluster", "drain", m.name)
	}
	c.awaitStatus(t, func(s clusterStatus) bool {
		return s.task("events", 0).Node == worker.name && s.node("a").State == "drained"
	})
	f.flows(t, c)

	first := c.members[0]
	first.order(t, "cluster", "join", first.name)
	first.order(t, "cluster", "leave", worker.name)
	assert.Contains(t, worker.awaitExit(t), "left")
	c.awaitStatus(t, func(s clusterStatus) bool { return len(s.Nodes) == 3 && s.task("events", 0).Node == first.name })
	f.flows(t, c)
	c.awaitDecisions(t, `"kind":"leader_elected"`, `"kind":"task_assigned"[^}]*"node":"d"`, `"kind":"took_over"[^}]*"node":"d"`, `"kind":"node_steered"[^}]*"by":"`, `"kind":"node_removed"`)
}

func TestClusterIsFoundByName(t *testing.T) {
	t.Parallel()
	f := newFeed(t)
	c := newCluster(t, clusterSettings{voters: 1, workers: 1, pipelines: f.pipeline("100ms")})
	for _, m := range c.members {
		delete(m.keys, "peers")
		m.keys["dns"] = "localhost:" + port(c.members[0].keys["listen"].(string))
	}
	c.start(t)

	// This one knows of no peer until it is told.
	stray := c.add(t, "worker")
	delete(stray.keys, "peers")
	stray.start(t)
	stray.order(t, "cluster", "join", "--via", c.members[0].keys["listen"].(string))
	assert.Len(t, c.awaitWhole(t).Nodes, 3)
	f.flows(t, c)
}

func TestClusterOfFiveOutlivesTwo(t *testing.T) {
	needLong(t)
	f := newFeed(t)
	c := f.startCluster(t, clusterSettings{voters: 5})
	before := c.awaitWhole(t)
	owner, other := c.owner(t, "events", 0), c.member(before.Leader)
	if other == owner {
		other = c.others(owner)[0]
	}
	owner.kill(t)
	other.kill(t)
	f.flows(t, c)
	owner.start(t)
	other.start(t)
	assert.Equal(t, before.Nodes, c.awaitWhole(t).Nodes)
	f.flows(t, c)
}

func TestClusterRefusesAnotherLake(t *testing.T) {
	t.Parallel()
	needTools(t)
	c := startCluster(t, clusterSettings{voters: 1})
	for name, lake := range map[string]settingsMap{
		"both":      {"warehouse": t.TempDir()},
		"catalog":   {"warehouse": c.warehouse, "catalog": filepath.Join(t.TempDir(), "catalog.db")},
		"warehouse": {"warehouse": t.TempDir(), "catalog": filepath.Join(c.warehouse, "catalog.db")},
	} {
		stranger := c.add(t, "worker")
		stranger.lake = lake
		stranger.start(t)
		assert.Regexp(t, `^weir: .*(catalog|warehouse)`, stranger.awaitExit(t), name)
		assert.NotZero(t, stranger.process.command.ProcessState.ExitCode(), name)
	}
	assert.Len(t, c.awaitWhole(t).Nodes, 1)
}

func TestClusterKeepsOutWhoHasNoCertificate(t *testing.T) {
	t.Parallel()
	f := newFeed(t)
	c := newCluster(t, clusterSettings{pipelines: f.pipeline("100ms")})
	own, foreign := t.TempDir(), t.TempDir()
	c.members[0].succeed(t, "cluster", "certs", "--dir", own, "a", "b", "c")
	c.members[0].succeed(t, "cluster", "certs", "--dir", foreign, "d")
	for _, m := range c.members {
		m.keys["certs"] = filepath.Join(own, m.name)
	}
	c.start(t)
	f.flows(t, c)

	withForeign, without := c.add(t, "worker"), c.add(t, "worker")
	withForeign.keys["certs"] = filepath.Join(foreign, "d")
	for _, m := range []*member{withForeign, without} {
		m.start(t)
		m.process.await(t, func() error {
			return expect(strings.Contains(m.process.output(t), "waiting for a cluster to join"), "node "+m.name+" has not given up")
		})
		m.kill(t)
	}
	assert.Len(t, c.awaitWhole(t).Nodes, 3)

	address := c.members[0].keys["listen"].(string)
	assert.NoError(t, greet(t, "https://"+address, filepath.Join(own, "b")))
	assert.Error(t, greet(t, "https://"+address, filepath.Join(foreign, "d")))
	assert.Error(t, greet(t, "https://"+address, ""))
	assert.Error(t, greet(t, "http://"+address, ""))
}

// greet calls a node as a peer would, with the certificate in a folder, if given one. It trusts any server.
func greet(t *testing.T, url, folder string) error {
	t.Helper()
	config := &tls.Config{InsecureSkipVerify: true}
	if folder != "" {
		certificate, err := tls.LoadX509KeyPair(filepath.Join(folder, "node.pem"), filepath.Join(folder, "node-key.pem"))
		require.NoError(t, err)
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &certificate, nil }
	}
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url+"/peer/v1/hello", strings.NewReader("{}"))
	require.NoError(t, err)
	request.Header.Set("Weir-From", "b")
	response, err := (&http.Transport{TLSClientConfig: config, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	return expect(response.StatusCode == http.StatusOK, response.Status)
}
