package follow

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/time/rate"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/mysql/internal/fetch"
)

const (
	// defaultRereadRate keeps work that nobody asked for from crowding out the application's.
	defaultRereadRate = 200_000
	// rewriteRate is for rows that come from the lake.
	rewriteRate = 500_000
	burstRows   = 10_000
	maxCopies   = 2

	firstRetryDelay = 100 * time.Millisecond
	maxRetryDelay   = time.Minute
	// A fault that may pass is reported only when it has lasted this many tries.
	quietFailures = 5
)

// read is a stale table's way back. Its exported fields are in the bookmark's progress.
type read struct {
	Cause string `json:"cause"`
	// Remedy is set while it is blocked.
	Remedy string `json:"remedy,omitempty"`
	// First says that the lake has never held the table's rows.
	First bool `json:"first,omitempty"`
	// A read above the budget waits for a Review, to be Approved or Rejected.
	Review   string `json:"review,omitempty"`
	Approved bool   `json:"approved,omitempty"`
	Rejected bool   `json:"rejected,omitempty"`

	// Began says that the sink has been given the schema.
	Began bool `json:"began,omitempty"`
	// Whole has it read in one chunk, so that all rows are of one moment.
	Whole bool `json:"whole,omitempty"`
	// Resumable says that the chunks that count, which are up to After, are of use in a later run.
	Resumable     bool      `json:"resumable,omitempty"`
	After         []string  `json:"after,omitempty"`
	Rows          int64     `json:"rows,omitempty"`
	EstimatedRows int64     `json:"estimated_rows,omitempty"`
	Copy          *lakeCopy `json:"copy,omitempty"`

	job       *job
	described bool
	// resting says that the job only waits to try again, and tried that one has failed in this run.
	resting, tried     bool
	failures, restarts int
	nextChunk          int
	arrived            map[int]fetch.Chunk
}

// busy reports whether the table is on its way back without anybody's help.
func (t *table) busy() bool {
	r := t.read
	return r != nil && r.Review == "" && !r.Rejected && (r.Remedy == "" || !r.tried)
}

// reads is the state of all reading.
type reads struct {
	// reading holds the tables that have a read, oldest first.
	reading []*table
	// unscheduled says that something has changed since schedule last ran.
	unscheduled bool
	busy        bool
	// surveyed says that the stream has passed all that the source held at the start.
	surveyed                           bool
	firstPace, rereadPace, rewritePace *rate.Limiter
}

func newReads(rowsPerSecond int) reads {
	r := reads{
		firstPace: rate.NewLimiter(rate.Inf, burstRows), rereadPace: rate.NewLimiter(defaultRereadRate, burstRows),
		rewritePace: rate.NewLimiter(rewriteRate, burstRows),
	}
	if rowsPerSecond > 0 {
		r.firstPace = rate.NewLimiter(rate.Limit(rowsPerSecond), min(rowsPerSecond, burstRows))
		r.rereadPace = r.firstPace
	}
	return r
}

// schedule starts the jobs that there is room for. MySQL is not read while the
// stream works off a backlog, in which the same table may go stale again.
func (f *follower) schedule() error {
	f.linkTables()
	f.unscheduled = false
	reading, copies := 0, 0
	for _, t := range f.reading {
		switch r := t.read; {
		case r.job == nil || r.resting:
		case r.Copy != nil:
			copies++
		default:
			reading++
		}
	}
	for _, t := range slices.Clone(f.reading) {
		switch r := t.read; {
		case r == nil || r.job != nil || r.Review != "" || r.Rejected:
		case r.Copy != nil:
			if copies++; copies <= maxCopies {
				f.launchCopy(t)
			}
		case f.Pool == nil:
			r.tried = true
			f.block(t, r.Cause, "archived binlogs cannot make up for that: leave it out of `tables`, or follow the server instead")
		case !f.surveyed || reading >= f.Pool.Readers:
		case !r.Began && !r.described:
			reading++
			f.launchDescribe(t)
		case f.waitsForAncestor(t):
		case !r.Approved && r.EstimatedRows > f.ReviewAboveRows:
			f.openReview(t)
		default:
			reading++
			if err := f.launchRead(t); err != nil {
				return err
			}
		}
	}
	if f.busy = slices.ContainsFunc(f.reading, (*table).busy); f.busy {
		f.reportedCaughtUp = false
	}
	return nil
}

// waitsForAncestor blocks a table for as long as not all cascades into it can be known.
func (f *follower) waitsForAncestor(t *table) bool {
	ancestor := f.unknownAncestor(t)
	if ancestor != nil && ancestor.read.Remedy != "" && ancestor.read.tried {
		t.read.tried = true
		f.block(t, fmt.Sprintf("cascades reach it through %s, whose definition cannot be read", ancestor.name), ancestor.read.Remedy)
	}
	return ancestor != nil
}

func (f *follower) openReview(t *table) {
	r := t.read
	digest := sha256.Sum256([]byte(t.name.String() + " " + f.bookmarkPosition().String()))
	r.Review, r.Remedy = fmt.Sprintf("%x", digest[:4]), ""
	f.block(t, fmt.Sprintf("%s, and reading its %s rows or so again is above reread.review_above_rows", r.Cause, humanize.Comma(r.EstimatedRows)),
		"when the server can bear it, run: weir review approve "+r.Review)
}

func (f *follower) block(t *table, cause, remedy string) {
	if t.read.Remedy == remedy {
		return
	}
	if t.read.Remedy = remedy; !t.Silent {
		f.decide(cdc.Decision{Kind: cdc.ReadBlocked, Table: t.name, Cause: cause, Remedy: remedy, Review: t.read.Review})
	}
}

// readFailed tries again after a while, for ever. The fault is reported once it has lasted.
func (f *follower) readFailed(t *table, err error) error {
	if errors.Is(err, fetch.ErrOtherServer) {
		return err
	}
	f.Logger.DebugContext(f.ctx, "reading failed", "table", t.name, "problem", err)
	if t.read.Copy != nil {
		f.stale(t, t.read.Cause)
		return nil
	}
	passing := fetch.Passing(err)
	if t.read.Began && (!passing || !t.read.Resumable) {
		f.stale(t, t.read.Cause)
	}
	f.describeAgain(t)
	r := t.read
	if r.failures++; r.failures >= quietFailures || !passing && r.failures > 1 {
		cause, remedy := err.Error(), ""
		if problem, ok := errors.AsType[*cdc.Problem](err); ok {
			cause, remedy = problem.Cause, problem.Remedy
		}
		if r.tried = true; t.Definition == nil {
			f.staleChildren(t, fmt.Sprintf("cascades reach it through %s, whose foreign keys are not known", t.name))
		}
		f.block(t, "it cannot be read: "+cause, cmp.Or(remedy, "Weir keeps trying; see the server's error log, or leave it out of `tables`"))
	}
	f.rest(t, r.failures)
	return nil
}

// rest has a read wait, for longer after more tries.
func (f *follower) rest(t *table, tries int) {
	delay := min(firstRetryDelay<<min(tries, 16), maxRetryDelay)
	f.launch(t, func(j *job) error {
		select {
		case <-j.ctx.Done():
		case <-time.After(delay):
			j.post(cdc.Position{}, func() error {
				f.stopJob(t)
				return nil
			})
		}
		return nil
	})
	t.read.resting = true
}
