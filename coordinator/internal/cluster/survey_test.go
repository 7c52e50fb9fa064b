package cluster

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
)

func TestTwoVotersThatWereEachRecoveredBecomeOneCluster(t *testing.T) {
	t.Parallel()
	r := newRig(t, 3)
	for i := range 2 {
		require.NoError(t, Recover(t.Context(), r.options[i], []string{"lost"}))
	}
	r.start(0, 1)
	loser := -1
	require.Eventually(t, func() bool {
		loser = slices.IndexFunc(r.members[:2], func(m *Member) bool { return m.Err() != nil })
		return loser >= 0
	}, time.Minute, 10*time.Millisecond)
	require.ErrorIs(t, r.ended(loser), ErrSuperseded)
	r.start(loser, 2)
	require.Len(t, r.settled().Nodes, 3)
}

func TestOfTwoClustersExactlyOneGivesWay(t *testing.T) {
	voter := func(cluster string, led bool, succeeds ...string) hello {
		return hello{identity: identity{Node: cluster, Cluster: cluster, Succeeds: succeeds}, Votes: true, Led: led}
	}
	for name, pair := range map[string][2]hello{
		"a tie":              {voter("1", true), voter("2", true)},
		"a successor":        {voter("2", true, "1"), voter("1", true)},
		"one with no leader": {voter("2", true), voter("1", false)},
	} {
		winner, loser := pair[0], pair[1]
		require.NoError(t, judge(winner, []hello{loser}).err, name)
		require.ErrorIs(t, judge(loser, []hello{winner}).err, ErrSuperseded, name)
		for _, peers := range [][]hello{{winner, loser}, {loser, winner}} {
			require.Equal(t, verdict{join: winner.Cluster}, judge(hello{}, peers), name)
		}
	}
	require.NoError(t, judge(voter("2", false, "1"), []hello{voter("1", true)}).err, "a successor that has yet to elect stays")
}

func TestAllVotersMayComeBackAtOtherAddresses(t *testing.T) {
	t.Parallel()
	r := newRig(t, 3)
	r.start(0, 1, 2)
	before := r.settled()
	for i, moved := range newRig(t, 3).options {
		r.options[i].Listen, r.options[i].Advertise, r.options[i].Peers = moved.Listen, moved.Advertise, moved.Peers
		r.kill(i)
	}
	r.start(0, 1, 2)
	after := r.settled()
	require.Equal(t, before.ID, after.ID)
	require.Equal(t, sortedKeys(before.Nodes), sortedKeys(after.Nodes))
	require.Equal(t, r.options[0].Advertise, after.Nodes[r.members[0].Node()].Address)
}

func TestCheckingThePeers(t *testing.T) {
	t.Parallel()
	r := newRig(t, 3)
	requireFinding := func(options Options, verdict cdc.Verdict, detail string) {
		t.Helper()
		finding := CheckPeers(t.Context(), options)
		require.Equal(t, verdict, finding.Verdict, finding)
		require.Contains(t, finding.Detail, detail)
	}
	own := r.options[0]
	own.FailoverAfter = time.Minute
	r.start(1)
	requireFinding(own, cdc.Warned, "not all answer: "+r.options[2].Advertise)
	short := own
	short.Peers = own.Peers[:2]
	requireFinding(short, cdc.Warned, "founded by 3 voters, and this node knows of 2")
	r.start(2)
	requireFinding(own, cdc.Passed, "n2")
	own.Name = "n1"
	requireFinding(own, cdc.Failed, "is also named n1")
	own.Cluster = "another"
	requireFinding(own, cdc.Failed, `the peers are of cluster "test"`)
}
