package worker

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/cdc"
)

func (s *sink) Cut(ctx context.Context, cut cdc.Cut) error {
	if s.active.Store(true); !s.connected.Swap(true) {
		s.worker.board.setState(Running, nil)
	}
	if s.outgrown {
		s.reached = cmp.Or(s.reached, &cut.Bookmark)
		return errOutgrown
	}
	round, settled, err := s.settleRound(ctx, cut)
	if err != nil {
		return err
	}
	derives, err := s.deriver.cut(ctx, &cut)
	if err != nil {
		return err
	}
	cut.CaughtUp = cut.CaughtUp && !s.desk.busy.Load()
	last := s.stopping.Load() || cut.CaughtUp && s.worker.UntilCaughtUp
	s.filtered += cut.Filtered
	keep := s.keepNextCut.Swap(false) || derives || round != nil || s.worthKeeping(cut, last) || cut.Committed != nil && s.receipts.full()
	s.receipts.expect(cut.Committed, keep)
	if keep {
		next := stretch{Cut: cut, fromSource: true, decisions: s.decisions, segments: s.segments, settling: settled}
		next.Filtered = s.filtered
		for _, receipt := range cut.Chunks {
			chunk, ok := receipt.(*staged)
			if !ok {
				return fmt.Errorf("a cut lists a %T, which is not a chunk of this sink", receipt)
			}
			next.chunks = append(next.chunks, chunk)
		}
		if err := s.deriver.seal(ctx, &next); err != nil {
			return err
		}
		select {
		case s.cuts <- next:
		case <-ctx.Done():
			return ctx.Err()
		case <-s.over:
			return errSessionOver
		}
		if s.checkpoint.Add(1); round != nil {
			close(round.cut)
		}
		s.kept, s.keptAt, s.decisions, s.segments, s.openBytes, s.filtered = cut.Bookmark, time.Now(), nil, nil, 0, 0
	}
	if s.caughtUp = cut.CaughtUp; last {
		if cut.Committed != nil {
			s.awaitLogged()
		}
		return errSessionOver
	}
	return nil
}

// awaitLogged lets a source hear of its last cut before it closes its connections.
func (s *sink) awaitLogged() {
	logged := make(chan struct{})
	s.receipts.expect(func() { close(logged) }, false)
	select {
	case <-logged:
	case <-s.over:
	}
}

// worthKeeping lets a position that only passed over other tables' events wait:
// for the lease's renewal, unless the source may soon purge the one in the log,
// and for a short while if it has new GTIDs, which somebody may be waiting to see.
func (s *sink) worthKeeping(cut cdc.Cut, last bool) bool {
	now, before := cut.Bookmark, s.kept
	rested := time.Since(s.keptAt) >= max(s.worker.pace.idleCut, s.worker.CommitInterval)
	return len(s.segments)+len(cut.Chunks)+len(s.decisions)+len(cut.Served)+len(cut.Covered) > 0 ||
		!bytes.Equal(now.State, before.State) || !bytes.Equal(now.Progress, before.Progress) || !bytes.Equal(now.Steps, before.Steps) || anyInput(cut.Inputs) ||
		now.Position.File != before.Position.File || (last || cut.Committed != nil) && now.Position.String() != before.Position.String() ||
		rested && now.Position.GTIDs != before.Position.GTIDs
}

// claim waits until a cut's batches are stored, and reports whether all were.
// From then on a checkpoint may name them, so they are never discarded.
func (s *sink) claim(cut stretch) bool {
	items := slices.Concat(cut.chunks, cut.segments)
	for _, item := range items {
		if <-item.done; item.err != nil {
			return false
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if slices.ContainsFunc(items, func(item *staged) bool { return item.discarded }) {
		s.failed = errors.New("a cut lists a chunk of a read that had ended")
		s.abort(s.failed)
		return false
	}
	for _, item := range items {
		delete(s.uncommitted, item)
	}
	return true
}
