package lineage

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake"
)

// Namespace holds Weir's own tables.
const Namespace = "weir"

// pageCheckpoints are read at a time, and the rest of the segment that they end in.
const pageCheckpoints = 256

// ErrFenced says that another worker has appended to the log. The caller's
// checkpoint is not in it and never will be.
var ErrFenced = errors.New("another worker has taken over the pipeline")

// Log is a pipeline's log as last seen. It is for one goroutine.
type Log struct {
	lake   *lake.Lake
	name   cdc.TableName
	ledger *lake.Ledger
	head   *Checkpoint
	// inDoubt says that the last append failed, and so may have happened.
	inDoubt bool
}

// Open reads the head of the log of a pipeline, or of a [TaskName]. It may not exist yet.
func Open(ctx context.Context, in *lake.Lake, pipeline string) (*Log, error) {
	return open(ctx, in, LogTable(pipeline))
}

func open(ctx context.Context, in *lake.Lake, name cdc.TableName) (*Log, error) {
	g := &Log{lake: in, name: name}
	var err error
	if g.ledger, err = in.Ledger(ctx, g.name); err != nil {
		return nil, err
	}
	g.head = &Checkpoint{}
	if last := g.ledger.Last(); last > 0 {
		entries, err := g.readPage(ctx, last, last)
		if err != nil {
			return nil, err
		}
		if g.head, err = unseal(entries[0]); err != nil {
			return nil, err
		}
	}
	return g, nil
}

// ID tells this log from any other, once it has a checkpoint.
func (g *Log) ID() string { return g.ledger.ID() }

// Head returns the last checkpoint, which has the number 0 in an empty log.
// It must not be changed.
func (g *Log) Head() *Checkpoint { return g.head }

// Append commits the checkpoint that follows the head, if no other has. It sets
// the checkpoint's Previous and Hash. After an error other than ErrFenced the
// outcome is unknown, and the only way on is to append the same checkpoint again.
func (g *Log) Append(ctx context.Context, next *Checkpoint) error {
	if next.Number != g.head.Number+1 || next.Owner.Epoch < g.head.Owner.Epoch {
		return fmt.Errorf("checkpoint %d of epoch %d cannot follow %d of epoch %d", next.Number, next.Owner.Epoch, g.head.Number, g.head.Owner.Epoch)
	}
	next.Previous = g.head.Hash
	entry, err := seal(next)
	if err != nil {
		return err
	}
	if err = g.tryAppend(ctx, entry); errors.Is(err, lake.ErrConflict) || errors.Is(err, lake.ErrDamaged) {
		// The table has moved on, perhaps so far that the version at hand has expired.
		// Maintenance moves it too, so only a checkpoint is a fence.
		err = g.tryAppend(ctx, entry)
	}
	if err != nil {
		return err
	}
	next.Hash, g.head = entry.Hash, next
	return nil
}

func (g *Log) tryAppend(ctx context.Context, entry lake.Entry) error {
	if g.inDoubt {
		if landed, err := g.lookFor(ctx, entry); err != nil || landed {
			return err
		}
	}
	g.inDoubt = true
	appended, err := g.ledger.Append(ctx, entry)
	if err == nil {
		g.ledger, g.inDoubt = appended, false
	}
	return err
}

// lookFor reloads the log. Without an error, either entry is in it or its place is free.
func (g *Log) lookFor(ctx context.Context, entry lake.Entry) (landed bool, err error) {
	current, err := g.lake.Ledger(ctx, g.name)
	if err != nil {
		return false, err
	}
	if g.head.Number > 0 && (current.ID() != g.ledger.ID() || current.Last() < g.head.Number) {
		return false, &cdc.Problem{Cause: fmt.Sprintf("the log %s was dropped or rolled back while the pipeline ran", g.name), Remedy: "start Weir again", Permanent: true, Err: ErrFenced}
	}
	if current.Last() < entry.Number {
		g.ledger = current
		return false, nil
	}
	found, err := current.Read(ctx, entry.Number, entry.Number)
	if err != nil {
		return false, err
	}
	if len(found) != 1 || found[0].Hash != entry.Hash {
		return false, ErrFenced
	}
	// If others have appended since, the next append must meet them.
	g.ledger, g.inDoubt = current, current.Last() > entry.Number
	return true, nil
}

// From yields the checkpoints from first to the head, and fails where the chain is broken.
func (g *Log) From(ctx context.Context, first uint64) iter.Seq2[*Checkpoint, error] {
	return func(yield func(*Checkpoint, error) bool) {
		var previous *Checkpoint
		for number := max(first, 1); number <= g.head.Number; {
			for checkpoint, err := range g.page(ctx, number) {
				if err == nil && previous != nil && checkpoint.Previous != previous.Hash {
					err = broken(previous.Number, "is not the one that its successor names")
				}
				if err != nil {
					yield(nil, err)
					return
				}
				if !yield(checkpoint, nil) {
					return
				}
				previous, number = checkpoint, number+1
			}
		}
	}
}

// page yields at least one checkpoint from first on. It parses only those that are asked for.
func (g *Log) page(ctx context.Context, first uint64) iter.Seq2[*Checkpoint, error] {
	return func(yield func(*Checkpoint, error) bool) {
		if first == g.head.Number {
			yield(g.head, nil)
			return
		}
		entries, err := g.readPage(ctx, first, g.head.Number-1)
		if err != nil {
			yield(nil, err)
		}
		for _, entry := range entries {
			if !yield(unseal(entry)) {
				return
			}
		}
	}
}

func (g *Log) readPage(ctx context.Context, first, last uint64) (entries []lake.Entry, err error) {
	if err := g.read(ctx, func(ledger *lake.Ledger) (err error) {
		entries, err = ledger.ReadSome(ctx, first, last, pageCheckpoints)
		return err
	}); err != nil {
		return nil, err
	}
	for i := range max(len(entries), 1) {
		if number := first + uint64(i); i >= len(entries) || entries[i].Number != number {
			return nil, broken(number, "is missing")
		}
	}
	return entries, nil
}

// read goes on to the current version if the one at hand has expired. Every later one has the same rows.
func (g *Log) read(ctx context.Context, from func(*lake.Ledger) error) error {
	const attempts = 3
	err := from(g.ledger)
	for attempt := 1; attempt < attempts && errors.Is(err, lake.ErrDamaged); attempt++ {
		var current *lake.Ledger
		if current, err = g.lake.Ledger(ctx, g.name); err == nil {
			err = from(current)
		}
	}
	return err
}
