// Package verify compares a table of the lake with its source, by value, while both are written.
//
// The baseline is the head of the pipeline's log. A table's rows there are a snapshot and the
// journal's changes since. A private source, under the pipeline's rules, runs from the baseline's
// bookmark and reads the table; all rows are sorted on disk by identity, and compared.
//
// A key that has changed since the snapshot is overwritten on both sides, and is left out. A table
// without a key is read at an exact position, so that the changes before it can be counted in.
// A difference stands only once a second run, which reads nothing, has followed the binlog past
// the end of the read and has accounted for every change, cascades included.
package verify

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/rules"
	"github.com/weir/weir/lake"
)

const (
	// maxAttempts bounds how often a table is read for one verification.
	maxAttempts = 3
	// A table that is not live is looked at this often, for so many commit intervals.
	livePoll      = 100 * time.Millisecond
	liveIntervals = 3
	minLiveWait   = 10 * time.Second
)

// ErrIncomparable says that a table is of a kind that has nothing to be compared with.
var ErrIncomparable = errors.New("the table cannot be compared")

// Verifier verifies the tables of one pipeline. It needs no node, and disturbs none.
type Verifier struct {
	Lake     *lake.Lake
	Pipeline string
	// Source returns a new source of the pipeline that follows only these tables. It is nil for archived binlogs.
	Source func(tables []cdc.TableName) (cdc.Source, error)
	Rules  rules.Config
	// CommitInterval is how long a node takes to get past what upset an attempt.
	CommitInterval time.Duration
	// Scratch is a folder for temporary files.
	Scratch string
	// Progress, if set, may be called from any goroutine.
	Progress func(cdc.TableName, cdc.ReadProgress)
}

// attempt is one comparison, from one baseline.
type attempt struct {
	*Verifier
	table cdc.TableName
	// adopting says that the table is another tool's.
	adopting bool
	base     *baseline
	held     *holding
	survey   survey
	tally    *tally
	// readUntil is a position past every change that the rows which were read can show.
	readUntil cdc.Position
	// holdings has the tables that a cascade can pass through, unless there is a parentDoubt.
	holdings    map[cdc.TableName]*holding
	parentDoubt error
}

// Verify writes nothing to the lake. An error says that it could not be tried.
func (v *Verifier) Verify(ctx context.Context, table cdc.TableName) (Result, error) {
	result, _, err := v.persist(ctx, table, false)
	return result, err
}

// persist tries again for as long as a running node may get past what stands in the way.
func (v *Verifier) persist(ctx context.Context, table cdc.TableName, adopting bool) (Result, *attempt, error) {
	attempts, polls := maxAttempts, max(minLiveWait, liveIntervals*v.CommitInterval)/livePoll
	for {
		a := &attempt{Verifier: v, table: table, adopting: adopting}
		result, err := a.run(ctx)
		if damage, ok := errors.AsType[*damageError](err); ok {
			result.Summary, err = Summary{Outcome: Different, Cause: damage.cause}, nil
		}
		if doubt, ok := errors.AsType[*doubtError](err); ok {
			pause := v.CommitInterval
			if doubt.early {
				polls, pause = polls-1, livePoll
			} else {
				attempts--
			}
			var running bool
			if running, err = a.nodeRuns(); running && !doubt.lasting && polls > 0 && attempts > 0 {
				select {
				case <-time.After(pause):
					continue
				case <-ctx.Done():
					err = ctx.Err()
				}
			}
			result.Summary = Summary{Outcome: Inconclusive, Cause: doubt.cause, Remedy: doubt.remedy}
		}
		result.Table, result.Pipeline, result.Time = table, v.Pipeline, time.Now().UTC()
		return result, a, err
	}
}

func (a *attempt) nodeRuns() (bool, error) {
	if head := a.base.log.Head(); head.Number > 0 {
		return head.OwnerRuns(a.Lake)
	}
	return false, nil
}

func (a *attempt) run(ctx context.Context) (Result, error) {
	if err := a.prepare(ctx); err != nil {
		return Result{}, err
	}
	defer a.keepSnapshots()()
	a.tally = newTally(a.held.schema, a.survey.unsupplied, a.Scratch)
	defer a.tally.records.close()
	if err := a.tallyLake(ctx); err != nil {
		return Result{}, err
	}
	if err := a.read(ctx); err != nil {
		return Result{}, err
	}
	result, err := a.tally.compare(ctx)
	if err == nil && result.Outcome == Different {
		if err := a.witness(ctx); err != nil {
			return Result{}, err
		}
		result, err = a.tally.compare(ctx)
	}
	result.Snapshot = a.held.snapshot
	return result, err
}

func (a *attempt) prepare(ctx context.Context) (err error) {
	if a.Source == nil {
		return &cdc.Problem{
			Cause:  fmt.Sprintf("%s comes from archived binlogs, which have no table to compare it with", a.table),
			Remedy: "only a pipeline that follows a server can be verified", Permanent: true, Err: ErrIncomparable,
		}
	}
	if a.base, err = openBaseline(ctx, a.Lake, a.Pipeline); err != nil {
		return err
	}
	if schema := a.base.schemas[a.table]; schema != nil && schema.AppendOnly {
		return &cdc.Problem{
			Cause:  fmt.Sprintf("%s is a history, whose rows are changes that the source no longer has", a.table),
			Remedy: "only tables of mode mirror or soft-delete can be compared", Permanent: true, Err: ErrIncomparable,
		}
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
	if a.survey, err = takeSurvey(ctx, a.Rules, a.base.bookmark, a.table); err != nil {
		return err
	}
	if a.adopting {
		if err := a.checkAdoptable(); err != nil {
			return err
		}
	} else if a.held.created != 0 {
		return &doubtError{cause: fmt.Sprintf("the lake's %s is another tool's", a.table), remedy: fmt.Sprintf("take it over with `weir table adopt %s`", a.table), lasting: true}
	}
	return a.holdParents(ctx)
}

// holdParents puts off the doubts that only a witness would meet.
func (a *attempt) holdParents(ctx context.Context) error {
	a.holdings = map[cdc.TableName]*holding{a.table: a.held}
	for _, parent := range a.survey.parents {
		if a.holdings[parent] != nil {
			continue
		}
		held, err := a.base.hold(ctx, parent)
		doubt, doubted := errors.AsType[*doubtError](err)
		switch {
		case err == nil:
			a.holdings[parent] = held
		case !doubted && !errors.As(err, new(*damageError)):
			return err
		case doubted && doubt.early && !doubt.lasting:
			return doubt
		case a.base.log.Head().Tables[parent].Stale.Cause != "":
			a.parentDoubt = &doubtError{cause: fmt.Sprintf("the cascades of %s cannot be followed: %v", parent, err), remedy: catchUp, lasting: true}
		}
	}
	return nil
}

func (a *attempt) tallyLake(ctx context.Context) error {
	err := a.held.rows(ctx, a.held.schema, func(rows *cdc.Batch) error { return a.tally.addLake(ctx, rows) })
	if !a.adopting && errors.Is(err, cdc.ErrUnavailable) {
		// Expiry takes a snapshot's files with it.
		if _, lookupErr := a.Lake.SnapshotByID(ctx, a.table, a.held.snapshot); errors.Is(lookupErr, cdc.ErrUnavailable) {
			return &doubtError{cause: "its snapshot expired while it was being read", remedy: "keep snapshots for longer"}
		}
		return damaged(err)
	}
	if err != nil {
		return err
	}
	return a.held.changes(ctx, a.held.schema, func(changes *cdc.Batch) error { return a.tally.addChanges(ctx, changes) })
}
