package verify

import (
	"context"
	"errors"
	"fmt"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lineage"
)

// open takes the baseline, and refuses a table that no attempt could compare.
func (a *attempt) open(ctx context.Context) (err error) {
	if a.base, err = openBaseline(ctx, a.Lake, a.Pipeline); err != nil {
		return err
	}
	// A version that takes over in between does not fit the baseline's state, which is then a doubt.
	if a.Version, err = a.Running(ctx); err != nil {
		return err
	}
	if a.table == lineage.DeadLetterTable(a.Pipeline) {
		return &cdc.Problem{
			Cause:  fmt.Sprintf("%s holds dead letters, which the source has no table of", a.table),
			Remedy: "`weir dlq list` shows them", Permanent: true, Err: ErrIncomparable,
		}
	}
	if schema := a.base.schemas[a.table]; schema != nil && schema.AppendOnly {
		return &cdc.Problem{
			Cause:  fmt.Sprintf("%s is a history, whose rows are changes that the source no longer has", a.table),
			Remedy: "only tables of mode mirror or soft-delete can be compared", Permanent: true, Err: ErrIncomparable,
		}
	}
	all, err := newFeeds(a.Steps, a.base.steps)
	if err != nil {
		return err
	}
	a.feed = all.of(a.table, a.base.schemas[a.table])
	if a.source, a.base.bookmark, err = a.SourceOf(a.base.bookmark, a.feed.name); err != nil {
		return err
	}
	if a.source == nil {
		return &cdc.Problem{
			Cause:  fmt.Sprintf("%s comes from archived binlogs, which have no table to compare it with", a.table),
			Remedy: "only a pipeline that follows a server can be verified", Permanent: true, Err: ErrIncomparable,
		}
	}
	return nil
}

func (a *attempt) prepare(ctx context.Context) (err error) {
	if err := a.open(ctx); err != nil {
		return err
	}
	if a.adopting && a.feed.stepped {
		return a.refuseSteps()
	}
	if schema := a.base.schemas[a.table]; a.adopting && (schema == nil || !schema.Partial) {
		return &cdc.Problem{
			Cause:  fmt.Sprintf("Weir reads %s from the source itself, since the pipeline did not take it up at a start_gtid", a.table),
			Remedy: "to keep another tool's table, start a pipeline of a new name with start_gtid; otherwise " + readAfresh, Permanent: true,
		}
	}
	if a.held, err = a.base.hold(ctx, a.table); err != nil {
		return err
	}
	if err := a.checkCurrent(); err != nil {
		return err
	}
	if a.survey, err = takeSurvey(ctx, a.Rules, a.base.bookmark, a.feed.name); err != nil {
		return err
	}
	if a.adopting {
		if err := a.checkAdoptable(); err != nil {
			return err
		}
	} else if a.held.created != 0 {
		remedy := fmt.Sprintf("take it over with `weir table adopt %s`", a.table)
		if a.feed.stepped {
			remedy = readAfresh
		}
		return &doubtError{cause: fmt.Sprintf("the lake's %s is another tool's", a.table), remedy: remedy, lasting: true}
	}
	return a.holdParents(ctx)
}

// checkCurrent doubts a table whose rows today's steps might not make again.
func (a *attempt) checkCurrent() error {
	switch stale := a.base.log.Head().Tables[a.table].Stale; {
	case !a.feed.outdated:
		return nil
	case stale.Cause != "":
		return notLive(a.table, stale) // Its read will make them again.
	}
	return &doubtError{
		cause:  fmt.Sprintf("%s may still have rows that were made before its steps changed", a.table),
		remedy: "`weir pipeline apply --reprocess` makes them again, but would also apply to them a fix that began at one change", lasting: true,
	}
}

// holdParents puts off the doubts that only a witness would meet.
func (a *attempt) holdParents(ctx context.Context) error {
	a.holdings = map[cdc.TableName]*holding{a.feed.name: a.held}
	for _, parent := range a.survey.parents {
		if a.holdings[parent] != nil {
			continue
		}
		held, err := a.base.hold(ctx, a.feed.filled(parent))
		doubt, doubted := errors.AsType[*doubtError](err)
		switch {
		case err == nil:
			a.holdings[parent] = held
		case !doubted && !errors.As(err, new(*damageError)):
			return err
		case doubted && doubt.early && !doubt.lasting:
			return doubt
		case a.stale(parent):
			a.parentDoubt = &doubtError{cause: fmt.Sprintf("the cascades of %s cannot be followed: %v", parent, err), remedy: catchUp, lasting: true}
		}
	}
	return nil
}

func (a *attempt) stale(feed cdc.TableName) bool {
	return a.base.log.Head().Tables[a.feed.filled(feed)].Stale.Cause != ""
}
