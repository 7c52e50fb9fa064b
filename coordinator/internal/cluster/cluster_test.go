package cluster

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// rig is a cluster of members in this process, on loopback.
type rig struct {
	t       *testing.T
	options []Options
	members []*Member
}

func newRig(t *testing.T, nodes int) *rig {
	r := &rig{t: t, members: make([]*Member, nodes)}
	var addresses []string
	for range nodes {
		listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
		require.NoError(t, err)
		defer listener.Close()
		addresses = append(addresses, listener.Addr().String())
	}
	for i, address := range addresses {
		r.options = append(r.options, Options{
			DataDir: t.TempDir(), Cluster: "test", Name: fmt.Sprint("n", i), Listen: address, Advertise: address, Peers: addresses[:3],
			Voters: 3, MayVote: i < 3, FailoverAfter: time.Second, Logger: slog.New(slog.DiscardHandler),
		})
	}
	t.Cleanup(func() { r.kill(0, 1, 2, nodes-1) })
	return r
}

func (r *rig) startOn(lake string, i int) {
	member, err := Open(r.options[i])
	require.NoError(r.t, err)
	r.members[i] = member
	name := http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) { fmt.Fprint(w, r.options[i].Name, request.URL.Path) })
	require.NoError(r.t, member.Join(r.t.Context(), Start{Lake: lake, File: pipelines(3), Loads: func() map[string]int64 { return nil }, Handler: name}))
}

func (r *rig) start(nodes ...int) {
	for _, i := range nodes {
		r.startOn("lake", i)
	}
}

func (r *rig) kill(nodes ...int) {
	for _, i := range nodes {
		if r.members[i] != nil {
			require.NoError(r.t, r.members[i].Close())
			r.members[i] = nil
		}
	}
}

func (r *rig) wipe(nodes ...int) {
	r.kill(nodes...)
	for _, i := range nodes {
		require.NoError(r.t, os.RemoveAll(filepath.Join(r.options[i].DataDir, "raft")))
	}
}

// settled waits until the running members agree that they, and no others, are up, vote if they may, and own everything.
func (r *rig) settled() (state State) {
	r.t.Helper()
	running := slices.DeleteFunc(slices.Clone(r.members), func(m *Member) bool { return m == nil })
	require.Eventually(r.t, func() bool {
		state = running[0].state()
		up := 0
		for _, node := range state.Nodes {
			if !node.Down {
				up++
			}
		}
		return up == len(running) && len(state.OwnedBy("")) == 0 && !slices.ContainsFunc(running, func(m *Member) bool {
			own, joined, _ := m.View()
			node := own.Nodes[m.Node()]
			return !joined || own.ID != state.ID || own.Sequence != state.Sequence || node.Down || node.Votes != node.MayVote || m.votes() != node.MayVote || m.Leader() == ""
		})
	}, time.Minute, 10*time.Millisecond)
	return state
}

func (r *rig) leader() (found int) {
	require.Eventually(r.t, func() bool {
		found = slices.IndexFunc(r.members, func(m *Member) bool { return m != nil && m.Leads() })
		return found >= 0
	}, time.Minute, 10*time.Millisecond)
	return found
}

func (r *rig) ended(i int) error {
	r.t.Helper()
	select {
	case <-r.members[i].Ended():
	case <-time.After(time.Minute):
		require.FailNow(r.t, "the member goes on")
	}
	defer r.kill(i)
	return r.members[i].Err()
}

func TestAClusterOutlivesItsLeaderAndEachDisk(t *testing.T) {
	t.Parallel()
	r := newRig(t, 4)
	r.start(3, 0, 1, 2)
	first := r.settled()
	leader := r.leader()
	id := r.members[leader].Node()
	r.kill(leader)
	require.Empty(t, r.settled().OwnedBy(id))

	// It comes back to a log that has been cut, and restarts with the gap that the snapshot leaves.
	for range maxEntries {
		_, err := r.members[3].Submit(t.Context(), Event{Logged: new(uint64(0))})
		require.NoError(t, err)
	}
	require.NoError(t, r.members[r.leader()].raft.Snapshot().Error())
	for range 2 {
		r.kill(leader)
		r.start(leader)
		require.Contains(t, r.settled().Nodes, id)
		require.Eventually(t, func() bool { return r.members[leader].raft.AppliedIndex() > maxEntries }, time.Minute, 10*time.Millisecond)
	}
	for i := range 4 {
		r.wipe(i)
		r.start(i)
		require.Len(t, r.settled().Nodes, 4)
	}
	require.Equal(t, first.ID, r.settled().ID)

	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "/who", nil)
	require.NoError(t, err)
	response, err := r.members[3].Transport(r.settled().Nodes[r.members[1].Node()]).RoundTrip(request)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Equal(t, "n1/who", string(body))
}

