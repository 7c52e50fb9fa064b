package cluster

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"

	"github.com/gofrs/flock"
	"github.com/google/uuid"
	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"

	"github.com/weir/weir/cdc"
)

// Why a member ends by itself. Its state on disk is discarded when it is closed.
var (
	// ErrLeft says that it was told to leave, and has.
	ErrLeft = errors.New("this node has left the cluster")
	// ErrSuperseded says that another cluster has taken the place of its own. A new member would join that.
	ErrSuperseded = errors.New("another cluster has taken the place of this node's")
	errReplaced   = errors.New("another node has joined with this one's name or address")
)

// Member is this node's part in the cluster. It holds the lock on the data directory.
type Member struct {
	options Options
	start   Start
	process Process
	folder  string
	lock    *flock.Flock
	store   *raftboltdb.BoltStore
	raft    *raft.Raft
	network *network
	pulses  pulses

	// alive ends with the cause, when the member does.
	alive context.Context
	end   context.CancelCauseFunc
	loops sync.WaitGroup

	mu       sync.Mutex
	identity identity
	view     State
	changed  chan struct{}
	contact  contact
}

// Open locks a data directory and reads the node's identity, which it makes if there is none.
func Open(options Options) (*Member, error) {
	lock, err := lockDataDir(options.DataDir)
	if err != nil {
		return nil, err
	}
	m := &Member{options: options, folder: filepath.Join(options.DataDir, "raft"), lock: lock, changed: make(chan struct{})}
	m.alive, m.end = context.WithCancelCause(context.Background())
	if err := withoutPanic(m.openStore); err != nil {
		_ = m.Close() // The first error says more.
		return nil, storageProblem(m.folder, err)
	}
	m.process = Process{Node: m.identity.Node, Boot: uuid.NewString()}
	return m, nil
}

// Join begins to found or find the cluster, and does not wait for that. [Member.View] shows when it is done.
func (m *Member) Join(ctx context.Context, start Start) (err error) {
	if m.start = start; !m.options.alone() {
		if err := m.bindToLake(); err != nil {
			return err
		}
		if m.network, err = listen(ctx, m); err != nil {
			return err
		}
	}
	if err := withoutPanic(m.startRaft); err != nil {
		return storageProblem(m.folder, err)
	}
	m.loops.Go(m.leadWhenElected)
	m.loops.Go(m.sendHeartbeats)
	if m.network != nil {
		m.loops.Go(m.network.serve)
		m.loops.Go(m.survey)
	}
	return nil
}

func (m *Member) bindToLake() error {
	if known := m.identity.Lake; known != m.start.Lake && known != "" && m.identity.Cluster != "" {
		return &cdc.Problem{
			Cause:  fmt.Sprintf("data_dir %s is that of a cluster with another catalog or warehouse", m.options.DataDir),
			Remedy: "set `lake` back, or if the cluster has moved, delete data_dir on every node", Permanent: true,
		}
	}
	return m.changeIdentity(func(id *identity) { id.Lake = m.start.Lake })
}

// Node returns this node's id, which lasts as long as its data directory.
func (m *Member) Node() string { return m.process.Node }

// View returns the latest state that this node has seen, and a channel that is closed when there is a later one.
// The state may be stale. Until joined, its assignments for this node are those of an earlier process.
func (m *Member) View() (state State, joined bool, changed <-chan struct{}) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.view, m.view.Nodes[m.process.Node].Boot == m.process.Boot, m.changed
}

func (m *Member) state() State {
	state, _, _ := m.View()
	return state
}

// show takes a state from Raft or from the leader, whichever is first.
func (m *Member) show(state State, err error) {
	if err != nil {
		m.end(storageProblem(m.folder, err))
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if state.Sequence <= m.view.Sequence || state.ID != m.identity.Cluster {
		return
	}
	m.view = state
	close(m.changed)
	m.changed = make(chan struct{})
	if departure, gone := state.departure(m.process.Node); gone && departure.Replaced {
		m.end(&cdc.Problem{Cause: errReplaced.Error(), Remedy: "give each node its own cluster.node and cluster.advertise, and start this one again", Permanent: true, Err: errReplaced})
	} else if gone {
		m.end(ErrLeft)
	}
}

// Ended is closed when the member has ended by itself, and Err then says why.
func (m *Member) Ended() <-chan struct{} { return m.alive.Done() }

// Err is nil until Ended is closed.
func (m *Member) Err() error { return context.Cause(m.alive) }

// Leads reports whether this node believes that it is the leader.
func (m *Member) Leads() bool { return m.raft.State() == raft.Leader }

// SayGoodbye has this node's tasks, whose workers must have ended, given to others at once.
// If nobody hears it, they are after FailoverAfter.
func (m *Member) SayGoodbye() {
	if _, joined, _ := m.View(); !joined || m.options.alone() || m.Err() != nil {
		return
	}
	ctx, cancel := context.WithTimeout(m.alive, m.options.FailoverAfter/2)
	defer cancel()
	if _, err := m.Submit(ctx, Event{Stopped: &m.process}); err == nil && m.Leads() {
		m.handOverLeadership()
	}
}

// Close stops Raft and unlocks the data directory.
func (m *Member) Close() error {
	cause := m.Err()
	m.end(nil)
	var errs []error
	if m.network != nil {
		m.network.close()
	}
	if m.raft != nil {
		errs = append(errs, m.raft.Shutdown().Error())
	}
	m.loops.Wait()
	if m.store != nil {
		errs = append(errs, m.store.Close())
	}
	if errors.Is(cause, ErrLeft) || errors.Is(cause, ErrSuperseded) || errors.Is(cause, errReplaced) {
		errs = append(errs, discard(m.folder))
	}
	return errors.Join(append(errs, m.lock.Close())...)
}
