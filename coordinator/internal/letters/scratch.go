package letters

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"

	"github.com/weir/weir/cdc"
)

// scratch is a database that is made at its first write, and deleted when it is closed.
// Its first error sticks, and makes it look empty: a caller checks err before it acts on an answer.
type scratch struct {
	parent, folder string
	db             *pebble.DB
	err            error
}

type quiet struct{}

func (quiet) Infof(string, ...any)              {}
func (quiet) Errorf(string, ...any)             {}
func (quiet) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }

func (s *scratch) open() (err error) {
	if s.parent != "" {
		if err := os.MkdirAll(s.parent, 0o700); err != nil {
			return err
		}
	}
	if s.folder, err = os.MkdirTemp(s.parent, "weir-letters-"); err != nil {
		return err
	}
	// Two memtables are taken out of the cache, and every lookup needs the filters in what is left.
	options := &pebble.Options{CacheSize: 56 << 20, MemTableSize: 8 << 20, DisableWAL: true, L0CompactionThreshold: 8, L0StopWritesThreshold: 32, Logger: quiet{}}
	options.Levels[0].FilterPolicy = bloom.FilterPolicy(10)
	options.ApplyCompressionSettings(func() pebble.DBCompressionSettings { return pebble.DBCompressionFastest })
	s.db, err = pebble.Open(s.folder, options)
	return err
}

func (s *scratch) fail(err error) {
	if err != nil && s.err == nil {
		s.err = &cdc.Problem{Cause: fmt.Sprintf("dead letters cannot be set aside for sorting: %v", err), Remedy: "make room in data_dir and in the temporary folder", Err: err}
	}
}

func (s *scratch) set(key, value packed) {
	if s.db == nil && s.err == nil {
		s.fail(s.open())
	}
	if s.err == nil {
		s.fail(s.db.Set(key, value, pebble.NoSync))
	}
}

func (s *scratch) remove(key packed) {
	if s.db != nil && s.err == nil {
		s.fail(s.db.Delete(key, pebble.NoSync))
	}
}

// get returns nil for a key that is not there.
func (s *scratch) get(key packed) packed {
	if s.db == nil || s.err != nil {
		return nil
	}
	value, closer, err := s.db.Get(key)
	if err != nil {
		if !errors.Is(err, pebble.ErrNotFound) {
			s.fail(err)
		}
		return nil
	}
	defer closer.Close()
	return append(packed{}, value...)
}

// scan visits the keys of a space from one on, until visit returns false.
func (s *scratch) scan(from packed, visit func(key, value packed) bool) {
	if s.db == nil || s.err != nil {
		return
	}
	entries, err := s.db.NewIter(&pebble.IterOptions{LowerBound: from, UpperBound: []byte{from[0] + 1}})
	if s.fail(err); err != nil {
		return
	}
	for more := entries.First(); more && visit(bytes.Clone(entries.Key()), entries.Value()); {
		more = entries.Next()
	}
	s.fail(entries.Close())
}

func (s *scratch) close() {
	if s.db != nil {
		_ = s.db.Close() // Nothing in it is needed.
	}
	if s.folder != "" {
		_ = os.RemoveAll(s.folder) // A folder left behind only takes room.
	}
	s.db, s.folder, s.err = nil, "", errors.New("the dead letters were put away")
}

// The spaces of keys.
const (
	// spaceOutcomes has, by id, the checkpoint and the fate of each outcome.
	spaceOutcomes byte = iota + 1
	// spaceEntries has the chosen letters by id, and spaceQueue their ids, newest first.
	spaceEntries
	spaceQueue
	// spaceWaiting has the newest open letter of each key.
	spaceWaiting
	// spaceReplayed has, by position, the checkpoint that a replayed record first came in.
	spaceReplayed
	// spaceEvents has the journal's last event of each key, and spaceRows the table's row.
	spaceEvents
	spaceRows
	// spaceDeletes has, by its marks, the last delete that no table took.
	spaceDeletes
)

// packed is a run of numbers and texts, which are taken in the order in which they were put.
type packed []byte

func key(space byte, texts ...string) packed { return packed{space}.texts(texts...) }

func (p packed) numbers(values ...int64) packed {
	for _, value := range values {
		p = binary.AppendVarint(p, value)
	}
	return p
}

func (p packed) texts(values ...string) packed {
	for _, value := range values {
		p = append(p.numbers(int64(len(value))), value...)
	}
	return p
}

// blobs tells nil from empty, as a tombstone needs.
func (p packed) blobs(values ...[]byte) packed {
	for _, value := range values {
		if value == nil {
			p = p.numbers(-1)
		} else {
			p = append(p.numbers(int64(len(value))), value...)
		}
	}
	return p
}

func (p *packed) number() int64 {
	value, size := binary.Varint(*p)
	*p = (*p)[size:]
	return value
}

func (p *packed) blob() (value []byte) {
	if size := p.number(); size >= 0 {
		value, *p = (*p)[:size:size], (*p)[size:]
	}
	return value
}

func (p *packed) text() string { return string(p.blob()) }

func (p *packed) table() cdc.TableName { return cdc.TableName{Namespace: p.text(), Name: p.text()} }
