package judge

import (
	"errors"
	"strings"
	"time"

	"github.com/weir/weir/contracts"
	"github.com/weir/weir/lake"
)

const (
	// Rows are counted by when they arrive, in ticks of UTC.
	tickLength = 30 * time.Minute
	// A tick counts only if Weir was never away for longer than maxAbsence in it.
	maxAbsence        = 6 * time.Minute
	ticksBetweenSaves = 12
)

// ticks follows the clock.
type ticks struct {
	last time.Time
	// watched says that the open tick has been watched from its start.
	watched bool
}

// advance returns the start of a tick that has ended, if one has.
func (k *ticks) advance(now time.Time) (ended time.Time, watched bool) {
	present := now.Sub(k.last) <= maxAbsence
	if k.watched = k.watched && present; now.Truncate(tickLength).After(k.last) {
		ended, watched, k.watched = now.Truncate(tickLength).Add(-tickLength).UTC(), k.watched, present
	}
	k.last = now
	return ended, watched
}

// pulse is a table's rhythm, with its open tick.
type pulse struct {
	rhythm *contracts.Rhythm
	rows   int64
	// lateness is the sum over the rows, in seconds.
	lateness float64
	unsaved  int
	// accepting makes the next tick the new normal.
	accepting bool
}

func (p *pulse) count(sample *Sample) {
	p.rows, p.lateness = p.rows+sample.rows, p.lateness+float64(sample.rows)*sample.lateness.Seconds()
}

func (p *pulse) accept(open map[string]*told) {
	for subject := range open {
		p.accepting = p.accepting || strings.HasPrefix(subject, ofRhythm)
	}
}

// tick passes over a table that has had too few rows to have a record.
func (t *table) tick(start time.Time, watched bool) {
	p := &t.pulse
	tick := contracts.Tick{Start: start, Rows: p.rows, Lateness: time.Duration(p.lateness / float64(max(p.rows, 1)) * float64(time.Second))}
	if p.rows, p.lateness = 0, 0; !watched || !t.settings.On || !t.loadRhythm() {
		return
	}
	if p.accepting {
		p.rhythm.Accept(tick)
		p.accepting, p.unsaved = false, ticksBetweenSaves
	} else {
		t.tell(ofRhythm, p.rhythm.Learn(tick), func(f contracts.Finding) string { return ofRhythm + f.Kind })
	}
	if p.unsaved++; p.unsaved >= ticksBetweenSaves {
		t.saveRhythm()
	}
}

// loadRhythm begins a new one in place of one that is damaged.
func (t *table) loadRhythm() bool {
	stored := t.judge.store.entry(t.name)
	if t.pulse.rhythm != nil || stored.Record == (lake.File{}) {
		return t.pulse.rhythm != nil
	}
	rhythm, _ := contracts.NewRhythm(tickLength) // It divides a day.
	if stored.Rhythm != (lake.File{}) {
		content, err := t.judge.store.lake.Get(stored.Rhythm)
		if err != nil && !errors.Is(err, lake.ErrDamaged) {
			return false
		}
		_ = rhythm.UnmarshalBinary(content)
	}
	t.pulse.rhythm = rhythm
	return true
}

// saveRhythm leaves it to the next tick to try again.
func (t *table) saveRhythm() {
	if t.pulse.unsaved == 0 {
		return
	}
	s := t.judge.store
	next := s.entry(t.name)
	content, err := t.pulse.rhythm.MarshalBinary()
	if next.Rhythm, err = s.put(".rhythm", content, err); err == nil {
		next.LastRow, t.pulse.unsaved = t.latestRow().UTC(), 0
		s.set(t.name, next)
	}
}
