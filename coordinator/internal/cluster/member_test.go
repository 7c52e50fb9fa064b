package cluster

import (
	"bytes"
	"errors"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"github.com/stretchr/testify/require"
)

// open starts a node that is alone, and waits until it has its assignments.
func open(tb testing.TB, dataDir string) (*Member, error) {
	member, err := Open(Options{DataDir: dataDir, Voters: 1, MayVote: true, FailoverAfter: time.Minute, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return nil, err
	}
	for err = member.Join(tb.Context(), Start{File: []Definition{version("shop", "1")}}); err == nil; err = member.Err() {
		_, joined, changed := member.View()
		if joined {
			return member, nil
		}
		select {
		case <-changed:
		case <-member.Ended():
		}
	}
	return nil, errors.Join(err, member.Close())
}

// runOnce starts and stops a process several times.
func runOnce(tb testing.TB, dataDir string, starts int) (state State, node string) {
	for range starts {
		member, err := open(tb, dataDir)
		require.NoError(tb, err)
		state, node = member.state(), member.Node()
		require.NoError(tb, member.Close())
	}
	return state, node
}

func TestARestartKeepsTheIdsAndRaisesTheAssignment(t *testing.T) {
	dataDir := filepath.Join(t.TempDir(), "state")
	first, firstNode := runOnce(t, dataDir, 1)
	second, secondNode := runOnce(t, dataDir, 1)
	require.NotEmpty(t, first.ID)
	require.Equal(t, first.ID, second.ID)
	require.Equal(t, firstNode, secondNode)
	require.Equal(t, []Task{{Pipeline: "shop", Node: firstNode, Assignment: 2}}, second.OwnedBy(firstNode))

	require.NoError(t, os.RemoveAll(dataDir))
	third, thirdNode := runOnce(t, dataDir, 1)
	require.NotEqual(t, first.ID, third.ID)
	require.NotEqual(t, firstNode, thirdNode)
}

func TestTheLogStaysShortAndItsSnapshotIsNeeded(t *testing.T) {
	dataDir := t.TempDir()
	const starts = maxEntries/3 + 2 // Each is three entries.
	runOnce(t, dataDir, starts)
	member, err := open(t, dataDir)
	require.NoError(t, err)
	first, err := member.store.FirstIndex()
	require.NoError(t, err)
	require.Less(t, member.raft.LastIndex()-first, uint64(2*trailingEntries))
	require.Equal(t, uint64(starts+1), member.state().Tasks["shop"].Assignment)
	require.NoError(t, member.Close())

	snapshots, err := filepath.Glob(filepath.Join(dataDir, "raft", "snapshots", "*", "state.bin"))
	require.NoError(t, err)
	require.Len(t, snapshots, 1)
	require.NoError(t, os.WriteFile(snapshots[0], []byte("junk"), 0o600))
	_, err = open(t, dataDir)
	require.ErrorContains(t, err, "is damaged")

	require.NoError(t, os.RemoveAll(filepath.Dir(snapshots[0])))
	_, err = open(t, dataDir)
	require.ErrorContains(t, err, "is damaged")
}

func TestTwoProcessesCannotShareADataDir(t *testing.T) {
	dataDir := t.TempDir()
	member, err := open(t, dataDir)
	require.NoError(t, err)
	_, err = open(t, dataDir)
	require.EqualError(t, err, "another Weir process is using data_dir "+dataDir+"; stop it, or give each node a data_dir of its own")
	require.NoError(t, member.Close())
	runOnce(t, dataDir, 1)
}

func TestACrashWhileFoundingIsHarmless(t *testing.T) {
	dataDir := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(dataDir, "raft.new"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(dataDir, "raft.new", logFile), []byte("half"), 0o600))
	state, _ := runOnce(t, dataDir, 1)
	require.Equal(t, uint64(1), state.LastAssignment)
}

func TestADataDirThatIsAFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state")
	require.NoError(t, os.WriteFile(path, nil, 0o600))
	_, err := open(t, path)
	require.ErrorContains(t, err, "cannot use "+path+": not a directory; make data_dir a folder")
}

