package worker

import (
	"context"
	"slices"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake"
	"github.com/weir/weir/lineage"
)

// minSharedOrphanAge spares the manifests of a commit that another task has under way.
const minSharedOrphanAge = time.Hour

// orphanAgeOfTables is asked before a sweep. What a task that starts later writes is too young for that sweep anyway.
func (u *upkeep) orphanAgeOfTables() time.Duration {
	if u.log().Head().Split.Shared() {
		return max(u.Maintenance.OrphanAge, minSharedOrphanAge)
	}
	return u.Maintenance.OrphanAge
}

// guestsFiles returns the staged files that the other tasks may publish to a table, of all that are in their logs by now.
func (u *upkeep) guestsFiles(ctx context.Context, head *lineage.Checkpoint, table cdc.TableName) (files []lake.File, _ error) {
	for i, peer := range head.Split.Peers {
		if !peer.Active {
			continue
		}
		log, err := lineage.Open(ctx, u.Lake, lineage.TaskName(u.pipeline, i+1))
		if err != nil {
			return nil, err
		}
		waiting, err := unpublishedIn(ctx, log, table)
		if err != nil {
			return nil, err
		}
		files = append(files, waiting...)
	}
	return files, nil
}

func unpublishedIn(ctx context.Context, log *lineage.Log, table cdc.TableName) (files []lake.File, _ error) {
	if log.Head().Tables[table].Cursor == 0 {
		return nil, nil
	}
	for checkpoint, err := range log.From(ctx, log.Head().Tables[table].Cursor) {
		if err != nil {
			return nil, err
		}
		change := checkpoint.Changes[table]
		for _, segment := range slices.Concat(change.Chunks, change.Segments) {
			files = append(files, segment.After)
		}
	}
	return files, nil
}
