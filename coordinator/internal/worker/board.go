package worker

import (
	"context"
	"sync"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake"
	"github.com/weir/weir/lineage"
)

// board is where a worker's goroutines post its status.
type board struct {
	mu     sync.Mutex
	status Status
	reads  map[cdc.TableName]cdc.ReadProgress
}

func (b *board) read() Status {
	b.mu.Lock()
	defer b.mu.Unlock()
	status := b.status
	status.Tables = append([]TableStatus{}, status.Tables...)
	for i, table := range status.Tables {
		if progress, reading := b.reads[table.Name]; reading && table.reading {
			status.Tables[i].Read = &progress
		}
	}
	return status
}

func (b *board) setState(state State, problem error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.status.State, b.status.Problem = state, ""
	if problem != nil {
		b.status.Problem = problem.Error()
	}
}

// remember returns a function that ends an outage which begins after this call.
func (b *board) remember() (resume func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	state, problem := b.status.State, b.status.Problem
	return func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.status.State == Retrying {
			b.status.State, b.status.Problem = state, problem
		}
	}
}

func (b *board) retrying(problem error) {
	b.setState(Retrying, problem)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.status.Totals.Retries++
}

func (b *board) showHead(head *lineage.Checkpoint) {
	b.mu.Lock()
	defer b.mu.Unlock()
	s := &b.status
	s.Checkpoint, s.Epoch, s.CommittedAt, s.Version, s.OnTrial = head.Number, head.Owner.Epoch, head.Time, head.Version, head.Trial != nil
	s.Position, s.SourceTime, s.Outputs = head.Position.String(), head.Position.Time, outputStatuses(head)
	s.Derived, s.StateBytes = head.Derivation.Record.Tables, head.Derivation.State.Bytes()
	if s.PausedSince = (time.Time{}); head.Pause != nil {
		s.PausedSince = head.Pause.Since
	}
}

func (b *board) committed(head *lineage.Checkpoint) {
	b.showHead(head)
	b.mu.Lock()
	defer b.mu.Unlock()
	totals := &b.status.Totals
	totals.Checkpoints++
	for _, letters := range head.Letters {
		totals.DeadLetters += letters.Count
	}
	var events, stored []lake.Segment
	for table, change := range head.Changes {
		if stored = append(append(stored, change.Chunks...), change.Segments...); table.Namespace == lineage.Namespace {
			continue
		}
		for _, chunk := range change.Chunks {
			totals.SnapshotRows += chunk.Inserts
		}
		if !change.Derived {
			events = append(events, change.Segments...)
		}
	}
	for _, input := range head.Inputs {
		events, stored = append(events, input.Segments...), append(stored, input.Segments...)
	}
	for _, segment := range events {
		totals.Inserts += segment.Inserts
		totals.Updates += segment.Updates
		totals.Deletes += segment.Deletes
	}
	counted := map[lake.File]bool{}
	for _, segment := range stored {
		for _, file := range segment.Files() {
			if !counted[file] {
				counted[file], totals.StagedBytes = true, totals.StagedBytes+file.Size
			}
		}
	}
}

func (b *board) showTables(tables []TableStatus) {
	b.mu.Lock()
	defer b.mu.Unlock()
	reading := map[cdc.TableName]bool{}
	for _, table := range tables {
		reading[table.Name] = table.reading
	}
	for _, before := range b.status.Tables {
		if before.reading && !reading[before.Name] {
			delete(b.reads, before.Name)
		}
	}
	b.status.Tables = tables
}

func (b *board) showRead(table cdc.TableName, progress cdc.ReadProgress) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.reads == nil {
		b.reads = map[cdc.TableName]cdc.ReadProgress{}
	}
	b.reads[table] = progress
}

// Observe returns a pipeline's status from the lake alone.
func Observe(ctx context.Context, in *lake.Lake, pipeline string) (Status, error) {
	log, err := lineage.Open(ctx, in, pipeline)
	if err != nil {
		return Status{}, err
	}
	head := log.Head()
	schemas, err := lineage.NewJournal(log).Schemas(head)
	if err != nil {
		return Status{}, err
	}
	b := board{status: Status{Name: pipeline, State: Stopped, Version: head.Version, Tables: newTables(schemas, head.Tables).statuses()}}
	if b.showHead(head); head.Split.Running() > 1 {
		b.showSplit(head.Split, false)
	}
	incidents, err := log.Incidents()
	if err != nil {
		return Status{}, err
	}
	if b.showIncidents(incidents); head.Number > 0 {
		present, err := head.OwnerRuns(in)
		if err != nil {
			return Status{}, err
		}
		if b.status.Owned = present; head.Pause != nil {
			b.setState(Paused, pauseProblem(head.Pause))
		} else if present {
			b.setState(Running, nil)
		}
	}
	return b.read(), nil
}
