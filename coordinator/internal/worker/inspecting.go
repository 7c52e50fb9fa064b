package worker

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/transform"
	"github.com/weir/weir/coordinator/internal/inspect"
	"github.com/weir/weir/lineage"
)

// calmIntervals is how many commit intervals rows have to keep to a rule for its breach to end.
const calmIntervals = 20

// inspected is a sink under declared contracts.
type inspected struct {
	*sink
	inspector *inspect.Inspector
	program   transform.Program
	// cut is the one that is being closed.
	cut *cdc.Cut
	// joined is the last steps with the last state of the contracts in them.
	steps, state, joined []byte
}

var (
	_ transform.Screener = (*inspected)(nil)
	_ transform.Hurrier  = (*inspected)(nil)
	_ cdc.Gate           = (*inspected)(nil)
	_ cdc.Journal        = (*inspected)(nil)
)

// inspectOptions starts from the head. They are nil for a pipeline that has no rules, and remembers none.
func (c *committer) inspectOptions(program transform.Program) *inspect.Options {
	w, state := c.worker, transform.ContractState(c.bookmark.Steps)
	if program.Contracts == nil && state == nil {
		return nil
	}
	return &inspect.Options{
		State: state, Schemas: c.tables.schemas, Tables: c.tables.states, Impossible: w.Impossible, Calm: calmIntervals * w.CommitInterval, Scratch: w.Scratch,
	}
}

// inspect returns what the source delivers to, and what to call when that has ended.
func (s *session) inspect() (_ cdc.Sink, done func(), err error) {
	options := s.committer.inspectOptions(s.worker.Steps)
	if options == nil {
		return s.sink, func() {}, nil
	}
	i := &inspected{sink: s.sink, program: s.worker.Steps}
	options.Rows, options.Expel = s.sink.rowsSoFar, i.expel
	i.inspector, err = inspect.ProgramOf(i.program).Inspect(*options)
	return i, i.inspector.Close, err
}

func (i *inspected) Hurry() { i.askForCut() }

func (i *inspected) Screen(ctx context.Context, rows *cdc.Batch, read bool) ([]transform.Rejection, error) {
	return i.inspector.Screen(ctx, rows, read)
}

func (i *inspected) Decide(decision cdc.Decision) {
	if i.inspector.Decide(decision) {
		i.sink.Decide(decision)
	}
}

func (i *inspected) Append(ctx context.Context, changes *cdc.Batch) error {
	if err := i.inspector.Watch(ctx, changes, false); err != nil {
		return err
	}
	return i.sink.Append(ctx, changes)
}

func (i *inspected) Keep(ctx context.Context, made cdc.Made) error {
	for _, changes := range made.Rows {
		if err := i.inspector.Watch(ctx, changes, false); err != nil {
			return err
		}
	}
	return i.sink.Keep(ctx, made)
}

func (i *inspected) Stage(ctx context.Context, rows *cdc.Batch) (cdc.Chunk, error) {
	if err := i.inspector.Watch(ctx, rows, true); err != nil {
		return nil, err
	}
	return i.sink.Stage(ctx, rows)
}

func (i *inspected) Cut(ctx context.Context, cut cdc.Cut) error {
	if i.cut = &cut; !i.stopping.Load() {
		if err := i.inspector.Audit(ctx); err != nil {
			return err
		}
	}
	decisions, again, err := i.inspector.Settle(time.Now(), cut.CaughtUp)
	if err != nil {
		return err
	}
	for _, decision := range decisions {
		i.sink.Decide(decision)
	}
	if cut.CaughtUp = cut.CaughtUp && !again; again {
		defer i.askForCut()
	}
	state, err := i.inspector.State()
	if err == nil && (i.joined == nil || !bytes.Equal(cut.Bookmark.Steps, i.steps) || !bytes.Equal(state, i.state)) {
		i.steps, i.state = cut.Bookmark.Steps, state
		i.joined, err = transform.WithContractState(i.steps, state)
	}
	if err != nil {
		return err
	}
	cut.Bookmark.Steps = i.joined
	return i.sink.Cut(ctx, cut)
}

func (i *inspected) expel(ctx context.Context, rows *cdc.Batch, rejections []transform.Rejection) (*cdc.Batch, error) {
	rebuild, err := transform.NewRebuild(i.program, i.cut.Bookmark.Steps)
	if err != nil {
		return nil, err
	}
	removal, letters, err := rebuild.Expel(rows, rejections)
	if err != nil {
		return nil, err
	}
	input := i.cut.Inputs[letters[0].Table]
	input.DeadLetters += int64(len(letters))
	i.cut.Inputs[letters[0].Table] = input
	if err := i.enqueue(ctx, removal, i.derived(removal), &staged{table: removal.Table}); err != nil {
		return nil, err
	}
	if err := i.deriver.take(ctx, removal); err != nil {
		return nil, err
	}
	return removal, i.sink.Append(ctx, cdc.DeadLetters(letters))
}

// withoutRepeats leaves out the breaches of declared rules that are open already, unless they have to hold their tables again.
func (c *committer) withoutRepeats(s stretch) []cdc.Decision {
	if !slices.ContainsFunc(s.decisions, inspect.IsOwn) {
		return s.decisions
	}
	return slices.DeleteFunc(slices.Clone(s.decisions), func(d cdc.Decision) bool {
		switch {
		case !inspect.IsOwn(d) || d.Kind == cdc.ContractMet:
			return false
		case d.Review == "":
			return slices.ContainsFunc(c.incidents.Open, func(i lineage.Incident) bool {
				return i.Kind == lineage.Contract && i.Table == d.Table && i.Subject == d.Incident
			})
		}
		_, replayed := s.replayed[d.Table]
		afresh := replayed || slices.ContainsFunc(s.decisions, func(other cdc.Decision) bool { return other.Table == d.Table && removesRows(other.Kind) })
		return !d.Severe && !afresh && c.tables.states[d.Table].Breach.ID != ""
	})
}
