package coordinator

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weir/weir/coordinator/internal/worker"
)

// downSource is a source whose server hangs up on everybody, so its pipeline retries for good.
func downSource(t *testing.T) string {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_ = conn.Close()
		}
	}()
	return fmt.Sprintf(`{mysql: "mysql://weir:hunter2@%s", tables: [shop.*]}`, listener.Addr())
}

// brokenSource fails for good: it reads the configuration file as a binlog.
const brokenSource = `{binlog_files: [weir.yaml], tables: [crm.*]}`

// nodeConfig writes and loads a file with a pipeline for each pair of name and source.
func nodeConfig(t *testing.T, folder string, pipelines ...[2]string) *Config {
	text := "listen: 127.0.0.1:0\nlake: {warehouse: lake}\npipelines:\n"
	for _, pipeline := range pipelines {
		text += fmt.Sprintf("- {name: %s, source: %s}\n", pipeline[0], pipeline[1])
	}
	config, err := LoadConfig(writeConfig(t, folder, text))
	require.NoError(t, err)
	return config
}

type runningNode struct {
	status func() Status
	stop   func() error
}

func startNode(t *testing.T, config *Config, options RunOptions) runningNode {
	ctx, cancel := context.WithCancel(t.Context())
	ready, ended := make(chan func() Status, 1), make(chan error, 1)
	options.OnReady = func(status func() Status) { ready <- status }
	go func() { ended <- Run(ctx, config, options) }()
	stop := sync.OnceValue(func() error {
		cancel()
		return <-ended
	})
	select {
	case status := <-ready:
		t.Cleanup(func() { _ = stop() })
		return runningNode{status, stop}
	case err := <-ended:
		require.FailNow(t, "the node did not start", "%v", err)
		return runningNode{}
	}
}

func (n runningNode) await(t *testing.T, states ...worker.State) {
	t.Helper()
	require.Eventually(t, func() bool {
		for i, pipeline := range n.status().Pipelines {
			if pipeline.State != states[i] {
				return false
			}
		}
		return true
	}, time.Minute, 5*time.Millisecond)
}

func TestAFailedPipelineLeavesTheOthersRunning(t *testing.T) {
	config := nodeConfig(t, t.TempDir(), [2]string{"shop", downSource(t)}, [2]string{"crm", brokenSource})
	node := startNode(t, config, RunOptions{})
	node.await(t, worker.Failed, worker.Retrying)
	status := node.status()
	require.True(t, status.Node.Ready)
	require.Contains(t, status.Pipelines[0].Problem, "weir.yaml")
	require.Equal(t, versionOf(config.Pipelines[0].spec), status.Pipelines[1].Version)
	require.NotContains(t, fmt.Sprint(status.Pipelines), "hunter2")
	require.NoError(t, node.stop())
	require.False(t, node.status().Node.Ready)
}

func TestANodeEndsWithItsLastPipeline(t *testing.T) {
	err := Run(t.Context(), nodeConfig(t, t.TempDir(), [2]string{"a", brokenSource}, [2]string{"b", brokenSource}), RunOptions{})
	require.ErrorContains(t, err, "pipeline a: ")
	require.ErrorContains(t, err, "pipeline b: ")
}

func TestStoppingBeforeCatchingUpIsAnError(t *testing.T) {
	config := nodeConfig(t, t.TempDir(), [2]string{"shop", downSource(t)})
	require.ErrorContains(t, startNode(t, config, RunOptions{UntilCaughtUp: true}).stop(), "pipeline shop: ")

	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	require.Error(t, Run(cancelled, config, RunOptions{UntilCaughtUp: true}))
	require.NoError(t, Run(cancelled, config, RunOptions{}))
}

func TestARestartFollowsTheFile(t *testing.T) {
	folder, source := t.TempDir(), downSource(t)
	first := startNode(t, nodeConfig(t, folder, [2]string{"a", source}, [2]string{"b", source}), RunOptions{})
	first.await(t, worker.Retrying, worker.Retrying)
	require.NoError(t, first.stop())

	second := startNode(t, nodeConfig(t, folder, [2]string{"b", downSource(t)}), RunOptions{})
	require.Len(t, second.status().Pipelines, 1)
	second.await(t, worker.Retrying)
	before, after := first.status(), second.status()
	require.Equal(t, before.Node.Cluster, after.Node.Cluster)
	require.Equal(t, "b", after.Pipelines[0].Name)
	require.NotEqual(t, before.Pipelines[1].Version, after.Pipelines[0].Version)
}

func TestNodesThatClash(t *testing.T) {
	pipeline := [2]string{"shop", downSource(t)}
	config := nodeConfig(t, t.TempDir(), pipeline)
	node := startNode(t, config, RunOptions{})
	require.ErrorContains(t, Run(t.Context(), config, RunOptions{}), "another Weir process is using data_dir")

	other := nodeConfig(t, t.TempDir(), pipeline)
	other.Listen = node.status().Node.Address
	require.ErrorContains(t, Run(t.Context(), other, RunOptions{}), "another process is listening on "+other.Listen)
	require.NoDirExists(t, other.Lake.Warehouse)

	other.Listen = "127.0.0.1:0"
	require.NoError(t, startNode(t, other, RunOptions{}).stop(), "a failed start must let go of its data_dir")
}

func TestStatusComesFromTheNodeOfThisWarehouseOrFromTheLake(t *testing.T) {
	pipeline := [2]string{"shop", downSource(t)}
	config := nodeConfig(t, t.TempDir(), pipeline)
	node := startNode(t, config, RunOptions{})
	node.await(t, worker.Retrying)

	asking := *config
	asking.Listen = node.status().Node.Address
	asking.Lake.Warehouse = filepath.Join(t.TempDir(), "link")
	require.NoError(t, os.Symlink(config.Lake.Warehouse, asking.Lake.Warehouse))
	status, err := ReadStatus(t.Context(), &asking)
	require.NoError(t, err)
	require.Equal(t, node.status().Node, status.Node)

	stranger := nodeConfig(t, t.TempDir(), pipeline)
	stranger.Listen = asking.Listen
	status, err = ReadStatus(t.Context(), stranger)
	require.NoError(t, err)
	require.Equal(t, Status{Warehouse: stranger.Lake.Warehouse, Pipelines: []PipelineStatus{bareStatus("shop", worker.Stopped)}}, status)
	require.NoDirExists(t, stranger.Lake.Warehouse)

	require.NoError(t, node.stop())
	status, err = ReadStatus(t.Context(), config)
	require.NoError(t, err)
	require.Nil(t, status.Node)
	require.Equal(t, worker.Stopped, status.Pipelines[0].State)
	require.Equal(t, node.status().Pipelines[0].Checkpoint, status.Pipelines[0].Checkpoint)
}
