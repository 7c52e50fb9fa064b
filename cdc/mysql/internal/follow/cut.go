package follow

import (
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/mysql/internal/binlog"
)

// maxCutDelay is how long a cut waits for the stream to reach rows that were read again.
const maxCutDelay = 2 * time.Second

// stretch is what has gathered since the last cut.
type stretch struct {
	chunks        []cdc.Chunk
	covered       map[cdc.TableName]int64
	filtered      int64
	requests      []cdc.Request
	served        []string
	bufferedBytes int

	// cutBy is set while a cut is wanted.
	cutBy time.Time
	// level is the highest mark that any table is ahead to.
	level binlog.Mark
	view  *view
	// connected says that the feed has been accepted.
	connected        bool
	reportedCaughtUp bool
}

func (s *stretch) wantCut() {
	if s.cutBy.IsZero() {
		s.cutBy = time.Now().Add(maxCutDelay)
	}
}

func (s *stretch) cover(t *table) {
	if s.covered == nil {
		s.covered = map[cdc.TableName]int64{}
	}
	s.covered[t.name]++
}

func (s *stretch) raiseLevel(mark binlog.Mark) {
	if mark.Compare(s.level) > 0 {
		s.level = mark
	}
}

// cutWhenLevel looks for a boundary at which no table is ahead of the stream,
// so that all of them can be published.
func (f *follower) cutWhenLevel() error {
	if time.Now().After(f.cutBy) {
		return f.cut()
	}
	if f.view != nil && f.at.Compare(f.view.High) >= 0 && !f.viewIsExact() {
		f.closeView()
	}
	if f.view == nil && f.at.Compare(f.level) >= 0 {
		if f.openView(); f.view == nil {
			if err := f.patch(); err != nil {
				return err
			}
		}
	}
	if f.at.Compare(f.level) < 0 || f.view != nil && f.at.Compare(f.view.High) < 0 {
		return nil
	}
	return f.cut()
}

// settle makes room for a decision that must come before a table's rows in a cut.
func (f *follower) settle(t *table) error {
	if !t.dirty {
		return nil
	}
	return f.cut()
}

// cut is made at the last boundary, so the open transaction must have had no effect yet.
func (f *follower) cut() error {
	if err := f.patch(); err != nil {
		return err
	}
	caughtUp := f.surveyed && len(f.requests) == 0 && !f.Requests.waiting()
	for _, t := range f.sortedTables() {
		if err := f.flush(t); err != nil {
			return err
		}
		if !t.dirty {
			t.buffer = nil
		}
		f.withholdIfAhead(t)
		t.dirty, caughtUp = false, caughtUp && !t.withheld && !t.busy()
	}
	bookmark, err := f.bookmark()
	if err != nil {
		return err
	}
	cut := cdc.Cut{Bookmark: bookmark, Chunks: f.chunks, Served: f.served, Covered: f.covered, Filtered: f.filtered, CaughtUp: caughtUp}
	f.chunks, f.served, f.covered, f.filtered, f.cutBy = nil, nil, nil, 0, time.Time{}
	// A table that is ahead comes level by itself, and the next cut that is due says so.
	f.reportedCaughtUp = caughtUp || f.reportedCaughtUp && !f.busy
	return f.sink.Cut(f.ctx, cut)
}

func (f *follower) withholdIfAhead(t *table) {
	ahead := t.ahead.Compare(f.at) > 0
	switch t.incomplete = t.incomplete && (ahead || t.doubts != nil); {
	case ahead && !t.withheld:
		t.withheld = true
		f.sink.Decide(cdc.Decision{Kind: cdc.TableStale, Table: t.name, Cause: "some of its rows were read again, and the binlog has yet to catch up with them"})
	case !ahead && t.withheld:
		t.withheld = false
		f.sink.Decide(cdc.Decision{Kind: cdc.ReadEnded, Table: t.name})
	}
}
