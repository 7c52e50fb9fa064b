package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// lakeAudit has cluster_reader.py follow a lake, and a judge look at all that it finds.
type lakeAudit struct {
	lake     *faultyLake
	requests *json.Encoder
	replies  *json.Decoder
	// stop ends the following.
	stop func()

	mutex sync.Mutex
	judge *lakeJudge
}

type auditReply struct {
	Logs      []seenLog
	Snapshots []seenSnapshot
	Scans     map[string]tableContent
	Deleted   []string
	Error     string
}

func (l *faultyLake) audit(t *testing.T, sources map[string]*sourceRecord) *lakeAudit {
	t.Helper()
	reader := exec.CommandContext(t.Context(), os.Getenv("WEIR_PYTHON"), "cluster_reader.py", l.endpoint, l.attic, asJSON(t, s3Properties(l.endpoint, storeSecret)))
	reader.Env, reader.Stderr = append(append(os.Environ(), cloudless()...), "PYICEBERG_MAX_WORKERS=1"), os.Stderr
	requests, err := reader.StdinPipe()
	require.NoError(t, err)
	replies, err := reader.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, reader.Start())
	t.Cleanup(func() { _ = reader.Wait() }) // The test's context has ended it.

	a := &lakeAudit{lake: l, requests: json.NewEncoder(requests), replies: json.NewDecoder(replies), judge: newLakeJudge(sources)}
	a.stop = repeat(t, time.Second, func() {
		if err := a.follow(t.Context()); err != nil && t.Context().Err() == nil {
			a.with(func(j *lakeJudge) { j.object("the lake cannot be read: %v", err) })
		}
	})
	return a
}

func (a *lakeAudit) with(use func(*lakeJudge)) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	use(a.judge)
}

func (a *lakeAudit) ask(request map[string]any) (reply auditReply, err error) {
	if err := errors.Join(a.requests.Encode(request), a.replies.Decode(&reply)); err != nil {
		return reply, err
	}
	return reply, expect(reply.Error == "", reply.Error)
}

func (a *lakeAudit) follow(ctx context.Context) error {
	trail, err := a.lake.takeTrail(ctx)
	if err != nil {
		return err
	}
	reply, err := a.ask(map[string]any{"trail": trail})
	a.with(func(j *lakeJudge) {
		for _, log := range reply.Logs {
			j.judgeLog(log)
		}
		for _, snapshot := range reply.Snapshots {
			j.judgeSnapshot(snapshot)
		}
	})
	return err
}

// violations returns the first few, one a line.
func (a *lakeAudit) violations() (text string) {
	a.with(func(j *lakeJudge) { text = strings.Join(j.violations[:min(len(j.violations), 10)], "\n") })
	return text
}

func (a *lakeAudit) behind() (err error) {
	a.with(func(j *lakeJudge) { err = j.behind() })
	return err
}

// conclude is for when no node runs. It also reads each table the usual way.
func (a *lakeAudit) conclude(t *testing.T) {
	t.Helper()
	a.stop()
	require.NoError(t, a.follow(t.Context()))
	require.Empty(t, a.violations())
	last, err := a.lake.currentVersions(t.Context())
	require.NoError(t, err)
	reply, err := a.ask(map[string]any{"last": last})
	require.NoError(t, err)
	assert.Empty(t, reply.Deleted, "files that snapshots need were deleted")
	for name, table := range a.judge.tables {
		assert.Equal(t, table.source.total(), reply.Scans[name], "rows of %s were lost or doubled", name)
	}
}
