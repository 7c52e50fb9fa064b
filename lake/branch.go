package lake

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake/internal/catalog"
	"github.com/weir/weir/lake/internal/keyindex"
)

// HeldBranch is the Iceberg branch that shows a table with the changes that are kept from main.
//
// It never becomes main. It shares the files that main had when it began, and those that it adds have names
// that no other commit gives out, so that deleting them can harm neither main nor a later branch.
const HeldBranch = "weir-held"

const (
	// propertyBranchMark is the only property that describes the branch. The rest is in its snapshots' summaries.
	propertyBranchMark = "weir.mark.%s." + HeldBranch
	summaryReview      = "weir.held-for"
	// propertyBranchAttempt is only in the version that stands for the branch, which is never committed.
	propertyBranchAttempt = "weir.held-attempt"
)

// Diversion brings a table's [HeldBranch] up to date.
type Diversion struct {
	Table         cdc.TableName
	Pipeline, Log string
	// Review is what the changes wait for. A branch that was made for another starts again from main.
	Review string
	// Changes returns those above a mark, as a [Publication] has them.
	Changes func(mark uint64) ([]Change, error)
	// Turn, if set, runs each commit. It may keep others from committing meanwhile, or refuse.
	Turn func(commit func(context.Context) error) error
}

// Divert applies changes to a table's [HeldBranch], and begins that at main if need be. Main, and the table's current
// schema, layout and format, stay as they are, and the next publication to main removes the branch.
//
// It may run beside anything but another Divert of the table with that index, and can be called again after any error.
// The error is a [*SchemaError] if a change cannot be shown, and ErrRefused if none can.
func (l *Lake) Divert(ctx context.Context, index *Index, d Diversion) error {
	for failures := 0; ; {
		done, err := l.divertNext(ctx, index, d)
		if errors.Is(err, keyindex.ErrDamaged) {
			err = errors.Join(err, index.Forget(branchIndexName(d.Table)))
		} else if !errors.Is(err, ErrConflict) && (done || err != nil) {
			return err
		}
		if err == nil {
			continue
		}
		if failures++; failures == maxPublishAttempts {
			return err
		}
	}
}

func (l *Lake) divertNext(ctx context.Context, index *Index, d Diversion) (done bool, err error) {
	loaded, err := l.catalog.Load(ctx, d.Table)
	if errors.Is(err, ErrNoTable) || err == nil && markOf(loaded, d.Log) == 0 {
		// To make the table would show readers an empty one.
		return false, &cdc.Problem{Cause: "nothing has been published to main yet", Err: ErrRefused}
	} else if err != nil {
		return false, err
	}
	if err := checkOwner(loaded, d.Pipeline); err != nil {
		return false, err
	}
	view, begun, err := branchView(loaded, d)
	if err != nil {
		return false, err
	}
	mark := markOf(view, d.Log)
	changes, err := d.Changes(mark)
	if _, changes = splitAt(changes, mark); err != nil || len(changes) == 0 {
		return true, err
	}
	s, more := nextStep(changes)
	if !begun && !s.reset() && s.restore == 0 {
		if err := l.checkRows(ctx, loaded, d.Log); err != nil {
			return false, err
		}
	}
	next, err := branchShape(loaded, s)
	if err != nil {
		return false, err
	}
	base, err := l.baseOf(ctx, view, s)
	if err != nil {
		return false, err
	}
	files := &placer{lake: l, table: base, shape: next, attempt: specTag(next)}
	c := &commit{lake: l, loaded: loaded, base: base, log: d.Log, step: s, shape: next, files: files, diversion: &d}
	return !more, c.publish(ctx, index)
}

