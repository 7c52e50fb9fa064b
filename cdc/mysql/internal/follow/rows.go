package follow

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/mysql/internal/binlog"
	"github.com/weir/weir/cdc/mysql/internal/rows"
	"github.com/weir/weir/cdc/mysql/internal/tabledef"
)

const (
	// A buffer is handed on at batchBytes, and the largest ones when all reach bufferBytes.
	batchBytes  = 32 << 20
	bufferBytes = 48 << 20
)

// mapped is a table map, with what it meant at one generation of the catalog.
type mapped struct {
	Table cdc.TableName
	body  []byte
	// parsed is nil if the map has a type that is not known.
	parsed *rows.TableMap
	fault  error

	generation uint64
	// table is nil if it is of no interest.
	table *table
	// binding is nil if the rows cannot be read.
	binding    *rows.Binding
	layout     *rows.Layout
	definition *tabledef.Table
	children   []link
}

// tableMap parses a map only if it is not the one that its id had before.
func (f *follower) tableMap(body []byte) error {
	const idSize, namesAt = 6, 8
	if len(body) <= namesAt {
		return fmt.Errorf("%w: a table map is cut short", binlog.ErrCorrupt)
	}
	id := binary.LittleEndian.Uint64(body) & (1<<(8*idSize) - 1)
	if m := f.maps[id]; m != nil && bytes.Equal(m.body, body) {
		return nil
	}
	names := bytes.SplitN(body[namesAt:], []byte{0}, 3)
	if len(names) < 3 || len(names[0]) < 2 || len(names[1]) < 2 {
		return fmt.Errorf("%w: a table map names no table", binlog.ErrCorrupt)
	}
	m := &mapped{Table: cdc.TableName{Namespace: string(names[0][1:]), Name: string(names[1][1:])}, body: bytes.Clone(body)}
	if m.parsed, m.fault = rows.ParseTableMap(body); m.fault == nil {
		m.parsed.MySQL57, m.parsed.MariaDB = f.decoder.Version < 80000, f.decoder.MariaDB
	}
	f.maps[id] = m
	return nil
}

func (f *follower) resolve(m *mapped) error {
	if f.tables[m.Table] == nil && f.Follows(m.Table) {
		if err := f.meet(m); err != nil {
			return err
		}
	}
	m.children = f.childrenOf(m.Table)
	m.table, m.binding = f.tables[m.Table], nil
	if t := m.table; t != nil && t.layout != nil {
		err := m.fault
		if err == nil {
			m.layout, m.definition = t.layout, t.Definition
			m.binding, err = t.layout.Bind(m.parsed)
		}
		if err != nil {
			f.doubt(t, err.Error())
		}
	}
	if m.binding == nil && len(m.children) > 0 {
		// FULL metadata is enough to tell what a parent's cascades touch.
		if m.definition, m.layout = m.ownDefinition(); m.layout != nil {
			m.binding, _ = m.layout.Bind(m.parsed)
		}
	}
	m.generation = f.generation
	return nil
}

func (m *mapped) ownDefinition() (*tabledef.Table, *rows.Layout) {
	if m.parsed == nil {
		return nil, nil
	}
	definition, ok := m.parsed.Definition()
	if !ok {
		return nil, nil
	}
	layout, _ := rows.NewLayout(definition)
	return definition, layout
}

// meet takes on a table whose creation was not seen.
func (f *follower) meet(m *mapped) error {
	if f.Pool != nil {
		f.enrol(m.Table)
		return nil
	}
	t := f.add(m.Table)
	definition, layout := m.ownDefinition()
	if layout == nil {
		f.stale(t, "the binlogs hold neither its CREATE TABLE nor its columns' names, which binlog_row_metadata = FULL would log")
		return nil
	}
	return f.startEmpty(t, definition, layout, true, "it first appears in the binlogs, which lack its earlier rows")
}

func (f *follower) rowsEvent(eventType byte, body []byte) error {
	event, err := rows.ParseEvent(eventType, body)
	m := f.maps[event.TableID]
	if err != nil || m == nil {
		return fmt.Errorf("%w: a rows event is malformed, or has no table map", binlog.ErrCorrupt)
	}
	if m.generation != f.generation {
		if err := f.resolve(m); err != nil {
			return err
		}
	}
	t, held := m.table, f.txn.held
	switch {
	case t == nil:
		if f.filtered++; held != nil && held.xa {
			held.lose(m.Table) // It may be followed by the time of the commit.
		}
		return nil
	case held != nil:
		return f.hold(m, eventType, body)
	}
	f.txn.delivered, t.touchedIn = true, f.txn.serial
	t.use(&f.catalog)
	if len(m.children) > 0 && event.Kind != rows.Insert && event.ForeignKeyChecks {
		f.parentChanged(m, event)
	}
	switch {
	case t.Silent:
		f.filtered++
	case !t.Flowing:
		f.cover(t)
	default:
		return f.deliver(t, m.binding, event)
	}
	return nil
}

func (f *follower) deliver(t *table, binding *rows.Binding, event rows.Event) error {
	if t.buffer == nil {
		t.buffer = rows.NewBuilder(t.layout)
	}
	before := t.buffer.Size()
	switch err := t.buffer.AppendEvent(binding, event, f.txn.position, f.txn.unixMicros); {
	case errors.Is(err, rows.ErrFull) && t.buffer.Len() > 0:
		if err := f.flush(t); err != nil {
			return err
		}
		return f.deliver(t, binding, event)
	case errors.Is(err, rows.ErrIncomplete) && !errors.Is(err, rows.ErrMismatch):
		f.cover(t)
		f.doubtKeys(t, binding, event, err.Error())
		return nil
	case err != nil:
		f.cover(t)
		f.doubt(t, err.Error())
		return nil
	}
	size := t.buffer.Size()
	t.dirty, f.bufferedBytes = true, f.bufferedBytes+size-before
	switch {
	case size >= batchBytes:
		return f.flush(t)
	case f.bufferedBytes >= bufferBytes:
		return f.flushLargest()
	}
	return nil
}

func (f *follower) flushLargest() error {
	tables := slices.DeleteFunc(f.sortedTables(), func(t *table) bool { return t.buffer == nil })
	slices.SortStableFunc(tables, func(a, b *table) int { return cmp.Compare(b.buffer.Size(), a.buffer.Size()) })
	for _, t := range tables {
		if err := f.flush(t); err != nil || f.bufferedBytes < bufferBytes/2 {
			return err
		}
	}
	return nil
}

func (f *follower) flush(t *table) error {
	if t.buffer == nil || t.buffer.Len() == 0 {
		return nil
	}
	f.bufferedBytes -= t.buffer.Size()
	return f.appendTo(t, t.buffer.Take())
}

func (f *follower) appendTo(t *table, batch *cdc.Batch) error {
	batch.Table, batch.Schema, t.dirty = t.name, t.Schema, true
	return f.sink.Append(f.ctx, batch)
}
