package worker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator/internal/mailbox"
	"github.com/weir/weir/lake"
	"github.com/weir/weir/lineage"
)

const (
	// answersFolder holds an answer to each request to compact and each order that is refused, until its asker fetches it.
	answersFolder = "answers"
	answerFormat  = 1
	// busyPoll is how often a request looks whether another job has finished with its table.
	busyPoll = 20 * time.Millisecond
)

type answer struct {
	Format  int    `json:"format"`
	Problem string `json:"problem,omitempty"`
}

func answerPath(pipeline, id string) string {
	return path.Join(lineage.Namespace, "pipelines", pipeline, answersFolder, id+".json")
}

// FetchAnswer reports whether a request has been answered, and with what problem, if any.
func FetchAnswer(in *lake.Lake, pipeline, id string) (served bool, problem string, err error) {
	content, err := in.Read(answerPath(pipeline, id))
	if errors.Is(err, fs.ErrNotExist) {
		return false, "", nil
	} else if err != nil {
		return false, "", err
	}
	var got answer
	if err := json.Unmarshal(content, &got); err != nil || got.Format != answerFormat {
		return false, "", fmt.Errorf("%s is no answer that this release of Weir knows", answerPath(pipeline, id))
	}
	return true, got.Problem, in.Remove(lake.File{Path: answerPath(pipeline, id)})
}

// serve takes a request if it is for the worker. It may be given one again and again until that is served.
func (c *committer) serve(letter mailbox.Letter) (taken bool) {
	switch u := c.upkeep; letter.Kind {
	case cdc.Publish:
		c.hurry(letter.Table)
		c.inbox.served[letter.ID] = true
	case cdc.Acknowledge, cdc.Silence:
		c.takeRemark(letter)
	case cdc.Replay:
		c.takeReplay(letter)
	case cdc.Compact:
		u.mu.Lock()
		defer u.mu.Unlock()
		if !u.taken[letter.ID] {
			u.asked, u.taken[letter.ID] = append(u.asked, letter), true
			u.agenda.wake()
		}
	default:
		if letter.Order == nil {
			return false
		}
		c.takeOrder(letter)
	}
	return true
}

// serveRequests goes ahead of the schedule and beyond the budget, since somebody is waiting.
func (u *upkeep) serveRequests(ctx context.Context) {
	for ctx.Err() == nil {
		u.mu.Lock()
		if len(u.asked) == 0 {
			u.mu.Unlock()
			return
		}
		letter := u.asked[0]
		u.asked = slices.Delete(u.asked, 0, 1)
		u.mu.Unlock()

		problem := u.runNow(ctx, job{compactTable, letter.Table}, func(*meter) error { return u.compactAll(ctx, letter.Table) })
		if ctx.Err() != nil || errors.Is(problem, lineage.ErrFenced) {
			return // It waits for the next owner.
		}
		err := u.answer(letter, problem)
		u.mu.Lock()
		if delete(u.taken, letter.ID); err == nil {
			u.served = append(u.served, letter.Request)
		}
		u.mu.Unlock()
		if err != nil {
			u.Logger.WarnContext(ctx, "a request to compact cannot be answered, and will be served again", "problem", err.Error())
		}
	}
}

func (w *Worker) answer(letter mailbox.Letter, problem error) error {
	given := answer{Format: answerFormat}
	if problem != nil {
		given.Problem = problem.Error()
	}
	content, err := json.Marshal(given)
	if err == nil {
		err = w.Lake.Post(answerPath(w.Pipeline, letter.ID), content)
	}
	if err != nil {
		return err
	}
	return mailbox.Open(w.Lake, w.Pipeline).Remove(letter.ID)
}

// runNow waits for the job's table if another job has it.
func (u *upkeep) runNow(ctx context.Context, j job, work func(*meter) error) error {
	for {
		if ran, err := u.run(ctx, j, work); ran {
			return err
		}
		if err := sleep(ctx, busyPoll); err != nil {
			return err
		}
	}
}

// runOnce serves the requests to compact that wait, and then does each other job once, at full speed.
func (u *upkeep) runOnce(ctx context.Context) error {
	c := u.committer
	if _, err := c.inbox.poll(ctx); err != nil {
		return err
	}
	u.serveRequests(ctx)
	var failure error
	do := func(j job) {
		err := u.runNow(ctx, j, func(used *meter) error { return u.perform(ctx, j, true, used) })
		if err != nil && !errors.Is(err, lake.ErrNoTable) {
			failure = cmp.Or(failure, fmt.Errorf("%s: %w", j.chore, err))
		}
	}
	if u.Maintenance.Enabled {
		// The journal's files go only after a checkpoint has said so.
		do(job{chore: expireJournal})
		if err := c.commitDecisions(ctx); err != nil {
			return err
		}
		for _, own := range []chore{expireJournal, mergeLog, sweepPipeline, findTables} {
			do(job{chore: own})
		}
		for _, table := range u.agenda.tables() {
			do(job{expireSnapshots, table})
			do(job{sweepTable, table})
			do(job{copyIndex, table})
		}
	}
	return cmp.Or(c.commitDecisions(ctx), ctx.Err(), failure)
}
