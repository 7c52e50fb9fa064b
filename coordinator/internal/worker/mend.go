package worker

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/transform"
	"github.com/weir/weir/coordinator/internal/letters"
	"github.com/weir/weir/coordinator/internal/mailbox"
	"github.com/weir/weir/lineage"
)

// turn is the point of a run from which other steps make its rows.
type turn struct {
	mailbox.Onset
	steps transform.Program
}

// unfixable says that a fix cannot be backdated. It is no sign of a damaged journal, so the replay is not tried without that.
type unfixable struct{ error }

func (u unfixable) Unwrap() error { return u.error }

// InsteadOfFixingTwice is the remedy for [ErrFixHeld].
const InsteadOfFixingTwice = "undo it with `weir pipeline rollback`, and give one fix that does all"

func cannotBackdate(table cdc.TableName, why string) error {
	return unfixable{&cdc.Problem{
		Cause:  fmt.Sprintf("the fix cannot apply to %s from one change on: %s", table, why),
		Remedy: "with `--from all` it applies to every row", Permanent: true,
	}}
}

// remake returns the checkpoint in which a version takes over, with the rows that its order has made again.
func (c *committer) remake(ctx context.Context, order *mailbox.Order, logic Logic) (stretch, error) {
	if state := c.tables.states[order.Table]; order.Review != "" && order.Review != state.Breach.ID && order.Review != state.Mend.ID {
		return stretch{}, noReview(order.Review)
	}
	switch {
	case order.Mend != nil && order.Mend.From != nil:
		return c.backdate(ctx, order, logic)
	case order.Reprocess:
		made, err := c.reprocess(ctx, order.Version, logic, false)
		if why := WhyNotReread(c.tables.schemas[order.Table], c.streams(order.Table)); err == nil && why != "" && c.leavesHeld(order, made) {
			(&replay{committer: c, made: made}).discard()
			return stretch{}, refuse(fmt.Sprintf("the fix would not reach the held rows of %s: the journal cannot make the table again, and no read replaces them, since %s", order.Table, why),
				"leave out `--from all`, or apply the steps with `weir pipeline apply`, which leaves the review open")
		}
		return made, err
	}
	return stretch{Cut: cdc.Cut{Bookmark: c.bookmark}}, nil
}

// leavesHeld reports whether an order closes a breach although its checkpoint does not replace the held rows.
func (c *committer) leavesHeld(order *mailbox.Order, made stretch) bool {
	_, replayed := made.replayed[order.Table]
	return order.Review != "" && order.Review == c.tables.states[order.Table].Breach.ID && !replayed
}

// backdate makes a held table again from its footing: by the running steps up to the onset, and by a version's from there.
func (c *committer) backdate(ctx context.Context, order *mailbox.Order, next Logic) (made stretch, err error) {
	if err := c.refuseWhileShared("no journal has all the rows for a fix"); err != nil {
		return made, err
	}
	// Main must not move between the replay and the savepoint.
	if err := c.publishNow(ctx); err != nil {
		return made, err
	}
	running, err := c.logicOf(ctx, c.version)
	if err != nil {
		return made, err
	}
	running.Exposed = next.Exposed
	return c.replayWith(ctx, order.Version, running, func(r *replay, gap string) error {
		if gap != "" {
			return lasting(fmt.Errorf("%w: %s", cdc.ErrUnavailable, gap))
		}
		return r.planBackdated(ctx, order.Table, running.Steps, &turn{*order.Mend.From, next.Steps})
	})
}

