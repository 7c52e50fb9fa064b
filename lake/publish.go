package lake

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake/internal/catalog"
	"github.com/weir/weir/lake/internal/keyindex"
	"github.com/weir/weir/lake/internal/keys"
	"github.com/weir/weir/lake/internal/snapshot"
)

// What Weir records in a table's properties and in its snapshots' summaries.
const (
	propertyPipeline = "weir.pipeline"
	propertyFormat   = "weir.format"
	propertyMark     = "weir.mark.%s.main"
	propertyKey      = "weir.key"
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
	// at a source transaction boundary after the last of each run with one key.
	Changes []Change
	// Layout takes effect with the first change that is published.
	Layout Layout
}

// Publish applies the changes above the table's mark, and creates the table if need
// be. It makes one snapshot, and another for each change of the key, which in a table
// without one is its set of columns. After any error it can be called again.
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
	base, err := l.loadOrDraft(ctx, p.Table, ownerProperties(p.Pipeline))
	if errors.Is(err, ErrDamaged) {
		return false, refusal(err)
	} else if err != nil {
		return false, err
	}
	if err := checkOwner(base, p.Pipeline); err != nil {
		return false, err
	}
	mark := markOf(base, p.Log)
	published, pending := splitAt(p.Changes, mark)
	if len(published) > 0 {
		if err := l.redoIndex(index, base, p.Log, published); err != nil {
			return false, err
		}
	}
	if len(pending) == 0 {
		return true, nil
	}
	s, more := nextStep(pending)
	if !s.reset() {
		if err := checkHistory(base, p.Log, mark); err != nil {
			return false, err
		}
	}
	return !more, l.commitStep(ctx, index, base, p.Log, s)
}

func markOf(t *catalog.Table, log string) uint64 {
	mark, _ := strconv.ParseUint(t.Metadata.Properties()[fmt.Sprintf(propertyMark, log)], 10, 64)
	return mark
}

func (l *Lake) commitStep(ctx context.Context, index *Index, base *catalog.Table, log string, s *step) error {
	schema := s.last().Schema
	if len(s.shards) > 0 && (len(schema.Key) == 0 || schema.Key[0] != cdc.ShardColumn) {
		return fmt.Errorf("%w: a shard of %s is reset, but its key has none", ErrRefused, base.Name)
	}
	carried := l.newRewrite(base, schema)
	defer carried.close()
	if s.carries() {
		if err := (carrier{carried, s}).carry(ctx, log, index.keys.Scratch()); err != nil {
			return err
		}
		s.segments = slices.Concat(carried.segments, s.segments)
	}
	data, err := l.addDataFiles(base, schema, s.segments)
	if err != nil {
		return err
	}
	var resolved *keyindex.Update
	var deletes []iceberg.DataFile
	if !schema.AppendOnly {
		entries, err := l.currentEntries(ctx, index, base, s)
		if err != nil {
			return err
		}
		if resolved, err = l.resolve(entries, base, s); err != nil {
			return err
		}
		defer resolved.Close()
		if deletes, err = l.addDeleteFiles(base, resolved, s.last().Checkpoint); err != nil {
			return err
		}
	}
	id, updates, err := l.writeSnapshot(base, log, s, data, deletes)
	if err != nil {
		return err
	}
	_, err = l.catalog.Commit(ctx, base, updates)
	if carried.settle(err); err != nil || resolved == nil {
		return err
	}
	return resolved.Commit(stampOf(id, schema))
}

// writeSnapshot returns the updates that make a step's files, schema and mark the table's.
func (l *Lake) writeSnapshot(base *catalog.Table, log string, s *step, data, deletes []iceberg.DataFile) (id int64, updates []table.Update, err error) {
	last := s.last()
	mark := strconv.FormatUint(last.Checkpoint, 10)
	// The properties repeat the summary, which goes when its snapshot expires.
	summary := iceberg.Properties{summaryLog: log, summaryMark: mark, summaryPosition: last.Position.String()}
	properties := maps.Clone(summary)
	properties[fmt.Sprintf(propertyMark, log)], properties[propertyKey] = mark, keys.Signature(last.Schema)
	summary[summaryFirst] = strconv.FormatUint(s.changes[0].Checkpoint, 10)
	if s.resetAt != 0 {
		summary[summaryReset] = "true"
	}
	if !last.Position.Time.IsZero() {
		summary[summaryTime] = last.Position.Time.UTC().Format(time.RFC3339Nano)
	}
	schema, updates := adoptSchema(base.Metadata, tableColumns(last.Schema))
	id, added, err := snapshot.Write(l.store, base.Metadata, snapshot.Change{Schema: schema, Replace: s.reset(), Data: data, Deletes: deletes, Summary: summary})
	if errors.Is(err, ErrDamaged) {
		err = refusal(err)
	}
	return id, append(append(updates, added...), table.NewSetPropertiesUpdate(properties)), err
}
