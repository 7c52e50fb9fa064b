package cluster

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"syscall"

	"github.com/google/uuid"
	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"

	"github.com/weir/weir/cdc"
)

const (
	logFile = "log.db"
	nodeKey = "weir.node"
)

// found makes the Raft folder of a new cluster of one, unless there is one. The folder appears
// whole or not at all, so anything that is missing from it later is damage.
func found(folder string) error {
	if _, err := os.Lstat(folder); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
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
	if err := errors.Join(bootstrap(store, uuid.NewString()), store.Close(), syncFolder(draft)); err != nil {
		return err
	}
	if err := os.Rename(draft, folder); err != nil {
		return err
	}
	return syncFolder(filepath.Dir(folder))
}

func bootstrap(store *raftboltdb.BoltStore, node string) error {
	record, err := encodeRecord(node)
	if err != nil {
		return err
	}
	if err := store.Set([]byte(nodeKey), record); err != nil {
		return err
	}
	config := raft.DefaultConfig()
	config.LocalID = raft.ServerID(node)
	address, transport := raft.NewInmemTransport(raft.ServerAddress(node))
	voters := raft.Configuration{Servers: []raft.Server{{Suffrage: raft.Voter, ID: config.LocalID, Address: address}}}
	return raft.BootstrapCluster(config, store, store, raft.NewDiscardSnapshotStore(), transport, voters)
}

func syncFolder(path string) error {
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// inspect reads the whole store and returns the node's id. Raft would answer the same faults with
// a panic in a goroutine of its own.
func inspect(store *raftboltdb.BoltStore) (node string, err error) {
	record, err := store.Get([]byte(nodeKey))
	if err != nil {
		return "", fmt.Errorf("the node's id: %w", err)
	}
	if err := decodeRecord(record, &node); err != nil {
		return "", err
	}
	first, firstErr := store.FirstIndex()
	last, lastErr := store.LastIndex()
	if err := errors.Join(firstErr, lastErr); err != nil {
		return "", err
	}
	if last == 0 || first > last {
		return "", errors.New("the log is empty")
	}
	for index := first; index <= last; index++ {
		var entry raft.Log
		if err := store.GetLog(index, &entry); err != nil {
			return "", fmt.Errorf("entry %d: %w", index, err)
		}
		if err := checkEntry(&entry, index); err != nil {
			return "", err
		}
	}
	return node, nil
}

func checkEntry(entry *raft.Log, index uint64) error {
	switch {
	case entry.Index != index:
		return fmt.Errorf("entry %d is out of place", index)
	case entry.Type == raft.LogCommand:
		return decodeRecord(entry.Data, new(Event))
	case entry.Type == raft.LogConfiguration, entry.Type == raft.LogNoop && len(entry.Data) == 0:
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
