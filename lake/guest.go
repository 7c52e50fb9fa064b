package lake

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	mathrand "math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake/internal/catalog"
	"github.com/weir/weir/lake/internal/keys"
	"github.com/weir/weir/lake/internal/snapshot"
)

// A guest is a log that adds rows to another log's append-only table, and leaves its schema and layout
// alone. It has a mark of its own. Its snapshots repeat the host's log and checkpoint, as a compaction's
// do, so that the host takes them for no other writer's.
const (
	summaryGuestLog      = "weir.task-log"
	summaryGuestMark     = "weir.task-checkpoint"
	summaryGuestPosition = "weir.task-position"
)

const (
	// maxSharedAttempts takes the place of maxPublishAttempts where conflicts are expected.
	maxSharedAttempts = 32
	maxYieldShift     = 7
)

// yield waits after a conflict, so that those who met do not meet again.
func yield(ctx context.Context, conflicts int) {
	select {
	case <-time.After(mathrand.N(4 * time.Millisecond << min(conflicts, maxYieldShift))):
	case <-ctx.Done():
	}
}

// checkShared keeps a host from removing rows while its guests may be adding some.
func checkShared(t *catalog.Table, s *step) error {
	if t.Metadata.CurrentSnapshot() == nil || s.resetAt == 0 && s.restore == 0 {
		return nil
	}
	return &cdc.Problem{Cause: fmt.Sprintf("the rows of %s are to be replaced, while several tasks write it", t.Name), Remedy: "apply a version with `tasks: 1`", Err: ErrRefused}
}

// publishAsGuest makes one snapshot of all the changes above the guest's mark.
func (l *Lake) publishAsGuest(ctx context.Context, p Publication) error {
	base, err := l.catalog.Load(ctx, p.Table)
	if err = explainLoad(p.Table, err); err == nil {
		err = checkOwner(base, p.Pipeline)
	}
	if err != nil {
		return err
	}
	_, pending := splitAt(p.Changes, markOf(base, p.Log))
	if len(pending) == 0 {
		return nil
	}
	if err := l.checkRows(ctx, base, p.Host); err != nil {
		return err
	}
	files := &placer{lake: l, table: base, attempt: specTag(base.Metadata) + rand.Text()[:12]}
	files.shape = &shape{Metadata: base.Metadata, columns: slices.DeleteFunc(columnsOf(base.Metadata.CurrentSchema()), isRetained)}
	var segments []Segment
	for _, change := range pending {
		if err := checkGuest(base, files.shape.columns, change); err != nil {
			return err
		}
		segments = append(segments, change.Segments...)
	}
	var updates []table.Update
	if _, err = files.placeAll(ctx, segments); err == nil {
		updates, err = l.writeGuestSnapshot(base, files.data, p.Log, &step{changes: pending})
	}
	if err == nil {
		if err = p.seat.commit(ctx, l.catalog, base, updates); !errors.Is(err, ErrConflict) {
			return err
		}
	}
	l.removeUnused(files.split)
	return err
}

// checkGuest makes sure that the table reads a change's files as they are meant. It may have dropped columns since.
func checkGuest(t *catalog.Table, columns []cdc.Column, change Change) error {
	refuse := func(why string) error {
		return &cdc.Problem{Cause: fmt.Sprintf("a task cannot add its rows to %s, %s", t.Name, why), Remedy: "undo what another writer has changed of the table", Err: ErrRefused}
	}
	if change.Reset || change.Restore != 0 || len(change.ResetShards)+len(change.Chunks) > 0 || !change.Schema.AppendOnly ||
		t.Metadata.Properties()[propertyKey] != keys.Signature(change.Schema) {
		return refuse("which is not append-only")
	}
	types := map[int]cdc.Type{}
	for _, column := range withInner(columns) {
		types[column.ID] = column.Type
	}
	for _, column := range withInner(change.Schema.Columns) {
		now, kept := types[column.ID]
		if kept && column.Type.Nested() && now.Kind == column.Type.Kind || kept && column.Type.WidensTo(now) {
			continue
		}
		if kept || column.ID > t.Metadata.LastColumnID() {
			return refuse(fmt.Sprintf("which does not have %s as %s", column.Name, column.Type))
		}
	}
	return nil
}

func withInner(columns []cdc.Column) (all []cdc.Column) {
	for _, column := range columns {
		all = append(append(all, column), column.Type.Inner()...)
	}
	return all
}

func (l *Lake) writeGuestSnapshot(base *catalog.Table, data []iceberg.DataFile, log string, s *step) ([]table.Update, error) {
	mark, rows := strconv.FormatUint(s.last().Checkpoint, 10), numberIn(base, propertyRows)
	for _, file := range data {
		rows += file.Count()
	}
	summary := inheritedSummary(base)
	maps.Copy(summary, iceberg.Properties{summaryGuestLog: log, summaryGuestMark: mark, summaryGuestPosition: s.last().Position.String()})
	if count := s.deadLetters(); count != 0 {
		summary[summaryDead] = strconv.FormatInt(count, 10)
	}
	_, updates, err := snapshot.Write(l.store, base.Metadata, snapshot.Change{Schema: base.Metadata.CurrentSchema(), Data: data, Summary: summary, Cache: &l.cache.manifests})
	return append(updates, table.NewSetPropertiesUpdate(iceberg.Properties{
		fmt.Sprintf(propertyMark, log): mark, propertyRows: strconv.FormatInt(rows, 10), propertySequence: strconv.FormatInt(base.Metadata.LastSequenceNumber()+1, 10),
	})), err
}
