package follow

import (
	"context"
	"slices"
	"sort"
	"sync"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/mysql/internal/binlog"
)

type letter struct {
	mark binlog.Mark
	open func() error
}

// mailbox never makes a sender wait, since one may hold a lock on a table. It is
// bounded by the chunks that are read while the stream is behind.
type mailbox struct {
	arrived chan struct{}
	mu      sync.Mutex
	posted  []letter
	// waiting belongs to the follower, and is sorted by mark.
	waiting []letter
}

func newMailbox() mailbox { return mailbox{arrived: make(chan struct{}, 1)} }

// post has open called once the stream has reached a position. The zero one is always reached.
func (m *mailbox) post(at cdc.Position, open func() error) {
	m.mu.Lock()
	m.posted = append(m.posted, letter{binlog.MarkOf(at.File, at.Offset), open})
	m.mu.Unlock()
	signal(m.arrived)
}

func signal(arrived chan<- struct{}) {
	select {
	case arrived <- struct{}{}:
	default:
	}
}

func (m *mailbox) collect() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, l := range m.posted {
		i := sort.Search(len(m.waiting), func(i int) bool { return m.waiting[i].mark.Compare(l.mark) > 0 })
		m.waiting = slices.Insert(m.waiting, i, l)
	}
	m.posted = nil
}

func (f *follower) openMail() error {
	for len(f.mail.waiting) > 0 && f.mail.waiting[0].mark.Compare(f.at) <= 0 {
		next := f.mail.waiting[0]
		f.mail.waiting = f.mail.waiting[1:]
		if err := next.open(); err != nil {
			return err
		}
	}
	return nil
}

// job is work on one table in another goroutine. Its letters are void once it is cancelled.
type job struct {
	ctx    context.Context //nolint:containedctx // It is the job's lifetime.
	cancel context.CancelFunc
	mail   *mailbox
}

func (j *job) post(at cdc.Position, open func() error) {
	j.mail.post(at, func() error {
		if j.ctx.Err() != nil {
			return nil
		}
		return open()
	})
}

// ask posts a letter and waits until it has been opened.
func (j *job) ask(at cdc.Position, open func() error) (wait func() error) {
	opened := make(chan struct{})
	j.post(at, func() error {
		defer close(opened)
		return open()
	})
	return func() error {
		select {
		case <-opened:
		case <-j.ctx.Done():
		}
		return j.ctx.Err()
	}
}

// launch runs work as the job of a table's read.
func (f *follower) launch(t *table, work func(*job) error) {
	j := &job{mail: &f.mail}
	j.ctx, j.cancel = context.WithCancel(f.ctx)
	t.read.job = j
	f.jobs.Go(func() {
		err := work(j)
		if err == nil || j.ctx.Err() != nil {
			return
		}
		// DDL that the stream has yet to see may be the reason, and then it cancels the job.
		var end cdc.Position
		if f.Pool != nil {
			end, _ = f.Pool.End(j.ctx)
		}
		j.post(end, func() error { return f.readFailed(t, err) })
	})
}
