// Package verify compares a table of the lake with its source, by value, while both are written.
//
// The baseline is the head of the pipeline's log. A table's rows there are a snapshot and the
// journal's changes since. A private source, under the pipeline's rules, runs from the baseline's
// bookmark and reads the table. Its rows pass the steps, and all are sorted on disk by identity, and compared.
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
	"github.com/weir/weir/cdc/transform"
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

// Source returns a new source that follows only some tables.
type Source func(tables []cdc.TableName) (cdc.Source, error)

// Version is what a verification needs of one version of a pipeline.
type Version struct {
	// SourceOf returns the source of a table, which is named as before its steps, and the bookmark of the
	// rules as if that were the pipeline's only one. The source is nil for archived binlogs.
	SourceOf func(at cdc.Bookmark, table cdc.TableName) (Source, cdc.Bookmark, error)
	Rules    rules.Config
	Steps    transform.Program
	// CommitInterval is how long a node takes to get past what upset an attempt.
	CommitInterval time.Duration
}

// Verifier verifies the tables of one pipeline. It needs no node, and disturbs none.
type Verifier struct {
	Lake     *lake.Lake
	Pipeline string
	// Running returns the version that the log is at. Each attempt asks, since another may have taken over.
	Running func(context.Context) (Version, error)
	// Scratch is a folder for temporary files.
	Scratch string
	// Progress, if set, may be called from any goroutine.
	Progress func(cdc.TableName, cdc.ReadProgress)
}

// attempt is one comparison, from one baseline.
type attempt struct {
	source Source
	*Verifier
	Version
	table cdc.TableName
	// adopting says that the table is another tool's.
	adopting bool
	base     *baseline
	held     *holding
	feed     feed
	survey   survey
	tally    *tally
	// readUntil is a position past every change that the rows which were read can show.
	readUntil cdc.Position
	// holdings has, by feed, the tables that a cascade can pass through, unless there is a parentDoubt.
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
	attempts, waited := maxAttempts, time.Duration(0)
	for {
		a := &attempt{Verifier: v, table: table, adopting: adopting}
		result, err := a.run(ctx)
		if damage, ok := errors.AsType[*damageError](err); ok {
			result.Summary, err = Summary{Outcome: Different, Cause: damage.cause}, nil
		}
		if doubt, ok := errors.AsType[*doubtError](err); ok {
			pause, patience := a.CommitInterval, max(minLiveWait, liveIntervals*a.CommitInterval)
			if doubt.early {
				waited, pause = waited+livePoll, livePoll
			} else {
				attempts--
			}
			var running bool
			if running, err = a.nodeRuns(); running && !doubt.lasting && waited < patience && attempts > 0 {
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
	unsupplied, decisive := a.feed.unsupplied(a.survey.unsupplied)
	a.tally = newTally(a.held.schema, unsupplied, a.Scratch)
	defer a.tally.records.close()
	if err := a.tallyLake(ctx); err != nil {
		return Result{}, err
	}
	if err := a.tallyQuarantined(ctx); err != nil {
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
	if err == nil && result.Outcome == Different && decisive != "" {
		return Result{}, &doubtError{
			cause:  fmt.Sprintf("rows differ, but its steps use %s, which the source may have filled when they were made and does not fill now", decisive),
			remedy: fmt.Sprintf("have it read again with `weir table resync %s`", a.table), lasting: true,
		}
	}
	result.Snapshot = a.held.snapshot
	return result, err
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
	if err != nil || a.held.since == 0 {
		return err
	}
	// What steps made of the journal is stored without its before images, so it is made again.
	return a.base.events(ctx, a.feed, a.held.since, func(events *cdc.Batch) error {
		changes, err := a.feed.make(ctx, events, a.held.schema)
		if err != nil {
			return err
		}
		return a.tally.addChanges(ctx, changes)
	})
}
