package stateful

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/stateful/internal/mirror"
	"github.com/weir/weir/cdc/stateful/internal/window"
)

const (
	// stateVersion is that of all that this package and those below it keep in the state.
	stateVersion = 1
	marksKey     = "m"
)

// area is a prefix of the state that one thing has to itself. None is used twice.
type area uint32

func (a area) prefix() []byte { return binary.BigEndian.AppendUint32([]byte{'a'}, uint32(a)) }

// marks is the one entry of the state that describes the others.
type marks struct {
	Version int                            `json:"version"`
	Areas   area                           `json:"areas"`
	Copies  map[cdc.TableName]*copyMarks   `json:"copies"`
	Derives map[cdc.TableName]*deriveMarks `json:"derives"`
}

type copyMarks struct {
	Area area `json:"area"`
	// Uses is a digest of the columns by which rows are looked up.
	Uses string `json:"uses"`
	mirror.Marks
}

type deriveMarks struct {
	From cdc.TableName `json:"from"`
	// Input is the schema of the events, and Output the one that the table was last given.
	Input  *cdc.Schema `json:"input,omitempty"`
	Output *cdc.Schema `json:"output,omitempty"`
	LastID int         `json:"last_id"`
	// Names has the name by which the steps know each column of each table.
	Names map[cdc.TableName]map[int]string `json:"names,omitempty"`
	// Pieces goes by fingerprint.
	Pieces map[string]*pieceMarks `json:"pieces"`
	Time   timeMarks              `json:"time"`
	Parked parking                `json:"parked"`
	// Paused is the cause of the pause that was last told, and Told the event time at which each limit was.
	Paused string           `json:"paused,omitempty"`
	Told   map[string]int64 `json:"told,omitempty"`
}

type pieceMarks struct {
	Area area `json:"area"`
	// Types are those of the values that the state holds.
	Types  []cdc.Type    `json:"types,omitempty"`
	Window *window.Marks `json:"window,omitempty"`
}

func (e *Engine) load() error {
	e.marks = &marks{Version: stateVersion, Copies: map[cdc.TableName]*copyMarks{}, Derives: map[cdc.TableName]*deriveMarks{}}
	stored, found, err := e.state.Get([]byte(marksKey))
	if err != nil || !found {
		return err
	}
	e.stored, e.marks.Version = bytes.Clone(stored), 0
	if err := json.Unmarshal(stored, e.marks); err != nil || e.marks.Version != stateVersion {
		return &cdc.Problem{
			Cause:  fmt.Sprintf("the state of the derived tables cannot be read: it has format %d, and this Weir reads format %d", e.marks.Version, stateVersion),
			Remedy: "run the Weir that wrote it, or a later one", Permanent: true, Err: err,
		}
	}
	return nil
}

func (e *Engine) save() (changed bool, err error) {
	encoded, err := json.Marshal(e.marks)
	if err != nil || bytes.Equal(encoded, e.stored) || e.stored == nil && len(e.runs) == 0 {
		return false, err
	}
	e.stored = encoded
	return true, e.state.Set([]byte(marksKey), encoded, cdc.Forever)
}

func (e *Engine) newArea() area {
	e.marks.Areas++
	return e.marks.Areas
}

func (e *Engine) release(a area) {
	e.chores = append(e.chores, func() error { return e.state.Drop(a.prefix()) })
}

func (e *Engine) adoptCopies(derives []Derive) {
	for name, old := range e.marks.Copies {
		if !slices.Contains(e.lookups, name) {
			e.release(old.Area)
			delete(e.marks.Copies, name)
		}
	}
	for _, name := range e.lookups {
		if e.marks.Copies[name] == nil {
			e.marks.Copies[name] = &copyMarks{Area: e.newArea()}
		}
		m := e.marks.Copies[name]
		e.copies[name] = mirror.New(name, e.state, m.Area.prefix(), &m.Marks)
		var uses []map[string]string
		for _, d := range derives {
			for _, step := range d.Steps {
				if step.Lookup != nil && tableName(step.Lookup.Table) == name {
					uses = append(uses, step.Lookup.On)
				}
			}
		}
		if m.Uses != digest(uses) {
			m.Uses, e.chores = digest(uses), append(e.chores, e.copies[name].DropIndexes)
		}
	}
}

func (e *Engine) adoptDerives(derives []Derive) {
	left := e.marks.Derives
	e.marks.Derives = map[cdc.TableName]*deriveMarks{}
	for _, d := range derives {
		r := &run{Derive: d.withDefaults(), engine: e, pieces: map[int]*pieceMarks{}}
		r.into, r.from, r.lookups = d.Tables()
		if r.marks = left[r.into]; r.marks == nil {
			r.marks = &deriveMarks{From: r.from, LastID: cdc.FirstColumnID - 1, Parked: parking{Area: e.newArea()}}
		}
		delete(left, r.into)
		r.adopt()
		e.marks.Derives[r.into], e.runs = r.marks, append(e.runs, r)
	}
	for _, gone := range left {
		e.release(gone.Parked.Area)
		for _, piece := range gone.Pieces {
			e.release(piece.Area)
		}
	}
}

// adopt gives each step the state that has its fingerprint, and releases the rest.
func (r *run) adopt() {
	e, m := r.engine, r.marks
	if lost := m.Parked.Rows; m.From != r.from {
		e.release(m.Parked.Area)
		if cause := fmt.Sprintf("its events come from another table now, so %d parked events of %s are left out", lost, m.From); lost > 0 {
			m.Paused, e.chores = "", append(e.chores, func() error {
				e.out.Decide(cdc.Decision{Kind: DeriveResumed, Table: r.into, Cause: cause})
				return nil
			})
		}
		m.From, m.Input, m.Parked = r.from, nil, parking{Area: e.newArea()}
	}
	left, pieces := m.Pieces, r.Derive.pieces()
	if clock, timed := pieces[clockPiece]; !timed || left[clock.fingerprint()] == nil {
		m.Time = timeMarks{Watermark: window.Never, Partitions: map[string]heard{}}
	}
	m.Pieces = map[string]*pieceMarks{}
	for _, step := range slices.Sorted(maps.Keys(pieces)) {
		fingerprint := pieces[step].fingerprint()
		if r.pieces[step] = left[fingerprint]; r.pieces[step] == nil {
			r.pieces[step] = &pieceMarks{Area: e.newArea()}
		}
		m.Pieces[fingerprint] = r.pieces[step]
		delete(left, fingerprint)
	}
	for _, piece := range left {
		e.release(piece.Area)
	}
}
