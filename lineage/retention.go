package lineage

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake"
)

// ErrExpired says that a checkpoint's files were deleted on purpose. The log itself keeps every checkpoint.
var ErrExpired = errors.New("the journal has expired")

// Horizon holds the first checkpoint that each kind of file is kept for. It never
// falls, and never passes a table's cursor, so any worker may delete what is before it.
type Horizon struct {
	// Journal is for segments and state files. Specs are kept for good.
	Journal uint64 `json:"journal,omitempty"`
	Chunks  uint64 `json:"chunks,omitempty"`
}

// Tally counts the work of maintenance.
type Tally struct {
	Compactions      int64 `json:"compactions,omitempty"`
	RewrittenBytes   int64 `json:"rewritten_bytes,omitempty"`
	ExpiredSnapshots int64 `json:"expired_snapshots,omitempty"`
	// RemovedFiles and RemovedBytes include the orphans.
	RemovedFiles int64 `json:"removed_files,omitempty"`
	RemovedBytes int64 `json:"removed_bytes,omitempty"`
	Orphans      int64 `json:"orphans,omitempty"`
}

// Plus returns the sum of two tallies.
func (t Tally) Plus(more Tally) Tally {
	return Tally{
		t.Compactions + more.Compactions, t.RewrittenBytes + more.RewrittenBytes, t.ExpiredSnapshots + more.ExpiredSnapshots,
		t.RemovedFiles + more.RemovedFiles, t.RemovedBytes + more.RemovedBytes, t.Orphans + more.Orphans,
	}
}

// State returns the files of state that a checkpoint names, in a fixed order. Any may be zero.
func (c *Checkpoint) State() []lake.File {
	return []lake.File{c.Schemas, c.SourceState, c.SourceProgress, c.InputSchemas, c.StepsState, c.Register, c.Incidents, c.Reviews, c.Baselines}
}

func expired(number, kept uint64) error {
	return &cdc.Problem{
		Cause:  fmt.Sprintf("the journal of checkpoint %d has expired, and now begins at %d", number, kept),
		Remedy: "raise maintenance.journal_retention to keep more of it from now on", Permanent: true, Err: ErrExpired,
	}
}

// Explain turns the error of reading a checkpoint's segments or state into ErrExpired if
// they have expired, also since the log was opened. It passes any other error on.
func (j *Journal) Explain(ctx context.Context, checkpoint uint64, err error) error {
	if !errors.Is(err, lake.ErrDamaged) {
		return err
	}
	if now, openErr := open(ctx, j.log.lake, j.log.name); openErr == nil && now.ID() == j.log.ID() && checkpoint < now.head.Kept.Journal {
		return expired(checkpoint, now.head.Kept.Journal)
	}
	return err
}

// FirstSince returns the first checkpoint from first on that is not older than a time, or else the head.
func (g *Log) FirstSince(ctx context.Context, first uint64, since time.Time) (number uint64, err error) {
	err = g.read(ctx, func(ledger *lake.Ledger) (err error) {
		number, err = ledger.FirstSince(ctx, first, since)
		return err
	})
	return min(number, g.head.Number), err
}

// Copy returns the log as it is now, for another goroutine to read.
func (g *Log) Copy() *Log { return new(*g) }

// Confirm returns ErrFenced unless the head is still the last checkpoint in the lake.
func (g *Log) Confirm(ctx context.Context) error {
	current, err := g.lake.Ledger(ctx, g.name)
	if err != nil {
		return err
	}
	if current.ID() != g.ledger.ID() || current.Last() != g.head.Number {
		return ErrFenced
	}
	g.ledger = current
	return nil
}

// PrepareMerge writes a segment for some of the log's small files, or returns nil if none is due.
func (g *Log) PrepareMerge(ctx context.Context) (merge *lake.Merge, err error) {
	err = g.read(ctx, func(ledger *lake.Ledger) (err error) {
		merge, err = ledger.PrepareMerge(ctx)
		return err
	})
	return merge, err
}

// CommitMerge moves the log's table and not its head. Appends may follow whatever the outcome.
func (g *Log) CommitMerge(ctx context.Context, merge *lake.Merge) (lake.Expiry, error) {
	next, expiry, err := g.ledger.CommitMerge(ctx, merge)
	if err != nil {
		g.inDoubt = true
		return expiry, err
	}
	g.ledger = next
	return expiry, nil
}

// RemoveOrphans deletes the files in the folder of the log's table that nothing reaches.
func (g *Log) RemoveOrphans(ctx context.Context, sweep lake.Sweep) (lake.Removed, error) {
	return g.ledger.RemoveOrphans(ctx, sweep)
}
