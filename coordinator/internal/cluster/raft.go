package cluster

import (
	"errors"
	"log/slog"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/weir/weir/cdc"
)

// The log is cut back to trailingEntries once it is longer than maxEntries.
const (
	maxEntries      = 128
	trailingEntries = 16
)

// raftAddress names the node as well as its place. A node that has lost its disk has another id, and so
// is never asked for the vote, or trusted with the entries, of the one that it replaces.
func raftAddress(node, address string) raft.ServerAddress {
	return raft.ServerAddress(node + "@" + address)
}

func splitRaftAddress(both raft.ServerAddress) (node, address string) {
	node, address, _ = strings.Cut(string(both), "@")
	return node, address
}

func (m *Member) startRaft() error {
	config := raft.DefaultConfig()
	config.LocalID = raft.ServerID(m.process.Node)
	config.TrailingLogs, config.SnapshotThreshold, config.SnapshotInterval = trailingEntries, maxEntries, 5*m.options.FailoverAfter
	config.NoLegacyTelemetry, config.ShutdownOnRemove = true, false
	config.HeartbeatTimeout, config.ElectionTimeout, config.LeaderLeaseTimeout = m.options.pulse(), m.options.pulse(), m.options.pulse()
	// Raft calls each message that a peer misses an error. What matters of that is reported as a decision.
	level := slog.LevelDebug
	if m.options.alone() {
		level = slog.LevelWarn
	}
	config.Logger = hclog.New(&hclog.LoggerOptions{Name: "raft", Level: hclog.Error, DisableTime: true, Output: slog.NewLogLogger(m.options.Logger.Handler(), level).Writer()})
	snapshots, err := raft.NewFileSnapshotStoreWithLogger(m.folder, 1, config.Logger)
	if err != nil {
		return err
	}
	if used, err := raft.HasExistingState(m.store, m.store, snapshots); err != nil {
		return err
	} else if !used {
		// It has promised nothing, and may have been cut short in founding a cluster that never was.
		if err := m.changeIdentity(func(id *identity) { id.Cluster = "" }); err != nil {
			return err
		}
	}
	var transport raft.Transport
	if m.options.alone() {
		// With no peers there is nobody to dial, and no second port to choose.
		_, transport = raft.NewInmemTransport(raftAddress(m.process.Node, ""))
		config.HeartbeatTimeout, config.ElectionTimeout = time.Hour, time.Hour // Until electAtOnce.
	} else {
		transport = raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
			Stream: m.network.streams, MaxPool: 2, MaxRPCsInFlight: 1, Timeout: m.options.FailoverAfter, Logger: config.Logger,
		})
	}
	fsm := &machine{changed: m.show}
	if m.raft, err = raft.NewRaft(config, fsm, m.store, m.store, snapshots, transport); err != nil && fsm.err != nil {
		return fsm.err
	}
	if err != nil || !m.options.alone() {
		return err
	}
	return m.electAtOnce()
}

// electAtOnce shortens the heartbeat timeout, at which Raft calls an election. That spares
// a node that is alone both the usual wait and timers that would tick fast for good.
func (m *Member) electAtOnce() error {
	if !m.votes() || len(m.servers()) != 1 {
		return errors.New("this node is not the cluster's voter")
	}
	timing := m.raft.ReloadableConfig()
	timing.HeartbeatTimeout, timing.ElectionTimeout = m.options.pulse(), m.options.pulse()
	return m.raft.ReloadConfig(timing)
}

func (m *Member) servers() []raft.Server { return m.raft.GetConfiguration().Configuration().Servers }

func (m *Member) votes() bool {
	for _, server := range m.servers() {
		if string(server.ID) == m.process.Node {
			return server.Suffrage == raft.Voter
		}
	}
	return false
}

// propose works only on the leader. A refusal is a permanent [cdc.Problem].
func (m *Member) propose(event Event) (State, error) {
	event.Time = time.Now().UTC()
	record, err := encodeRecord(event)
	if err != nil {
		return State{}, err
	}
	future := m.raft.Apply(record, m.options.FailoverAfter)
	if err := future.Error(); err != nil {
		return State{}, err
	}
	done, applied := future.Response().(outcome)
	if !applied {
		return State{}, future.Response().(error)
	}
	if event.Started != nil {
		m.pulses.note(heartbeat{Process: event.Started.Process})
	}
	return done.state, done.refusal
}

// trimLog bounds the log of a node whose runs are too short for Raft's own snapshot timer.
func (m *Member) trimLog() {
	if first, err := m.store.FirstIndex(); err == nil && m.raft.LastIndex()-first >= maxEntries {
		_ = m.raft.Snapshot().Error() // Raft logs it, and the next start tries again.
	}
}

// handOverLeadership spares the others an election timeout, if it works.
func (m *Member) handOverLeadership() {
	state := m.state()
	for _, server := range m.servers() {
		if node, known := state.Nodes[string(server.ID)]; known && server.Suffrage == raft.Voter && !node.Down && !node.Leaving && string(server.ID) != m.process.Node {
			if m.raft.LeadershipTransferToServer(server.ID, server.Address).Error() == nil {
				return
			}
		}
	}
}

func refused(err error) bool {
	problem, ok := errors.AsType[*cdc.Problem](err)
	return ok && problem.Permanent
}
