// Package follow turns a binlog into tables' changes. It keeps each table's
// definition as of the event at hand, and has a table, or some of its rows, read
// again where the binlog does not tell the truth.
//
// One goroutine owns all state. Reading happens in jobs, which report by mail: a
// letter names a mark in the binlog, and is opened at the first transaction
// boundary at or past it. So a definition, or a chunk, takes effect only when the
// stream has seen everything that could contradict it.
package follow

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	protocol "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/mysql/internal/binlog"
	"github.com/weir/weir/cdc/mysql/internal/fetch"
	"github.com/weir/weir/cdc/mysql/internal/gtid"
	"github.com/weir/weir/cdc/mysql/internal/server"
)

// Config is what one run needs.
type Config struct {
	Follows         func(cdc.TableName) bool
	FollowsDatabase func(string) bool
	// Patterns changes whenever Follows does.
	Patterns string
	Requests *Requests
	// Pool is nil for archived binlogs, whose tables cannot be read.
	Pool *fetch.Pool
	// RowsPerSecond limits first reads and re-reads; 0 means the defaults.
	RowsPerSecond int
	// ReviewAboveRows is the size above which a re-read waits for a person.
	ReviewAboveRows int64
	Logger          *slog.Logger
}

// Start is how a run takes up the binlog.
type Start struct {
	// Position is where the feed begins.
	Position cdc.Position
	// Repositioned says why Position is not the bookmark's, or not on its server.
	Repositioned string
	// Gap says that changes between the bookmark and Position are lost.
	Gap bool
	// NoSnapshot says that a new pipeline's tables start empty.
	NoSnapshot bool
}

type follower struct {
	Config
	ctx      context.Context //nolint:containedctx // A follower lasts for one call.
	sink     cdc.Sink
	lookback cdc.Lookback
	door     cdc.Door
	start    Start
	jobs     sync.WaitGroup
	mail     mailbox

	catalog
	reads
	stretch
	decoder binlog.Decoder
	maps    map[uint64]*mapped
	txn     transaction
	// prepared holds the work of XA transactions that wait for their outcome.
	prepared map[string]*heldEvents

	// position, gtids and at are those of the last transaction boundary.
	position cdc.Position
	gtids    *gtid.Set
	at       binlog.Mark
	// resumedAt is the mark of start.Position, which a dump by GTID begins before.
	resumedAt binlog.Mark
	// assumedUntil, if set, is where the definitions of a start without a snapshot were read.
	assumedUntil *gtid.Set
}

// Run follows a feed until ctx ends or something fails.
func Run(ctx context.Context, config Config, from cdc.Bookmark, start Start, feed binlog.Feed, sink cdc.Sink) error {
	ctx, cancel := context.WithCancel(ctx)
	f := newFollower(ctx, config, start, sink)
	defer f.jobs.Wait()
	defer cancel()
	if err := f.restore(from); err != nil {
		return err
	}
	if f.Pool != nil {
		if err := f.beginDiscovery(); err != nil {
			return err
		}
	}
	pump := binlog.NewPump()
	defer feed.Interrupt()
	f.jobs.Go(func() { pump.Run(ctx, feed) })
	return f.follow(pump)
}

func newFollower(ctx context.Context, config Config, start Start, sink cdc.Sink) *follower {
	f := &follower{
		Config: config, ctx: ctx, sink: sink, start: start, position: start.Position,
		mail: newMailbox(), catalog: newCatalog(), reads: newReads(config.RowsPerSecond), maps: map[uint64]*mapped{},
		resumedAt: binlog.MarkOf(start.Position.File, start.Position.Offset),
	}
	f.lookback, _ = sink.(cdc.Lookback)
	f.door, _ = sink.(cdc.Door)
	if !f.position.ByGTID || f.Pool == nil {
		f.at = f.resumedAt
	}
	if f.Pool != nil && !f.position.ByGTID && f.position.Offset > 1<<32-1 {
		f.decoder.SkipTo = f.at
	}
	return f
}

func (f *follower) follow(pump *binlog.Pump) error {
	visit := f.visit
	for {
		var block binlog.Block
		select {
		case <-f.ctx.Done():
			return f.ctx.Err()
		case block = <-pump.Blocks:
		case <-f.sink.Due():
			f.wantCut()
		case <-f.mail.arrived:
		case <-f.Requests.arrived:
		}
		// A letter that was posted under a lock must be seen before any event that followed the lock.
		f.mail.collect()
		f.requests = append(f.requests, f.Requests.take()...)
		if !f.txn.open {
			if err := f.atBoundary(); err != nil {
				return err
			}
		}
		err := f.decoder.Decode(block.Events, visit)
		if err == nil {
			err = block.Err
		}
		if err != nil {
			return f.fail(err, block.Err)
		}
		if block.Events != nil {
			pump.Recycle(block)
		}
	}
}

// fail keeps the whole transactions before a fault of the binlog itself.
func (f *follower) fail(err, ofFeed error) error {
	damaged := errors.Is(err, binlog.ErrCorrupt)
	if (damaged || errors.Is(err, ofFeed) && f.Pool == nil) && f.connected && !f.txn.delivered {
		if cutErr := f.cut(); cutErr != nil && f.ctx.Err() != nil {
			return cutErr
		}
	}
	place := fmt.Sprintf("%s:%d", f.position.File, f.position.Offset)
	switch {
	case damaged && f.Pool == nil:
		return &cdc.Problem{Cause: fmt.Sprintf("%v, after %s", err, place), Remedy: "replace the file with a whole copy", Permanent: true, Err: err}
	case damaged, server.Code(err) == protocol.ER_MASTER_FATAL_ERROR_READING_BINLOG:
		return &cdc.Problem{
			Cause:  fmt.Sprintf("%v, after %s", err, place),
			Remedy: "if it persists, fail over to a server with a sound copy, or " + Abandon(place), Permanent: damaged, Err: &ImpasseError{place},
		}
	}
	return err
}

// ImpasseError says that a server's binlog cannot be read past a place.
type ImpasseError struct{ Place string }

func (e *ImpasseError) Error() string { return "the binlog cannot be read after " + e.Place }

// Abandon is the remedy of last resort for a position that cannot be gone on from.
func Abandon(position string) string {
	return fmt.Sprintf("add `abandon_position: \"%s\"` to the source, and every table is read again", position)
}

// atBoundary does all that waits for the end of a transaction.
func (f *follower) atBoundary() error {
	if !f.connected {
		return nil
	}
	if err := f.openMail(); err != nil {
		return err
	}
	if len(f.requests) > 0 {
		f.serveRequests()
	}
	for f.unscheduled {
		if err := f.schedule(); err != nil {
			return err
		}
	}
	if !f.reportedCaughtUp && f.surveyed && !f.busy {
		f.wantCut()
	}
	if f.cutBy.IsZero() {
		return nil
	}
	return f.cutWhenLevel()
}

func (f *follower) decide(decision cdc.Decision) {
	if f.txn.open {
		decision.Position = f.txn.position
	}
	f.sink.Decide(decision)
}

func (f *follower) bookmarkPosition() cdc.Position {
	position := f.position
	if position.GTIDs = ""; position.ByGTID {
		position.GTIDs = f.gtids.String()
	}
	if f.txn.committedMicros != 0 {
		position.Time = time.UnixMicro(f.txn.committedMicros).UTC()
	}
	return position
}
