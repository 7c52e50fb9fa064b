package coordinator

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

func pushedEvery(name string, millis int) string {
	return fmt.Sprintf("{name: %s, commit_interval: %dms, source: {push: {}}}", name, millis)
}

func TestOfAppliesOnOneBaseOnlyOneIsCarriedOut(t *testing.T) {
	s := serveInbox(t, "")
	for name, base := range map[string]uint64{"inbox": s.state(t, "inbox").Base, "fresh": 0} {
		answers := make([]answer, 4)
		var racing sync.WaitGroup
		for i := range answers {
			racing.Go(func() { answers[i] = s.send(t, "PUT /v1/pipelines/"+name, applying(pushedEvery(name, 30+i), base)) })
		}
		racing.Wait()
		slices.SortFunc(answers, func(a, b answer) int { return a.status - b.status })
		require.Equal(t, []int{200, 409, 409, 409}, []int{answers[0].status, answers[1].status, answers[2].status, answers[3].status}, answers)
		now, won := s.state(t, name), parsed[Switch](t, answers[0].body)
		require.Equal(t, won.To, now.Version)
		require.Equal(t, won.Checkpoint, now.Base)

		for _, stale := range []uint64{base, 0, now.Base + 1} {
			require.Contains(t, s.call(t, http.StatusConflict, "PUT /v1/pipelines/"+name, applying(pushedEvery(name, 40), stale)), "is at version "+now.Version)
		}
		s.call(t, http.StatusConflict, "POST /v1/pipelines/"+name+"/rollback", fmt.Sprintf(`{"base": %d}`, now.Base+1))
		require.Equal(t, now.Version, s.state(t, name).Version)
	}
}

func TestWhatCannotBeDoneIsRefusedAndChangesNothing(t *testing.T) {
	s := serveInbox(t, "")
	before := s.state(t, "inbox")
	const put = "PUT /v1/pipelines/inbox"
	for _, c := range []struct {
		status           int
		line, body, says string
	}{
		{400, put, `{"yaml": "pipelines: []"}`, "base is missing"},
		{400, put, `{"base": 0}`, "yaml is missing"},
		{400, put, `{"yaml": "x", "base": 1, "trial_ms": -1}`, "out of range"},
		{400, put, `{"yaml": "x", "base": 1, "max_dead_letters": 5}`, "out of range"},
		{400, put, `{"yaml": "lake: {warehouse: x}", "base": 1}`, "yaml:1: unknown key"},
		{400, put, applying(pushedEvery("inbox", 1)+", "+pushedEvery("other", 1), before.Base), "yaml has 2 pipelines"},
		{400, put, applying(pushedEvery("other", 1), before.Base), "is not named inbox"},
		{400, put, applying("{name: inbox, source: {push: {token: s3cret-0123456789}}}", before.Base), "source.push.token is written out"},
		{400, put, applying(`{name: inbox, source: {push: {token: "${PATH}"}}}`, before.Base), "the variable PATH, which this node does not offer"},
		{400, put, applying(`{name: inbox, source: {poll: {url: "http://`+s.address+`"}}}`, before.Base), "cannot become poll"},
		{400, "PUT /v1/pipelines/Inbox", applying(pushedEvery("inbox", 1), 0), "cannot be a pipeline's name"},
		{409, "PUT /v1/pipelines/other", applying(pushedEvery("other", 1), 7), "has never run"},
		{404, "GET /v1/pipelines/other", "", "no pipeline other"},
		{404, "DELETE /v1/pipelines/other", "", "no pipeline other"},
		{404, "POST /v1/pipelines/other/pause", "", "no pipeline other"},
		{404, "GET /v1/pipelines/inbox/spec?version=xyz", "", "there is no version"},
		{400, "POST /v1/pipelines/inbox/pause", asJSON(reasonRequest{string(make([]byte, maxMessageBytes+1))}), "longer than"},
		{400, "POST /v1/pipelines/inbox/rollback", "", "no version came before"},
		{400, "POST /v1/pipelines/inbox/seek", `{"to": "latest"}`, "only Kafka has offsets"},
	} {
		body := s.call(t, c.status, c.line, c.body)
		require.Contains(t, body, c.says)
		require.NotContains(t, body, "s3cret")
	}
	after := s.state(t, "inbox")
	after.Checkpoint = before.Checkpoint
	require.Equal(t, before, after)
	require.Len(t, parsed[[]PipelineSummary](t, s.call(t, http.StatusOK, "GET /v1/pipelines", "")), 1)
}

