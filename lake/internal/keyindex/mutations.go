package keyindex

import (
	"context"
	"os"
	"path/filepath"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/objstorage/objstorageprovider"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/google/uuid"
)

const (
	// Past this size, building a table file costs less than going through the memtable.
	maxBatchBytes    = 512 << 10
	maxEntriesPerSST = 2 << 20
)

// mutations collects writes that arrive in key order: few in a batch, and many
// in sorted files that Pebble takes over whole.
type mutations struct {
	index   *Index
	batch   *pebble.Batch
	paths   []string
	sst     *sstable.Writer
	entries int

	interrupted func() error
	steps       int
}

func newMutations(index *Index) *mutations {
	return &mutations{index: index, batch: index.db.NewBatch(), interrupted: func() error { return nil }}
}

func (m *mutations) spilled() bool { return len(m.paths) > 0 }

func (m *mutations) set(key, value []byte) error {
	if err := m.makeRoom(); err != nil {
		return err
	}
	if m.spilled() {
		return m.sst.Set(key, value)
	}
	return m.batch.Set(key, value, nil)
}

func (m *mutations) delete(key []byte) error {
	if err := m.makeRoom(); err != nil {
		return err
	}
	if m.spilled() {
		return m.sst.Delete(key)
	}
	return m.batch.Delete(key, nil)
}

func (m *mutations) makeRoom() error {
	m.entries++
	switch {
	case m.spilled() && m.entries%maxEntriesPerSST == 0:
		return m.nextFile()
	case !m.spilled() && m.batch.Len() > maxBatchBytes:
		return m.spillBatch()
	}
	return m.step()
}

func (m *mutations) spillBatch() error {
	if err := m.nextFile(); err != nil {
		return err
	}
	for reader := m.batch.Reader(); ; {
		kind, key, value, ok, err := reader.Next()
		if !ok {
			m.batch.Reset()
			return err
		}
		if kind == pebble.InternalKeyKindSet {
			err = m.sst.Set(key, value)
		} else {
			err = m.sst.Delete(key)
		}
		if err != nil {
			return err
		}
	}
}

func (m *mutations) nextFile() error {
	if err := m.finish(); err != nil {
		return err
	}
	path := filepath.Join(m.index.Scratch(), uuid.NewString()+".sst")
	file, err := vfs.Default.Create(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	m.paths = append(m.paths, path)
	m.sst = sstable.NewWriter(objstorageprovider.NewFileWritable(file), m.index.options.MakeWriterOptions(0, m.index.db.TableFormat()))
	return nil
}

func (m *mutations) finish() error {
	if m.sst == nil {
		return nil
	}
	sst := m.sst
	m.sst = nil
	return sst.Close()
}

func (m *mutations) ingest() error { return m.index.db.Ingest(context.Background(), m.paths) }

// close drops what was not committed. Leftovers go when the index is next opened.
func (m *mutations) close() {
	_ = m.finish()
	_ = m.batch.Close()
	for _, path := range m.paths {
		_ = os.Remove(path)
	}
}
