package worker

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lineage"
)

const (
	maxDelay = 15 * time.Second
	// A run that is meant to end gives up after about six seconds of one outage.
	maxCatchUpRetries = 6
)

// backoff paces the retries of one outage, and reports it once.
type backoff struct {
	worker   *Worker
	retries  int
	reported string
}

func (w *Worker) newBackoff() *backoff { return &backoff{worker: w} }

// wait returns nil when it is time to try again after cause.
func (b *backoff) wait(ctx context.Context, cause error) error {
	w := b.worker
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if w.UntilCaughtUp && b.retries == maxCatchUpRetries {
		return cause
	}
	w.board.retrying(cause)
	if text := cause.Error(); text != b.reported && !w.UntilCaughtUp {
		b.reported = text
		w.Logger.WarnContext(ctx, "retrying until it works", "problem", text)
	}
	delay := min(w.pace.firstRetry<<min(b.retries, 16), maxDelay)
	b.retries++
	return sleep(ctx, delay+rand.N(delay/4))
}

// retry repeats an operation on the lake until it works or cannot.
func (w *Worker) retry(ctx context.Context, operation func() error) error {
	backoff, resume := w.newBackoff(), w.board.remember()
	for {
		err := operation()
		if err == nil && backoff.retries > 0 {
			w.Logger.InfoContext(ctx, "the lake works again")
			resume()
		}
		if err == nil || permanent(err) {
			return err
		}
		if err := backoff.wait(ctx, err); err != nil {
			return err
		}
	}
}

func permanent(err error) bool {
	problem, ok := errors.AsType[*cdc.Problem](err)
	return ok && problem.Permanent || errors.Is(err, lineage.ErrFenced) || errors.As(err, new(refusal))
}

func sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(duration):
		return nil
	}
}
