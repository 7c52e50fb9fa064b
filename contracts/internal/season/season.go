// Package season knows how many rows come at each time of the week, and how late. It reads no clock.
package season

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/contracts/internal/envelope"
	"github.com/weir/weir/contracts/internal/learn"
)

const (
	day = 24 * time.Hour
	// cushion is added to counts and to seconds, so that small ones do not swing their logarithms.
	cushion = 5
	// silentRows is how many rows have to be overdue for none to be a silence.
	silentRows = 20
)

var format = envelope.Format{Kind: "rhythm", Version: 1}

// Tick is one interval of a stream.
type Tick struct {
	// Start is in the zone whose days and weeks the stream follows.
	Start time.Time
	Rows  int64
	// Lateness is how long after their own time the rows typically came. It is ignored without rows.
	Lateness time.Duration
}

// Rhythm may be read by any number of goroutines, or changed by one.
type Rhythm struct {
	Interval         time.Duration
	Volume, Lateness track
	// Next is the number of the interval after the latest, counted from 1970 by the wall clock.
	Next int64
	// Overdue is the least that would have come since the last row.
	Overdue float64
	// Open has the latest interval's findings.
	Open []learn.Finding
}

// New refuses an interval that does not divide a day, or is not from five minutes to six hours.
func New(interval time.Duration) (*Rhythm, error) {
	if interval < 5*time.Minute || interval > 6*time.Hour || day%interval != 0 || interval%time.Second != 0 {
		return nil, &cdc.Problem{Cause: "the interval is " + interval.String(), Remedy: "give one from 5m to 6h that divides a day, such as 30m", Permanent: true}
	}
	return &Rhythm{Interval: interval}, nil
}

func (r *Rhythm) perDay() int { return int(day / r.Interval) }

// WarmingUp reports whether it has less than the two weeks that judging volume takes.
func (r *Rhythm) WarmingUp() bool { return len(r.Volume.Values) < 14*r.perDay() }

// at returns a copy in which the next interval is the tick's, with those between unknown. It is nil for a tick that is past.
func (r *Rhythm) at(tick Tick) *Rhythm {
	_, offset := tick.Start.Zone()
	number := int64(math.Floor(float64(tick.Start.Unix()+int64(offset)) / r.Interval.Seconds()))
	moved := *r
	moved.Next = number
	if len(r.Volume.Values) == 0 || number-r.Next >= int64(weeks*7*r.perDay()) {
		return &Rhythm{Interval: r.Interval, Next: number}
	}
	if number < r.Next {
		return nil
	}
	for _, t := range []*track{&moved.Volume, &moved.Lateness} {
		t.Values, t.Errors = slices.Clip(t.Values), slices.Clip(t.Errors)
		for range number - r.Next {
			t.learn(verdict{value: math.NaN()}, r.perDay())
		}
	}
	return &moved
}

type outcome struct {
	volume, lateness verdict
	overdue          float64
	findings         []learn.Finding
}

func (r *Rhythm) judge(tick Tick) (o outcome) {
	rows, seconds := float64(max(tick.Rows, 0)), max(tick.Lateness.Seconds(), 0)
	if rows == 0 {
		seconds, o.overdue = math.NaN(), r.Overdue+r.least()
	}
	o.volume = r.Volume.judge(math.Log(rows+cushion), r.perDay(), func(expected float64) float64 { return max(0.03, math.Exp(-expected/2)) })
	o.lateness = r.Lateness.judge(math.Log(seconds+cushion), r.perDay(), func(float64) float64 { return 0.15 })
	o.lateness.alarm = o.lateness.alarm && o.lateness.value > o.lateness.expected && seconds >= 60
	add := func(kind, claim, evidence string) {
		f := learn.Finding{Columns: []string{}, Kind: kind, Severity: learn.Warning, Since: tick.Start}
		if i := slices.IndexFunc(r.Open, func(open learn.Finding) bool { return open.Kind == kind }); i >= 0 {
			f.Since, f.Windows = r.Open[i].Since, r.Open[i].Windows
		}
		f.Windows++
		f.Message = claim + " since " + f.Since.UTC().Format("2006-01-02 15:04 UTC") + "; " + evidence
		f.Summary = f.Message
		o.findings = append(o.findings, f)
	}
	when := tick.Start.Format("on a Monday at 15:04")
	if o.overdue >= silentRows {
		add("silence", "no rows have come", fmt.Sprintf("at least %.0f usually would have", o.overdue))
	} else if o.volume.alarm {
		way := map[bool]string{true: "more", false: "fewer"}[o.volume.value > o.volume.expected]
		add("volume", way+" rows than usual have come", fmt.Sprintf("%.0f came in %.0f minutes, where about %.0f do %s", rows, r.Interval.Minutes(), plain(o.volume.expected), when))
	}
	if o.lateness.alarm {
		usual := time.Duration(math.Round(plain(o.lateness.expected))) * time.Second
		add("lateness", "rows have come late", fmt.Sprintf("they take %s, and about %s %s", tick.Lateness.Round(time.Second), usual, when))
	}
	return o
}

