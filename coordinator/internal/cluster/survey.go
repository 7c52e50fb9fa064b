package cluster

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/hashicorp/raft"

	"github.com/weir/weir/cdc"
)

// maxSurveyed bounds the peers that are asked at once.
const maxSurveyed = 64

// hello is what a node says of itself to any peer.
type hello struct {
	identity
	Name    string `json:"name"`
	Address string `json:"address"`
	MayVote bool   `json:"may_vote,omitempty"`
	Voters  int    `json:"voters"`
	// Led says that its cluster has a leader, and Votes that it is one of its voters.
	Led   bool `json:"led,omitempty"`
	Votes bool `json:"votes,omitempty"`
}

func (m *Member) hello() hello {
	o := m.options
	own := hello{identity: m.who(), Name: o.Name, Address: o.Advertise, MayVote: o.MayVote, Voters: o.Voters, Led: m.Leader() != "", Votes: m.votes()}
	if state := m.state(); state.ID != "" {
		own.Succeeds = state.Succeeds
	}
	return own
}

// JoinVia adds an address to the peers of a node that has no cluster yet.
func (m *Member) JoinVia(address string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	_, _, err := net.SplitHostPort(address)
	switch {
	case m.options.alone():
		return &cdc.Problem{Cause: "this node's file has no cluster section", Remedy: "add one with cluster.listen, and start the node again", Permanent: true}
	case err != nil || strings.ContainsAny(address, "/@?# "):
		return &cdc.Problem{Cause: "the peer is not a host and a port", Remedy: "give a voter's cluster.advertise, such as weir-1:7421", Permanent: true}
	case m.view.ID != "":
		return &cdc.Problem{Cause: "this node is in a cluster already", Remedy: "have it leave first", Permanent: true}
	}
	m.contact.given = []string{address}
	return nil
}

// survey asks the peers who they are, often while there is no leader, and acts on the answers.
func (m *Member) survey() {
	var said, known string
	quiet := time.Now().Add(m.options.FailoverAfter)
	for surveyed := (time.Time{}); ; {
		own := m.hello()
		if !own.Led || time.Since(surveyed) > steadyFailovers*m.options.FailoverAfter {
			peers, trouble := m.askPeers(m.alive)
			next := judge(m.hello(), peers)
			if err := m.carryOut(next); err != nil {
				m.end(err)
			}
			if entered := m.who().Cluster; entered != known {
				known, quiet = entered, time.Now().Add(m.options.FailoverAfter) // A new cluster has yet to elect.
			}
			if surveyed = time.Now(); next.waiting != said && next.waiting != "" && surveyed.After(quiet) {
				m.options.Logger.Warn(next.waiting, "unanswered", trouble)
				said = next.waiting
			}
		}
		if own.Led {
			said, quiet = "", time.Now().Add(m.options.FailoverAfter)
		}
		if !sleep(m.alive, m.options.pulse()/2) {
			return
		}
	}
}

func (m *Member) askPeers(ctx context.Context) (peers []hello, trouble string) {
	ctx, cancel := context.WithTimeout(ctx, m.options.FailoverAfter/2)
	defer cancel()
	seeds, err := resolvePeers(ctx, m.options)
	m.mu.Lock()
	m.contact.seeds = seeds
	addresses := m.knownAddresses()
	m.mu.Unlock()
	addresses = addresses[:min(len(addresses), maxSurveyed)]
	answers, errs := make([]hello, len(addresses)), make([]error, len(addresses))
	var asking sync.WaitGroup
	for i, address := range addresses {
		asking.Go(func() { errs[i] = m.network.post(ctx, address, helloPath, struct{}{}, &answers[i]) })
	}
	asking.Wait()
	for i, answer := range answers {
		// One node may answer at several addresses.
		if errs[i] == nil && answer.Node != m.process.Node && !slices.ContainsFunc(peers, func(h hello) bool { return h.Node == answer.Node }) {
			peers = append(peers, answer)
		}
	}
	m.noteAddresses(peers)
	var troubles []string
	for _, err := range slices.Concat(errs, []error{err}) {
		if err != nil {
			troubles = append(troubles, err.Error())
		}
	}
	return peers, strings.Join(troubles, "; ")
}

func (m *Member) noteAddresses(peers []hello) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.contact.found = map[string]string{}
	for _, peer := range peers {
		m.contact.found[peer.Node] = peer.Address
	}
}

// addressOf prefers what a node has last said itself. Only a leader can change the address that Raft has,
// and there is none once most voters have moved.
func (m *Member) addressOf(target raft.ServerAddress) (node, address string) {
	node, address = splitRaftAddress(target)
	m.mu.Lock()
	defer m.mu.Unlock()
	return node, cmp.Or(m.contact.found[node], address)
}

