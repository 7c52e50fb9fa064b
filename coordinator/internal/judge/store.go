package judge

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/contracts"
	"github.com/weir/weir/lake"
)

// format is that of the list and of the records.
const format = 1

// entry is one table in the list.
type entry struct {
	Record  lake.File `json:"record"`
	Rhythm  lake.File `json:"rhythm,omitzero"`
	LastRow time.Time `json:"last_row"`
}

type list struct {
	Format int                     `json:"format"`
	Tables map[cdc.TableName]entry `json:"tables"`
}

// record is all that is kept of a table's baseline. It holds some of the table's numbers.
type record struct {
	Format int `json:"format"`
	// Encoded is the baseline as it was saved.
	Encoded  []byte `json:"baseline"`
	baseline *contracts.Baseline
	// Trusting says that the warm-up goes on until a read has ended, and Warm that it is over.
	Trusting bool `json:"trusting,omitempty"`
	Warm     bool `json:"warm,omitempty"`
	Approved bool `json:"approved,omitempty"`
	Pinned   bool `json:"pinned,omitempty"`
	// Rows counts those in the windows that it has been given.
	Rows     int64               `json:"rows"`
	Versions []storedVersion     `json:"versions,omitempty"`
	Findings []contracts.Finding `json:"findings,omitempty"`
	// HeldFor has the faults of a hold until they are accepted, or the rows that replace the held ones have passed.
	HeldFor []fault `json:"held_for,omitempty"`
}

// fault is what a finding is about.
type fault struct {
	Column string `json:"column"`
	Kind   string `json:"kind"`
}

func faultOf(f contracts.Finding) fault { return fault{f.Columns[0], f.Kind} }

// store has the list, which the next checkpoint is to name.
type store struct {
	lake    *lake.Lake
	newPath func() string

	mu      sync.Mutex
	entries map[cdc.TableName]entry
	changed bool
	// replaced are the files that entries no longer reach.
	replaced []lake.File
}

func readJSON(in *lake.Lake, file lake.File, into any) error {
	content, err := in.Get(file)
	if err != nil {
		return err
	}
	var version struct {
		Format int `json:"format"`
	}
	if err := errors.Join(json.Unmarshal(content, &version), json.Unmarshal(content, into)); err == nil && version.Format == format {
		return nil
	}
	return &cdc.Problem{Cause: fmt.Sprintf("%s has format %d, and this release of Weir reads %d", file.Path, version.Format, format), Remedy: "upgrade Weir", Permanent: true}
}

func readList(in *lake.Lake, file lake.File) (map[cdc.TableName]entry, error) {
	stored := list{Tables: map[cdc.TableName]entry{}}
	if file == (lake.File{}) {
		return stored.Tables, nil
	}
	err := readJSON(in, file, &stored)
	return stored.Tables, err
}

func readRecord(in *lake.Lake, file lake.File) (*record, error) {
	r := &record{baseline: &contracts.Baseline{}}
	if err := readJSON(in, file, r); err != nil {
		return nil, err
	}
	err := r.baseline.UnmarshalBinary(r.Encoded)
	r.Encoded = nil
	return r, err
}

func (s *store) entry(table cdc.TableName) entry {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.entries[table]
}

func (s *store) all() map[cdc.TableName]entry {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.entries)
}

// readRecord returns nil for a table that has none.
func (s *store) readRecord(table cdc.TableName) (*record, error) {
	if file := s.entry(table).Record; file != (lake.File{}) {
		return readRecord(s.lake, file)
	}
	return nil, nil
}

func (s *store) put(extension string, content []byte, err error) (lake.File, error) {
	if err != nil {
		return lake.File{}, err
	}
	return s.lake.Put(s.newPath()+extension, content)
}

// set takes a table's entry, or the zero value for none, and any versions' files that it no longer reaches.
func (s *store) set(table cdc.TableName, next entry, dropped ...lake.File) {
	s.mu.Lock()
	defer s.mu.Unlock()
	old := s.entries[table]
	if s.entries[table], s.changed = next, true; next == (entry{}) {
		delete(s.entries, table)
	}
	for _, pair := range [][2]lake.File{{old.Record, next.Record}, {old.Rhythm, next.Rhythm}} {
		if pair[0] != pair[1] && pair[0] != (lake.File{}) {
			dropped = append(dropped, pair[0])
		}
	}
	s.replaced = append(s.replaced, dropped...)
}

// Changed reports whether there is a list for a checkpoint to name.
func (j *Judge) Changed() bool {
	j.store.mu.Lock()
	defer j.store.mu.Unlock()
	return j.store.changed
}

// List returns the list for the next checkpoint, or nil if that of the last will do. The function is to be called once the checkpoint is in the log.
func (j *Judge) List() (content []byte, committed func(), err error) {
	s := j.store
	s.mu.Lock()
	defer s.mu.Unlock()
	replaced := s.replaced
	if s.changed {
		content, err = json.Marshal(list{format, s.entries})
	}
	s.changed, s.replaced = false, nil
	return content, func() {
		for _, file := range replaced {
			_ = s.lake.Remove(file) // A later epoch sweeps it otherwise.
		}
	}, err
}

// Reached returns the paths of the files that a checkpoint's list leads to.
func Reached(in *lake.Lake, file lake.File) (map[string]bool, error) {
	entries, err := readList(in, file)
	if err != nil {
		return nil, err
	}
	reached := map[string]bool{}
	for _, e := range entries {
		var r record
		if err := readJSON(in, e.Record, &r); err != nil {
			return nil, err
		}
		reached[e.Record.Path], reached[e.Rhythm.Path] = true, true
		for _, version := range r.Versions {
			reached[version.File.Path] = true
		}
	}
	return reached, nil
}
