package worker

import (
	"context"
	"slices"
	"time"

	"github.com/weir/weir/lake"
	"github.com/weir/weir/lineage"
)

// removalBatch bounds the files that are deleted between two notes of progress.
const removalBatch = 1024

func (u *upkeep) mergeLog(ctx context.Context) error {
	for {
		merge, err := u.log().PrepareMerge(ctx)
		if err != nil || merge == nil {
			return err
		}
		u.budget.spend(time.Now(), 0, merge.Bytes())
		var expiry lake.Expiry
		if err := u.asOwner(ctx, func(ctx context.Context) (err error) {
			expiry, err = u.committer.log.CommitMerge(ctx, merge)
			return err
		}); err != nil {
			return err
		}
		if err := u.removed(expiry.Purge(ctx)); err != nil {
			return err
		}
	}
}

// expireJournal deletes what the head no longer keeps, and proposes what a later checkpoint need not.
func (u *upkeep) expireJournal(ctx context.Context) error {
	log := u.log()
	head := log.Head()
	if err := u.proposeHorizon(ctx, log); err != nil {
		return err
	}
	u.mu.Lock()
	swept := u.swept
	u.mu.Unlock()
	if err := u.removeNamed(ctx, log, swept.Chunks, head.Kept.Chunks, &u.swept.Chunks, chunksOf); err != nil {
		return err
	}
	if err := u.removeNamed(ctx, log, swept.Journal, head.Kept.Journal, &u.swept.Journal, journalOf); err != nil {
		return err
	}
	if head.Kept.Journal/checkpointsPerFolder == swept.Journal/checkpointsPerFolder {
		return nil
	}
	return u.removeEmptyFolders()
}

func (u *upkeep) proposeHorizon(ctx context.Context, log *lineage.Log) error {
	head, now := log.Head(), time.Now()
	from, err := log.FirstSince(ctx, head.Kept.Journal, now.Add(-u.Maintenance.JournalRetention))
	var overdue uint64
	if err == nil && head.Needed() < from {
		overdue, err = log.FirstSince(ctx, head.Needed(), now.Add(-u.Maintenance.JournalLimit))
	}
	if err != nil {
		return err
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	u.journalFrom, u.overdue = from, overdue
	return nil
}

func chunksOf(checkpoint, _ *lineage.Checkpoint) (files []lake.File) {
	for _, change := range checkpoint.Changes {
		for _, chunk := range change.Chunks {
			files = append(files, chunk.Files()...)
		}
	}
	return files
}

// journalOf returns a checkpoint's segments, some of which share files, and the state files that it is the last to name.
func journalOf(checkpoint, successor *lineage.Checkpoint) (files []lake.File) {
	for _, change := range checkpoint.Changes {
		for _, segment := range change.Segments {
			files = append(files, segment.Files()...)
		}
	}
	for _, input := range checkpoint.Inputs {
		for _, segment := range input.Segments {
			files = append(files, segment.Files()...)
		}
	}
	for i, file := range checkpoint.State() {
		if file != (lake.File{}) && file != successor.State()[i] {
			files = append(files, file)
		}
	}
	later := successor.Derivation.Files()
	return append(files, slices.DeleteFunc(checkpoint.Derivation.Files(), func(file lake.File) bool { return slices.Contains(later, file) })...)
}

// removeNamed deletes files of the checkpoints from first until before end, and keeps progress up to date.
func (u *upkeep) removeNamed(ctx context.Context, log *lineage.Log, first, end uint64, progress *uint64,
	filesOf func(checkpoint, successor *lineage.Checkpoint) []lake.File,
) error {
	if first >= end {
		return nil
	}
	var files []lake.File
	var previous *lineage.Checkpoint
	for checkpoint, err := range log.From(ctx, first) {
		if err != nil {
			return err
		}
		if previous != nil {
			files = append(files, filesOf(previous, checkpoint)...)
		}
		if previous = checkpoint; len(files) < removalBatch && checkpoint.Number < end {
			continue
		}
		if err := u.removed(u.Lake.RemoveAll(ctx, files)); err != nil {
			return err
		}
		u.mu.Lock()
		*progress, files = checkpoint.Number, nil
		u.mu.Unlock()
		if checkpoint.Number == end {
			break
		}
	}
	return nil
}
