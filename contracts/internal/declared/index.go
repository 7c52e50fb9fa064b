package declared

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"

	"github.com/weir/weir/cdc"
)

// Projection is the columns of a table in which rules look for values.
type Projection struct {
	Table cdc.TableName
	// Columns are ids.
	Columns []int
	Use     Use
}

// Use says which rules read a projection.
type Use int

// The uses.
const (
	// ForUnique and ForItself are read by the table's own rules, and ForOthers by the references of other tables.
	ForUnique Use = iota
	ForItself
	ForOthers
)

func (p Projection) is(other Projection) bool {
	return p.Table == other.Table && p.Use == other.Use && slices.Equal(p.Columns, other.Columns)
}

// The spaces of a projection's keys. They hold digests, and so no row value.
const (
	// spaceValues has value+row, with the number of copies.
	spaceValues byte = iota
	// spaceRows has what each row holds.
	spaceRows
	// spaceLeft has stretch+value for what has left during that stretch.
	spaceLeft
)

// sweepEvery is how many stretches share a deletion of their keys in spaceLeft, since each one slows every read.
const sweepEvery = 256

// Index knows which rows hold which values. It is scratch on disk, for one goroutine.
type Index struct {
	parent, folder string
	db             *pebble.DB
	kept           map[cdc.TableName][]kept
	next           uint32
	// stretch counts those in which a value has left, and left says that one has in this.
	stretch uint64
	left    bool
}

type kept struct {
	Projection
	id uint32
}

func (k kept) key(space byte, parts ...[]byte) []byte {
	key := append(binary.BigEndian.AppendUint32(make([]byte, 0, 5+2*len(digest{})), k.id), space)
	for _, part := range parts {
		key = append(key, part...)
	}
	return key
}

// NewIndex takes no room before the first [Index.Begin], and then a new folder in parent, or in the temporary one.
func NewIndex(parent string) *Index { return &Index{parent: parent, kept: map[cdc.TableName][]kept{}} }

type quiet struct{}

func (quiet) Infof(string, ...any)              {}
func (quiet) Errorf(string, ...any)             {}
func (quiet) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }

func (x *Index) open() (err error) {
	if x.parent != "" {
		if err := os.MkdirAll(x.parent, 0o700); err != nil {
			return err
		}
	}
	if x.folder, err = os.MkdirTemp(x.parent, "weir-lookup-"); err != nil {
		return err
	}
	options := &pebble.Options{CacheSize: 64 << 20, MemTableSize: 16 << 20, DisableWAL: true, L0StopWritesThreshold: 32, Logger: quiet{}}
	options.Levels[0].FilterPolicy = bloom.FilterPolicy(10)
	options.ApplyCompressionSettings(func() pebble.DBCompressionSettings { return pebble.DBCompressionNone })
	x.db, err = pebble.Open(x.folder, options)
	return err
}

// Close deletes its folder.
func (x *Index) Close() {
	if x.db != nil {
		_ = x.db.Close() // Nothing in it is needed.
	}
	if x.folder != "" {
		_ = os.RemoveAll(x.folder) // A folder left behind only takes room.
	}
	*x = *NewIndex(x.parent)
}

func failure(err error) error {
	if err == nil {
		return nil
	}
	return &cdc.Problem{Cause: fmt.Sprintf("the index for unique and reference rules has failed: %v", err), Remedy: "make room in data_dir", Err: err}
}

func (x *Index) find(p Projection) (kept, bool) {
	for _, k := range x.kept[p.Table] {
		if k.is(p) {
			return k, true
		}
	}
	return kept{}, false
}

// Has reports whether it keeps a projection.
func (x *Index) Has(p Projection) bool {
	_, found := x.find(p)
	return found
}

// Begin keeps a projection that it lacks, of a table without rows.
func (x *Index) Begin(p Projection) error {
	if x.db == nil {
		if err := x.open(); err != nil {
			return failure(err)
		}
	}
	x.next++
	x.kept[p.Table] = append(x.kept[p.Table], kept{p, x.next})
	return nil
}

// Drop forgets a table's projections.
func (x *Index) Drop(table cdc.TableName) (err error) {
	for _, k := range x.kept[table] {
		err = errors.Join(err, x.db.DeleteRange(k.key(0), k.key(0xff), pebble.NoSync))
	}
	delete(x.kept, table)
	return failure(err)
}

// EndStretch closes a run of whole transactions. Until then other tables may still refer to a value
// that has left, since the order of two tables' changes within it is not known.
func (x *Index) EndStretch() (err error) {
	if !x.left {
		return nil
	}
	if x.stretch, x.left = x.stretch+1, false; x.stretch%sweepEvery != 0 {
		return nil
	}
	for _, all := range x.kept {
		for _, k := range all {
			err = errors.Join(err, x.db.DeleteRange(k.key(spaceLeft), k.key(spaceLeft+1), pebble.NoSync))
		}
	}
	return failure(err)
}

func (x *Index) leftKey(k kept, value digest) []byte {
	return k.key(spaceLeft, binary.BigEndian.AppendUint64(nil, x.stretch), value[:])
}

// holders visits the rows that hold each of some values, which ascend, until visit returns false for that value.
func (x *Index) holders(p Projection, values []digest, visit func(value, row digest, copies int) bool) error {
	k, found := x.find(p)
	if !found {
		return fmt.Errorf("the index lacks the columns %v of %s", p.Columns, p.Table)
	}
	entries, err := x.db.NewIter(&pebble.IterOptions{LowerBound: k.key(0), UpperBound: k.key(0xff)})
	if err != nil {
		return failure(err)
	}
	for _, value := range values {
		prefix, held := k.key(spaceValues, value[:]), false
		for more := entries.SeekGE(prefix); more && bytes.HasPrefix(entries.Key(), prefix); more = entries.Next() {
			copies, _ := binary.Uvarint(entries.Value())
			if held = true; !visit(value, digest(entries.Key()[len(prefix):]), int(copies)) {
				break
			}
		}
		if key := x.leftKey(k, value); !held && x.left && entries.SeekGE(key) && bytes.Equal(entries.Key(), key) {
			visit(value, digest{}, 1)
		}
	}
	return failure(entries.Close())
}