func TestTheLogSaysWhoAsked(t *testing.T) {
	s := serveInbox(t, withTokens)
	const user, asker = "Weir-User: ada@laptop", `admin at 127.0.0.1 as "ada@laptop"`
	s.call(t, http.StatusOK, "PUT /v1/pipelines/inbox", applying(pushedEvery("inbox", 30), s.state(t, "inbox").Base), user)
	s.call(t, http.StatusOK, "PUT /v1/pipelines/fresh", applying(pushedEvery("fresh", 30), 0), user)
	s.call(t, http.StatusOK, "POST /v1/pipelines/inbox/pause", `{"message": "lunch"}`, user)
	require.Equal(t, asker, s.state(t, "inbox").By)
	require.Equal(t, asker, s.state(t, "fresh").By)
	require.Equal(t, asker+" paused it: lunch", s.state(t, "inbox").Pause.Cause)
}

func TestARemovedPipelineComesBackOnlyByAnApply(t *testing.T) {
	s := serveInbox(t, "")
	s.call(t, http.StatusOK, "PUT /v1/pipelines/fresh", applying(pushedEvery("fresh", 30), 0))
	for range 2 {
		s.call(t, http.StatusOK, "DELETE /v1/pipelines/fresh", "")
		require.True(t, s.state(t, "fresh").Removed)
		require.NotContains(t, s.call(t, http.StatusOK, "GET /v1/pipelines", ""), "fresh")
	}
	s.call(t, http.StatusConflict, "POST /v1/pipelines/fresh/resume", "")
	s.call(t, http.StatusOK, "PUT /v1/pipelines/fresh", applying(pushedEvery("fresh", 30), 0))
	s.awaitRunning(t, "fresh")
	require.False(t, s.state(t, "fresh").Paused)
	s.call(t, http.StatusOK, "POST /v1/pipelines/fresh/streams/events", "{}")
}

func TestTheNodeThatRunsAVersionChecksItAgain(t *testing.T) {
	root := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(root, "drop"), 0o700))
	t.Setenv("SENT_EVERY", "30ms")
	owner := serve(t, filepath.Join(root, "a"), "offer: {files: [../drop]}\n"+withInbox)
	owner.awaitRunning(t, "inbox")
	receiver := serve(t, filepath.Join(root, "b"), "offer: {variables: [SENT_EVERY]}\npipelines: ["+pushedEvery("other", 30)+"]")
	receiver.awaitRunning(t, "other")
	refusal := receiver.call(t, http.StatusBadRequest, "PUT /v1/pipelines/inbox",
		applying(`{name: inbox, commit_interval: "${SENT_EVERY}", source: {push: {}}}`, owner.state(t, "inbox").Base))
	require.Regexp(t, "cannot run here: commit_interval uses the variable SENT_EVERY, which this node does not offer", refusal)

	owner.call(t, http.StatusOK, "PUT /v1/pipelines/drop", applying("{name: drop, source: {files: {path: ../drop, interval: 20ms}}}", 0))
	owner.awaitRunning(t, "drop")
	require.NoError(t, os.Symlink(filepath.Join(root, "b", "weir.yaml"), filepath.Join(root, "drop", "later.json")))
	says := func(s *served, text string) {
		eventually(t, func() bool { return strings.Contains(s.call(t, http.StatusOK, "GET /v1/status", ""), text) })
	}
	says(owner, "later.json (it is a link to what the pipeline is not offered)")

	owner.stop()
	says(serve(t, filepath.Join(root, "a"), withInbox), "source.files.path uses a path, which this node does not offer")
}
