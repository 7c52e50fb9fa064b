package letters

import (
	"context"
	"maps"
	"math"
	"slices"
	"sync"

	"github.com/google/uuid"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/transform"
	"github.com/weir/weir/lineage"
)

// maxReasons bounds those that a settlement tells apart.
const maxReasons = 8

// View is a pipeline at one checkpoint.
type View struct {
	Log *lineage.Log
	// Tables has each as it is before its steps.
	Tables map[cdc.TableName]transform.Table
}

func (v View) filledBy(table cdc.TableName) []cdc.TableName {
	if input, known := v.Tables[table]; known {
		return input.Into
	}
	return []cdc.TableName{table}
}

// Replay takes chosen letters back through a source, one [Round] after another.
//
// They go newest first, so that of several with one key the newest is let in and supersedes the others.
type Replay struct {
	// Look returns the pipeline once all that the source has cut is committed. It is called from two goroutines.
	Look func(context.Context) (View, error)
	// Stream says that the source takes letters back. Any other reads their keys again.
	Stream bool
	// Several says that there are named sources, so that each round finds out what Stream says, and is for one of them.
	Several bool
	// By is who asked.
	By string

	// mu is held by whoever uses the rest, which is the source's goroutine during a round.
	mu         sync.Mutex
	book       *Book
	settlement lineage.Settlement
	histories  map[string]*history
	oldest     uint64
	// taken wait for a round, and reread has the tables that an earlier one has had read as a whole.
	taken  []Entry
	reread map[cdc.TableName]bool
}

// Begin finds the open letters of a selection. It goes on from what the request has settled before.
// The caller closes the replay, whatever the outcome.
func (r *Replay) Begin(ctx context.Context, book *Book, chosen Selection, before lineage.Settlement) error {
	r.book, r.histories, r.reread, r.oldest = book, map[string]*history{}, map[cdc.TableName]bool{}, math.MaxUint64
	r.settlement = lineage.Settlement{Request: before.Request, Fates: map[cdc.Fate]int64{}, Reasons: map[string]int64{}}
	maps.Copy(r.settlement.Fates, before.Fates)
	// Those that stayed open are tried again.
	delete(r.settlement.Fates, cdc.FailedAgain)
	delete(r.settlement.Fates, cdc.Left)
	matches := chosen.Matcher()
	return book.Each(ctx, 0, func(row Row) error {
		switch {
		case row.Derived():
			if row.Outcome == "" && matches(row) {
				r.settlement.Fates[cdc.Left]++
			}
			return nil
		case !r.Stream && !r.Several:
		case row.Outcome == cdc.Recovered || row.Outcome == cdc.FailedAgain:
			r.noteReplayed(row)
		case row.Outcome == "" && !cdc.IsStep(row.Stage):
			r.noteWaiting(row)
		}
		if row.Outcome != "" || !matches(row) {
			return book.err
		}
		r.oldest = min(r.oldest, row.Checkpoint)
		return book.Choose(row)
	})
}

// Close may be called while a source still has a round, which then lets nothing in.
func (r *Replay) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.book.Close()
}

// Settlement returns what the rounds have come to.
func (r *Replay) Settlement() lineage.Settlement {
	r.mu.Lock()
	defer r.mu.Unlock()
	return lineage.Settlement{Request: r.settlement.Request, Fates: maps.Clone(r.settlement.Fates), Reasons: maps.Clone(r.settlement.Reasons)}
}

func (r *Replay) count(fate cdc.Fate, reason string) {
	r.settlement.Fates[fate]++
	if reasons := r.settlement.Reasons; reason != "" && (len(reasons) < maxReasons || reasons[reason] > 0) {
		reasons[reason]++
	}
}

// Next returns the next round, or nil at the end. The one before has ended.
func (r *Replay) Next(ctx context.Context) (_ *Round, err error) {
	if len(r.taken) == 0 {
		if r.taken, err = r.book.Take(); err != nil || len(r.taken) == 0 {
			return nil, err
		}
	}
	view, err := r.Look(ctx)
	if err != nil {
		return nil, err
	}
	first := r.taken[0]
	round := &Round{replay: r, stream: r.Stream || r.Several && (!cdc.IsStep(first.Stage) || transform.Program{Several: true}.Streams(view.Tables[first.Table].Schema))}
	if round.stream {
		round.entries = r.take(func(entry Entry) bool { return !r.Several || originOf(entry) == originOf(first) })
		if err = round.prepare(ctx, view); err == nil && r.Several {
			round.Request.Table = first.Table
		}
	} else {
		err = round.prepareRepair(ctx, view)
	}
	if round.Request != nil {
		round.Request.ID, round.Request.Cause = uuid.NewString(), "its dead letters are replayed"
	}
	return round, err
}

// take removes some of the letters that wait for a round, and returns them.
func (r *Replay) take(wanted func(Entry) bool) (entries []Entry) {
	r.taken = slices.DeleteFunc(r.taken, func(entry Entry) bool {
		if wanted(entry) {
			entries = append(entries, entry)
		}
		return wanted(entry)
	})
	return entries
}

// originOf is the same for letters that are sure to be of one source: its table or, without one, its name.
func originOf(entry Entry) string {
	if entry.Table != (cdc.TableName{}) {
		return entry.Table.String()
	}
	return entry.Notes.Read().Source
}
