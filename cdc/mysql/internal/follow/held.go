package follow

import (
	"bytes"
	"slices"
	"strings"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/mysql/internal/binlog"
)

// maxHeldBytes bounds the events kept back by the open transaction and the prepared ones together.
const maxHeldBytes = 32 << 20

// heldEvents are row events whose fate is not known yet: those of an XA
// transaction, or those after a savepoint.
type heldEvents struct {
	Events []heldEvent `json:"events,omitempty"`
	// Lost has the tables with events that are not among them.
	Lost map[cdc.TableName]bool `json:"lost,omitempty"`

	xa         bool
	size       int
	savepoints []savepoint
}

type heldEvent struct {
	Table cdc.TableName `json:"table"`
	Map   []byte        `json:"map"`
	Type  byte          `json:"type"`
	Body  []byte        `json:"body"`
}

type savepoint struct {
	name   string
	events int
}

func (h *heldEvents) lose(table cdc.TableName) {
	if h.Lost == nil {
		h.Lost = map[cdc.TableName]bool{}
	}
	h.Lost[table] = true
}

func (f *follower) hold(m *mapped, eventType byte, body []byte) error {
	held := f.txn.held
	size := held.size + len(body) + len(m.body)
	if held.xa && size+f.preparedBytes() > maxHeldBytes {
		held.lose(m.Table)
		return nil
	}
	if held.Events, held.size = append(held.Events, heldEvent{m.Table, m.body, eventType, bytes.Clone(body)}), size; size > maxHeldBytes {
		return f.release()
	}
	return nil
}

func (f *follower) preparedBytes() (size int) {
	for _, held := range f.prepared {
		size += held.size
	}
	return size
}

// release applies the events that were kept back, and keeps back no more.
func (f *follower) release() error {
	held := f.txn.held
	f.txn.held = nil
	for _, t := range f.lostTables(held) {
		f.staleWithChildren(t, "an XA transaction was committed whose rows were not kept")
	}
	for _, event := range held.Events {
		if err := f.tableMap(event.Map); err != nil {
			return err
		}
		if err := f.rowsEvent(event.Type, event.Body); err != nil {
			return err
		}
	}
	return nil
}

func (f *follower) lostTables(held *heldEvents) []*table {
	if len(held.Lost) == 0 {
		return nil
	}
	return slices.DeleteFunc(f.sortedTables(), func(t *table) bool { return !held.Lost[t.name] })
}

// storedEvents leaves out the rows that may not reach a file.
func (f *follower) storedEvents(held *heldEvents) *heldEvents {
	stored := &heldEvents{}
	for table := range held.Lost {
		stored.lose(table)
	}
	for _, event := range held.Events {
		if t := f.tables[event.Table]; t == nil || t.Silent || f.conceals(t) {
			stored.lose(event.Table)
		} else {
			stored.Events = append(stored.Events, event)
		}
	}
	return stored
}

func (f *follower) prepareXA(e *binlog.Event) error {
	xid, onePhase, err := e.XAPrepare()
	if err != nil {
		return err
	}
	if !onePhase && f.txn.held != nil {
		f.prepared[xid], f.txn.held = f.txn.held, nil
	}
	return f.commit()
}

func (f *follower) commitXA(xid string) error {
	if f.txn.held = f.prepared[xid]; f.txn.held == nil {
		f.staleAll("an XA transaction was committed that was prepared before Weir began to read the binlog")
	}
	delete(f.prepared, xid)
	return f.commit()
}

func savepointName(quoted []byte) string {
	return strings.ToLower(strings.Trim(string(quoted), "`\" "))
}

func (f *follower) setSavepoint(name string) {
	if f.txn.held == nil {
		f.txn.held = &heldEvents{}
	}
	f.txn.held.savepoints = append(f.txn.held.savepoints, savepoint{name, len(f.txn.held.Events)})
}

// rollBackTo is logged only if the transaction also wrote to an engine that
// cannot roll back. Otherwise the server cuts its log short.
func (f *follower) rollBackTo(name string) error {
	held := f.txn.held
	if held == nil {
		return f.rollBackBlindly()
	}
	for i, point := range slices.Backward(held.savepoints) {
		if point.name != name {
			continue
		}
		stay := slices.DeleteFunc(held.Events[point.events:], func(event heldEvent) bool {
			t := f.tables[event.Table]
			return t == nil || t.Definition == nil || t.transactional()
		})
		held.Events, held.savepoints = held.Events[:point.events+len(stay)], held.savepoints[:i+1]
		return nil
	}
	return f.rollBackBlindly()
}

func (t *table) transactional() bool {
	return !slices.Contains([]string{"myisam", "aria", "memory", "csv", "archive", "mrg_myisam"}, t.Definition.Engine)
}

// rollBackBlindly is for when it is not known which of a transaction's rows stand.
func (f *follower) rollBackBlindly() error {
	if held := f.txn.held; held != nil && held.xa {
		for _, event := range held.Events {
			held.lose(event.Table)
		}
		return nil
	} else if held != nil {
		if err := f.release(); err != nil {
			return err
		}
	}
	for _, t := range f.sortedTables() {
		if t.touchedIn == f.txn.serial {
			f.staleWithChildren(t, "a transaction was logged although part of it was rolled back")
		}
	}
	return nil
}
