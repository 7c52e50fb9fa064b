package worker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake"
	"github.com/weir/weir/lineage"
)

const maxStandbyPoll = time.Second

// ErrBusy says that a run which is meant to end has found another node at work.
var ErrBusy = errors.New("another node runs the pipeline")

// claim is what a worker knows when it considers a takeover.
type claim struct {
	cluster    string
	assignment uint64
	head       *lineage.Checkpoint
	ordered    bool
	// ownerPresent says that the head's owner is not provably gone.
	ownerPresent bool
	// stillFor is how long the claimant has watched the head stand still. Its own
	// clock measures that, since nodes' clocks need not agree.
	stillFor time.Duration
}

// outdated reports whether the claimant's own cluster has given the task to another since, so that nothing is grounds.
func (c claim) outdated() bool {
	return c.head.Owner.Cluster == c.cluster && c.assignment < c.head.Owner.Assignment
}

// grounds returns why the claimant may take over, or "" if it may not.
func (c claim) grounds() string {
	owner := c.head.Owner
	switch {
	case c.head.Number == 0:
		return "the pipeline is new"
	case owner.Cluster == c.cluster && c.assignment > owner.Assignment:
		return "the cluster assigned the pipeline anew"
	case !c.ownerPresent:
		return "the previous owner is gone"
	case c.ordered:
		return "an operator said so"
	case c.stillFor >= time.Duration(owner.LeaseMillis)*time.Millisecond:
		return "the previous owner let its lease run out"
	}
	return ""
}

// takeOver stands by until it may begin the next epoch, and begins it.
func (w *Worker) takeOver(ctx context.Context, presence string) (*committer, error) {
	var watched string
	var since time.Time
	for {
		var log *lineage.Log
		c := claim{cluster: w.Cluster, assignment: w.Assignment, ordered: w.TakeOver}
		err := w.retry(ctx, func() (err error) {
			if log, err = lineage.Open(ctx, w.Lake, w.Pipeline); err != nil {
				return err
			}
			if c.head = log.Head(); c.head.Number > 0 {
				c.ownerPresent, err = w.Lake.Present(c.head.Owner.Presence)
			}
			return err
		})
		if err != nil {
			return nil, err
		}
		if c.head.Hash != watched || since.IsZero() {
			watched, since = c.head.Hash, time.Now()
		}
		if c.stillFor = time.Since(since); c.outdated() {
			return nil, lineage.ErrFenced
		}
		c.ordered = c.ordered || slices.Contains(w.Succeeds, c.head.Owner.Cluster)
		if grounds := c.grounds(); grounds != "" {
			owned, err := w.beginEpoch(ctx, log, presence, grounds)
			if err == nil && c.ownerPresent && !w.Lake.Local() {
				_ = w.Lake.Remove(lake.File{Path: c.head.Owner.Presence}) // A file left behind only takes room.
			}
			if !errors.Is(err, lineage.ErrFenced) {
				return owned, err
			}
			continue // Somebody else was quicker.
		}
		if err := w.standBy(ctx, c.head); err != nil {
			return nil, err
		}
	}
}

func (w *Worker) standBy(ctx context.Context, head *lineage.Checkpoint) error {
	busy := &cdc.Problem{
		Cause:  fmt.Sprintf("node %s is running this pipeline on the same lake", head.Owner.Node),
		Remedy: "stop that node if this one should take over",
		Err:    ErrBusy,
	}
	if !w.Lake.Local() {
		busy.Cause += ", or has crashed"
		busy.Remedy = "stop that node, wait for its takeover_after to pass, or run this one with --take-over"
	}
	if w.UntilCaughtUp {
		return busy
	}
	if w.Status().State != Standby {
		w.Logger.WarnContext(ctx, "standing by", "problem", busy.Error())
	}
	w.board.setState(Standby, busy)
	w.board.showHead(head)
	return sleep(ctx, min(w.pollEvery(maxStandbyPoll), max(time.Duration(head.Owner.LeaseMillis)*time.Millisecond/4, time.Millisecond)))
}

func (w *Worker) beginEpoch(ctx context.Context, log *lineage.Log, presence, grounds string) (*committer, error) {
	before := log.Head().Owner
	owner := lineage.Owner{Epoch: before.Epoch + 1, Cluster: w.Cluster, Node: w.Node, Assignment: w.Assignment, Presence: presence, LeaseMillis: w.TakeoverAfter.Milliseconds()}
	if w.Source == nil && before.Epoch > 0 {
		// A stand-in keeps the last owner's place, so that the next of that cluster never waits for one that has crashed.
		owner.Cluster, owner.Assignment = before.Cluster, before.Assignment
	}
	owned, err := newCommitter(ctx, w, log, owner)
	if err != nil {
		return nil, err
	}
	owned.decide(cdc.Decision{Kind: cdc.TookOver, Cause: grounds})
	if log.Head().Number == 0 && !w.isGuest() {
		if err := owned.beginFirstVersion(ctx); err != nil {
			return nil, err
		}
	}
	w.board.setState(Starting, nil)
	return owned, owned.commitDecisions(ctx)
}
