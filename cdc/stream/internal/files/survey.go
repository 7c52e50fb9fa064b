package files

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/cdc"
)

// candidate is a file to read or, if it has changed since it was taken, to report.
type candidate struct {
	file
	changed bool
}

// survey is what a listing has found.
type survey struct {
	began time.Time
	// queue has the first candidates in order, and more says that there are others.
	queue []candidate
	more  bool
	// openIsIntact says that the file which the cursor is in, and which is not in the queue, is as it was.
	openIsIntact bool
	// unsettled is the last in order of the files that have to wait.
	unsettled file
	// earlier and absent replace the ledger's.
	earlier sketch
	absent  map[uint64]bool
	// removed counts the files that went in such a number that they could hide a late or changed one.
	removed int
	err     error
}

// verdict says of a file that is not among the recent ones whether it has been taken.
type verdict func(id uint64, beforeHorizon bool) (taken bool)

// survey does not change the ledger.
func (r *Reader) survey(ctx context.Context, l *ledger) *survey {
	var before, all sketch
	s := r.collect(ctx, l, func(id uint64, beforeHorizon bool) bool {
		if all.add(id, 1); beforeHorizon {
			before.add(id, 1)
		}
		return beforeHorizon
	})
	// A folder that is empty may be a disk that is not mounted, and come back.
	if s.err != nil || before == l.earlier || all.size() == 0 && len(s.absent) == len(l.recent) {
		return s
	}
	differences, ok := before.minus(&l.earlier)
	takenIfAfter := false
	if !ok {
		// Perhaps many files have only been given new times, as by a copy of the folder.
		differences, ok = all.minus(&l.earlier)
		takenIfAfter = true
	}
	if !ok {
		if s.earlier, s.removed = before, l.earlier.size()-before.size(); s.removed < sketchDifferences/2 {
			s.err = &cdc.Problem{
				Cause: fmt.Sprintf("more than %d files have appeared in %s with times before %s, too many to tell them from those that are ingested",
					sketchDifferences/4, r.config.Path, time.Unix(0, l.Horizon.Modified).UTC().Format(time.RFC3339)),
				Remedy: "give the new ones the present time, as `touch` does, or add them in smaller lots",
			}
		}
		return s
	}
	var again sketch
	s = r.collect(ctx, l, func(id uint64, beforeHorizon bool) bool {
		again.add(id, 1)
		count, differs := differences[id]
		if delete(differences, id); differs {
			return count < 0
		}
		return beforeHorizon || takenIfAfter
	})
	if takenIfAfter && s.err == nil {
		// A file that came between the two listings is in no difference, and yet is new.
		came, ok := again.minus(&all)
		s.queue = slices.DeleteFunc(s.queue, func(c candidate) bool { return !ok || came[c.id()] > 0 })
		s.more = s.more || len(came) > 0 || !ok
	}
	for id, count := range differences {
		if count < 0 {
			s.earlier.add(id, -1)
		}
	}
	return s
}

func (r *Reader) collect(ctx context.Context, l *ledger, taken verdict) *survey {
	s := &survey{began: time.Now(), earlier: l.earlier, absent: map[uint64]bool{}}
	for id := range l.stamps {
		s.absent[id] = true
	}
	settled := s.began.Add(-r.config.Settle).UnixNano()
	s.err = r.list(ctx, func(f file) {
		if l.Offset > 0 && slices.Equal(f.Path, l.Open.Path) {
			s.openIsIntact = f.stamp() == l.Open.stamp()
			return
		}
		id, c := f.id(), candidate{file: f}
		if stamp, recent := l.stamps[id]; recent {
			if delete(s.absent, id); stamp == f.stamp() {
				return
			}
			c.changed = true
		} else if before := l.beforeHorizon(f); taken(id, before) {
			if before {
				return
			}
			c.changed = true
		}
		if f.Modified > settled {
			if f.compare(s.unsettled) > 0 {
				s.unsettled = f
			}
		} else if s.queue = append(s.queue, c); len(s.queue) >= 2*r.queued {
			s.trim(r.queued)
		}
	})
	s.trim(r.queued)
	return s
}

func (s *survey) trim(most int) {
	slices.SortFunc(s.queue, func(a, b candidate) int { return a.compare(b.file) })
	// A folder that changes while it is listed may show a file twice.
	s.queue = slices.CompactFunc(s.queue, func(a, b candidate) bool { return slices.Equal(a.Path, b.Path) })
	if len(s.queue) > most {
		s.queue, s.more = s.queue[:most], true
	}
}
