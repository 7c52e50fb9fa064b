package coordinator

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/weir/weir/coordinator/internal/alert"
	"github.com/weir/weir/coordinator/internal/letters"
	"github.com/weir/weir/coordinator/internal/worker"
	"github.com/weir/weir/lineage"
)

// followerGrace is how long a pipeline that has ended by itself waits for its last alerts and copies.
const followerGrace = 3 * time.Second

// followers pass on what a task's worker has committed. None can hold it up.
type followers struct {
	herald  alert.Herald
	copier  letters.Copier
	healer  *healer
	scratch string
	started atomic.Bool
	// idle is for a split pipeline's further tasks, whose incidents and dead letters its first passes on.
	idle bool
}

func (n *node) newFollowers(t *task, logger *slog.Logger) *followers {
	f := &followers{scratch: filepath.Join(n.config.DataDir, "scratch", lineage.TaskName(t.name, t.assigned.Number)), idle: t.assigned.Number > 0}
	f.herald.Pipeline, f.herald.Endpoints, f.herald.Store, f.herald.Logger = t.name, n.config.Alerts, n.lake, logger
	f.copier.Pipeline, f.copier.Lake, f.copier.Logger = t.name, n.lake, logger
	f.copier.Target = func() letters.Target { return t.running.Load().letterTarget() }
	f.healer = n.newHealer(t, logger, f.scratch)
	return f
}

func (f *followers) committed(news worker.News) {
	if f.idle {
		return
	}
	f.herald.Offer(news.Incidents, news.Log.Head().Time)
	f.copier.Offer(news.Log)
	f.healer.offer(news)
}

// start returns their end, which waits for nobody if ctx has ended.
func (f *followers) start(ctx context.Context) (stop func()) {
	_ = os.RemoveAll(f.scratch) // What a crash has left there only takes room.
	if f.idle {
		return func() {}
	}
	f.herald.Start()
	f.copier.Start()
	f.started.Store(true)
	stopHealer := f.healer.start(ctx)
	return func() {
		stopHealer()
		deadline := time.Now()
		if ctx.Err() == nil {
			deadline = deadline.Add(followerGrace)
		}
		f.copier.Stop(time.Until(deadline))
		f.herald.Stop(time.Until(deadline))
	}
}

func (f *followers) undelivered() int {
	if f == nil || !f.started.Load() {
		return 0
	}
	return f.herald.Undelivered()
}
