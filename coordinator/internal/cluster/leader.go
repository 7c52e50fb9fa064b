package cluster

import (
	"context"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"
)

// steadyFailovers is how many times FailoverAfter lie between two looks at the load, and after any node's coming or going.
const steadyFailovers = 5

// pulses has the last heartbeat of each node, as the leader heard it.
type pulses struct {
	mu   sync.Mutex
	last map[string]pulse
	// ready says that the leader has applied all that its predecessors committed.
	ready bool
}

type pulse struct {
	heartbeat
	at time.Time
}

func (p *pulses) note(beat heartbeat) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.last != nil {
		p.last[beat.Node] = pulse{beat, time.Now()}
	}
}

func (p *pulses) of(nodes map[string]Node) map[string]pulse {
	p.mu.Lock()
	defer p.mu.Unlock()
	for id := range p.last {
		if _, member := nodes[id]; !member {
			delete(p.last, id)
		}
	}
	return copyOf(p.last)
}

func (p *pulses) reset(ready bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.last, p.ready = map[string]pulse{}, ready
}

func (p *pulses) isReady() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.ready
}

// term is one time of leading. Its clock is the leader's own.
type term struct {
	*Member
	// since is when the leader began to listen.
	since time.Time
	// predecessor is the leader before, and lastSeen when it last answered.
	predecessor string
	lastSeen    time.Time
	steadySince time.Time
}

func (m *Member) leadWhenElected() {
	for {
		select {
		case <-m.alive.Done():
			return
		case <-m.raft.LeaderCh():
		}
		for m.Leads() && m.alive.Err() == nil {
			err := m.lead()
			m.pulses.reset(false)
			if err != nil && m.options.alone() && m.alive.Err() == nil {
				m.end(storageProblem(m.folder, err))
			} else if err != nil {
				m.options.Logger.Debug("leading the cluster was interrupted", "problem", err.Error())
				sleep(m.alive, m.options.pulse()/4)
			}
		}
	}
}

func (m *Member) lead() error {
	number := m.raft.CurrentTerm()
	m.mu.Lock()
	t := &term{Member: m, predecessor: m.contact.leader, lastSeen: m.contact.at}
	m.mu.Unlock()
	if err := t.begin(); err != nil {
		return err
	}
	t.since, t.steadySince = time.Now(), time.Now()
	m.pulses.reset(true)
	m.wakeHeartbeats()
	if m.options.alone() {
		<-m.alive.Done()
		return nil
	}
	for looked := time.Now(); m.Leads() && m.raft.CurrentTerm() == number; looked = time.Now() {
		if !sleep(m.alive, m.options.pulse()/4) {
			return nil
		}
		if time.Since(looked) > m.options.FailoverAfter/2 {
			t.since, t.predecessor = time.Now(), "" // It was the leader that slept.
		}
		for _, step := range []func() error{t.watchNodes, t.settleVoters, t.weigh} {
			if err := step(); err != nil {
				m.options.Logger.Debug("a step of the leader failed", "problem", err.Error())
			}
		}
	}
	return nil
}

func (t *term) begin() error {
	if err := t.raft.Barrier(t.options.FailoverAfter).Error(); err != nil {
		return err
	}
	if t.state().ID == "" {
		id := t.who()
		founded := Founded{ID: id.Cluster, Succeeds: id.Succeeds, Alone: t.options.alone(), Founders: map[string]string{}}
		for _, server := range t.servers() {
			_, founded.Founders[string(server.ID)] = splitRaftAddress(server.Address)
		}
		if _, err := t.propose(Event{Founded: &founded}); err != nil {
			return err
		}
	}
	if t.trimLog(); t.options.alone() {
		return nil
	}
	if _, err := t.propose(Event{Started: t.started()}); err != nil && !refused(err) {
		return err
	}
	_, err := t.propose(Event{Elected: &t.process.Node})
	return err
}

func (t *term) watchNodes() error {
	state := t.state()
	heard := t.pulses.of(state.Nodes)
	for _, id := range sortedKeys(state.Nodes) {
		node, process := state.Nodes[id], Process{id, state.Nodes[id].Boot}
		last, spoke := heard[id]
		spoke = spoke && last.Boot == node.Boot
		deadline := t.since.Add(t.options.FailoverAfter)
		switch {
		case spoke && last.at.After(t.since):
			deadline = last.at.Add(t.options.FailoverAfter)
		case id == t.predecessor:
			// Its silence is why there was an election, and need not be waited out twice.
			deadline = slices.MaxFunc([]time.Time{t.lastSeen.Add(t.options.FailoverAfter), t.since.Add(t.options.pulse())}, time.Time.Compare)
		}
		var event Event
		switch silent := id != t.process.Node && time.Now().After(deadline); {
		case silent && !node.Down:
			event.Silent = &process
		case !silent && spoke && node.Down && !node.Stopped && time.Since(last.at) < t.options.FailoverAfter:
			event.Heard = &process
		default:
			continue
		}
		if _, err := t.propose(event); err != nil {
			return err
		}
		t.steadySince = time.Now()
	}
	return nil
}

// weigh tells the state of the loads that have changed by much, which also lets it even them out.
func (t *term) weigh() error {
	if time.Since(t.steadySince) < steadyFailovers*t.options.FailoverAfter {
		return nil
	}
	t.steadySince = time.Now()
	state, changed := t.state(), map[string]int64{}
	for id, last := range t.pulses.of(state.Nodes) {
		for key, load := range last.Loads {
			if task := state.Tasks[key]; task.Node == id && 8*max(load-task.Load, task.Load-load) > task.weight() {
				changed[key] = load
			}
		}
	}
	event := Event{Measured: &changed}
	if reflect.DeepEqual(state.Apply(event).Tasks, state.Tasks) {
		return nil
	}
	_, err := t.propose(event)
	return err
}

// settleVoters takes one step towards the voters that the state calls for.
func (t *term) settleVoters() error {
	state, servers := t.state(), t.servers()
	replicated := map[string]uint64{}
	for id, last := range t.pulses.of(state.Nodes) {
		replicated[id] = last.Replicated
	}
	step := nextVoterStep(state, servers, t.options.Voters, func(id string) bool {
		return replicated[id] > 0 && replicated[id]+trailingEntries >= t.raft.LastIndex()
	})
	id, wait := raft.ServerID(step.node), t.options.FailoverAfter
	address := raftAddress(step.node, state.Nodes[step.node].Address)
	switch {
	case step.event != nil:
		_, err := t.propose(*step.event)
		return err
	case step.change == dismiss && step.node == t.process.Node:
		t.handOverLeadership()
	case step.change == dismiss:
		return t.raft.RemoveServer(id, 0, wait).Error()
	case step.change == enrol:
		return t.raft.AddNonvoter(id, address, 0, wait).Error() // For a voter, this only changes the address.
	case step.change == promote:
		return t.raft.AddVoter(id, address, 0, wait).Error()
	}
	return nil
}

func sleep(ctx context.Context, length time.Duration) bool {
	select {
	case <-time.After(length):
		return true
	case <-ctx.Done():
		return false
	}
}
