// Package worker runs one pipeline: it takes over the pipeline's log, and then
// reads, stages, commits and publishes until it is stopped or fenced.
//
// Work happens in sessions. A session runs the source from the log's head, with
// three stages that overlap: the source's goroutine decodes, a few others stage,
// and one commits and publishes. A session that fails is simply dropped, and the
// next starts from the head, which is also all that recovery from a crash does.
package worker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"path"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/stateful"
	"github.com/weir/weir/cdc/transform"
	"github.com/weir/weir/coordinator/internal/judge"
	"github.com/weir/weir/lake"
	"github.com/weir/weir/lineage"
)

// maxCatchUpRounds bounds the sessions that one catch-up spends on tables whose publishing failed.
const maxCatchUpRounds = 4

const maxNotes = 1024

const checkpointsPerFolder = 1000

var errStoppedEarly = errors.New("stopped before it had caught up; run it again to carry on")

// Config is what a worker needs.
type Config struct {
	Pipeline string
	// Task is which of a split pipeline's tasks this is. Task 0 has the pipeline's own log.
	Task int
	// Version names Spec, which holds no secret.
	Version string
	Spec    json.RawMessage
	// File tells the configuration file that they are from, from others. Without one, they are only for a new log.
	File string
	// SentBy is who sent them to the API, if anybody did, and Message is why.
	SentBy, Message string
	// CheckFile, if set, may refuse them before they follow another version.
	CheckFile func(ctx context.Context, head *lineage.Checkpoint) error
	// Build returns the logic of another version, which the log says should run. It may be nil.
	Build func(spec json.RawMessage, sent bool) (Logic, error)
	// MayFollow says why one version cannot follow another, if it cannot. It may be nil.
	MayFollow func(running, next json.RawMessage) error
	// Seek returns a bookmark as an order to seek moves it, and says what that skips and repeats. It may be nil.
	Seek func(from cdc.Bookmark, order json.RawMessage) (cdc.Bookmark, string, error)

	Cluster, Node string
	Assignment    uint64
	// Succeeds has the clusters that an operator has declared lost.
	Succeeds []string

	CommitInterval time.Duration
	// TakeoverAfter is this worker's lease: how long others wait on a still log.
	TakeoverAfter time.Duration
	UntilCaughtUp bool
	Maintenance   Maintenance
	// Settings may be nil. It is called from several goroutines.
	Settings func(cdc.TableName) TableSettings
	// TakeOver is the operator's word that the owner is to be fenced.
	TakeOver bool

	Lake  *lake.Lake
	Index *lake.Index
	// Source is nil for a stand-in, which serves the requests that need none, and ends.
	// If it has no Index, it serves only those to compact, and does all maintenance once.
	Source cdc.Source
	// Steps are those that Source applies.
	Steps   transform.Program
	Derives []stateful.Derive
	Breaker Breaker
	// Tasks is how many are to share Source's partitions.
	Tasks int
	// Rules is that of the version's [Logic].
	Rules  string
	Logger *slog.Logger
	// Scratch is a folder for what does not fit in memory. The default is the temporary one.
	Scratch string
	// Outputs may be nil, which leaves the log's as they are.
	Outputs Outputs
	// Committed, if set, is called after each checkpoint, and does not block.
	Committed func(News)
	// CaughtUp, if set, is called before a run ends by itself. It reports whether it has left an order, for which the run goes on.
	CaughtUp func(context.Context) (ordered bool)
}

// Worker runs one pipeline, once.
type Worker struct {
	Config
	// pipeline is the name that tables know it by. Pipeline becomes the task's, which its log and folder go by.
	pipeline string
	board    board
	pace     pace
	notes    chan cdc.Decision
	// turn is held to use the log, the index or a table's head.
	turn sync.Mutex
	// nextCheckpoint is that of the latest session's sink.
	nextCheckpoint atomic.Pointer[atomic.Uint64]
	judge          atomic.Pointer[judge.Judge]
}

// NextCheckpoint returns the number of the checkpoint that takes what the source delivers now. Only a running source may call it.
func (w *Worker) NextCheckpoint() uint64 { return w.nextCheckpoint.Load().Load() }

// pace holds the delays that are not configured.
type pace struct {
	firstRetry, firstPause time.Duration
	mailbox                time.Duration
	// idleCut is the least time between checkpoints that only move the position.
	idleCut time.Duration
	// leastPatience is the least time that the judge gets for a verdict that is due.
	leastPatience time.Duration
	// settle and idle are those of maintenance's rhythms.
	settle, idle time.Duration
}

// New returns a worker that has not started.
func New(config Config) *Worker {
	w := &Worker{Config: config, pace: pace{firstRetry: 100 * time.Millisecond, firstPause: 500 * time.Millisecond, mailbox: time.Second, idleCut: 10 * time.Second, leastPatience: 2 * time.Second}}
	w.pace.settle, w.pace.idle = config.Maintenance.delays()
	w.pipeline, w.Pipeline = config.Pipeline, lineage.TaskName(config.Pipeline, config.Task)
	w.notes = make(chan cdc.Decision, maxNotes)
	w.board.status = Status{Name: config.Pipeline, Task: config.Task, State: Starting, Version: config.Version}
	return w
}