// branchView returns a version that shows the branch as if it were main. It shows main itself unless the
// branch has begun, and is as this log left it for this review.
func branchView(t *catalog.Table, d Diversion) (view *catalog.Table, begun bool, err error) {
	head, named := refOf(t.Metadata, HeldBranch)
	if named && len(branchMarks(t.Metadata)) == 0 {
		return nil, false, &cdc.Problem{Cause: fmt.Sprintf("%s has a branch or tag named %s that is not Weir's", t.Name, HeldBranch), Remedy: "drop it", Err: ErrRefused}
	}
	var updates []table.Update
	properties, mark := iceberg.Properties{propertyBranchAttempt: rand.Text()[:12]}, fmt.Sprintf(propertyBranchMark, d.Log)
	if begun = madeAt(head, d.Log, uint64(numberIn(t, mark))) && summaryOf(head)[summaryReview] == d.Review; begun {
		made := summaryOf(head)
		properties[fmt.Sprintf(propertyMark, d.Log)], properties[propertyRows], properties[propertyKey] = made[summaryMark], made[propertyRows], made[propertyKey]
		updates = append(updates, setRef(table.MainBranch, head.SnapshotID, table.BranchRef), table.NewSetCurrentSchemaUpdate(schemaOf(t.Metadata, head).ID))
	}
	metadata, err := table.UpdateTableMetadata(t.Metadata, append(updates, table.NewSetPropertiesUpdate(properties)), "")
	if err != nil {
		return nil, false, fmt.Errorf("reading the branch %s of %s: %w", HeldBranch, t.Name, err)
	}
	return &catalog.Table{Name: t.Name, Metadata: metadata, Location: t.Location}, begun, nil
}

// describe moves into the summary what would be main's properties, and returns the branch's.
func (d *Diversion) describe(summary, properties iceberg.Properties) iceberg.Properties {
	summary[summaryReview], summary[propertyRows], summary[propertyKey] = d.Review, properties[propertyRows], properties[propertyKey]
	return iceberg.Properties{fmt.Sprintf(propertyBranchMark, d.Log): summary[summaryMark]}
}

func (d *Diversion) commit(ctx context.Context, to *catalog.Catalog, base *catalog.Table, updates []table.Update) error {
	commit := func(ctx context.Context) error {
		_, err := to.Commit(ctx, base, updates)
		return err
	}
	if d.Turn == nil {
		return commit(ctx)
	}
	return d.Turn(commit)
}

// RemoveBranch removes the [HeldBranch] of a pipeline's table, if both are there. Its snapshots are left to [Lake.Expire].
func (l *Lake) RemoveBranch(ctx context.Context, name cdc.TableName, pipeline string) error {
	for attempt := 1; ; attempt++ {
		t, err := l.catalog.Load(ctx, name)
		if errors.Is(err, ErrNoTable) {
			return nil
		} else if err != nil {
			return err
		}
		updates := branchRemoval(t.Metadata)
		if len(updates) == 0 || checkOwner(t, pipeline) != nil {
			return nil
		}
		if _, err = l.catalog.Commit(ctx, t, updates); !errors.Is(err, ErrConflict) || attempt == maxTagAttempts {
			return err
		}
	}
}

// branchRemoval spares somebody else's ref of the same name, which has no mark.
func branchRemoval(metadata table.Metadata) []table.Update {
	marks := branchMarks(metadata)
	if len(marks) == 0 {
		return nil
	}
	updates := []table.Update{table.NewRemovePropertiesUpdate(marks)}
	if _, named := refOf(metadata, HeldBranch); named {
		updates = append(updates, table.NewRemoveSnapshotRefUpdate(HeldBranch))
	}
	return updates
}

// branchMarks returns the names of those of all logs.
func branchMarks(metadata table.Metadata) []string {
	prefix, suffix, _ := strings.Cut(propertyBranchMark, "%s")
	return slices.DeleteFunc(slices.Collect(maps.Keys(metadata.Properties())), func(name string) bool {
		return !strings.HasPrefix(name, prefix) || !strings.HasSuffix(name, suffix)
	})
}

func refOf(metadata table.Metadata, name string) (head *table.Snapshot, named bool) {
	for other, ref := range metadata.Refs() {
		if other == name {
			return metadata.SnapshotByID(ref.SnapshotID), true
		}
	}
	return nil, false
}

// No catalog has a table with this in its name.
const branchIndexSuffix = "\x00" + HeldBranch

func branchIndexName(name cdc.TableName) cdc.TableName {
	return cdc.TableName{Namespace: name.Namespace, Name: name.Name + branchIndexSuffix}
}

// ReleaseBranches frees what is known of the branches of a pipeline's tables, but for some.
// It may not run while those that go are diverted to.
func (x *Index) ReleaseBranches(pipeline string, except ...cdc.TableName) error {
	return x.keys.DropPipeline(pipeline, func(name string) bool {
		return !strings.Contains(name, branchIndexSuffix) || slices.ContainsFunc(except, func(kept cdc.TableName) bool { return branchIndexName(kept).String() == name })
	})
}
