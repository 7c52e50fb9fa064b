package cluster

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/weir/weir/cdc"
)

var errNotLeader = errors.New("that node is not the leader")

// heartbeat is what every node sends to the leader, again and again. The reply is the state, once there
// is a later one. So a node without a vote needs no part in Raft, and a node that is heard is also told.
type heartbeat struct {
	Process
	// Sequence is that of the node's state, and Replicated is the end of its Raft log.
	Sequence   uint64           `json:"sequence"`
	Replicated uint64           `json:"replicated,omitempty"`
	Loads      map[string]int64 `json:"loads,omitempty"`
}

// call is a heartbeat or an event, for the leader.
type call struct {
	Heartbeat *heartbeat `json:"heartbeat,omitempty"`
	Event     *Event     `json:"event,omitempty"`
}

// reply comes from the leader, or else only says where that may be.
type reply struct {
	Leader  string `json:"leader,omitempty"`
	Try     string `json:"try,omitempty"`
	State   *State `json:"state,omitempty"`
	Refusal string `json:"refusal,omitempty"`
	Remedy  string `json:"remedy,omitempty"`
}

// contact is what a node knows of the way to the leader.
type contact struct {
	// leader last answered at, from address.
	leader, address string
	at              time.Time
	// seeds are the addresses of the latest survey, and of [Member.JoinVia].
	seeds, given []string
	// found has the address of each node that answered that survey, by id.
	found map[string]string
	turn  int
	wake  chan struct{}
}

// Leader returns the id of the leader, or "" if none has answered of late.
func (m *Member) Leader() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	if time.Since(m.contact.at) > m.options.FailoverAfter {
		return ""
	}
	return m.contact.leader
}

func (m *Member) started() *Started {
	o := m.options
	return &Started{Process: m.process, Name: o.Name, Address: o.Advertise, MayVote: o.MayVote, File: m.start.File, Sent: m.start.Sent}
}

func (m *Member) sendHeartbeats() {
	for m.alive.Err() == nil {
		woken := m.nextWake()
		state, joined, _ := m.View()
		if joined && m.options.alone() {
			return
		}
		next := call{Event: &Event{Started: m.started()}}
		if joined {
			next = call{Heartbeat: &heartbeat{m.process, state.Sequence, m.raft.LastIndex(), m.start.Loads()}}
		}
		err := m.callLeader(m.alive, next)
		if refused(err) {
			m.end(err)
		} else if err != nil {
			m.awaitWake(m.alive, woken)
		}
	}
}

func (m *Member) nextWake() <-chan struct{} {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.contact.wake == nil {
		m.contact.wake = make(chan struct{})
	}
	return m.contact.wake
}

// wakeHeartbeats has those who wait for a leader try again at once.
func (m *Member) wakeHeartbeats() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.contact.wake != nil {
		close(m.contact.wake)
		m.contact.wake = nil
	}
}

func (m *Member) awaitWake(ctx context.Context, woken <-chan struct{}) {
	select {
	case <-woken:
	case <-ctx.Done():
	case <-time.After(m.options.pulse() / 8):
	}
}

// Submit has the leader apply an event, and returns a state that has it. It tries until ctx ends, and
// the outcome is then unknown. A refusal is a permanent [cdc.Problem].
func (m *Member) Submit(ctx context.Context, event Event) (State, error) {
	for {
		woken := m.nextWake()
		err := m.callLeader(ctx, call{Event: &event})
		if err == nil || refused(err) {
			return m.state(), err
		}
		if m.awaitWake(ctx, woken); ctx.Err() != nil || m.alive.Err() != nil {
			return State{}, &cdc.Problem{Cause: "this node reaches no leader of the cluster", Remedy: "`weir cluster status` shows which voters are down; more than half have to be up", Err: err}
		}
	}
}

func (m *Member) callLeader(ctx context.Context, request call) (err error) {
	var answer reply
	var address string
	if m.Leads() || m.options.alone() {
		answer = m.answer(ctx, request)
	} else if address = m.likelyLeader(); address != "" {
		ctx, cancel := context.WithTimeout(ctx, 3*m.options.pulse())
		defer cancel()
		err = m.network.post(ctx, address, leaderPath, request, &answer)
	}
	m.mu.Lock()
	if answer.Leader != "" {
		m.contact.leader, m.contact.address, m.contact.at = answer.Leader, address, time.Now()
	} else if ctx.Err() == nil {
		m.contact.address = answer.Try
	}
	m.mu.Unlock()
	if answer.State != nil {
		m.show(*answer.State, nil)
	}
	switch {
	case answer.Refusal != "":
		return &cdc.Problem{Cause: answer.Refusal, Remedy: answer.Remedy, Permanent: true}
	case err == nil && answer.Leader == "":
		return errNotLeader
	}
	return err
}

// likelyLeader goes by Raft, then by the last answer, and then tries the peers and voters in turn.
func (m *Member) likelyLeader() string {
	if leader, _ := m.raft.LeaderWithID(); leader != "" {
		_, address := splitRaftAddress(leader)
		return address
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.identity.Cluster == "" || m.contact.address != "" {
		return m.contact.address
	}
	others := m.knownAddresses()
	if len(others) == 0 {
		return ""
	}
	m.contact.turn++
	return others[m.contact.turn%len(others)]
}

// knownAddresses returns those of the seeds and the voters, but for this node's own. The caller holds mu.
func (m *Member) knownAddresses() []string {
	all := slices.Concat(m.contact.seeds, m.contact.given)
	for _, node := range m.view.Nodes {
		if node.Votes {
			all = append(all, node.Address)
		}
	}
	slices.Sort(all)
	return slices.DeleteFunc(slices.Compact(all), func(address string) bool { return address == m.options.Advertise })
}

// answer serves a call from this node or another.
func (m *Member) answer(ctx context.Context, request call) reply {
	if !m.Leads() || !m.pulses.isReady() {
		leader, _ := m.raft.LeaderWithID()
		_, address := splitRaftAddress(leader)
		return reply{Try: address}
	}
	answer := reply{Leader: m.process.Node}
	if request.Event != nil {
		state, err := m.propose(*request.Event)
		if problem, ok := errors.AsType[*cdc.Problem](err); ok {
			answer.Refusal, answer.Remedy = problem.Cause, problem.Remedy
		} else if err != nil {
			return reply{}
		}
		answer.State = &state
	}
	if beat := request.Heartbeat; beat != nil {
		m.pulses.note(*beat)
		if state, _, changed := m.View(); state.Sequence <= beat.Sequence {
			select {
			case <-changed:
			case <-ctx.Done():
			case <-time.After(m.options.pulse()):
			}
		}
		if state := m.state(); state.Sequence > beat.Sequence {
			answer.State = &state
		}
	}
	return answer
}
