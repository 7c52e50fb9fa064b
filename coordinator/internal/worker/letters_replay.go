package worker

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/transform"
	"github.com/weir/weir/coordinator/internal/letters"
	"github.com/weir/weir/coordinator/internal/mailbox"
	"github.com/weir/weir/lineage"
)

// errStaleReplay voids rows whose letters nobody would settle.
var errStaleReplay = errors.New("the source took up a replay of an earlier session")

// desk is where a session's replay of dead letters meets its sink.
//
// One replay runs at a time, and starts from the letters that are open at the log's head. Each round's
// outcomes are in the cut that has its rows. So whenever a session ends, the next finds the rest.
type desk struct {
	// busy says that a replay runs or waits.
	busy    atomic.Bool
	pending atomic.Pointer[pendingRound]

	// These belong to the committer's goroutine.
	running bool
	jobs    sync.WaitGroup
}

type pendingRound struct {
	*letters.Round
	replay *letters.Replay
	// cut is closed once the committer has been given its cut.
	cut chan struct{}
}

// takeReplay queues a request. It may be given one again and again.
func (c *committer) takeReplay(letter mailbox.Letter) {
	same := func(r lineage.Request) bool { return r.ID == letter.ID }
	if _, done := c.register.Served[letter.ID]; done {
		c.inbox.served[letter.ID] = true
	} else if !slices.ContainsFunc(c.remarks, same) && !slices.ContainsFunc(c.replays, func(l mailbox.Letter) bool { return same(l.Request) }) {
		c.replays = append(c.replays, letter)
	}
}

// tendReplays starts the next replay, once the end of the last is in the log.
func (s *session) tendReplays() {
	ctx, c, d := s.replaying, s.committer, &s.sink.desk
	if d.busy.Store(len(c.replays) > 0); d.running || len(c.replays) == 0 || len(c.remarks) > 0 {
		return
	}
	letter, before := c.replays[0], lineage.Settlement{Request: c.replays[0].ID}
	if c.settlement != nil && c.settlement.Request == letter.ID {
		before = *c.settlement
	}
	replay, book, source := &letters.Replay{Look: s.sink.look, Stream: s.worker.Steps.Stream, Several: s.worker.Steps.Several, By: letter.By}, c.openBook(), s.worker.Source
	d.running = true
	d.jobs.Go(func() {
		defer replay.Close()
		err := replay.Begin(ctx, book, letter.Order.Letters, before)
		if err == nil {
			err = s.sink.runRounds(ctx, replay, source)
		}
		if ctx.Err() != nil || errors.Is(err, errSessionOver) {
			return
		}
		// It fails only at the session's end, and then the next takes the request again.
		_ = s.sink.ask(ctx, func(*committer) error {
			s.endReplay(ctx, letter, replay.Settlement(), err)
			return nil
		})
	})
}

func (s *session) endReplay(ctx context.Context, letter mailbox.Letter, settlement lineage.Settlement, problem error) {
	c := s.committer
	c.replays, s.sink.desk.running = c.replays[1:], false
	if problem == nil {
		c.settlement, c.remarks = &settlement, append(c.remarks, letter.Request)
		c.decide(cdc.Decision{Kind: cdc.LettersSettled, Cause: askedBy(letter, "replayed dead letters") + ": " + describeSettlement(settlement)})
	} else {
		c.settlement = nil
		s.worker.Logger.WarnContext(ctx, "a replay of dead letters has stopped", "problem", errors.Join(problem, s.worker.answer(letter, problem)).Error())
	}
	s.sink.desk.busy.Store(len(c.replays) > 0)
	s.sink.keepNextCut.Store(true)
	s.sink.askForCut()
}

func (s *sink) runRounds(ctx context.Context, replay *letters.Replay, source cdc.Source) error {
	for {
		round, err := replay.Next(ctx)
		if err != nil || round == nil {
			return err
		}
		pending := &pendingRound{round, replay, make(chan struct{})}
		if s.desk.pending.Store(pending); round.Request != nil {
			source.Request(*round.Request)
		}
		s.askForCut()
		select {
		case <-pending.cut:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (s *sink) look(ctx context.Context) (letters.View, error) {
	found := make(chan letters.View, 1)
	err := s.ask(ctx, func(c *committer) error {
		defer c.worker.takeTurn()()
		rebuild, err := transform.NewRebuild(c.worker.Steps, c.bookmark.Steps)
		if err != nil {
			return err
		}
		view := letters.View{Log: c.log.Copy(), Tables: map[cdc.TableName]transform.Table{}}
		for _, table := range rebuild.Tables() {
			view.Tables[table.Name] = table
		}
		found <- view
		return nil
	})
	if err != nil {
		return letters.View{}, err
	}
	return <-found, nil
}

// relabel is given each batch of changes.
func (d *desk) relabel(batch *cdc.Batch) *cdc.Batch {
	if round := d.pending.Load(); round != nil && batch.Table == cdc.DeadLetterTable() {
		return round.Relabel(batch)
	}
	return batch
}

// settleRound adds the outcomes of a round to the cut that serves it. It returns nil for any other cut.
func (s *sink) settleRound(ctx context.Context, cut cdc.Cut) (_ *pendingRound, _ settling, err error) {
	round := s.desk.pending.Load()
	if round == nil || round.Request != nil && !slices.Contains(cut.Served, round.Request.ID) {
		round = nil
	}
	if round == nil && len(cut.Replayed) > 0 || round != nil && len(cut.Replayed) > round.Len() {
		return nil, settling{}, errStaleReplay
	}
	if round == nil {
		return nil, settling{}, nil
	}
	s.desk.pending.Store(nil)
	end := round.End(cut.Replayed)
	if len(end.Outcomes) > 0 {
		err = s.Append(ctx, cdc.DeadLetters(end.Outcomes))
	}
	return round, settling{end.Settled, repeated{end.Records, end.Remade}, end.Repeats, new(round.replay.Settlement())}, err
}
