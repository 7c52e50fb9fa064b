package lake

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/apache/iceberg-go/table"

	"github.com/weir/weir/cdc"
)

// maxTagAttempts bounds the conflicts that tagging rides out. It is cheap, and a busy table commits often.
const maxTagAttempts = 20

// Tag sets or moves a tag of a pipeline's table, which keeps a snapshot and its files from expiry.
// It returns cdc.ErrUnavailable if the snapshot is gone. After any error it can be called again.
//
// A REST catalog does not fence a commit by a ref that is new. So there the table's
// [Lake.Expire] may not run meanwhile, unless it holds the snapshot.
func (l *Lake) Tag(ctx context.Context, name cdc.TableName, pipeline, tag string, snapshot int64) error {
	gone := fmt.Errorf("%w: the lake has no snapshot %d of %s", cdc.ErrUnavailable, snapshot, name)
	err := l.changeTag(ctx, name, pipeline, tag, func(metadata table.Metadata, tagged int64) (table.Update, error) {
		switch {
		case metadata.SnapshotByID(snapshot) == nil:
			return nil, gone
		case tagged == snapshot:
			return nil, nil
		}
		return setRef(tag, snapshot, table.TagRef), nil
	})
	if errors.Is(err, ErrNoTable) {
		return errors.Join(gone, ErrNoTable)
	}
	return err
}

// Untag removes a tag from a pipeline's table, if both are there.
func (l *Lake) Untag(ctx context.Context, name cdc.TableName, pipeline, tag string) error {
	err := l.changeTag(ctx, name, pipeline, tag, func(_ table.Metadata, tagged int64) (table.Update, error) {
		if tagged == 0 {
			return nil, nil
		}
		return table.NewRemoveSnapshotRefUpdate(tag), nil
	})
	if errors.Is(err, ErrNoTable) {
		return nil
	}
	return err
}

// Tags returns the names of a table's.
func (l *Lake) Tags(ctx context.Context, name cdc.TableName) (tags []string, err error) {
	t, err := l.catalog.Load(ctx, name)
	if err != nil {
		return nil, err
	}
	for tag, ref := range t.Metadata.Refs() {
		if ref.SnapshotRefType == table.TagRef {
			tags = append(tags, tag)
		}
	}
	return tags, nil
}

// changeTag commits the update, if any, that decide returns given the snapshot which has the tag, or 0.
func (l *Lake) changeTag(ctx context.Context, name cdc.TableName, pipeline, tag string, decide func(table.Metadata, int64) (table.Update, error)) error {
	if tag == "" || tag == table.MainBranch || tag == HeldBranch || strings.HasPrefix(tag, tagUntil) || strings.HasPrefix(tag, tagBefore) {
		return &cdc.Problem{Cause: fmt.Sprintf("%q cannot be the name of a tag", tag), Remedy: "choose another name", Err: ErrRefused}
	}
	for attempt := 1; ; attempt++ {
		t, err := l.catalog.Load(ctx, name)
		if err == nil {
			err = checkOwner(t, pipeline)
		}
		if err != nil {
			return err
		}
		ref := maps.Collect(t.Metadata.Refs())[tag]
		if ref.SnapshotRefType == table.BranchRef {
			return &cdc.Problem{Cause: fmt.Sprintf("%s has a branch named %s", name, tag), Remedy: "choose another name, or drop the branch", Err: ErrRefused}
		}
		update, err := decide(t.Metadata, ref.SnapshotID)
		if update == nil {
			return err
		}
		if _, err = l.catalog.Commit(ctx, t, []table.Update{update}); !errors.Is(err, ErrConflict) || attempt == maxTagAttempts {
			return err
		}
	}
}

// setRef leaves the ref's retention unset.
func setRef(name string, snapshot int64, kind table.RefType) table.Update {
	const unset = -1
	return table.NewSetSnapshotRefUpdate(name, snapshot, kind, unset, unset, unset)
}
