package worker

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator/internal/mailbox"
	"github.com/weir/weir/lineage"
)

// maxServed bounds the orders whose outcome the register keeps for their askers.
const maxServed = 64

// refusal says that an order is not carried out, and has changed nothing.
type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

func refuse(cause, remedy string) error {
	return refusal{&cdc.Problem{Cause: cause, Remedy: remedy, Permanent: true}}
}

// takeOrder queues an order, which ends the session. It may be given one again and again.
func (c *committer) takeOrder(letter mailbox.Letter) {
	if _, done := c.register.Served[letter.ID]; done {
		c.inbox.served[letter.ID] = true
	} else if c.worker.Index != nil && !slices.ContainsFunc(c.orders, func(queued mailbox.Letter) bool { return queued.ID == letter.ID }) {
		c.orders = append(c.orders, letter)
	}
}

// carryOutOrders gives each order one checkpoint, so a crash leaves it either done or to be done.
// No session may be running.
func (c *committer) carryOutOrders(ctx context.Context) error {
	w := c.worker
	defer c.trial.excuse(time.Now())
	if c.stopUpkeep != nil {
		// Maintenance goes by the version's settings, and must not race a restore.
		c.stopUpkeep()
		defer func() { c.stopUpkeep = c.upkeep.start(ctx) }()
	}
	for len(c.orders) > 0 {
		letter := c.orders[0]
		err := c.carryOut(ctx, letter)
		if refused, ok := errors.AsType[refusal](err); ok {
			w.Logger.WarnContext(ctx, "request refused", "request", string(letter.Kind), "by", letter.By, "problem", refused.Error())
			if err = nil; letter.ID == "" {
				c.trial.begin(nil) // It would only ask again.
			} else if err = w.retry(ctx, func() error { return c.log.Confirm(ctx) }); err == nil { // A successor may be carrying it out.
				err = w.retry(ctx, func() error { return w.answer(letter, refused.error) })
			}
		}
		if err != nil {
			return err
		}
		c.orders = c.orders[1:]
	}
	return c.publishNow(ctx)
}

func (c *committer) carryOut(ctx context.Context, letter mailbox.Letter) error {
	order := letter.Order
	if current, _ := c.register.At(c.log.Head().Number); order.Base != 0 && order.Base != current.Checkpoint {
		return refuse(fmt.Sprintf("version %s has taken over since the request was made", current.ID), "look at `weir pipeline history`, and ask again")
	}
	if steering, asked := c.baselineOrder(letter); asked {
		if err := c.steerBaseline(ctx, letter, steering); err != nil {
			return err
		}
		return c.commitOrder(ctx, letter, stretch{Cut: cdc.Cut{Bookmark: c.bookmark}})
	}
	switch letter.Kind {
	case cdc.Apply:
		return c.apply(ctx, letter, nil)
	case cdc.RollBack:
		return c.rollBack(ctx, letter)
	case cdc.Restore:
		return c.restore(ctx, letter)
	case cdc.Seek:
		return c.seek(ctx, letter)
	case cdc.Discard:
		return c.discardLetters(ctx, letter)
	case cdc.Approve, cdc.Reject:
		if err := c.closeReview(ctx, letter); err != nil {
			return err
		}
	case cdc.Pause:
		c.pause(lineage.Pause{Reason: lineage.Reason{Cause: askedBy(letter, "paused it"), Remedy: "`weir pipeline resume` carries on"}, Asked: true})
	case cdc.Remove:
		c.remove(letter)
	case cdc.Resume:
		if c.paused != nil && c.paused.Removed {
			return refusal{pauseProblem(c.paused)}
		}
		c.resume(askedBy(letter, "resumed it"))
	case cdc.Save:
		if err := c.refuseWhileShared("no checkpoint has all the rows for a savepoint"); err != nil {
			return err
		}
		if err := c.save(ctx, letter, order.Savepoint, false); err != nil {
			return err
		}
	default:
		if err := c.release(ctx, order.Savepoint, "it was asked for"); err != nil {
			return err
		}
	}
	return c.commitOrder(ctx, letter, stretch{Cut: cdc.Cut{Bookmark: c.bookmark}})
}

// commitOrder commits the checkpoint of an order. One without an id is the worker's own.
func (c *committer) commitOrder(ctx context.Context, letter mailbox.Letter, s stretch) error {
	if c.registerChanged = true; letter.ID != "" {
		s.order = &letter.Request
	}
	return c.commit(ctx, s)
}

// recordServed has a checkpoint answer requests whose askers wait for it.
func (c *committer) recordServed(next *lineage.Checkpoint, requests ...lineage.Request) {
	for _, request := range requests {
		if c.register.Served == nil {
			c.register.Served = map[string]uint64{}
		}
		if served := c.register.Served; len(served) == maxServed {
			delete(served, slices.Min(slices.Collect(maps.Keys(served))))
		}
		c.register.Served[request.ID], c.registerChanged, next.Requests = next.Number, true, append(next.Requests, request)
	}
}

// publishNow lets no table wait for its interval or for the end of a pause.
func (c *committer) publishNow(ctx context.Context) error {
	if err := c.conclude(ctx); err != nil {
		return err
	}
	clear(c.publishedAt)
	clear(c.pauses)
	return c.publish(ctx)
}

// standIn serves what a node would, but for the requests that need a source.
func (c *committer) standIn(ctx context.Context) error {
	w := c.worker
	if w.Index == nil {
		return c.upkeep.runOnce(ctx)
	}
	// A version that cannot be built here can still be replaced.
	if logic, err := c.logicOf(ctx, c.version); err == nil {
		w.adopt(logic)
	}
	if _, err := c.inbox.poll(ctx); err != nil {
		return err
	}
	if err := c.carryOutOrders(ctx); err != nil {
		return err
	}
	return c.commitDecisions(ctx)
}
