package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/uuid"
	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"

	"github.com/weir/weir/cdc"
)

const (
	// A node that is alone wins its election in a few writes to disk.
	electionDeadline = time.Minute
	// The log is cut back to trailingEntries once it is longer than maxEntries.
	maxEntries      = 128
	trailingEntries = 16
)

// Member is this node's part in the cluster. It holds the lock on the data directory.
type Member struct {
	node   string
	folder string
	lock   *flock.Flock
	store  *raftboltdb.BoltStore
	raft   *raft.Raft
}

// Open locks a data directory and returns once the cluster has a leader. If the directory is new,
// it founds a cluster of one.
func Open(ctx context.Context, dataDir string, logger *slog.Logger) (*Member, error) {
	lock, err := lockDataDir(dataDir)
	if err != nil {
		return nil, err
	}
	m := &Member{folder: filepath.Join(dataDir, "raft"), lock: lock}
	err = withoutPanic(func() error { return m.startRaft(logger) })
	if err == nil {
		err = m.awaitLeader(ctx)
	}
	if err != nil {
		_ = m.Close() // The first error says more.
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		return nil, storageProblem(m.folder, err)
	}
	return m, nil
}

func lockDataDir(dataDir string) (*flock.Flock, error) {
	if err := os.MkdirAll(dataDir, 0o700); err != nil {
		return nil, storageProblem(dataDir, err)
	}
	lock := flock.New(filepath.Join(dataDir, "lock"))
	if locked, err := lock.TryLock(); err != nil {
		return nil, storageProblem(dataDir, err)
	} else if !locked {
		return nil, &cdc.Problem{
			Cause:  "another Weir process is using data_dir " + dataDir,
			Remedy: "stop it, or give each node a data_dir of its own",
		}
	}
	return lock, nil
}

func (m *Member) startRaft(logger *slog.Logger) (err error) {
	if err := found(m.folder); err != nil {
		return err
	}
	if err := rewrite(filepath.Join(m.folder, logFile)); err != nil {
		return err
	}
	if m.store, err = raftboltdb.NewBoltStore(filepath.Join(m.folder, logFile)); err != nil {
		return err
	}
	if m.node, err = inspect(m.store); err != nil {
		return err
	}
	config := raft.DefaultConfig()
	config.LocalID = raft.ServerID(m.node)
	config.TrailingLogs = trailingEntries
	config.NoLegacyTelemetry = true
	config.Logger = hclog.New(&hclog.LoggerOptions{
		Name:        "raft",
		Level:       hclog.Error,
		DisableTime: true,
		Output:      slog.NewLogLogger(logger.Handler(), slog.LevelWarn).Writer(),
	})
	snapshots, err := raft.NewFileSnapshotStoreWithLogger(m.folder, 1, config.Logger)
	if err != nil {
		return err
	}
	// With no peers there is nobody to dial, and no second port to choose.
	_, transport := raft.NewInmemTransport(raft.ServerAddress(m.node))
	config.HeartbeatTimeout, config.ElectionTimeout = time.Hour, time.Hour // Until awaitLeader.
	fsm := &machine{}
	if m.raft, err = raft.NewRaft(config, fsm, m.store, m.store, snapshots, transport); err != nil && fsm.err != nil {
		return fsm.err
	}
	return err
}

// awaitLeader calls an election at once. Raft does that when its heartbeat timeout is shortened,
// which spares a node that is alone both the usual wait and timers that would tick fast for good.
func (m *Member) awaitLeader(ctx context.Context) error {
	voters := m.raft.GetConfiguration().Configuration().Servers
	if len(voters) != 1 || voters[0].ID != raft.ServerID(m.node) || voters[0].Suffrage != raft.Voter {
		return errors.New("this node is not the cluster's voter")
	}
	usual, timing := raft.DefaultConfig(), m.raft.ReloadableConfig()
	timing.HeartbeatTimeout, timing.ElectionTimeout = usual.HeartbeatTimeout, usual.ElectionTimeout
	if err := m.raft.ReloadConfig(timing); err != nil {
		return err
	}
	select {
	case <-m.raft.LeaderCh():
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(electionDeadline):
		return fmt.Errorf("no leader was elected in %s", electionDeadline)
	}
}

// Node returns this node's id, which lasts as long as its data directory.
func (m *Member) Node() string { return m.node }

// Start tells the cluster that this process has started with a file of pipelines, and returns
// the state in which it has its assignments.
func (m *Member) Start(file []Definition) (State, error) {
	state, err := m.propose(Event{Started: &Started{Node: m.node, NewClusterID: uuid.NewString(), File: file}})
	if err == nil {
		err = m.trimLog()
	}
	if err != nil {
		return State{}, storageProblem(m.folder, err)
	}
	return state, nil
}

func (m *Member) propose(event Event) (State, error) {
	record, err := encodeRecord(event)
	if err != nil {
		return State{}, err
	}
	future := m.raft.Apply(record, 0)
	if err := future.Error(); err != nil {
		return State{}, err
	}
	if err, failed := future.Response().(error); failed {
		return State{}, err
	}
	return future.Response().(State), nil
}

// trimLog bounds the log of a node whose runs are too short for Raft's own snapshot timer.
func (m *Member) trimLog() error {
	first, err := m.store.FirstIndex()
	if err != nil || m.raft.LastIndex()-first < maxEntries {
		return err
	}
	return m.raft.Snapshot().Error()
}

// Close stops Raft and unlocks the data directory.
func (m *Member) Close() error {
	var errs []error
	if m.raft != nil {
		errs = append(errs, m.raft.Shutdown().Error())
	}
	if m.store != nil {
		errs = append(errs, m.store.Close())
	}
	return errors.Join(append(errs, m.lock.Close())...)
}
