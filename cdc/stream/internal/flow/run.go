package flow

import (
	"context"
	"errors"
	"strconv"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/stream/internal/doc"
	"github.com/weir/weir/cdc/stream/internal/record"
)

// run is one call of Run. Only due is for more than one goroutine.
type run struct {
	*source
	sink    cdc.Sink
	screen  cdc.Screen
	session record.Session
	due     atomic.Bool

	router
	incidents []*incident
	// tableless says that there has been a dead letter whose table did not exist, or was not known.
	tableless bool
	// state is the last encoding of all these, unless it is nil.
	state []byte

	// These have gathered since the last flush.
	bytes            int
	letters, deletes []cdc.DeadLetter
	decisions        []cdc.Decision
	filtered         int64
	latest           time.Time

	// point is the cut that would close all that has been delivered.
	point cdc.Cut

	positions      positions
	row, key, were doc.Doc
	// keyed and wereKeyed are room for rows whose key has moved.
	keyed, wereKeyed doc.Doc
}

func (r *run) watchDue(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-r.sink.Due():
			r.due.Store(true)
			r.nudge()
		}
	}
}

func (r *run) loop(ctx context.Context) error {
	if err := r.cut(ctx); err != nil {
		return err
	}
	for {
		for _, request := range r.takeRequests() {
			if err := r.serve(ctx, request); err != nil {
				return err
			}
		}
		records, err := r.session.Next(ctx, r.wake)
		if err != nil {
			// What came before a lasting failure would otherwise never be committed.
			if ctx.Err() == nil && r.bytes > 0 {
				_ = r.cut(ctx) // The reader's error is the one to act on.
			}
			return err
		}
		for i := range records {
			if err := r.take(ctx, &records[i]); err != nil {
				return err
			}
		}
		if mark := r.session.Mark(); r.due.Load() || mark.Hurry || mark.CaughtUp != r.point.CaughtUp {
			err = r.cut(ctx)
		} else if r.bytes >= r.flushBytes {
			err = r.flush(ctx)
		}
		if err != nil {
			return err
		}
	}
}

// rowBytes is what a row takes beside its values, for its origin.
const rowBytes = 64

func (r *run) take(ctx context.Context, rec *record.Record) error {
	if r.bytes += len(rec.Value) + len(rec.Key) + rowBytes; rec.Time.After(r.latest) {
		r.latest = rec.Time
	}
	origin := cdc.Origin{Rows: 1, Position: r.positions.of(rec), UnixMicros: rec.Time.UnixMicro()}
	changes, failed, err := r.decode(ctx, rec)
	switch {
	case err != nil:
		return err
	case failed != nil:
		r.bury(rec, nil, 0, origin, failed)
	case len(changes) == 0:
		r.filtered++
	}
	for part := range changes {
		item := item{Change: &changes[part], stream: rec.Stream, origin: origin}
		if !item.Time.IsZero() {
			item.origin.UnixMicros = item.Time.UnixMicro()
		}
		applied, failed, err := r.apply(ctx, &item)
		switch {
		case err != nil:
			return err
		case failed != nil:
			r.bury(rec, &item, part, item.origin, failed)
			r.quarantine(&item, failed)
		case !applied:
			r.filtered++
		}
	}
	return nil
}

// The waits between tries while a decoder is out.
const (
	firstWait = 50 * time.Millisecond
	lastWait  = 10 * time.Second
)

// decode waits out an outage, and meanwhile answers the sink with the last point.
func (r *run) decode(ctx context.Context, rec *record.Record) ([]doc.Change, *failure, error) {
	if rec.Fault != "" {
		return nil, &failure{stage: stageRead, reason: rec.Fault}, nil
	}
	for wait := firstWait; ; wait = min(2*wait, lastWait) {
		changes, err := r.decoder.Decode(ctx, rec)
		if err == nil {
			return changes, nil, nil
		}
		if bad, ok := errors.AsType[*doc.Bad](err); ok {
			return nil, &failure{stage: stageDecode, column: bad.Path, reason: bad.Reason}, nil
		}
		if problem, ok := errors.AsType[*cdc.Problem](err); ok && problem.Permanent || ctx.Err() != nil {
			return nil, nil, err
		}
		r.logger.WarnContext(ctx, "a record waits to be decoded", "stream", rec.Stream, "error", err, "retry_in", wait)
		if err := r.pause(ctx, wait); err != nil {
			return nil, nil, err
		}
	}
}

func (r *run) pause(ctx context.Context, wait time.Duration) error {
	for over := time.After(wait); ; {
		if r.due.Swap(false) {
			if err := r.cutAtPoint(ctx); err != nil {
				return err
			}
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-over:
			return nil
		case <-r.wake:
		}
	}
}

// positions spells those of records, many to an allocation.
type positions struct{ block []byte }

func (p *positions) of(rec *record.Record) string {
	const blockBytes, numberBytes = 32 << 10, 34
	if most := len(rec.Stream) + numberBytes; cap(p.block)-len(p.block) < most {
		p.block = make([]byte, 0, max(blockBytes, most))
	}
	start := len(p.block)
	p.block = strconv.AppendInt(append(append(p.block, rec.Stream...), '/'), int64(rec.Partition), 10)
	p.block = strconv.AppendInt(append(p.block, '@'), rec.Offset, 10)
	return unsafe.String(&p.block[start], len(p.block)-start)
}
