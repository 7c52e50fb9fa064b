package lake

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake/internal/catalog"
	"github.com/weir/weir/lake/internal/keyindex"
)

// What Weir records in a table's properties and in its snapshots' summaries.
const (
	propertyPipeline = "weir.pipeline"
	propertyFormat   = "weir.format"
	propertyMark     = "weir.mark.%s.main"
	propertyKey      = "weir.key"
	propertyRows     = "weir.rows"
	propertySequence = "weir.sequence-number"
	summaryDead      = "weir.dead-letters"
	summaryAttempt   = "weir.attempt"
	summaryLog       = "weir.log"
	summaryMark      = "weir.checkpoint"
	summaryFirst     = "weir.first-checkpoint"
	summaryPosition  = "weir.position"
	summaryTime      = "weir.source-time"

	tableFormat = "1"
)

// maxPublishAttempts bounds the conflicts with other writers that one call rides out.
const maxPublishAttempts = 5

var (
	// ErrRefused says that a table cannot be written until somebody acts. Others can.
	ErrRefused = errors.New("the table cannot be written")
	// ErrDiverged says that a table is not what the changes build on, so that only
	// replacing all its rows can make it right.
	ErrDiverged = errors.New("the table has diverged from its log")
)

// Change is what one checkpoint does to one table.
type Change struct {
	Checkpoint uint64
	Position   cdc.Position
	// Schema is the table's from here on. A chunk or segment may have been staged
	// under an earlier one with the same key.
	Schema *cdc.Schema
	// Reset removes all earlier rows. The chunks of the changes from here on are
	// applied first, and then their segments.
	//
	// With a cdc.DeletedColumn it sets that in them instead, unless they have no
	// distinct key under this schema.
	Reset bool
	// ResetShards does the same to the rows of some shards alone.
	ResetShards []string
	// Restore is a snapshot of the table that the change builds on, instead of the current one
	// and the changes before this. Schema may be that snapshot's again, however narrow.
	// If it is gone the table has diverged, until a Reset follows.
	Restore  int64
	Chunks   []Segment
	Segments []Segment
	// DeadLetters counts the records that steps failed on, for the snapshot's summary.
	DeadLetters int64
}

// Publication brings a table up to a checkpoint.
type Publication struct {
	Table    cdc.TableName
	Pipeline string
	// Log identifies the log whose checkpoints these are.
	Log string
	// Changes are in order, and leave out none that the table lacks. The table is
	// at a source transaction boundary after the last of each run with one key.
	Changes []Change
	// Layout takes effect with the first change that is published.
	Layout Layout
	// Alone keeps a table that is likely to fail out of the others' commit in [Lake.PublishAll].
	Alone bool
	// Shared says that several logs add rows to the table. Host is set in all but the one that gives it
	// its schema and layout, and names that. Their changes only add rows, under schemas that it has published.
	Shared bool
	Host   string
	// Afresh has a table that was dropped made of these changes alone.
	Afresh bool

	seat *seat
}

// Publish applies the changes above the table's mark, and creates the table if need
// be. It makes one snapshot, and another for each change of the key, which in a table
// without one is its set of columns. After any error it can be called again.
func (l *Lake) Publish(ctx context.Context, index *Index, p Publication) error {
	if err := p.Layout.Validate(); err != nil {
		return err
	}
	for failures := 0; ; {
		done, err := l.publishNext(ctx, index, p)
		if errors.Is(err, keyindex.ErrDamaged) {
			err = errors.Join(err, index.Forget(p.Table))
		} else if !errors.Is(err, ErrConflict) && (done || err != nil) {
			return err
		}
		if err == nil {
			continue
		}
		if failures++; failures == maxSharedAttempts || failures == maxPublishAttempts && !p.Shared {
			return err
		}
		if p.Shared {
			yield(ctx, failures)
		}
	}
}

// publishNext commits one snapshot. The mark comes from the very version that
// the commit is conditional on.
func (l *Lake) publishNext(ctx context.Context, index *Index, p Publication) (done bool, err error) {
	if p.Host != "" {
		return true, l.publishAsGuest(ctx, p)
	}
	base, err := l.loadOrDraft(ctx, p.Table, ownerProperties(p.Pipeline))
	if errors.Is(err, ErrDamaged) {
		return false, refusal(err)
	} else if err != nil {
		return false, err
	}
	if err := checkOwner(base, p.Pipeline); err != nil {
		return false, err
	}
	published, pending := splitAt(p.Changes, markOf(base, p.Log))
	if len(published) > 0 {
		if err := l.redoIndex(ctx, index, base, p.Log, published); err != nil {
			return false, err
		}
	}
	if len(pending) == 0 {
		return true, nil
	}
	if p.Afresh && base.Metadata.CurrentSnapshot() == nil && markOf(base, p.Log) == 0 {
		pending = slices.Clone(pending)
		pending[0].Reset = true
	}
	s, more := nextStep(pending)
	if err := checkShared(base, s); p.Shared && err != nil {
		return false, err
	}
	if !s.reset() && s.restore == 0 {
		if err := l.checkRows(ctx, base, p.Log); err != nil {
			return false, err
		}
	}
	c, err := l.newCommit(ctx, base, p.Log, s, p.Layout)
	if err != nil {
		return false, err
	}
	if !more {
		c.seat = p.seat
	}
	return !more, c.publish(ctx, index)
}

func markOf(t *catalog.Table, log string) uint64 {
	mark, _ := strconv.ParseUint(t.Metadata.Properties()[fmt.Sprintf(propertyMark, log)], 10, 64)
	return mark
}
