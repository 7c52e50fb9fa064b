package relay

import (
	"cmp"
	"slices"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/output"
	"github.com/weir/weir/lake"
	"github.com/weir/weir/lineage"
)

// backlog is what the log has of one table that is not sent yet. It does no I/O.
type backlog struct {
	place
	table   cdc.TableName
	entries []entry
	// state is the table's at the last checkpoint. Main may be past its gate, but no consumer is.
	state lineage.TableState
	// stuck says why the session has given it up.
	stuck *cdc.Problem
}

// entry is one checkpoint's change.
type entry struct {
	lineage.Change
	checkpoint uint64
	at         output.Moment
	schema     *cdc.Schema
	// sourceState is the checkpoint's.
	sourceState lake.File
	// follows says that the table was there before.
	follows bool
	// withheld says that the table could not show it before the next entry, or else so far.
	withheld bool
	// whole says why it cannot be told as changes, if it cannot.
	whole string
}

// follow takes each checkpoint in turn, with the table's schemas before and at it, which may be nil.
func (b *backlog) follow(at *lineage.Checkpoint, before, schema *cdc.Schema) {
	change, changed := at.Changes[b.table]
	withheld, open := at.Tables[b.table].Barrier != 0, b.firstWithheld()
	shown, held := min(open, b.firstGated()), b.state.Breach.ID != "" || b.state.Upstream.Gate != 0
	b.state = at.Tables[b.table]
	switch {
	case !changed && schema == nil && held && b.state == lineage.TableState{}:
		b.entries = b.entries[:shown] // It is no longer followed, and has given them up.
	case changed:
		if change.Reset || change.Restore != 0 {
			b.entries = b.entries[:shown] // They may be half a read or wrong, and the table never shows them either.
		}
		schema = cmp.Or(change.LastSchema, schema)
		b.entries = append(b.entries, entry{
			Change: change, checkpoint: at.Number, at: output.Moment{Position: at.Position, Time: at.Time},
			schema: schema, sourceState: at.SourceState, follows: before != nil, withheld: withheld, whole: whyWhole(change, before, schema),
		})
	case open == len(b.entries) || withheld:
	case schema == nil:
		b.entries = b.entries[:open] // It is no longer followed, and has given them up.
	default:
		b.entries[len(b.entries)-1].withheld = false
	}
	if b.Whole == "" && len(b.entries) > 0 {
		b.From = b.entries[0].checkpoint
	}
}

func (b *backlog) firstWithheld() int {
	first := len(b.entries)
	for first > 0 && b.entries[first-1].withheld {
		first--
	}
	return first
}

// firstGated returns the index of the first entry that contracts keep back.
func (b *backlog) firstGated() int {
	gate := b.state.Gated()
	if gate == 0 {
		return len(b.entries)
	}
	first, _ := slices.BinarySearchFunc(b.entries, gate, func(e entry, gate uint64) int { return cmp.Compare(e.checkpoint, gate) })
	return first
}

func whyWhole(change lineage.Change, before, schema *cdc.Schema) string {
	lacksRemovals := func(s lake.Segment) bool { return s.Updates+s.Deletes > 0 && s.Before == lake.File{} }
	switch {
	case change.Restore != 0:
		return "it went back to a savepoint"
	case len(change.ResetShards) > 0:
		return "the rows of a shard were replaced"
	case change.Reset && schema.Index(cdc.DeletedColumn) >= 0:
		return "it keeps the rows that its source has lost"
	case slices.ContainsFunc(change.Chunks, lacksRemovals), slices.ContainsFunc(change.Segments, lacksRemovals):
		return "its rows were made again"
	case !change.Reset && before != nil && !slices.Equal(keyNames(before), keyNames(schema)):
		return "its key has changed"
	}
	return ""
}

func keyNames(schema *cdc.Schema) (names []string) {
	for _, id := range schema.Key {
		names = append(names, schema.Columns[schema.Index(id)].Name)
	}
	return names
}

// due returns the next entries that the table shows together, or none. Later checkpoints never change the answer.
func (b *backlog) due() []entry {
	return b.entries[:slices.IndexFunc(b.entries[:b.firstGated()], func(e entry) bool { return !e.withheld })+1]
}

// passed says that all up to a checkpoint is sent.
func (b *backlog) passed(checkpoint uint64) {
	for len(b.entries) > 0 && b.entries[0].checkpoint <= checkpoint {
		b.entries = b.entries[1:]
	}
	if b.place = (place{From: checkpoint + 1}); len(b.entries) > 0 {
		b.From = b.entries[0].checkpoint
	}
}

// preferReset spares the sending of rows that a coming change replaces anyway.
func (b *backlog) preferReset() {
	if i := slices.IndexFunc(b.entries[:b.firstGated()], func(e entry) bool { return e.Reset }); i >= 0 && b.Whole != "" && b.Snapshot == 0 {
		b.passed(b.entries[i].checkpoint - 1)
	}
}

func (b *backlog) empty() bool { return b.Whole == "" && len(b.entries) == 0 }
