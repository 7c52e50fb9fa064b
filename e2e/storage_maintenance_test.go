package e2e

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/coordinator"
)

// runHere runs a node within the test, whose configuration can then hold what a file cannot.
func (n *node) runHere(t *testing.T, change func(*coordinator.Config)) (status func() coordinator.Status, stop func()) {
	t.Helper()
	for _, setting := range cloudless() {
		name, value, _ := strings.Cut(setting, "=")
		t.Setenv(name, value)
	}
	config, err := coordinator.LoadConfig(filepath.Join(n.dir, "weir.yaml"))
	require.NoError(t, err)
	change(config)
	ctx, cancel := context.WithCancel(context.WithoutCancel(t.Context()))
	ready, ended := make(chan func() coordinator.Status, 1), make(chan error, 1)
	go func() {
		ended <- coordinator.Run(ctx, config, coordinator.RunOptions{OnReady: func(status func() coordinator.Status) { ready <- status }})
	}()
	select {
	case status = <-ready:
	case err := <-ended:
		t.Fatalf("the node did not start: %v", err)
	}
	stop = sync.OnceFunc(func() {
		cancel()
		assert.NoError(t, <-ended)
	})
	t.Cleanup(stop)
	return status, stop
}

// maintainIn has a running node compact, expire and sweep by itself, until no file of a table's earlier state is left.
func maintainIn(t *testing.T, l farLake) {
	d := sharedServer(t).createDatabase(t, fmt.Sprintf("CREATE TABLE stock (id INT PRIMARY KEY, count INT); INSERT INTO stock %s i, 0 FROM n", series(4000)))
	n := l.newNode(t, d, settings{chunkRows: 4000, pipelineKeys: []string{
		"maintenance: {snapshot_retention: 2s, journal_retention: 2s, budget: {cpu_percent: 100}}",
	}})
	n.rewriteConfig(t, "name: check", "name: upkeep") // The lake already has a pipeline of the usual name.
	n.catchUp(t)
	d.run(t, "DELETE FROM stock WHERE id % 2 = 0")
	n.catchUp(t)
	var doomed []string
	l.runPython(t, &doomed, "storage_files.py", d.name+".stock")
	require.Len(t, doomed, 5, "two orphans, a manifest list, a data file and its deletes")

	status, stop := n.runHere(t, func(config *coordinator.Config) { config.Pipelines[0].Maintenance.OrphanAge = 4 * time.Second })
	draw := seeded(t)
	stopUpdates := d.keepWriting(t, func() []string {
		return []string{fmt.Sprint("UPDATE stock SET count = count + 1 WHERE id = ", 1+2*draw.IntN(2000))}
	})
	await(t, func() error {
		if done := status().Pipelines[0].Maintenance; done.Compactions == 0 || done.ExpiredSnapshots == 0 || done.Orphans < 2 {
			return fmt.Errorf("maintenance has done %+v", done)
		}
		return nil
	})
	stopUpdates()
	await(t, func() error {
		var left []string
		if l.runPython(t, &left, "storage_files.py", append([]string{d.name + ".stock"}, doomed...)...); len(left) > 0 {
			return fmt.Errorf("these are left: %s", left)
		}
		return nil
	})
	done := status().Pipelines[0].Maintenance
	t.Logf("%+v", done)
	assert.Zero(t, done.Failures)
	stop()

	// What is left must be enough to recover from.
	n.loseDisk(t)
	d.run(t, "DELETE FROM stock WHERE id % 3 = 0")
	assert.Empty(t, d.fetchedDuring(t, n.catchUp), "the table was read again")
	l.requireEqual(t, d)
	n.succeed(t, "table", "compact")
	assert.Zero(t, n.listed(t).DeletedRows)
	l.requireEqual(t, d)
}
