// Package judge runs a pipeline's learned contracts beside its commits.
//
// Rows are summed up in a [Sample] while they are staged. Once their checkpoint is committed, one goroutine
// judges and learns them in order, and says which checkpoints are sound. It owns the baselines. Those that
// are in use are in memory, and all are files in the warehouse, which a checkpoint lists.
package judge

import (
	"context"
	"sync"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/contracts"
	"github.com/weir/weir/lake"
)

// maxQueued is how many jobs may wait before the judge is [Judge.Busy].
const maxQueued = 8

// Settings say how a table's learned contract works. The zero value has none.
type Settings struct {
	On, Enforce, Supervised bool
	// QuarantineImpossible sends single impossible records to the dead letters.
	QuarantineImpossible   bool
	WarmupRows, WindowRows int64
	Deadline, ForgetAfter  time.Duration
	Ignore                 []string
}

// Part is what a checkpoint does to one table.
type Part struct {
	Table    cdc.TableName
	Settings Settings
	// Afresh says that the rows which have no verdict yet are void, or are given again.
	Afresh bool
	// Held says that the table waits for a review, and Reading that a read of it is under way.
	Held, Reading bool
	Samples       []*Sample
	// Stored are rows that were not sampled. They come first.
	Stored []Stored
}

// Stored is rows in the warehouse.
type Stored struct {
	Schema  *cdc.Schema
	Segment lake.Segment
	Kind    Kind
}

// Verdict is news of one table.
type Verdict struct {
	Table cdc.TableName
	// Checkpoint is the last that the judge had been given.
	Checkpoint uint64
	// Sound, unless it is 0, is the checkpoint up to which the table may be published.
	Sound uint64
	// Hold has the findings for which it may not.
	Hold      []contracts.Finding
	Decisions []cdc.Decision
}

// Judge is safe for concurrent use.
type Judge struct {
	store *store
	// screens has a *gauge for each table that has been sampled or judged.
	screens sync.Map
	work    chan struct{}
	news    chan struct{}

	mu       sync.Mutex
	queue    []func(context.Context)
	verdicts []Verdict

	// The rest belongs to the goroutine.
	tables map[cdc.TableName]*table
	ticks  ticks
	budget budget
}

// New takes the list that the log's head names, the subjects of its open incidents by table, and the path for a new file.
func New(in *lake.Lake, list lake.File, open map[cdc.TableName][]string, newPath func() string) (*Judge, error) {
	entries, err := readList(in, list)
	if err != nil {
		return nil, err
	}
	j := &Judge{
		store: &store{lake: in, newPath: newPath, entries: entries}, tables: map[cdc.TableName]*table{},
		work: make(chan struct{}, 1), news: make(chan struct{}, 1),
	}
	for name, subjects := range open {
		j.table(name).recall(subjects)
	}
	return j, nil
}

// Run does the jobs until ctx ends.
func (j *Judge) Run(ctx context.Context) {
	for ctx.Err() == nil {
		j.mu.Lock()
		queue := j.queue
		j.mu.Unlock()
		if len(queue) == 0 {
			select {
			case <-j.work:
			case <-ctx.Done():
			}
			continue
		}
		queue[0](ctx)
		j.mu.Lock()
		queue[0], j.queue = nil, j.queue[1:]
		if len(j.verdicts) > 0 || len(j.queue) == maxQueued-1 {
			signal(j.news)
		}
		j.mu.Unlock()
	}
}

func signal(to chan<- struct{}) {
	select {
	case to <- struct{}{}:
	default:
	}
}

func (j *Judge) enqueue(job func(context.Context)) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.queue = append(j.queue, job)
	signal(j.work)
}

// await runs a job after all earlier ones.
func (j *Judge) await(ctx context.Context, job func(context.Context) error) error {
	done := make(chan error, 1)
	j.enqueue(func(ctx context.Context) { done <- job(ctx) })
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Busy says that no further checkpoint should be committed until there is news.
func (j *Judge) Busy() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return len(j.queue) >= maxQueued
}

// News receives when there are verdicts, or when the judge is no longer busy.
func (j *Judge) News() <-chan struct{} { return j.news }

// Verdicts returns those that have been reached since the last call, in order.
func (j *Judge) Verdicts() (verdicts []Verdict) {
	j.mu.Lock()
	defer j.mu.Unlock()
	verdicts, j.verdicts = j.verdicts, nil
	return verdicts
}

// deliver passes on what a table has to say.
func (j *Judge) deliver(t *table) {
	v := t.verdict
	if t.verdict = (Verdict{}); v.Sound == 0 && len(v.Hold)+len(v.Decisions) == 0 {
		return
	}
	v.Table, v.Checkpoint = t.name, t.checkpoint
	j.mu.Lock()
	defer j.mu.Unlock()
	j.verdicts = append(j.verdicts, v)
}

func (j *Judge) table(name cdc.TableName) *table {
	if j.tables[name] == nil {
		j.tables[name] = &table{judge: j, name: name, told: map[string]*told{}}
	}
	return j.tables[name]
}

// Submit has a committed checkpoint judged.
func (j *Judge) Submit(checkpoint uint64, parts []Part) {
	j.enqueue(func(ctx context.Context) {
		for _, part := range parts {
			t := j.table(part.Table)
			t.take(ctx, checkpoint, part)
			j.deliver(t)
			j.makeRoom()
		}
	})
}

// Conclude asks for a verdict on a table up to a checkpoint, without waiting for later rows.
func (j *Judge) Conclude(table cdc.TableName, checkpoint uint64) {
	j.enqueue(func(ctx context.Context) {
		t := j.table(table)
		t.conclude(ctx, checkpoint)
		j.deliver(t)
	})
}

// Drain waits until all that has been asked is done.
func (j *Judge) Drain(ctx context.Context) error {
	return j.await(ctx, func(context.Context) error { return nil })
}