func TestDamageIsNamedAndItsRemedyWorks(t *testing.T) {
	metaBytes := 2 * os.Getpagesize()
	noise := func(b []byte) { _, _ = rand.NewChaCha8([32]byte{}).Read(b) }
	for name, damage := range map[string]func([]byte) []byte{
		"emptied":         func([]byte) []byte { return nil },
		"cut to a page":   func(b []byte) []byte { return b[:metaBytes/2] },
		"cut to the meta": func(b []byte) []byte { return b[:metaBytes] },
		"noise":           func(b []byte) []byte { noise(b); return b },
		"noisy pages":     func(b []byte) []byte { noise(b[metaBytes:]); return b },
		"zeroed pages":    func(b []byte) []byte { clear(b[metaBytes:]); return b },
		"changed event":   func(b []byte) []byte { return bytes.ReplaceAll(b, []byte("shop"), []byte("shoq")) },
	} {
		t.Run(name, func(t *testing.T) {
			dataDir := t.TempDir()
			runOnce(t, dataDir, 3)
			folder := filepath.Join(dataDir, "raft")
			content, err := os.ReadFile(filepath.Join(folder, logFile))
			require.NoError(t, err)
			require.NoError(t, os.WriteFile(filepath.Join(folder, logFile), damage(content), 0o600))

			_, err = open(t, dataDir)
			require.ErrorContains(t, err, folder+" is damaged")
			require.ErrorContains(t, err, "; delete that folder")
			require.NoError(t, os.RemoveAll(folder))
			runOnce(t, dataDir, 1)
		})
	}
}

func TestAnyOnePageMayBeZeroed(t *testing.T) {
	original := t.TempDir()
	runOnce(t, original, 20)
	content, err := os.ReadFile(filepath.Join(original, "raft", logFile))
	require.NoError(t, err)
	refused := 0
	for offset := 2 * os.Getpagesize(); offset < len(content); offset += os.Getpagesize() {
		dataDir, damaged := t.TempDir(), slices.Clone(content)
		clear(damaged[offset:][:os.Getpagesize()])
		require.NoError(t, os.Mkdir(filepath.Join(dataDir, "raft"), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(dataDir, "raft", logFile), damaged, 0o600))
		member, err := open(t, dataDir)
		if err != nil {
			require.ErrorContains(t, err, "is damaged")
			refused++
			continue
		}
		require.Equal(t, uint64(21), member.state().LastAssignment)
		require.NoError(t, member.Close())
	}
	require.Positive(t, refused)
}

func TestADamagedListOfFreePagesIsMended(t *testing.T) {
	const flagsOffset, countOffset, freelistFlag = 8, 10, 0x10
	dataDir := t.TempDir()
	runOnce(t, dataDir, 3)
	path := filepath.Join(dataDir, "raft", logFile)
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	damaged := 0
	for page := range slices.Chunk(content, os.Getpagesize()) {
		if page[flagsOffset] == freelistFlag && page[countOffset] > 0 {
			for id := range int(page[countOffset]) {
				page[headerBytes+8*id+7] = 8
			}
			damaged++
		}
	}
	require.Positive(t, damaged)
	require.NoError(t, os.WriteFile(path, content, 0o600))
	state, _ := runOnce(t, dataDir, 1)
	require.Equal(t, uint64(4), state.LastAssignment)
}

func TestStateFromANewerWeirIsRefused(t *testing.T) {
	dataDir := t.TempDir()
	runOnce(t, dataDir, 1)
	store, err := raftboltdb.NewBoltStore(filepath.Join(dataDir, "raft", logFile))
	require.NoError(t, err)
	require.NoError(t, store.Set([]byte(nodeKey), seal(recordFormat+1, []byte(`"node"`))))
	require.NoError(t, store.Close())
	_, err = open(t, dataDir)
	require.ErrorContains(t, err, "was written by a newer Weir; run that version")
}

func BenchmarkFirstStart(b *testing.B) {
	for b.Loop() {
		runOnce(b, b.TempDir(), 1)
	}
}

func BenchmarkRestart(b *testing.B) {
	dataDir := b.TempDir()
	runOnce(b, dataDir, 1)
	for b.Loop() {
		runOnce(b, dataDir, 1)
	}
}
