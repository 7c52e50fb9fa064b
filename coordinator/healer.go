package coordinator

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/contracts"
	"github.com/weir/weir/coordinator/internal/worker"
	"github.com/weir/weir/lineage"
)

const (
	// A table whose trouble goes on is looked at again after twice as long each time, up to the last.
	firstLookAgain = time.Second
	lastLookAgain  = 15 * time.Minute
	// maxCatchUpMends bounds the versions that one run with --until-caught-up makes.
	maxCatchUpMends = 16
)

// healer follows a task's log, and proposes or applies the versions that would mend its tables.
//
// All that it knows of the past is in the log, so another node's goes on where it has stopped. It changes the
// pipeline only by orders that name the version which they were made for, so none is carried out twice.
type healer struct {
	node    *node
	task    *task
	logger  *slog.Logger
	scratch string

	latest  atomic.Pointer[worker.News]
	offered chan struct{}
	asking  sync.WaitGroup

	// mu is held by whoever looks at a table or acts on it, but not while a language model is waited for.
	mu       sync.Mutex
	patients map[cdc.TableName]*patient
	// ordered is the apply that the worker has yet to answer.
	ordered *placedMend
	mends   int
	// model is kept for its cache, its rate limit and its circuit breaker.
	model       *contracts.Proposer
	modelConfig contracts.ProposerConfig
	// failedModel is the embedding model that could not be used at failedAt.
	failedModel string
	failedAt    time.Time
}

// patient is what the healer remembers of a table in trouble, to spare itself work and the log repetition.
type patient struct {
	// seen is the trouble at the last look. failed says that the look came to no end.
	seen   trouble
	failed bool
	next   time.Time
	wait   time.Duration
	// said and raised are the last remark and the last proposal that were logged.
	said, raised string
	// refused has why the worker would not apply a proposal, by its id.
	refused map[string]string
	// asking says that the language model is being waited for, and unanswered that it failed the last time.
	asking, unanswered bool
}

// trouble is a table's as of a checkpoint. Another state calls for a look at once, and mere progress after a while.
type trouble struct {
	state    string
	progress int64
}

func (n *node) newHealer(t *task, logger *slog.Logger, scratch string) *healer {
	return &healer{node: n, task: t, logger: logger, scratch: scratch, offered: make(chan struct{}, 1), patients: map[cdc.TableName]*patient{}}
}

// offer does not block.
func (h *healer) offer(news worker.News) {
	h.latest.Store(&news)
	select {
	case h.offered <- struct{}{}:
	default:
	}
}

// start returns its end. Under --until-caught-up it looks only when the worker asks.
func (h *healer) start(ctx context.Context) (stop func()) {
	if h.node.options.UntilCaughtUp {
		return func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	h.asking.Go(func() {
		for ticks := time.Tick(firstLookAgain); ctx.Err() == nil; {
			select {
			case <-h.offered:
			case <-ticks:
			case <-ctx.Done():
			}
			h.round(ctx)
		}
	})
	return func() {
		cancel()
		h.asking.Wait()
	}
}

// caughtUp looks at every table in trouble, and reports whether it has left the worker an order.
func (h *healer) caughtUp(ctx context.Context) bool {
	for _, p := range h.patients {
		p.next = time.Time{} // Without an order, this is the last look.
	}
	h.round(ctx)
	h.asking.Wait()
	return h.ordered != nil
}

func (h *healer) round(ctx context.Context) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.latest.Load() == nil || ctx.Err() != nil || h.ordered != nil && !h.answered(ctx) {
		return
	}
	news := h.latest.Load()
	troubles := troublesOf(news)
	maps.DeleteFunc(h.patients, func(table cdc.TableName, p *patient) bool { return troubles[table] == trouble{} && !p.asking })
	for _, table := range slices.SortedFunc(maps.Keys(troubles), cdc.TableName.Compare) {
		if h.patients[table] == nil {
			h.patients[table] = &patient{refused: map[string]string{}}
		}
		if p := h.patients[table]; h.ordered == nil && p.due(troubles[table]) {
			v, err := h.newVisit(news, table)
			if v != nil {
				err = v.look(ctx)
			}
			if p.failed = v == nil || err != nil; err != nil && ctx.Err() == nil {
				h.say(ctx, table, slog.LevelWarn, "the table cannot be looked at for a mend, and is tried again", err.Error())
			}
		}
	}
}

func (p *patient) due(now trouble) bool {
	switch {
	case now.state != p.seen.state:
		p.wait = firstLookAgain
	case now == p.seen && !p.failed || time.Now().Before(p.next):
		return false
	default:
		p.wait = min(2*p.wait, lastLookAgain)
	}
	p.seen, p.next = now, time.Now().Add(p.wait)
	return true
}

func troublesOf(news *worker.News) map[cdc.TableName]trouble {
	head, all := news.Log.Head(), map[cdc.TableName]trouble{}
	note := func(table cdc.TableName, state string, progress int64) {
		was := all[table]
		all[table] = trouble{fmt.Sprintln(was.state, state, head.Version, head.Tables[table].Breach.ID, head.Trial == nil, head.Pause == nil), was.progress + progress}
	}
	for _, open := range news.Incidents.Open {
		switch {
		case open.Table == cdc.TableName{}:
		case open.Kind == lineage.Drift && open.Letters > 0:
			note(open.Table, fmt.Sprint(open.ID, bits.Len64(uint64(open.Letters))), open.Letters)
		case isBreach(open, head):
			note(open.Table, open.ID, int64(head.Number))
		}
	}
	for table, state := range head.Tables {
		if state.Mend.ID != "" && all[table] == (trouble{}) {
			note(table, state.Mend.ID, 0)
		}
	}
	return all
}

// isBreach reports whether an incident is a contract's. One that holds its table is of that kind.
func isBreach(open lineage.Incident, head *lineage.Checkpoint) bool {
	return open.Kind == lineage.Contract || open.Kind == lineage.TableHeld && head.Tables[open.Table].Breach.ID != ""
}

// say logs what a table's last look has not.
func (h *healer) say(ctx context.Context, table cdc.TableName, level slog.Level, message, cause string) {
	if p := h.patients[table]; p != nil && p.said != message+cause {
		p.said = message + cause
		h.logger.Log(ctx, level, message, "table", table.String(), "cause", cause)
	}
}
