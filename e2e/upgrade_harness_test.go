package e2e

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func quickOrLong(quick, thorough int) int {
	if *long {
		return thorough
	}
	return quick
}

// expect is for await.
func expect(met bool, otherwise string) error {
	if met {
		return nil
	}
	return errors.New(otherwise)
}

// startCommand is like try, but lets the test go on until it asks for the outcome.
func (n *node) startCommand(t *testing.T, args ...string) (wait func() outcome) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*patience)
	t.Cleanup(cancel)
	var stdout, stderr strings.Builder
	command := n.command(ctx, args...)
	command.Stdout, command.Stderr = &stdout, &stderr
	require.NoError(t, command.Start())
	return func() outcome {
		_ = command.Wait() // ProcessState has the result.
		require.NoError(t, ctx.Err(), "weir %s did not end:\n%s", args, &stderr)
		return outcome{stdout.String(), stderr.String(), command.ProcessState.ExitCode()}
	}
}

// versionSwitch is what apply, rollback and restore print with --json.
type versionSwitch struct {
	From, To, Savepoint string
	Checkpoint          int
	Replayed            []string
	Reread, Kept, Held  []struct{ Table, Cause string }
	Running             bool
}

func (n *node) switchVersion(t *testing.T, args ...string) (done versionSwitch) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(n.succeed(t, append(args, "--json")...)), &done))
	return done
}

func (n *node) apply(t *testing.T, flags ...string) versionSwitch {
	t.Helper()
	return n.switchVersion(t, append([]string{"pipeline", "apply"}, flags...)...)
}

func (n *node) rollBack(t *testing.T) versionSwitch {
	t.Helper()
	return n.switchVersion(t, "pipeline", "rollback")
}

func (n *node) version(t *testing.T) string {
	t.Helper()
	status, err := n.status(t)
	require.NoError(t, err)
	require.NotEmpty(t, status.Version)
	return status.Version
}

// loggedCheckpoint is the part of a checkpoint that tests look at.
type loggedCheckpoint struct {
	Number    int
	Time      time.Time
	Version   string
	Decisions []struct{ Kind, Table, Cause string }
	Inputs    map[string]struct {
		Rows        int
		DeadLetters int `json:"dead_letters"`
	}
	Kept  struct{ Journal int }
	Owner struct{ Epoch int }
}

// log returns the pipeline's checkpoints as any engine reads them, and requires that none is missing.
func (n *node) log(t *testing.T) (checkpoints []loggedCheckpoint) {
	t.Helper()
	var copied lakeTable
	await(t, func() (err error) { // A running node may merge the files that a slow reader is about to open.
		copied, err = readTable(n.warehouse, "weir", "log_check")
		return err
	})
	for _, body := range copied.lines("body") {
		var checkpoint loggedCheckpoint
		require.NoError(t, json.Unmarshal([]byte(body), &checkpoint))
		checkpoints = append(checkpoints, checkpoint)
	}
	slices.SortFunc(checkpoints, func(a, b loggedCheckpoint) int { return cmp.Compare(a.Number, b.Number) })
	for i, checkpoint := range checkpoints {
		require.Equal(t, i+1, checkpoint.Number)
	}
	return checkpoints
}

// switches returns the checkpoints whose version is not that of the one before.
func switches(log []loggedCheckpoint) (found []loggedCheckpoint) {
	for i := 1; i < len(log); i++ {
		if log[i].Version != log[i-1].Version {
			found = append(found, log[i])
		}
	}
	return found
}

// decided returns the causes of the decisions of a kind.
func decided(log []loggedCheckpoint, kind string) (causes []string) {
	for _, checkpoint := range log {
		for _, decision := range checkpoint.Decisions {
			if decision.Kind == kind {
				causes = append(causes, decision.Cause)
			}
		}
	}
	return causes
}

func (p *process) awaitCommitTo(t *testing.T, d database, table string) {
	t.Helper()
	before := p.node.currentSnapshot(t, d, table)
	p.await(t, func() error {
		return expect(p.node.currentSnapshot(t, d, table) != before, "nothing was committed to "+table)
	})
}

// plantWitness adds a row with the id 0 that is in no binlog, and so reaches the lake only if its table is read.
func plantWitness(t *testing.T, d database, table, otherValues string) (remove func()) {
	t.Helper()
	d.run(t, "SET sql_log_bin = 0; INSERT INTO "+table+" VALUES (0, "+otherValues+")")
	return func() { d.run(t, "SET sql_log_bin = 0; DELETE FROM "+table+" WHERE id = 0") }
}

func (n *node) readAt(t *testing.T, d database, table string, snapshot int64) lakeTable {
	t.Helper()
	reply, err := suite.reader.ask(readerRequest{Warehouse: n.warehouse, Namespace: d.name, Table: table, Snapshot: snapshot})
	require.NoError(t, err)
	return reply.lakeTable
}