func resolvePeers(ctx context.Context, options Options) ([]string, error) {
	seeds := slices.Clone(options.Peers)
	if options.DNS == "" {
		return seeds, nil
	}
	name, port, _ := net.SplitHostPort(options.DNS) // The configuration has checked it.
	hosts, err := net.DefaultResolver.LookupHost(ctx, name)
	for _, host := range hosts {
		seeds = append(seeds, net.JoinHostPort(host, port))
	}
	return seeds, err
}

// verdict is what a survey calls for. At most one field is set.
type verdict struct {
	join     string
	founders []hello
	err      error
	waiting  string
}

// judge lets a cluster be founded only by all its voters together, and only the first of them by address does
// it. So nodes that have lost their disks never found a second cluster beside one that is merely cut off.
func judge(own hello, peers []hello) verdict {
	founders, strangers := []hello{own}, map[string]int{}
	var join hello
	for _, peer := range peers {
		if fault := unlike(own, peer); fault != nil {
			// Of two that differ, neither can tell who is wrong.
			if strangers[fault.Cause+peer.Lake]++; own.Cluster == "" && (peer.Cluster != "" || strangers[fault.Cause+peer.Lake] > 1) {
				return verdict{err: fault}
			}
			continue
		}
		switch {
		case own.Cluster != "" && peer.Cluster != own.Cluster && peer.Led && (peer.prevailsOver(own) || !own.Votes && !own.Led):
			return verdict{err: ErrSuperseded}
		case peer.Votes && (!join.Led || peer.prevailsOver(join)):
			join = peer
		case peer.Cluster == "" && peer.MayVote:
			founders = append(founders, peer)
		}
	}
	slices.SortFunc(founders, func(a, b hello) int { return strings.Compare(a.Address, b.Address) })
	switch {
	case own.Led:
		return verdict{}
	case own.Cluster == "" && join.Led:
		return verdict{join: join.Cluster}
	case own.Cluster != "" || join.Cluster != "":
		return verdict{waiting: "the cluster has no leader; start more than half of its voters, or if their disks are lost, see `weir cluster recover`"}
	case len(strangers) > 0 && len(founders) < own.Voters:
		return verdict{waiting: "a peer has another cluster.name, cluster.voters, catalog or warehouse; give all nodes the same"}
	case !own.MayVote || len(founders) < own.Voters:
		return verdict{waiting: fmt.Sprintf("waiting for a cluster to join, or for %d voters to found one", own.Voters)}
	case founders[0].Node == own.Node:
		return verdict{founders: founders[:own.Voters]}
	}
	return verdict{}
}

// prevailsOver chooses between two clusters of one name on one lake, so that they always become one.
// Neither succeeds the other if, say, two voters were each recovered.
func (h hello) prevailsOver(other hello) bool {
	switch {
	case slices.Contains(h.Succeeds, other.Cluster):
		return true
	case slices.Contains(other.Succeeds, h.Cluster):
		return false
	}
	return h.Led && (!other.Led || h.Cluster < other.Cluster)
}

func unlike(own, peer hello) *cdc.Problem {
	switch {
	case peer.Named != own.Named:
		return &cdc.Problem{Cause: fmt.Sprintf("the peers are of cluster %q, and this node of %q", peer.Named, own.Named), Remedy: "correct cluster.name or cluster.peers", Permanent: true}
	case peer.Lake != own.Lake:
		return &cdc.Problem{Cause: "this node does not share its catalog and warehouse with its peers", Remedy: "give every node the same `lake`, on servers that all of them reach", Permanent: true}
	case peer.Voters != own.Voters && own.Cluster == "" && peer.Cluster == "":
		return &cdc.Problem{Cause: fmt.Sprintf("the peers have cluster.voters %d, and this node %d", peer.Voters, own.Voters), Remedy: "give all nodes the same", Permanent: true}
	}
	return nil
}

func (m *Member) carryOut(next verdict) error {
	if next.join != "" {
		_, err := m.enter(next.join)
		m.wakeHeartbeats()
		return err
	}
	if next.founders == nil {
		return next.err
	}
	var voters raft.Configuration
	for _, founder := range next.founders {
		voters.Servers = append(voters.Servers, raft.Server{Suffrage: raft.Voter, ID: raft.ServerID(founder.Node), Address: raftAddress(founder.Node, founder.Address)})
	}
	if entered, err := m.enter(uuid.NewString()); err != nil || !entered {
		return err
	}
	if err := m.raft.BootstrapCluster(voters).Error(); err != nil && m.alive.Err() == nil {
		return &cdc.Problem{Cause: "the cluster cannot be founded: " + err.Error(), Remedy: "check that each node has its own cluster.advertise, and start this one again", Err: err}
	}
	return nil
}