func (r *replay) planBackdated(ctx context.Context, held cdc.TableName, running transform.Program, at *turn) error {
	input, found := r.rebuild.Filling(held)
	if !found {
		return cannotBackdate(held, "the pipeline does not follow it")
	}
	footings := lineage.Savepoint{Checkpoint: r.log.Head().Number}
	for _, filled := range slices.SortedFunc(slices.Values(input.Into), cdc.TableName.Compare) {
		footing, err := Footing(ctx, r.worker.Lake, r.log, filled)
		if errors.Is(err, ErrFixHeld) {
			return unfixable{&cdc.Problem{Cause: err.Error(), Remedy: InsteadOfFixingTwice, Permanent: true}}
		} else if err != nil {
			return err
		}
		footings.Tables = append(footings.Tables, footing)
	}
	table := &run{Table: input, turn: at}
	if table.standOn(footings, input.Into); table.first < r.log.Head().Kept.Journal {
		return cannotBackdate(held, "the journal no longer has all that is held")
	}
	r.runs[input.Name], r.made.backdated = table, true
	if err := r.survey(ctx, table.first, ""); err != nil {
		return err
	}
	earlier, _, err := r.stateAt(ctx, footings, running, "")
	if err != nil {
		return err
	}
	snapshots, err := r.snapshotsOf(ctx, footings, input.Into)
	switch {
	case err != nil:
		return err
	case table.gap != "":
		return cannotBackdate(held, table.gap)
	case table.whole:
		if r.startAfresh(table, ""); table.gap != "" {
			return cannotBackdate(held, table.gap)
		}
	case snapshots == nil || !r.rebuild.Rewind(input.Name, earlier):
		return cannotBackdate(held, "the rows that main has cannot be built on")
	default:
		for i, filled := range input.Into {
			r.made.replayed[filled] = snapshots[i]
		}
	}
	return nil
}

// pass makes some events of a checkpoint, and changes over to other steps if the run's turn is among them.
func (g *gathering) pass(ctx context.Context, table *run, events lineage.Stretch, batch *cdc.Batch) error {
	if at := table.turn; at != nil && events.Checkpoint >= at.Checkpoint {
		if events.Checkpoint == at.Checkpoint && at.Position != "" {
			before, from := transform.SplitAt(batch, at.Position)
			if err := g.make(ctx, table, events, before); err != nil || from == nil {
				return err
			}
			batch = from
		}
		if err := g.changeOver(ctx, table); err != nil {
			return err
		}
	}
	return g.make(ctx, table, events, batch)
}

func (g *gathering) changeOver(ctx context.Context, table *run) error {
	at := table.turn
	if table.turn = nil; at == nil {
		return nil
	}
	// A file has rows of one schema.
	if err := g.flush(ctx); err != nil {
		return err
	}
	obstacle, err := g.rebuild.ChangeOver(table.Name, at.steps)
	if err != nil {
		return unfixable{err}
	} else if obstacle != "" {
		return cannotBackdate(table.Name, obstacle)
	}
	return nil
}

// concludeMend follows the savepoint, which keeps the table as held.
func (c *committer) concludeMend(ctx context.Context, letter mailbox.Letter, made stretch) error {
	order := letter.Order
	if order.Mend == nil {
		return nil
	}
	if c.leavesHeld(order, made) {
		// They would be published before the read that replaces them begins.
		c.requestReread(order.Table, "its held rows are fixed by a read")
	}
	if order.Review != "" {
		closing := cdc.Decision{Kind: cdc.ReviewApproved, Table: order.Table, Review: order.Review, Cause: fmt.Sprintf("%s had version %s mend it", letter.By, order.Version)}
		if from := order.Mend.From; from != nil {
			closing.Position, closing.Time = from.Position, from.Time
		}
		c.decide(closing)
	}
	if !order.Mend.ReplayLetters {
		return nil
	}
	// It is asked for first, since a replay too many does no harm.
	return c.worker.retry(ctx, func() error {
		_, err := c.inbox.box.Place(cdc.Replay, "", mailbox.Order{By: letter.By, Letters: letters.Selection{Table: order.Table}})
		if problem, full := errors.AsType[*cdc.Problem](err); full && problem.Err == nil {
			return nil // The letters stay open, for `weir dlq replay`.
		}
		return err
	})
}
