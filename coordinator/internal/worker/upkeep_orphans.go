package worker

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator/internal/mailbox"
	"github.com/weir/weir/lake"
	"github.com/weir/weir/lineage"
)

const (
	// maxSuspects bounds the files that a sweep holds in memory.
	maxSuspects = 100_000
	// folderRest keeps a folder from going between its making and its first file.
	folderRest = 10 * time.Second
)

func stagedFolders() []string { return []string{"journal", "chunks", "state"} }

// suspects are staged files of other epochs, which are orphans unless the log names them.
type suspects struct {
	files map[string]lake.File
	// No checkpoint before first, or after the one that ended lastEpoch, is the first to name any.
	first, lastEpoch uint64
}

func newSuspects() *suspects { return &suspects{files: map[string]lake.File{}, first: math.MaxUint64} }

// sweepPipeline removes what crashes have left in the pipeline's folder and the log's.
func (u *upkeep) sweepPipeline(ctx context.Context) error {
	before := time.Now().Add(-u.Maintenance.OrphanAge)
	settle := func() ([]lake.File, error) {
		_, err := u.confirmedLog(ctx)
		return nil, err
	}
	return cmp.Or(
		u.sweepStaged(ctx),
		u.sweepBaselines(ctx),
		u.removedOrphans(u.log().RemoveOrphans(ctx, lake.Sweep{Before: before, Settle: settle})),
		u.removedOrphans(u.Lake.RemoveScratch(ctx, before)),
		u.removedOrphans(mailbox.Open(u.Lake, u.Pipeline).RemoveStrayKeys(ctx, before)),
		u.removedOrphans(u.Lake.RemoveStrayIndexCopies(ctx, u.Pipeline, u.confirmer(ctx))),
		u.sweepLeftovers(ctx, before),
		u.removeEmptyFolders(),
	)
}

func (u *upkeep) sweepStaged(ctx context.Context) error {
	found := newSuspects()
	for _, folder := range stagedFolders() {
		if err := u.Lake.Walk(ctx, u.path(folder), func(file lake.StoredFile) (err error) {
			var epoch, checkpoint uint64
			_, unknown := fmt.Sscanf(path.Base(file.Path), "%d-%d-", &epoch, &checkpoint)
			// This epoch's files may be on their way into the log. Its sinks discard those that are not.
			if unknown == nil && epoch != u.committer.owner.Epoch && !strings.HasSuffix(file.Path, ".spec.json") {
				found.files[file.Path], found.first, found.lastEpoch = file.File, min(found.first, checkpoint), max(found.lastEpoch, epoch)
			}
			if len(found.files) == maxSuspects {
				err, found = u.judge(ctx, found), newSuspects()
			}
			return err
		}); err != nil {
			return err
		}
	}
	return u.judge(ctx, found)
}

// judge first makes sure that this is still the owner: then every other epoch whose files
// were found is fenced, and no checkpoint to come can be the first to name one.
func (u *upkeep) judge(ctx context.Context, found *suspects) error {
	if len(found.files) == 0 {
		return nil
	}
	log, err := u.confirmedLog(ctx)
	if err != nil {
		return err
	}
	for checkpoint, err := range log.From(ctx, max(found.first, log.Head().Kept.Journal)) {
		if err != nil {
			return err
		}
		for _, file := range slices.Concat(chunksOf(checkpoint, nil), journalOf(checkpoint, &lineage.Checkpoint{})) {
			delete(found.files, file.Path)
		}
		if checkpoint.Owner.Epoch > found.lastEpoch {
			break
		}
	}
	return u.removedOrphans(u.Lake.RemoveAll(ctx, slices.Collect(maps.Values(found.files))))
}

// sweepLeftovers removes the small files of processes that died: their locks, and the answers that they never fetched.
func (u *upkeep) sweepLeftovers(ctx context.Context, before time.Time) error {
	whenOld := func(folder string, remove func(lake.File) error) error {
		return u.Lake.Walk(ctx, u.path(folder), func(file lake.StoredFile) error {
			if !file.Modified.Before(before) || file.Path == u.committer.owner.Presence {
				return nil
			}
			return remove(file.File)
		})
	}
	return cmp.Or(whenOld(answersFolder, u.Lake.Remove), whenOld("owners", func(lock lake.File) error {
		_, err := u.Lake.Present(lock.Path) // It removes a lock that is free.
		return err
	}))
}

func (u *upkeep) removeEmptyFolders() (err error) {
	for _, folder := range stagedFolders() {
		err = cmp.Or(err, u.Lake.RemoveEmptyFolders(u.path(folder), time.Now().Add(-folderRest)))
	}
	return err
}

// discardAbandoned deletes the chunks of reads that started over or were given up. They are those
// that no cut has listed, although a whole cut has passed since, after which their table is not being read.
func (s *sink) discardAbandoned(head *lineage.Checkpoint) {
	var abandoned []*staged
	s.mu.Lock()
	for item := range s.uncommitted {
		if item.chunkAt != 0 && item.chunkAt+1 < head.Number && !beingRead(head, item.table) && isClosed(item.done) {
			abandoned, item.discarded = append(abandoned, item), true
			delete(s.uncommitted, item)
		}
	}
	s.mu.Unlock()
	for _, item := range abandoned {
		for _, file := range item.segment.Files() {
			_ = s.worker.Lake.Remove(file) // The next epoch removes it otherwise.
		}
	}
}

// beingRead is true of the dead letters while any table is being read.
func beingRead(head *lineage.Checkpoint, table cdc.TableName) bool {
	for other, state := range head.Tables {
		if state.Stale.Cause != "" && (other == table || table.Namespace == lineage.Namespace) {
			return true
		}
	}
	return false
}

func isClosed(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}
