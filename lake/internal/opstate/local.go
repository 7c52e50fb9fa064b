package opstate

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/gofrs/flock"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake/internal/store"
)

const (
	// layout is the database's folder, so another release's copy is rebuilt rather than misread.
	layout = "v1"
	// stampKey follows all entries.
	stampKey = "\xffstamp"
)

// Stamp says what a local copy holds: all that the runs up to Done did, and perhaps some of what those up to Begun
// did, in the history that Line names. The zero value is nothing.
type Stamp struct {
	Line  string `json:"line"`
	Begun uint64 `json:"begun"`
	Done  uint64 `json:"done"`
	// Clocks are those at Done, and Swept is the key from which the search for expired entries goes on.
	Clocks Clocks `json:"clocks"`
	Swept  []byte `json:"swept"`
}

// Local is a copy of a state in Pebble, for one goroutine at a time. It has no write-ahead log,
// since the runs are one: after a crash it is as it was at some earlier write, and its stamp says so.
type Local struct {
	dir   string
	lock  *flock.Flock
	db    *pebble.DB
	stamp Stamp
	// Making an iterator costs more than a seek, so these last until the next write.
	points, ranges *pebble.Iterator
	damaged        atomic.Bool
}

// OpenLocal opens or creates the copy in dir.
func OpenLocal(dir string) (*Local, error) {
	l := &Local{dir: dir, lock: flock.New(filepath.Join(dir, "lock"))}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, l.explain(err)
	}
	// Pebble's own lock would pass for damage, and have the folder deleted under its user.
	if free, err := l.lock.TryLock(); err != nil {
		return nil, l.explain(err)
	} else if !free {
		return nil, &cdc.Problem{Cause: "the state in " + dir + " is in use", Remedy: "give each node its own data_dir"}
	}
	if err := l.Rewind(); err != nil {
		return nil, errors.Join(err, l.lock.Close())
	}
	return l, nil
}

func (l *Local) open() (err error) {
	options := &pebble.Options{
		CacheSize: 64 << 20, MemTableSize: 16 << 20, DisableWAL: true,
		L0CompactionThreshold: 4, L0StopWritesThreshold: 24,
		FormatMajorVersion: pebble.FormatWALSyncChunks, Logger: quiet{},
		// The default is to end the process.
		EventListener: &pebble.EventListener{DataCorruption: func(pebble.DataCorruptionInfo) { l.damaged.Store(true) }},
	}
	options.Levels[0].FilterPolicy = bloom.FilterPolicy(10) // Most keys that are asked for are new.
	options.ApplyCompressionSettings(func() pebble.DBCompressionSettings { return pebble.DBCompressionFastest })
	if l.db, err = pebble.Open(filepath.Join(l.dir, layout), options); err != nil {
		return err
	}
	stamp, err := l.get([]byte(stampKey))
	if err != nil || stamp == nil {
		return err
	}
	return json.Unmarshal(stamp, &l.stamp)
}

func (l *Local) closeIterators() {
	for _, it := range []*pebble.Iterator{l.points, l.ranges} {
		if it != nil {
			_ = it.Close() // Its user has had the error.
		}
	}
	l.points, l.ranges = nil, nil
}

func (l *Local) shut() {
	if l.closeIterators(); l.db != nil {
		_ = l.db.Close() // The stamp says what was kept.
	}
	l.db, l.stamp = nil, Stamp{}
}

// Stamp returns what it holds, and whether that can be read.
func (l *Local) Stamp() (_ Stamp, sound bool) { return l.stamp, l.db != nil && !l.damaged.Load() }

// Rewind goes back to what has reached the disk, or to nothing if that is damaged.
func (l *Local) Rewind() error {
	if l.shut(); l.damaged.Load() || l.open() != nil {
		return l.Clear()
	}
	return nil
}

// Clear empties it.
func (l *Local) Clear() error {
	l.shut()
	// Half a database could pass for a whole one, so it is moved away first.
	trash := filepath.Join(l.dir, "trash")
	err := os.RemoveAll(trash)
	if err == nil {
		err = os.Rename(filepath.Join(l.dir, layout), trash)
	}
	if err == nil || errors.Is(err, os.ErrNotExist) {
		l.damaged.Store(false)
		err = errors.Join(os.RemoveAll(trash), l.open())
	}
	if err != nil {
		l.shut()
	}
	return l.explain(err)
}

// Close releases it. Unless keep is set, the latest writes may be lost.
func (l *Local) Close(keep bool) {
	if _, sound := l.Stamp(); sound && keep {
		_ = l.db.Flush() // The runs make up for it.
	} else if !sound {
		_ = l.Clear() // The next reader of the damage tries again.
	}
	l.shut()
	_ = l.lock.Close() // It ends with the process at the latest.
}

// get returns nil for a key that it lacks.
func (l *Local) get(key []byte) (cell []byte, err error) {
	if l.points == nil {
		if l.points, err = l.db.NewIter(&pebble.IterOptions{UseL6Filters: true}); err != nil {
			return nil, l.explain(err)
		}
	}
	if !l.points.SeekPrefixGE(key) {
		return nil, l.explain(l.points.Error())
	}
	cell, err = l.points.ValueAndErr()
	return cell, l.explain(err)
}

func (l *Local) scanner(from, to []byte) (_ *pebble.Iterator, err error) {
	if l.ranges == nil {
		if l.ranges, err = l.db.NewIter(nil); err != nil {
			return nil, l.explain(err)
		}
	}
	l.ranges.SetBounds(from, to)
	return l.ranges, nil
}

func (l *Local) explain(err error) error {
	if err == nil {
		return nil
	}
	if pebble.IsCorruptionError(err) {
		l.damaged.Store(true)
		return &cdc.Problem{Cause: "the copy of the state in " + l.dir + " is damaged", Remedy: "Weir makes it again from the lake; check that the disk is healthy", Err: err}
	}
	return store.Explain(err, l.dir)
}

type quiet struct{}

func (quiet) Infof(string, ...any) {}

func (quiet) Errorf(format string, args ...any) { slog.Debug("state: " + fmt.Sprintf(format, args...)) }

// Fatalf must not return. Ending the process is safe, as any crash is.
func (quiet) Fatalf(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "weir: the copy of the state failed (%s); check that the disk of data_dir is healthy and not full, and start again\n", fmt.Sprintf(format, args...))
	os.Exit(1)
}
