package lake

import (
	"context"
	"crypto/rand"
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

// commit is one attempt to make a step the table's next snapshot.
type commit struct {
	lake *Lake
	// loaded is the version that the commit is conditional on.
	loaded *catalog.Table
	// base is the version that it builds on, which differs in a restore.
	base  *catalog.Table
	log   string
	step  *step
	shape *shape
	files *placer
	seat  *seat
	// diversion is set if the snapshot is the held branch's, and base then stands for that.
	diversion *Diversion

	deletes    deleteEdit
	superseded int64
}

func (l *Lake) newCommit(ctx context.Context, loaded *catalog.Table, log string, s *step, y Layout) (*commit, error) {
	schema := s.last().Schema
	if len(s.shards) > 0 && (len(schema.Key) == 0 || schema.Key[0] != cdc.ShardColumn) {
		return nil, fmt.Errorf("%w: a shard of %s is reset, but its key has none", ErrRefused, loaded.Name)
	}
	base, err := l.baseOf(ctx, loaded, s)
	if err != nil {
		return nil, err
	}
	next, err := reshape(ctx, base, log, s, y)
	if err != nil {
		return nil, err
	}
	files := &placer{lake: l, table: base, shape: next, attempt: specTag(next) + rand.Text()[:12]}
	return &commit{lake: l, loaded: loaded, base: base, log: log, step: s, shape: next, files: files}, nil
}

// specTag starts the name of an attempt, which is repeated only under the spec that it was made under.
func specTag(metadata table.Metadata) string {
	return strconv.Itoa(metadata.DefaultPartitionSpec()) + "_"
}

func (c *commit) publish(ctx context.Context, index *Index) error {
	s, schema := c.step, c.step.last().Schema
	carried := c.lake.newRewrite(c.base, schema)
	defer func() {
		if carried.close(); !carried.offered {
			c.lake.removeUnused(slices.Concat(c.ownData(), c.deletes.added))
		}
	}()
	if s.carries() {
		if err := (carrier{carried, s}).carry(ctx, c.log, index.keys.Scratch()); err != nil {
			return err
		}
		s.segments = slices.Concat(carried.segments, s.segments)
	}
	if !schema.AppendOnly {
		c.files.runs = keys.NewSpiller(index.keys.Scratch(), 0)
		defer c.files.runs.Close()
	}
	placements, err := c.files.placeAll(ctx, s.segments)
	if err != nil {
		return err
	}
	var resolved *keyindex.Update
	if !schema.AppendOnly {
		entries, err := c.lake.currentEntries(ctx, index, c.base, s)
		if err != nil {
			return err
		}
		if resolved, err = resolve(entries, c.base, s, placements); err != nil {
			return err
		}
		defer resolved.Close()
		if err := c.writeDeletes(ctx, resolved); err != nil {
			return err
		}
	}
	id, updates, err := c.writeSnapshot()
	if err != nil {
		return err
	}
	if c.diversion != nil {
		err = c.diversion.commit(ctx, c.lake.catalog, c.loaded, updates)
	} else {
		err = c.seat.commit(ctx, c.lake.catalog, c.loaded, updates)
	}
	if carried.settle(err); err != nil || resolved == nil {
		return err
	}
	c.deletes.committed()
	return resolved.Commit(stampOf(id, schema, c.log, s.last().Checkpoint))
}

// ownData returns the data files whose names no other attempt has.
func (c *commit) ownData() []iceberg.DataFile {
	if c.diversion != nil {
		return c.files.data
	}
	return c.files.split
}

func (c *commit) writeDeletes(ctx context.Context, resolved *keyindex.Update) error {
	superseded, err := resolved.Superseded()
	if err != nil || len(superseded) == 0 {
		return err
	}
	parent := c.base.Metadata.CurrentSnapshot()
	if c.step.reset() {
		parent = nil
	}
	files, err := c.lake.inventory(c.base.Name, parent, &c.lake.cache)
	if errors.Is(err, ErrDamaged) {
		return refusal(err)
	} else if err != nil {
		return err
	}
	c.deletes = *files.edit(c.shape.Metadata)
	c.deletes.admit(c.files.data)
	for target := range superseded {
		if !files.holds(target) {
			return fmt.Errorf("%w: it names a file that %s does not have", keyindex.ErrDamaged, c.base.Name)
		}
	}
	c.deletes.pending, c.superseded = superseded, positions(superseded).count()
	return c.deletes.write(ctx)
}

// writeSnapshot returns the updates that make the step's files, shape and mark the table's.
func (c *commit) writeSnapshot() (id int64, updates []table.Update, err error) {
	last := c.step.last()
	mark := strconv.FormatUint(last.Checkpoint, 10)
	// The properties repeat the summary, which goes when its snapshot expires.
	summary := iceberg.Properties{summaryLog: c.log, summaryMark: mark, summaryPosition: last.Position.String()}
	properties := maps.Clone(summary)
	properties[fmt.Sprintf(propertyMark, c.log)], properties[propertyKey] = mark, keys.Signature(last.Schema)
	properties[propertyRows], properties[propertySequence] = strconv.FormatInt(c.rows(), 10), strconv.FormatInt(c.shape.LastSequenceNumber()+1, 10)
	summary[summaryFirst], summary[summaryAttempt] = strconv.FormatUint(c.step.changes[0].Checkpoint, 10), c.files.attempt
	if c.step.resetAt != 0 {
		summary[summaryReset] = "true"
	}
	if count := c.step.deadLetters(); count != 0 {
		summary[summaryDead] = strconv.FormatInt(count, 10)
	}
	c.recordRestore(summary, properties)
	if !last.Position.Time.IsZero() {
		summary[summaryTime] = last.Position.Time.UTC().Format(time.RFC3339Nano)
	}
	change := snapshot.Change{
		Schema: c.shape.CurrentSchema(), Replace: c.step.reset(), Restore: c.step.restore != 0, Data: c.files.data, Deletes: c.deletes.added, Removed: c.deletes.removed,
		Summary: summary, Cache: &c.lake.cache.manifests,
	}
	var refs []table.Update
	if c.diversion != nil {
		change.Branch, change.Parent, properties = HeldBranch, c.base.Metadata.CurrentSnapshot(), c.diversion.describe(summary, properties)
	} else if refs = branchRemoval(c.loaded.Metadata); c.step.restores(c.base) {
		refs = append(refs, forkTags(c.loaded.Metadata, c.step.restore, time.Now())...)
	}
	id, added, err := snapshot.Write(c.lake.store, c.shape.Metadata, change)
	if errors.Is(err, ErrDamaged) {
		err = refusal(err)
	}
	return id, slices.Concat(c.shape.updates, added, refs, []table.Update{table.NewSetPropertiesUpdate(properties)}), err
}

// rows counts the table's live rows after the commit.
func (c *commit) rows() (rows int64) {
	if !c.step.reset() {
		rows = numberIn(c.base, propertyRows)
	}
	for _, file := range c.files.data {
		rows += file.Count()
	}
	return rows - c.superseded
}
