package coordinator

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weir/weir/lake"
	"github.com/weir/weir/lineage"
)

// inCluster is the section of a cluster's only voter or, with that as its peer, of a worker.
func inCluster(listen, voter string) string {
	if listen == voter {
		return fmt.Sprintf("cluster: {listen: %q, voters: 1, failover_after: 1s}\n", listen)
	}
	return fmt.Sprintf("cluster: {listen: %q, voters: 1, failover_after: 1s, role: worker, peers: [%q]}\n", listen, voter)
}

func inboxEvery(millis int) string { return "pipelines: [" + pushedEvery("inbox", millis) + "]\n" }

func (s *served) versionInFile() string { return versionOf(s.config.Pipelines[0].spec) }

// awaitFileNoted returns once the log knows what the node's file has.
func (s *served) awaitFileNoted(t *testing.T) {
	t.Helper()
	eventually(t, func() bool {
		r, err := openRecord(t.Context(), s.config, "")
		if err != nil {
			return false
		}
		defer r.close()
		return r.register.Files[s.config.fileID()].ID == s.versionInFile()
	})
}

func TestANodeThatRestartsLateDoesNotUndoARollback(t *testing.T) {
	root, voter, worker := t.TempDir(), spareAddress(t), spareAddress(t)
	start := func(listen string, millis int) *served {
		s := serve(t, filepath.Join(root, listen), inCluster(listen, voter)+inboxEvery(millis))
		s.awaitFileNoted(t)
		return s
	}
	a, b := start(voter, 20), start(worker, 20)
	first := b.versionInFile()
	a.stop()
	a = start(voter, 30)
	require.Equal(t, a.versionInFile(), a.state(t, "inbox").Version)
	a.call(t, http.StatusOK, "POST /v1/pipelines/inbox/rollback", "")

	b.stop()
	b = start(worker, 30)
	require.Equal(t, first, a.state(t, "inbox").Version)
	require.Contains(t, b.log.String(), "a later version than the file's goes on")
	b.stop()
	require.Equal(t, start(worker, 40).versionInFile(), a.state(t, "inbox").Version)
}

func TestAChangedFileTakesOverFromAVersionThatNoNodeCanBuildAnyMore(t *testing.T) {
	folder, voter := filepath.Join(t.TempDir(), "a"), spareAddress(t)
	using := func(variable string) *served {
		t.Setenv(variable, pusherToken)
		s := serve(t, folder, inCluster(voter, voter)+`pipelines: [{name: inbox, source: {push: {token: "${`+variable+`}"}}}]`)
		s.awaitFileNoted(t)
		s.awaitRunning(t, "inbox")
		return s
	}
	using("OLD_TOKEN").stop()
	require.NoError(t, os.Unsetenv("OLD_TOKEN"))
	s := using("NEW_TOKEN")
	require.Equal(t, s.versionInFile(), s.state(t, "inbox").Version)
}

func TestAPipelineThatIsAppliedAgainWhileNoNodeRunsCarriesOnAtTheNextStart(t *testing.T) {
	voter := spareAddress(t)
	for _, section := range []string{"", inCluster(voter, voter)} {
		folder := filepath.Join(t.TempDir(), "a")
		s := serve(t, folder, section+inboxEvery(20))
		s.awaitFileNoted(t)
		s.call(t, http.StatusOK, "DELETE /v1/pipelines/inbox", "")
		s.stop()
		done, err := Apply(t.Context(), s.config, ApplyOptions{})
		require.NoError(t, err)
		require.True(t, done.Revived)
		s = serve(t, folder, section+inboxEvery(20))
		s.awaitRunning(t, "inbox")
		s.stop()
	}
}

func TestASentPipelineFollowsItsNodeIntoAClusterUntilItIsRemoved(t *testing.T) {
	folder, voter := filepath.Join(t.TempDir(), "a"), spareAddress(t)
	s := serve(t, folder, withInbox)
	s.awaitRunning(t, "inbox")
	s.call(t, http.StatusOK, "PUT /v1/pipelines/fresh", asJSON(map[string]any{"yaml": "pipelines: [" + pushedEvery("fresh", 30) + "]", "base": 0, "message": "for the app"}))
	require.Equal(t, "for the app", s.state(t, "fresh").Cause)
	s.stop()

	s = serve(t, folder, inCluster(voter, voter)+withInbox)
	s.awaitRunning(t, "fresh")
	wider, err := Reach(t.Context(), s.config, "fresh")
	require.NoError(t, err)
	_, err = Remove(t.Context(), wider, "fresh", "")
	require.NoError(t, err)
	warehouse, err := lake.OpenExisting(t.Context(), s.config.Lake)
	require.NoError(t, err)
	defer warehouse.Close()
	for _, home := range []string{s.config.aloneFolder(), s.config.homeFolder()} {
		left, err := sentPipelines(warehouse, home)
		require.NoError(t, err)
		require.Empty(t, left)
	}
}

func TestAWithdrawalThatAnApplyHasOvertakenLeavesThePipelineKnown(t *testing.T) {
	s := serveInbox(t, "")
	s.stop()
	n := newNode(s.config, quietly())
	require.NoError(t, n.start(t.Context()))
	defer n.close()
	log, err := lineage.Open(t.Context(), n.lake, "inbox")
	require.NoError(t, err)
	require.NoError(t, n.withdraw(t.Context(), "inbox", "somebody"))
	require.Equal(t, log.Head().Version, n.view().Pipelines["inbox"].Version)
}
