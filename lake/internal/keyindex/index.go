// Package keyindex maps the keys of each table's live rows to their files and
// positions, in Pebble. It is a cache: a table's entries count only while their
// stamp names the table's current snapshot.
//
//	's' table                  → the stamp, as JSON
//	'f' generation file        → a data file's location
//	'k' generation key         → file, position   (tables with a key)
//	'k' generation hash place  → file, position   (tables without: one entry a copy)
//	'k' generation key place   → file, position   (grouped tables: one entry a row)
//
// An entry is stale if its row is gone. Only [Update.Advance] leaves such entries, since
// finding them would take the keys of the lost rows, and so a scan. Updates pass over them.
//
// A table that starts afresh takes a new generation, so that it never reads
// through the tombstones of its old one. One goroutine at a time may use a table.
package keyindex

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"

	"github.com/cockroachdb/pebble/v2"
	"github.com/gofrs/flock"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake/internal/store"
)

// layout is part of the folder's name, so another release's index is rebuilt rather than misread.
const layout = "v2"

const (
	spaceStamps = 's'
	spaceFiles  = 'f'
	spaceKeys   = 'k'
)

// Index holds the entries of all of a node's tables.
type Index struct {
	db      *pebble.DB
	options *pebble.Options
	dir     string
	lock    *flock.Flock
	// masks holds a *mask by the key of a table's stamp.
	masks sync.Map
}

// Open opens or creates the index in dir, and refuses one that is in use.
// One that is damaged is started afresh.
func Open(dir string) (*Index, error) {
	x := &Index{dir: dir, lock: flock.New(filepath.Join(dir, "lock"))}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, x.explain(err)
	}
	// Pebble's own lock would pass for damage, and have the folder deleted under its user.
	if free, err := x.lock.TryLock(); err != nil {
		return nil, x.explain(err)
	} else if !free {
		return nil, &cdc.Problem{Cause: "the key index in " + dir + " is in use", Remedy: "give each node its own data_dir", Permanent: true}
	}
	if _, err := os.Stat(x.damageNote()); err == nil || x.open() != nil {
		if err = os.RemoveAll(filepath.Join(dir, layout)); err == nil {
			err = x.open()
		}
		if err != nil {
			return nil, errors.Join(x.explain(err), x.lock.Close())
		}
	}
	return x, nil
}

// damageNote exists once damage was seen. Clearing a table gets past a damaged
// file, but Pebble may never be able to compact it away.
func (x *Index) damageNote() string { return filepath.Join(x.dir, layout, "DAMAGED") }

func (x *Index) open() (err error) {
	if err := errors.Join(os.RemoveAll(x.Scratch()), os.MkdirAll(x.Scratch(), 0o700)); err != nil {
		return err
	}
	x.options = &pebble.Options{
		CacheSize:             32 << 20,
		MemTableSize:          16 << 20,
		L0CompactionThreshold: 8,
		L0StopWritesThreshold: 32,
		FormatMajorVersion:    pebble.FormatWALSyncChunks,
		Logger:                quiet{},
		// The default is to end the process; a table's next update meets the error instead.
		EventListener: &pebble.EventListener{DataCorruption: func(pebble.DataCorruptionInfo) {
			_ = os.WriteFile(x.damageNote(), nil, 0o600) // The next reader of the damage tries again.
		}},
	}
	x.options.ApplyCompressionSettings(func() pebble.DBCompressionSettings { return pebble.DBCompressionFastest })
	x.options.EnsureDefaults()
	x.db, err = pebble.Open(filepath.Join(x.dir, layout), x.options)
	return err
}

// Close releases the index.
func (x *Index) Close() error { return errors.Join(x.explain(x.db.Close()), x.lock.Close()) }

// Scratch is a folder for temporary files.
func (x *Index) Scratch() string { return filepath.Join(x.dir, "scratch") }

func (x *Index) explain(err error) error {
	if pebble.IsCorruptionError(err) {
		return &cdc.Problem{Cause: "the key index in " + x.dir + " is damaged", Remedy: "delete that folder; Weir rebuilds it from the lake", Err: errors.Join(ErrDamaged, err)}
	}
	return store.Explain(err, x.dir)
}

// ErrDamaged says that a table's entries cannot be read. Clearing the table mends that.
var ErrDamaged = errors.New("damaged key index")

// Stamp says what a table's entries describe. The zero value is nothing.
type Stamp struct {
	Snapshot int64 `json:"snapshot"`
	// Keys is the signature of the key encoding.
	Keys string `json:"keys"`
	// Rows is equal for snapshots that hold the same rows, in whichever files.
	Rows string `json:"rows"`
}

type record struct {
	Stamp
	Generation uint64 `json:"generation"`
	NextFile   uint32 `json:"next_file"`
	Stale      int64  `json:"stale,omitempty"`
	Pipeline   string `json:"pipeline,omitempty"`
	Doubted    bool   `json:"doubted,omitempty"`
}

// Table is one table's part of the index.
type Table struct {
	index  *Index
	from   pebble.Reader
	key    []byte
	record record
}

// Table returns a table's part, which may be empty.
func (x *Index) Table(name cdc.TableName) (*Table, error) { return x.table(x.db, stampKey(name)) }

func stampKey(name cdc.TableName) []byte { return append([]byte{spaceStamps}, name.String()...) }

func (x *Index) table(from pebble.Reader, key []byte) (*Table, error) {
	t := &Table{index: x, from: from, key: key}
	value, closer, err := from.Get(t.key)
	if errors.Is(err, pebble.ErrNotFound) || pebble.IsCorruptionError(err) {
		return t, nil
	} else if err != nil {
		return nil, x.explain(err)
	}
	defer closer.Close()
	if json.Unmarshal(value, &t.record) != nil {
		t.record = record{}
	}
	return t, nil
}

// Stamp returns what the entries describe.
func (t *Table) Stamp() Stamp { return t.record.Stamp }

func (t *Table) commit(batch *pebble.Batch, next record) error {
	value, err := json.Marshal(next)
	if err != nil {
		return err
	}
	if err := errors.Join(batch.Set(t.key, value, nil), batch.Commit(pebble.Sync)); err != nil {
		return t.index.explain(err)
	}
	t.record = next
	return nil
}

func (t *Table) fileKey(file uint32) []byte {
	return binary.BigEndian.AppendUint32(prefix(spaceFiles, t.record.Generation), file)
}

func prefix(space byte, generation uint64) []byte {
	return binary.BigEndian.AppendUint64([]byte{space}, generation)
}

type quiet struct{}

func (quiet) Infof(string, ...any) {}

func (quiet) Errorf(format string, args ...any) {
	slog.Debug("key index: " + fmt.Sprintf(format, args...))
}

// Fatalf must not return. Ending the process is safe, as any crash is.
func (quiet) Fatalf(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "weir: the key index failed (%s); check that the disk of data_dir is healthy and not full, and start again\n", fmt.Sprintf(format, args...))
	os.Exit(1)
}
