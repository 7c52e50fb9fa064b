// Package mirror keeps a copy of a table in the state, for lookups. What it is given takes effect at a cut.
//
// A read fills a new generation, which replaces the live one when it is whole. Under a generation's prefix the state has:
//
//	r KEY                  a row: how results name it, and its values; empty for a row that was deleted during a read
//	i COLUMNS VALUES KEY   the same, by the values of other columns
package mirror

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/stateful/internal/codec"
)

// Marks is what the caller keeps of a copy between cuts.
type Marks struct {
	// Live is what lookups see. It is nil until the table has been whole.
	Live        *Generation `json:"live,omitempty"`
	Next        *Generation `json:"next,omitempty"`
	Generations uint32      `json:"generations"`
}

// Generation is one filling of a copy.
type Generation struct {
	Number uint32      `json:"number"`
	Schema *cdc.Schema `json:"schema"`
	// Indexes has the ids of each index's columns.
	Indexes [][]int `json:"indexes,omitempty"`
	// Reading says that chunks are to come. Streams are those that the first rows of a table came from, if it was not read.
	Reading bool     `json:"reading,omitempty"`
	Streams []string `json:"streams,omitempty"`
}

// Table is for one goroutine.
type Table struct {
	name    cdc.TableName
	state   cdc.State
	prefix  []byte
	marks   *Marks
	pending []func() error
	rows    int

	found      map[search][]*Row
	foundBytes int
}

// New returns a copy that keeps marks up to date.
func New(name cdc.TableName, state cdc.State, prefix []byte, marks *Marks) *Table {
	return &Table{name: name, state: state, prefix: prefix, marks: marks, found: map[search][]*Row{}}
}

// Schema returns that of the rows that lookups see, or nil if the table has never been whole.
func (t *Table) Schema() *cdc.Schema {
	if t.marks.Live == nil {
		return nil
	}
	return t.marks.Live.Schema
}

// Begun reports whether the table has been seen to begin.
func (t *Table) Begun() bool { return t.marks.Live != nil || t.marks.Next != nil }

// Pending returns the number of rows since the last cut.
func (t *Table) Pending() int { return t.rows }

// Keyed reports whether rows of a schema can be copied.
func Keyed(schema *cdc.Schema) bool { return len(schema.Key) > 0 && !schema.Grouped }

// Decide takes a decision about the table.
func (t *Table) Decide(d cdc.Decision) {
	switch d.Kind {
	case cdc.TableCreated, cdc.TableTruncated, cdc.TableDropped, cdc.ReadBegan, cdc.TableAltered, cdc.TableStale, cdc.ReadEnded:
		t.pending = append(t.pending, func() error { return t.decide(d) })
	default:
	}
}

// Append takes changes or, if read is set, a chunk.
func (t *Table) Append(rows *cdc.Batch, read bool) {
	t.rows += rows.After.Len() + rows.Before.Len()
	t.pending = append(t.pending, func() error { return t.apply(rows, read) })
}

// Flush applies what was given before the cut. Lookups do not see that while a read is under way.
func (t *Table) Flush() error {
	pending := t.pending
	t.pending, t.rows = nil, 0
	for _, apply := range pending {
		if err := apply(); err != nil {
			return err
		}
	}
	return nil
}

// Commit applies what was given, and reports whether there was anything. whole says whether
// some streams have been read to their ends, and is asked until the table is first whole.
func (t *Table) Commit(whole func(streams []string) bool) (changed bool, err error) {
	changed, m := len(t.pending) > 0, t.marks
	if err := t.Flush(); err != nil {
		return true, err
	}
	if m.Next != nil && !m.Next.Reading && (m.Live != nil || whole(m.Next.Streams)) {
		err = t.drop(m.Live)
		m.Live, m.Next, changed = m.Next, nil, true
	}
	if changed {
		t.forget()
	}
	return changed, err
}

func (t *Table) under(g *Generation, kind ...byte) []byte {
	return append(binary.BigEndian.AppendUint32(codec.Under(t.prefix), g.Number), kind...)
}

func (t *Table) drop(g *Generation) error {
	if g == nil {
		return nil
	}
	return t.state.Drop(t.under(g))
}

// filling returns the generation that changes go to, or nil.
func (t *Table) filling() *Generation { return cmp.Or(t.marks.Next, t.marks.Live) }

func (t *Table) decide(d cdc.Decision) error {
	g, m := t.filling(), t.marks
	if g != nil {
		d.Schema = cmp.Or(d.Schema, g.Schema)
	}
	switch {
	case d.Kind == cdc.TableStale || d.Kind == cdc.ReadEnded:
		if m.Next != nil && d.Shard == "" {
			m.Next.Reading, m.Next.Streams = d.Kind == cdc.TableStale, nil
		}
	case d.Schema == nil:
	case d.Kind == cdc.TableAltered || d.Shard != "":
		if g != nil {
			return t.alter(g, d.Schema, d.Shard)
		}
	default:
		old := m.Next
		m.Generations++
		m.Next = &Generation{Number: m.Generations, Schema: d.Schema, Reading: d.Kind == cdc.ReadBegan}
		return t.drop(old)
	}
	return nil
}

func (t *Table) noteStreams(g *Generation, origins []cdc.Origin) {
	const maxStreams = 64
	for _, origin := range origins {
		if stream := codec.StreamOf(codec.PartitionOf(origin.Position)); stream != "" && len(g.Streams) < maxStreams && !slices.Contains(g.Streams, stream) {
			g.Streams = append(g.Streams, strings.Clone(stream))
		}
	}
}
