package lake

import (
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
	case t.Metadata.Version() != snapshot.FormatVersion:
		return refuse(fmt.Sprintf("was changed to Iceberg format v%d", t.Metadata.Version()), "drop it, and Weir reads it again")
	}
	return nil
}

// checkHistory makes sure that the table's rows are those of its mark: only
// rewrites of files may follow Weir's last snapshot.
func checkHistory(t *catalog.Table, log string, mark uint64) error {
	if mark == 0 {
		return diverged(fmt.Sprintf("the table %s was dropped from the lake", t.Name))
	}
	// There is nothing to hold against a snapshot that has expired.
	if last, expired := beforeRewrites(t.Metadata, t.Metadata.CurrentSnapshot()); !expired && !madeAt(last, log, mark) {
		return diverged(fmt.Sprintf("another writer changed or rolled back the rows of %s", t.Name))
	}
	return nil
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