// pollEvery stretches a wait between looks at the warehouse where each look is paid for.
func (w *Worker) pollEvery(onDisk time.Duration) time.Duration {
	if w.Lake.Local() {
		return onDisk
	}
	return max(onDisk, w.CommitInterval)
}

// Status is safe to call at any time.
func (w *Worker) Status() Status { return w.board.read() }

// Note has a decision that changes nothing logged with a coming checkpoint. It does not
// block: past maxNotes that wait, as in a long outage, the decision reaches only the logger.
func (w *Worker) Note(decision cdc.Decision) {
	select {
	case w.notes <- decision:
	default:
		logDecision(context.Background(), w.Logger, decision)
	}
}

// Run retries outages until ctx ends, and then commits what it has read.
func (w *Worker) Run(ctx context.Context) error {
	err := w.run(ctx)
	if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		if err = nil; w.UntilCaughtUp {
			err = errStoppedEarly
		}
	}
	if errors.Is(err, lineage.ErrFenced) {
		if _, explained := errors.AsType[*cdc.Problem](err); !explained {
			err = &cdc.Problem{Cause: "another node has taken over, so this one has stopped", Remedy: "nothing is lost; start it again to have it stand by", Permanent: true, Err: err}
		}
	}
	if errors.Is(err, ErrRemoved) {
		w.board.setState(Stopped, nil)
		return err
	} else if err != nil {
		w.board.setState(Failed, err)
		return err
	}
	w.board.setState(Stopped, nil)
	return nil
}

func (w *Worker) run(ctx context.Context) error {
	if w.isGuest() && w.UntilCaughtUp && w.Source != nil {
		return nil // Task 0 stands in for it.
	}
	var presence string
	var release func()
	err := w.retry(ctx, func() (err error) {
		presence = w.path("owners", uuid.NewString()+".lock")
		release, err = w.Lake.Announce(presence)
		return err
	})
	if err != nil {
		return err
	}
	defer release()
	owned, err := w.takeOver(ctx, presence)
	if err != nil {
		return err
	}
	defer owned.closeState()
	stopJudge, err := owned.startJudge(ctx)
	if err != nil {
		return err
	}
	defer stopJudge()
	if w.isGuest() {
		return owned.serveLead(ctx)
	}
	if w.Source == nil {
		return owned.standIn(ctx)
	}
	if err := owned.takeUpFile(ctx); err != nil {
		return err
	}
	if owned.crew.steered = true; w.UntilCaughtUp {
		if err := owned.gather(ctx); err != nil {
			return err
		}
	}
	owned.stopUpkeep = owned.upkeep.start(ctx)
	defer func() { owned.stopUpkeep() }()
	for round := 1; ; round++ {
		if err := w.follow(ctx, owned); err != nil {
			return err
		}
		if err := owned.catchUpBranches(ctx); err != nil {
			return err
		}
		if ordered, err := owned.consult(ctx); err != nil {
			return err
		} else if ordered {
			round--
			continue
		}
		unfinished, hopeless := owned.unfinished()
		if len(unfinished) == 0 || hopeless || round == maxCatchUpRounds {
			return errors.Join(append(unfinished, owned.finishOutputs(ctx))...)
		}
	}
}

// follow runs sessions until one has caught up, ctx ends, or retrying is of no use.
func (w *Worker) follow(ctx context.Context, owned *committer) error {
	backoff := w.newBackoff()
	for {
		if err := owned.waitWhilePaused(ctx); err != nil {
			return err
		}
		if err := owned.meetCrew(ctx); err != nil {
			return err
		}
		if owned.paused != nil {
			continue
		}
		session := newSession(w, owned)
		sourceErr, commitErr := session.run(ctx)
		if commitErr != nil {
			return commitErr
		}
		if problem, ok := errors.AsType[*cdc.Problem](sourceErr); ok && problem.Pauses {
			owned.pause(lineage.Pause{Reason: lineage.Reason{Cause: problem.Cause, Remedy: problem.Remedy}, BySource: true})
			continue
		}
		if owned.judge(sourceErr); len(owned.orders) > 0 && ctx.Err() == nil {
			if err := owned.carryOutOrders(ctx); err != nil {
				return err
			}
			backoff = w.newBackoff()
			continue
		}
		if owned.paused != nil || (owned.crew.due || owned.feedDue()) && ctx.Err() == nil {
			backoff = w.newBackoff()
			continue
		}
		if sourceErr == nil {
			return nil
		}
		if session.progressed {
			backoff = w.newBackoff()
		}
		// A fault that appears later, such as a changed password, may be mended as suddenly.
		if permanent(sourceErr) && (w.UntilCaughtUp || !owned.everConnected) {
			return sourceErr
		}
		if err := backoff.wait(ctx, sourceErr); err != nil {
			return err
		}
		if err := owned.keepLease(ctx); err != nil {
			return err
		}
	}
}

// path returns a path within the pipeline's own folder of the warehouse.
func (w *Worker) path(elements ...string) string {
	return path.Join(lineage.Namespace, "pipelines", w.Pipeline, path.Join(elements...))
}

// stagedPath is unique, and carries the epoch so that a fenced owner's orphans can be told.
func (w *Worker) stagedPath(folder string, epoch, checkpoint uint64) string {
	return w.path(folder, fmt.Sprint(checkpoint/checkpointsPerFolder), fmt.Sprintf("%d-%d-%s", epoch, checkpoint, uuid.New()))
}
