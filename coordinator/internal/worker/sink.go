package worker

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator/internal/judge"
	"github.com/weir/weir/coordinator/internal/letters"
	"github.com/weir/weir/lake"
	"github.com/weir/weir/lineage"
)

const (
	// stagingBytes bounds the batches that wait to be stored. Each weighs at
	// least an eighth of it, which also bounds the open files.
	stagingBytes = 64 << 20
	// A checkpoint is cut early when it has this much, to keep a catch-up's steps short.
	checkpointBytes    = 1 << 30
	checkpointSegments = 2048
)

// staged is a batch on its way into the warehouse.
type staged struct {
	table cdc.TableName
	// input says that it holds events whose rows are in other segments.
	input bool
	// segment and err are set when done is closed.
	segment lake.Segment
	err     error
	done    chan struct{}
	// chunkAt is the checkpoint that was open when a chunk was staged. The sink's lock guards discarded.
	chunkAt   uint64
	discarded bool
	// letters counts the dead letters that it makes.
	letters letters.Counts
	// rows are those for its table, until they are in sample.
	rows   *cdc.Batch
	sample *judge.Sample
	// schema is a chunk's.
	schema *cdc.Schema
}

// sink stages what a session's source delivers, and passes the cuts worth a
// checkpoint to the committer.
type sink struct {
	worker  *Worker
	epoch   uint64
	version string
	abort   context.CancelCauseFunc
	cuts    chan stretch
	// questions run on the committer's goroutine, after every cut so far.
	questions chan func(*committer)
	// over is closed when the session is aborted.
	over <-chan struct{}
	due  chan struct{}
	room *semaphore.Weighted

	receipts receipts
	desk     desk
	deriver  *deriver

	// checkpoint is the number that the next kept cut will have.
	checkpoint                       atomic.Uint64
	connected, stopping, keepNextCut atomic.Bool
	// active is set by all that shows that the source is at work.
	active atomic.Bool

	// These belong to the source's goroutine.
	kept      cdc.Bookmark
	keptAt    time.Time
	decisions []cdc.Decision
	segments  []*staged
	openBytes int64
	filtered  int64
	caughtUp  bool
	// outgrown says that a guest's open cut is to be dropped, and reached is where that ended.
	outgrown bool
	reached  *cdc.Bookmark

	mu          sync.Mutex
	uncommitted map[*staged]struct{}
	failed      error
}

// newSink returns the sink of a session that starts at the log's head, and the context of its source.
func newSink(ctx context.Context, c *committer) (*sink, context.Context) {
	reading, abort := context.WithCancelCause(context.WithoutCancel(ctx))
	s := &sink{
		worker: c.worker, epoch: c.owner.Epoch, version: c.version.ID, abort: abort, over: reading.Done(), kept: c.bookmark, keptAt: c.committedAt,
		cuts: make(chan stretch, 1), questions: make(chan func(*committer)), due: make(chan struct{}, 1),
		room: semaphore.NewWeighted(stagingBytes), uncommitted: map[*staged]struct{}{},
	}
	s.checkpoint.Store(c.log.Head().Number + 1)
	c.worker.nextCheckpoint.Store(&s.checkpoint)
	return s, reading
}

func (s *sink) Due() <-chan struct{} { return s.due }

func (s *sink) askForCut() {
	select {
	case s.due <- struct{}{}:
	default:
	}
}

func (s *sink) Report(table cdc.TableName, progress cdc.ReadProgress) {
	s.worker.board.showRead(table, progress)
}

func (s *sink) Decide(decision cdc.Decision) {
	if s.worker.isGuest() {
		s.decideAsGuest(decision)
		return
	}
	s.decisions = append(s.decisions, decision)
	s.deriver.decide(decision)
}

func (s *sink) Append(ctx context.Context, changes *cdc.Batch) error {
	changes = s.desk.relabel(changes)
	if err := s.enqueue(ctx, changes, func(at lake.Staging, into []*staged) (err error) {
		into[0].segment, err = s.worker.Lake.Stage(changes, at)
		return err
	}, &staged{table: changes.Table, rows: changes, letters: letters.Count(changes)}); err != nil {
		return err
	}
	return s.deriver.take(ctx, changes)
}

// storing stores some items, which share a path.
type storing func(at lake.Staging, into []*staged) error

// enqueue has items stored in the background, for which a batch stays in memory.
func (s *sink) enqueue(ctx context.Context, batch *cdc.Batch, how storing, items ...*staged) error {
	if s.outgrown {
		return nil
	}
	size := batchBytes(batch)
	weight := min(max(size, stagingBytes/8), stagingBytes)
	if err := s.room.Acquire(ctx, weight); err != nil {
		return err
	}
	store := s.begin("journal", how, items)
	s.segments, s.openBytes = append(s.segments, items...), s.openBytes+size
	go func() {
		defer s.room.Release(weight)
		store()
	}()
	if s.openBytes >= checkpointBytes || len(s.segments) >= checkpointSegments {
		s.askForCut()
	}
	return nil
}

func (s *sink) Stage(_ context.Context, rows *cdc.Batch) (cdc.Chunk, error) {
	chunk := &staged{table: rows.Table, rows: rows, letters: letters.Count(rows), schema: rows.Schema}
	s.begin("chunks", s.derived(rows), []*staged{chunk})()
	return chunk, chunk.err
}

func (s *sink) begin(folder string, how storing, items []*staged) (store func()) {
	checkpoint, done := s.checkpoint.Load(), make(chan struct{})
	s.active.Store(true)
	s.mu.Lock()
	for _, item := range items {
		if item.done, s.uncommitted[item] = done, struct{}{}; folder == "chunks" {
			item.chunkAt = checkpoint
		}
		if item.table == cdc.DeadLetterTable() {
			item.table = lineage.DeadLetterTable(s.worker.Pipeline)
		}
	}
	s.mu.Unlock()
	return func() {
		defer close(done)
		s.worker.sample(items)
		err := how(lake.Staging{Path: s.worker.stagedPath(folder, s.epoch, checkpoint), Checkpoint: checkpoint, Version: s.version}, items)
		if err == nil {
			return
		}
		s.mu.Lock()
		for _, item := range items {
			item.err, s.failed = err, err
		}
		s.mu.Unlock()
		s.abort(err)
	}
}

// failure returns the error of a batch that could not be stored.
func (s *sink) failure() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.failed
}

// discardUncommitted deletes the files that were never offered to the log, so
// that retries do not fill a disk. The source has ended.
func (s *sink) discardUncommitted() {
	for item := range s.uncommitted {
		<-item.done
		for _, file := range item.segment.Files() {
			_ = s.worker.Lake.Remove(file) // A file left behind only takes room.
		}
	}
}

func batchBytes(batch *cdc.Batch) (size int64) {
	for _, column := range slices.Concat(batch.After.Columns, batch.Before.Columns) {
		size += int64(column.Data().SizeInBytes())
	}
	return size
}
