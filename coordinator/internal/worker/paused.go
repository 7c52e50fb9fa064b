package worker

import (
	"context"
	"errors"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator/internal/mailbox"
	"github.com/weir/weir/lineage"
)

// ErrRemoved ends the worker of a pipeline whose log has its removal.
var ErrRemoved = errors.New("the pipeline has been removed")

// pause has the source left alone from the next checkpoint on. A session that is running ends after one
// more cut. A pipeline that is paused already keeps its first reason, but a seek no longer ends the pause
// unless it would end both.
func (c *committer) pause(why lineage.Pause) {
	if c.paused != nil {
		c.paused = &lineage.Pause{Reason: c.paused.Reason, Since: c.paused.Since, BySource: c.paused.BySource && why.BySource, Asked: c.paused.Asked && why.Asked, Removed: c.paused.Removed}
		return
	}
	why.Since, c.paused = time.Now().UTC(), &why
	c.decide(cdc.Decision{Kind: cdc.PipelinePaused, Cause: why.Cause, Remedy: why.Remedy})
}

func (c *committer) resume(cause string) {
	if c.paused != nil {
		c.paused = nil
		c.decide(cdc.Decision{Kind: cdc.PipelineResumed, Cause: cause})
	}
}

// remove is a pause that also ends the worker.
func (c *committer) remove(letter mailbox.Letter) {
	c.paused = nil
	c.pause(lineage.Pause{Reason: lineage.Reason{Cause: askedBy(letter, "removed it"), Remedy: "`weir pipeline apply` brings it back"}, Asked: true, Removed: true})
}

func (c *committer) endRemoval(letter mailbox.Letter) {
	if c.paused != nil && c.paused.Removed {
		c.resume(askedBy(letter, "applied it again"))
	}
}

func pauseProblem(pause *lineage.Pause) error {
	return &cdc.Problem{Cause: pause.Cause, Remedy: pause.Remedy, Permanent: true}
}

// askedBy says who did something, and why if they said.
func askedBy(letter mailbox.Letter, did string) string {
	if letter.Cause == "" {
		return letter.By + " " + did
	}
	return letter.By + " " + did + ": " + letter.Cause
}

// waitWhilePaused does all that a session does but read: it publishes, keeps the lease and carries out orders.
func (c *committer) waitWhilePaused(ctx context.Context) error {
	w := c.worker
	for c.paused != nil {
		if err := c.tendPause(ctx); err != nil {
			return err
		}
		if c.paused == nil {
			w.board.setState(Starting, nil)
			c.trial.begin(c.trial.Trial) // The pause was not the version's silence.
			break
		}
		if c.paused.Removed {
			return ErrRemoved
		}
		if w.UntilCaughtUp {
			if err := c.finishOutputs(ctx); err != nil {
				return err
			}
			return &cdc.Problem{Cause: "it is paused: " + c.paused.Cause, Remedy: c.paused.Remedy, Permanent: true}
		}
		w.board.setState(Paused, pauseProblem(c.paused))
		select {
		case decision := <-w.notes:
			c.decide(decision)
		case <-time.After(min(w.pollEvery(w.pace.mailbox), w.renewAfter())):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (c *committer) tendPause(ctx context.Context) error {
	if len(c.undecided) > 0 || c.contractsChanged() {
		if err := c.commitDecisions(ctx); err != nil {
			return err
		}
	}
	if _, _ = c.inbox.poll(ctx); len(c.orders) > 0 { // It reports its own errors.
		return c.carryOutOrders(ctx)
	}
	if err := c.publish(ctx); err != nil {
		return err
	}
	if err := c.meetCrew(ctx); err != nil {
		return err
	}
	return c.keepLease(ctx)
}

// seek moves the source's bookmark, and ends a pause that the source asked for.
func (c *committer) seek(ctx context.Context, letter mailbox.Letter) error {
	if c.worker.Seek == nil {
		return refusal{errors.New("this worker cannot seek")}
	}
	moved, effect, err := c.worker.Seek(c.bookmark, letter.Order.Seek)
	if err != nil {
		return refusal{err}
	}
	c.decide(cdc.Decision{Kind: cdc.SourceRepositioned, Cause: askedBy(letter, "moved it") + "; " + effect, Position: moved.Position.String()})
	if c.paused != nil && c.paused.BySource {
		c.resume("it was moved to other offsets")
	}
	return c.commitOrder(ctx, letter, stretch{Cut: cdc.Cut{Bookmark: moved}})
}
