package lake

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake/internal/catalog"
	"github.com/weir/weir/lake/internal/keyindex"
	"github.com/weir/weir/lake/internal/snapshot"
)

// What Weir records in a table's properties and in its snapshots' summaries.
const (
	propertyPipeline = "weir.pipeline"
	propertyFormat   = "weir.format"
	propertyMark     = "weir.mark.%s.main"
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
	Schema     *cdc.Schema
	// Reset removes all earlier rows. The chunks of the changes from here on are
	// applied first, and then their segments.
	Reset bool
	// ResetShards does the same to the rows of some shards alone.
	ResetShards []string
	Chunks      []Segment
	Segments    []Segment
}

// Publication brings a table up to a checkpoint.
type Publication struct {
	Table    cdc.TableName
	Pipeline string
	// Log identifies the log whose checkpoints these are.
	Log string
	// Changes are in order, and leave out none that the table lacks. The table is
	// at a source transaction boundary after the last of each run with one schema.
	Changes []Change
}

// Publish applies the changes above the table's mark, in one snapshot for each
// schema, and creates the table if need be. After any error it can be called again.
func (l *Lake) Publish(ctx context.Context, index *Index, p Publication) error {
	for failures := 0; ; {
		done, err := l.publishNext(ctx, index, p)
		if errors.Is(err, keyindex.ErrDamaged) {
			err = errors.Join(err, index.Forget(p.Table))
		} else if !errors.Is(err, ErrConflict) && (done || err != nil) {
			return err
		}
		if err != nil {
			if failures++; failures == maxPublishAttempts {
				return err
			}
		}
	}
}

// publishNext commits one snapshot. The mark comes from the very version that
// the commit is conditional on.
func (l *Lake) publishNext(ctx context.Context, index *Index, p Publication) (done bool, err error) {
	base, err := l.loadOrDraft(ctx, p.Table, iceberg.Properties{propertyPipeline: p.Pipeline, propertyFormat: tableFormat})
	if errors.Is(err, ErrDamaged) {
		return false, refusal(err)
	} else if err != nil {
		return false, err
	}
	if err := checkOwner(base, p.Pipeline); err != nil {
		return false, err
	}
	mark, _ := strconv.ParseUint(base.Metadata.Properties()[fmt.Sprintf(propertyMark, p.Log)], 10, 64)
	published, pending := splitAt(p.Changes, mark)
	if len(published) > 0 {
		if err := l.redoIndex(index, base, p.Log, published); err != nil {
			return false, err
		}
	}
	if len(pending) == 0 {
		return true, nil
	}
	step, more := nextStep(pending)
	if !step[0].Reset {
		if err := checkHistory(base, p.Log, mark); err != nil {
			return false, err
		}
	}
	return !more, l.commitStep(ctx, index, base, p.Log, step)
}

func splitAt(changes []Change, mark uint64) (upTo, above []Change) {
	i := slices.IndexFunc(changes, func(c Change) bool { return c.Checkpoint > mark })
	if i < 0 {
		return changes, nil
	}
	return changes[:i], changes[i:]
}

// nextStep picks the changes of one snapshot. What precedes a reset is passed
// over: it may be half a re-read, and the reset would remove it anyway.
func nextStep(changes []Change) (step []Change, more bool) {
	for i, change := range slices.Backward(changes) {
		if change.Reset {
			changes = changes[i:]
			break
		}
	}
	if end := slices.IndexFunc(changes, func(c Change) bool { return !c.Schema.Equal(changes[0].Schema) }); end >= 0 {
		return changes[:end], true
	}
	return changes, false
}

func (l *Lake) commitStep(ctx context.Context, index *Index, base *catalog.Table, log string, step []Change) error {
	last := step[len(step)-1]
	entries, err := l.currentEntries(ctx, index, base, step[0])
	if err != nil {
		return err
	}
	schema, updates := adoptSchema(base.Metadata, tableColumns(last.Schema))
	data, err := l.addDataFiles(base, schema, step)
	if err != nil {
		return err
	}
	resolved, err := l.resolve(entries, base, step)
	if err != nil {
		return err
	}
	defer resolved.Close()
	deletes, err := l.addDeleteFiles(base, resolved, last.Checkpoint)
	if err != nil {
		return err
	}
	mark := strconv.FormatUint(last.Checkpoint, 10)
	summary := iceberg.Properties{
		summaryLog: log, summaryFirst: strconv.FormatUint(step[0].Checkpoint, 10), summaryMark: mark,
		summaryPosition: last.Position.String(),
	}
	if !last.Position.Time.IsZero() {
		summary[summaryTime] = last.Position.Time.UTC().Format(time.RFC3339Nano)
	}
	id, added, err := snapshot.Write(l.store, base.Metadata, snapshot.Change{Schema: schema, Replace: step[0].Reset, Data: data, Deletes: deletes, Summary: summary})
	if errors.Is(err, ErrDamaged) {
		return refusal(err)
	} else if err != nil {
		return err
	}
	updates = append(append(updates, added...), table.NewSetPropertiesUpdate(iceberg.Properties{fmt.Sprintf(propertyMark, log): mark, summaryLog: log, summaryMark: mark, summaryPosition: last.Position.String()}))
	if _, err := l.catalog.Commit(ctx, base, updates); err != nil {
		return err
	}
	return resolved.Commit(stampOf(id, last.Schema))
}
