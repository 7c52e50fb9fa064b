package cluster

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"syscall"

	"github.com/gofrs/flock"
	"github.com/google/uuid"
	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"

	"github.com/weir/weir/cdc"
)

const (
	logFile = "log.db"
	nodeKey = "weir.node"
)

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

// openStore starts afresh where the file now names another cluster, or none.
func (m *Member) openStore() error {
	if _, err := os.Lstat(m.folder); !errors.Is(err, fs.ErrNotExist) {
		if err := m.readStore(); err != nil || m.identity.Named == m.options.Cluster {
			return err
		}
		if err := errors.Join(m.store.Close(), discard(m.folder)); err != nil {
			return err
		}
	}
	fresh := identity{Node: uuid.NewString(), Named: m.options.Cluster}
	if m.options.alone() {
		fresh.Cluster = uuid.NewString()
	}
	if err := create(m.folder, fresh, ""); err != nil {
		return err
	}
	return m.readStore()
}

func (m *Member) readStore() (err error) {
	path := filepath.Join(m.folder, logFile)
	if err := rewrite(path); err != nil {
		return err
	}
	if m.store, err = raftboltdb.NewBoltStore(path); err == nil {
		m.identity, err = inspect(m.store)
	}
	return err
}

// create makes the Raft folder of a new node, which is the one voter of its cluster if it has one.
// The folder appears whole or not at all, so anything that is missing from it later is damage.
func create(folder string, who identity, address string) error {
	draft := folder + ".new"
	if err := os.RemoveAll(draft); err != nil {
		return err
	}
	if err := os.Mkdir(draft, 0o700); err != nil {
		return err
	}
	store, err := raftboltdb.NewBoltStore(filepath.Join(draft, logFile))
	if err != nil {
		return err
	}
	if err = storeIdentity(store, who); err == nil && who.Cluster != "" {
		config := raft.DefaultConfig()
		config.LocalID = raft.ServerID(who.Node)
		at, transport := raft.NewInmemTransport(raftAddress(who.Node, address))
		voters := raft.Configuration{Servers: []raft.Server{{Suffrage: raft.Voter, ID: config.LocalID, Address: at}}}
		err = raft.BootstrapCluster(config, store, store, raft.NewDiscardSnapshotStore(), transport, voters)
	}
	if err := errors.Join(err, store.Close(), syncFolder(draft)); err != nil {
		return err
	}
	if err := os.Rename(draft, folder); err != nil {
		return err
	}
	return syncFolder(filepath.Dir(folder))
}

// discard removes the folder whole or not at all.
func discard(folder string) error {
	aside := folder + ".new"
	if err := os.RemoveAll(aside); err != nil {
		return err
	}
	if err := os.Rename(folder, aside); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.RemoveAll(aside)
}

func storeIdentity(store *raftboltdb.BoltStore, who identity) error {
	record, err := encodeRecord(who)
	if err != nil {
		return err
	}
	return store.Set([]byte(nodeKey), record)
}

func syncFolder(path string) error {
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// inspect reads the whole store and returns the node's identity. Raft would answer the same faults with
// a panic in a goroutine of its own.
func inspect(store *raftboltdb.BoltStore) (who identity, err error) {
	record, err := store.Get([]byte(nodeKey))
	if err != nil {
		return who, fmt.Errorf("the node's id: %w", err)
	}
	if err := decodeRecord(record, &who); err != nil {
		return who, err
	}
	first, firstErr := store.FirstIndex()
	last, lastErr := store.LastIndex()
	if err := errors.Join(firstErr, lastErr); err != nil {
		return who, err
	}
	alone := who.Named == ""
	if last == 0 && alone || first > last {
		return who, errors.New("the log is empty")
	}
	for index := max(first, 1); index <= last; index++ {
		var entry raft.Log
		if err = store.GetLog(index, &entry); errors.Is(err, raft.ErrLogNotFound) && !alone {
			continue // A snapshot from the leader leaves a gap.
		} else if err != nil {
			return who, fmt.Errorf("entry %d: %w", index, err)
		}
		if err := checkEntry(&entry, index); err != nil {
			return who, err
		}
	}
	return who, nil
}

func checkEntry(entry *raft.Log, index uint64) error {
	switch {
	case entry.Index != index:
		return fmt.Errorf("entry %d is out of place", index)
	case entry.Type == raft.LogCommand:
		return decodeRecord(entry.Data, new(Event))
	case entry.Type == raft.LogConfiguration, (entry.Type == raft.LogNoop || entry.Type == raft.LogBarrier) && len(entry.Data) == 0:
		return nil
	}
	return fmt.Errorf("entry %d is of an unknown type", index)
}

// errUnreadable stands for a panic: Bolt trusts the file that it maps into memory.
var errUnreadable = errors.New("a file cannot be parsed")

func withoutPanic(read func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if recover() != nil {
			err = errUnreadable
		}
	}()
	return read()
}

// storageProblem tells a disk that refuses from files that are wrong.
func storageProblem(folder string, err error) error {
	problem := &cdc.Problem{
		Cause:     fmt.Sprintf("the cluster's state in %s is damaged (%v)", folder, err),
		Remedy:    "delete that folder or all of data_dir: it is a cache, and Weir resumes from the lake",
		Permanent: true,
		Err:       err,
	}
	if errors.Is(err, errUnknownFormat) {
		problem.Cause = fmt.Sprintf("the cluster's state in %s was written by a newer Weir", folder)
		problem.Remedy = "run that version, or " + problem.Remedy
	} else if errno, ok := errors.AsType[syscall.Errno](err); ok && errno != syscall.ENOENT {
		problem.Cause = fmt.Sprintf("cannot use %s: %v", folder, errno)
		problem.Remedy = "make data_dir a folder that this user can write, on a disk with free space"
	}
	return problem
}
