package lake

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake/internal/catalog"
	"github.com/weir/weir/lake/internal/snapshot"
)

func ownerProperties(pipeline string) iceberg.Properties {
	return iceberg.Properties{propertyPipeline: pipeline, propertyFormat: tableFormat}
}

// checkOwner refuses a table that this pipeline did not create, or cannot write as it now is.
func checkOwner(t *catalog.Table, pipeline string) error {
	refuse := func(cause, remedy string) error {
		return &cdc.Problem{Cause: fmt.Sprintf("the lake's table %s %s", t.Name, cause), Remedy: remedy, Err: ErrRefused}
	}
	properties := t.Metadata.Properties()
	switch owner := properties[propertyPipeline]; {
	case owner == "":
		return refuse("was not created by Weir, which never overwrites one", "take it over with `weir table adopt`, rename or drop it, or leave it out of `tables`")
	case owner != pipeline:
		return refuse("belongs to the pipeline "+owner, "leave it out of `tables`, or drop it if that pipeline is gone")
	case properties[propertyFormat] != tableFormat:
		return refuse("was written by a later release of Weir", "upgrade Weir")
	case t.Metadata.Version() > snapshot.VectorVersion:
		return refuse(fmt.Sprintf("was changed to Iceberg format v%d", t.Metadata.Version()), "drop it, and Weir reads it again")
	}
	return nil
}

// CheckTable reports what would stop the next change of a pipeline's table: ErrDiverged if
// another writer has changed or rolled back its rows, and ErrRefused if it is not the
// pipeline's to write. Unless another engine made the last snapshot, it reads only the catalog.
func (l *Lake) CheckTable(ctx context.Context, name cdc.TableName, pipeline, log string) error {
	t, err := l.catalog.Load(ctx, name)
	if err != nil {
		return explainLoad(name, err)
	}
	return l.checkTable(ctx, t, pipeline, log)
}

// explainLoad says what it means that a table which was published cannot be loaded.
func explainLoad(name cdc.TableName, err error) error {
	switch {
	case errors.Is(err, ErrNoTable):
		return errors.Join(dropped(name), ErrNoTable)
	case errors.Is(err, ErrDamaged):
		return refusal(err)
	}
	return err
}

func (l *Lake) checkTable(ctx context.Context, t *catalog.Table, pipeline, log string) error {
	if err := checkOwner(t, pipeline); err != nil {
		return err
	}
	return l.checkRows(ctx, t, log)
}

// checkRows also counts the rows after another engine's rewrite, since an expiry may hide a write before it.
func (l *Lake) checkRows(ctx context.Context, t *catalog.Table, log string) error {
	current, mark := t.Metadata.CurrentSnapshot(), markOf(t, log)
	if err := checkHistory(t, log, mark); err != nil || madeAt(current, log, mark) {
		return err
	}
	files, err := l.inventory(t.Name, current, &l.cache)
	if err != nil {
		return err
	}
	rows, err := files.liveRows(ctx)
	if published := numberIn(t, propertyRows); err == nil && rows != published {
		return diverged(fmt.Sprintf("another writer changed the rows of %s: it has %d, and Weir left %d", t.Name, rows, published))
	}
	return err
}

// checkHistory makes sure that the table's rows are those of its mark: only
// rewrites of files may follow Weir's last snapshot.
func checkHistory(t *catalog.Table, log string, mark uint64) error {
	if mark == 0 {
		return dropped(t.Name)
	}
	current := t.Metadata.CurrentSnapshot()
	// Of a snapshot that has expired, only its place in the sequence is known.
	if last, expired := beforeRewrites(t.Metadata, current); !expired && !madeAt(last, log, mark) || current.SequenceNumber < numberIn(t, propertySequence) {
		return diverged(fmt.Sprintf("another writer changed or rolled back the rows of %s", t.Name))
	}
	return nil
}

func numberIn(t *catalog.Table, property string) int64 {
	number, _ := strconv.ParseInt(t.Metadata.Properties()[property], 10, 64)
	return number
}

func dropped(name cdc.TableName) error {
	return diverged(fmt.Sprintf("the table %s was dropped from the lake", name))
}

func madeAt(s *table.Snapshot, log string, checkpoint uint64) bool {
	return s != nil && s.Summary != nil && s.Summary.Properties[summaryLog] == log &&
		s.Summary.Properties[summaryMark] == strconv.FormatUint(checkpoint, 10)
}

func diverged(cause string) error { return &cdc.Problem{Cause: cause, Err: ErrDiverged} }

// refusal marks damage to a table's own metadata, which no re-read can get past.
func refusal(damage error) error {
	refused := &cdc.Problem{Cause: damage.Error(), Remedy: "restore it from a backup, or drop the lake's table from its catalog, with any Iceberg engine, so that Weir reads it again", Err: ErrRefused}
	if problem, ok := errors.AsType[*cdc.Problem](damage); ok {
		refused.Cause = problem.Cause
	}
	return refused
}
