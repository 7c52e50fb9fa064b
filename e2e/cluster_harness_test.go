package e2e

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// cluster is some processes of the binary. If the test fails, their folders and logs are kept.
type cluster struct {
	clusterSettings
	dir string
	// warehouse is the folder that the nodes share, unless they have another lake.
	warehouse string
	members   []*member
}

// clusterSettings depart from three voters that share a local warehouse and have no pipeline.
type clusterSettings struct {
	voters, workers int
	// failoverAfter is 2s by default.
	failoverAfter string
	// pipelines is the list under that key of weir.yaml, and top is further keys.
	pipelines, top string
	// lake is that section of weir.yaml.
	lake settingsMap
}

// member is a node of a cluster. A change of its fields takes effect when it is next started.
type member struct {
	*node
	// process is that of its latest start.
	process *process
	name    string
	// keys is its section `cluster`.
	keys, lake     settingsMap
	pipelines, top string
	// program, if set, runs instead of the suite's binary.
	program string
	// frozen says that it has been sent SIGSTOP.
	frozen bool
}

// newCluster starts nothing. Its members are named a, b, c and so on, with the voters first.
func newCluster(t *testing.T, s clusterSettings) *cluster {
	t.Helper()
	dir, err := os.MkdirTemp("", "weir-cluster-") //nolint:usetesting // It outlasts a test that fails.
	require.NoError(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the nodes' logs are kept as %s", filepath.Join(dir, "*.log"))
		} else {
			require.NoError(t, os.RemoveAll(dir))
		}
	})
	c := &cluster{clusterSettings: s, dir: dir, warehouse: filepath.Join(dir, "lake")}
	if c.voters = cmp.Or(s.voters, 3); s.lake == nil {
		c.lake = settingsMap{"warehouse": c.warehouse}
	}
	for range c.voters {
		c.add(t, "voter")
	}
	c.introduce()
	for range s.workers {
		c.add(t, "worker")
	}
	return c
}

// startCluster returns once every node is up.
func startCluster(t *testing.T, s clusterSettings) *cluster {
	t.Helper()
	c := newCluster(t, s)
	c.start(t)
	return c
}

// add makes the folder of one more node, which knows the voters as its peers.
func (c *cluster) add(t *testing.T, role string) *member {
	t.Helper()
	name := string(rune('a' + len(c.members)))
	m := &member{
		node: &node{dir: filepath.Join(c.dir, name), warehouse: c.warehouse, address: freeAddress(t), env: append(cloudless(), "TZ=UTC")},
		name: name, lake: c.lake, pipelines: c.pipelines, top: c.top,
		keys: settingsMap{"node": name, "listen": freeAddress(t), "voters": c.voters, "role": role, "failover_after": cmp.Or(c.failoverAfter, "2s")},
	}
	require.NoError(t, os.Mkdir(m.dir, 0o700))
	if len(c.members) >= c.voters {
		m.keys["peers"] = c.members[0].keys["peers"]
	}
	c.members = append(c.members, m)
	return m
}

// introduce gives every member the addresses that the voters advertise.
func (c *cluster) introduce() {
	var peers []any
	for _, m := range c.members[:c.voters] {
		peers = append(peers, cmp.Or(m.keys["advertise"], m.keys["listen"]))
	}
	for _, m := range c.members {
		m.keys["peers"] = peers
	}
}

func (c *cluster) start(t *testing.T) {
	t.Helper()
	for _, m := range c.members {
		m.start(t)
	}
	c.awaitWhole(t)
}

// member returns nil if none has the name.
func (c *cluster) member(name string) *member {
	if i := slices.IndexFunc(c.members, func(m *member) bool { return m.name == name }); i >= 0 {
		return c.members[i]
	}
	return nil
}

func (c *cluster) others(but ...*member) []*member {
	return where(c.members, func(m *member) bool { return !slices.Contains(but, m) })
}

func (m *member) writeFile(t *testing.T) {
	t.Helper()
	config := fmt.Sprintf("data_dir: ./state\nlisten: %s\nlake: %s\ncluster: %s\n%s\n", m.address, asJSON(t, m.lake), asJSON(t, m.keys), m.top)
	if m.pipelines != "" {
		config += "pipelines:\n" + m.pipelines + "\n"
	}
	require.NoError(t, os.WriteFile(filepath.Join(m.dir, "weir.yaml"), []byte(config), 0o600))
}

// start writes weir.yaml and runs the node, without waiting for it. All its runs share one log.
func (m *member) start(t *testing.T, options ...string) {
	t.Helper()
	require.False(t, m.running(), "node %s runs already", m.name)
	m.writeFile(t)
	log, err := os.OpenFile(m.dir+".log", os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	require.NoError(t, err)
	defer log.Close()
	p := &process{node: m.node, command: m.command(t.Context(), append([]string{"run"}, options...)...), log: log.Name(), exited: make(chan struct{})}
	p.command.Path, p.command.Stdout, p.command.Stderr = cmp.Or(m.program, p.command.Path), log, log
	require.NoError(t, p.command.Start())
	go func() {
		_ = p.command.Wait() // ProcessState has the result.
		close(p.exited)
	}()
	if m.process == nil {
		t.Cleanup(func() { m.finish(t) })
	}
	m.process = p
}

// finish waits for the process, which the end of the test's context has killed.
func (m *member) finish(t *testing.T) {
	<-m.process.exited
	said := m.process.output(t)
	if strings.Contains(said, "goroutine ") {
		t.Errorf("node %s has panicked", m.name)
	}
	if t.Failed() {
		t.Logf("node %s ended with:\n%s", m.name, said[max(0, len(said)-2000):])
	}
}

func (m *member) running() bool {
	if m.process == nil {
		return false
	}
	select {
	case <-m.process.exited:
		return false
	default:
		return true
	}
}

func (m *member) kill(t *testing.T) {
	t.Helper()
	m.process.stop(t, syscall.SIGKILL)
}

// stop ends the node in good order.
func (m *member) stop(t *testing.T) {
	t.Helper()
	require.Zero(t, m.process.stop(t, syscall.SIGTERM), "the exit code of node %s", m.name)
}

func (m *member) freeze(t *testing.T) {
	t.Helper()
	require.NoError(t, m.process.command.Process.Signal(syscall.SIGSTOP))
	m.frozen = true
}

func (m *member) thaw(t *testing.T) {
	t.Helper()
	require.NoError(t, m.process.command.Process.Signal(syscall.SIGCONT))
	m.frozen = false
}

func (m *member) awake() bool { return m.running() && !m.frozen }