func TestALeaderLeaves(t *testing.T) {
	t.Parallel()
	r := newRig(t, 3)
	r.start(0, 1, 2)
	r.settled()
	leader := r.leader()
	other, id := r.members[(leader+1)%3], r.members[leader].Node()
	_, err := other.Submit(t.Context(), Event{Steered: &Steered{Node: id, Leave: true}})
	require.NoError(t, err)
	require.Eventually(t, func() bool {
		for _, task := range other.state().OwnedBy(id) {
			_, _ = other.Submit(t.Context(), Event{Warmed: &Warmed{task.Key(), task.Standby}})
			_, _ = other.Submit(t.Context(), Event{Released: &Released{Task: task.Key(), Assignment: task.Assignment}})
		}
		return len(other.state().OwnedBy(id)) == 0
	}, time.Minute, 10*time.Millisecond)
	require.ErrorIs(t, r.ended(leader), ErrLeft)
	require.Len(t, r.settled().Nodes, 2)
	require.NoDirExists(t, filepath.Join(r.options[leader].DataDir, "raft"))
}

func TestRecoveryAfterALostQuorum(t *testing.T) {
	t.Parallel()
	r := newRig(t, 4)
	r.start(0, 1, 2, 3)
	old := r.settled()
	r.kill(0)
	r.settled()
	require.ErrorContains(t, Recover(t.Context(), r.options[0], nil), "the cluster needs no recovery")

	r.wipe(1)
	require.Eventually(t, func() bool { return r.members[2].Leader() == "" && r.members[3].Leader() == "" }, time.Minute, 10*time.Millisecond)
	r.start(1)
	soon, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	_, err := r.members[2].Submit(soon, Event{Elected: new("")})
	require.ErrorContains(t, err, "reaches no leader")

	require.NoError(t, Recover(t.Context(), r.options[0], nil))
	r.start(0)
	for _, survivor := range []int{2, 3} {
		require.ErrorIs(t, r.ended(survivor), ErrSuperseded)
		r.start(survivor)
	}
	require.Equal(t, []string{old.ID}, r.settled().Succeeds)
}

func TestAStrangerIsRefused(t *testing.T) {
	t.Parallel()
	r := newRig(t, 4)
	r.start(0, 1, 2)
	r.settled()
	r.startOn("another lake", 3)
	require.ErrorContains(t, r.ended(3), "does not share its catalog and warehouse")
	r.options[3].Cluster = "another"
	r.start(3)
	require.ErrorContains(t, r.ended(3), `the peers are of cluster "test"`)
	r.options[3].Cluster, r.options[3].Name = "test", "n1"
	r.start(3)
	require.ErrorContains(t, r.ended(3), "is also named n1")

	r.kill(0)
	member, err := Open(r.options[0])
	require.NoError(t, err)
	defer member.Close()
	require.ErrorContains(t, member.Join(t.Context(), Start{Lake: "another lake"}), "is that of a cluster with another catalog or warehouse")
}

func TestOnlyAllVotersTogetherFoundACluster(t *testing.T) {
	fresh := func(address string) hello {
		return hello{identity: identity{Node: address}, Address: address, MayVote: true, Voters: 3}
	}
	a, b, c, d := fresh("a"), fresh("b"), fresh("c"), fresh("d")
	require.Equal(t, []hello{a, b, c}, judge(a, []hello{d, c, b}).founders)
	require.Equal(t, verdict{}, judge(b, []hello{a, c}))
	require.Contains(t, judge(a, []hello{b}).waiting, "for 3 voters")
	d.Cluster, d.Votes = "old", true
	require.Contains(t, judge(a, []hello{b, c, d}).waiting, "weir cluster recover")
	d.Led = true
	require.Equal(t, verdict{join: "old"}, judge(a, []hello{b, c, d}))
	d.Votes = false
	require.Len(t, judge(a, []hello{b, c, d}).founders, 3, "a worker of a lost cluster holds nobody up")
}

func TestThePortIsOnlyForNodes(t *testing.T) {
	t.Parallel()
	r := newRig(t, 3)
	r.start(0)
	for _, test := range []struct {
		path    string
		headers map[string]string
		want    int
	}{
		{helloPath, map[string]string{fromHeader: "n1"}, http.StatusOK},
		{helloPath, nil, http.StatusForbidden},
		{helloPath, map[string]string{fromHeader: "n1", "Origin": "http://" + r.options[0].Listen}, http.StatusForbidden},
		{leaderPath, map[string]string{fromHeader: "n1"}, http.StatusMisdirectedRequest},
		{nodePath + "/who", map[string]string{fromHeader: "n1", clusterHeader: "another"}, http.StatusMisdirectedRequest},
	} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+r.options[0].Listen+test.path, nil)
		require.NoError(t, err)
		for name, value := range test.headers {
			request.Header.Set(name, value)
		}
		response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		require.Equal(t, test.want, response.StatusCode, test)
	}
}