func plain(logarithm float64) float64 { return max(0, math.Exp(logarithm)-cushion) }

func isWeekend(t time.Time) bool { return t.Weekday() == time.Saturday || t.Weekday() == time.Sunday }

// least is the fewest rows that have come at this time of the week, or in the first week at this time of a day like it.
func (r *Rhythm) least() float64 {
	past := earlier(r.Volume.Values, 7*r.perDay(), 7*r.perDay(), weeks)
	if len(past) == 0 {
		today := time.Unix(r.Next*int64(r.Interval.Seconds()), 0).UTC()
		for back := 1; back < 7; back++ {
			if isWeekend(today.AddDate(0, 0, -back)) == isWeekend(today) {
				past = append(past, earlier(r.Volume.Values, back*r.perDay(), 0, 1)...)
			}
		}
	}
	if len(past) == 0 {
		return 0
	}
	return plain(slices.Min(past))
}

// Judge changes nothing. A tick that is not after the latest has no findings.
func (r *Rhythm) Judge(tick Tick) []learn.Finding {
	if moved := r.at(tick); moved != nil {
		return moved.judge(tick).findings
	}
	return nil
}

// Learn returns what Judge does, and takes the tick in.
func (r *Rhythm) Learn(tick Tick) []learn.Finding {
	moved := r.at(tick)
	if moved == nil {
		return nil
	}
	*r = *moved
	o := r.judge(tick)
	// The first silent interval counts, since a daily load may only have slipped into the next.
	if o.overdue >= silentRows && r.Overdue >= silentRows && !math.IsNaN(o.volume.expected) {
		o.volume.value, o.volume.expected, o.volume.alarm = o.volume.expected, math.NaN(), false
	}
	r.take(o)
	return slices.Clone(o.findings)
}

// Accept makes a tick the new normal: all of the week is expected to have changed as it has.
// After a silence, the rhythm is learned afresh.
func (r *Rhythm) Accept(tick Tick) {
	moved := r.at(tick)
	if moved == nil {
		return
	}
	*r = *moved
	o := r.judge(tick)
	if o.overdue >= silentRows {
		*r = Rhythm{Interval: r.Interval, Next: r.Next}
	}
	r.Volume.accept(o.volume)
	r.Lateness.accept(o.lateness)
	r.take(r.judge(tick))
}

func (r *Rhythm) take(o outcome) {
	r.Volume.learn(o.volume, r.perDay())
	r.Lateness.learn(o.lateness, r.perDay())
	r.Next, r.Overdue, r.Open = r.Next+1, o.overdue, o.findings
}

// Encode is the inverse of [Decode].
func (r *Rhythm) Encode() ([]byte, error) { return format.Seal(r) }

// Decode refuses what is damaged, or of another format version.
func Decode(encoded []byte) (*Rhythm, error) {
	r := &Rhythm{}
	if err := format.Open(encoded, r, func() bool { _, err := New(r.Interval); return err == nil }); err != nil {
		return nil, err
	}
	return r, nil
}
