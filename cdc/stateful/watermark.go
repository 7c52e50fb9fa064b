package stateful

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/internal/values"
	"github.com/weir/weir/cdc/stateful/internal/codec"
	"github.com/weir/weir/cdc/stateful/internal/window"
)

// maxPartitions bounds those that a replay tells apart, which cannot know which the source lists.
const maxPartitions = 4096

type timeMarks struct {
	Watermark int64 `json:"watermark"`
	// Began is the clock at the first event, from which a partition that never gave one has been silent.
	Began int64 `json:"began"`
	// Partitions has those that gave events. "" stands for all that the source does not list.
	Partitions map[string]heard `json:"partitions"`
}

// heard is a partition's latest time that counts, and the clock at its last event.
type heard struct {
	Newest int64 `json:"newest"`
	At     int64 `json:"at"`
}

// timer gives rows their times.
type timer struct {
	// place is -1 for the time at which the source recorded the event.
	place int
	of    cdc.Type
	// strict says that a row without a usable time cannot go on.
	strict bool
}

// bindTime binds the fewest steps after which the time column is a time, and returns their number.
func (p *plan) bindTime(d Derive) (bound int, fault *Fault) {
	t := &timer{place: -1, of: cdc.Type{Kind: cdc.TimestampTZ}, strict: d.window() != nil}
	for ; d.Time.Column != ""; bound++ {
		trial := plan{columns: p.columns}
		if fault := trial.bindStateless(d, 0, bound); fault != nil {
			return 0, fault
		}
		if t.place, fault = find(trial.columns, d.Time.Column); fault == nil {
			if t.of = trial.columns[t.place].Type; t.of.Kind == cdc.Timestamp || t.of.Kind == cdc.TimestampTZ {
				*p = trial
				break
			}
			fault = faultf("start the steps with a parse_time of it", "the time column %q is of type %s", d.Time.Column, t.of)
		}
		if bound == d.statelessFrom(0) {
			return 0, fault.at("time", "column")
		}
	}
	if len(d.pieces()) > 0 {
		p.operators = append(p.operators, t)
	}
	return bound, nil
}

func (p *plan) timeType() cdc.Type {
	return p.operators[slices.IndexFunc(p.operators, func(op operator) bool { _, is := op.(*timer); return is })].(*timer).of
}

func (t *timer) run(_ context.Context, r *run, f *frame, next func(*frame) error) error {
	timed := *f
	timed.times = make([]int64, f.length())
	kept, clock, ahead := make([]int32, 0, f.length()), r.engine.clock.UnixMicro(), r.Time.MaxAhead.Microseconds()
	var partition string
	var newest *int64
	for row := range timed.times {
		origin := f.origin(row)
		at, known := t.read(f, row, origin)
		// An event cannot have happened after it was recorded.
		recorded := cmp.Or(max(origin.UnixMicros, 0), cdc.Forever)
		now := min(clock, recorded)
		switch {
		case known && at <= now+ahead:
			if name := codec.PartitionOf(origin.Position); newest == nil || name != partition {
				partition, newest = name, r.newestOf(name)
			}
			*newest = max(*newest, min(at, recorded))
		case !t.strict:
			at = now
		case known:
			r.reject(f, row, StageDerive, r.Time.Column, fmt.Sprintf("its time is more than %s in the future; correct its producer's clock, or raise time.max_ahead", r.Time.MaxAhead))
			continue
		default:
			r.reject(f, row, StageDerive, r.Time.Column, "it has no time from the year 0 to 9999, which a window needs")
			continue
		}
		timed.times[row], kept = at, append(kept, int32(row))
	}
	return next(timed.keep(kept))
}

func (t *timer) read(f *frame, row int, origin cdc.Origin) (at int64, known bool) {
	if t.place < 0 {
		return origin.UnixMicros, origin.UnixMicros > 0
	}
	times := f.columns[t.place].(*array.Timestamp)
	at, err := values.Timestamp(int64(times.Value(row)))
	return at, err == nil && times.IsValid(row)
}

func (r *run) newestOf(partition string) *int64 {
	if r.newest == nil {
		r.newest = map[string]*int64{}
	}
	if r.newest[partition] == nil {
		r.newest[strings.Clone(partition)] = new(window.Never)
	}
	return r.newest[partition]
}

// hear notes the cut's events. None counts for later than now, so the watermark never passes the clock.
func (r *run) hear(behind map[string]bool, now int64) {
	m, unlisted := &r.marks.Time, false
	for _, name := range sortedKeys(r.newest) {
		newest := min(*r.newest[name], now)
		if _, listed := behind[name]; !listed && (r.engine.replay == nil || len(m.Partitions) >= maxPartitions) {
			name, unlisted = "", true
		}
		if before, known := m.Partitions[name]; known {
			newest = max(newest, before.Newest)
		}
		m.Partitions[name], m.Began = heard{newest, now}, cmp.Or(m.Began, now)
	}
	if r.newest = nil; !unlisted || r.engine.replay != nil {
		return
	}
	// A replay has taken what the source does not list, such as each file, for a partition.
	for name, p := range m.Partitions {
		if _, listed := behind[name]; !listed && name != "" {
			m.Partitions[""] = heard{max(m.Partitions[""].Newest, p.Newest), now}
			delete(m.Partitions, name)
		}
	}
}

// target returns where the watermark may go, and the partition that keeps it from going further.
func (r *run) target(cut cdc.Cut, now int64) (watermark int64, heldBy string) {
	m, behind := &r.marks.Time, map[string]bool{}
	for _, backlog := range cut.Backlogs {
		behind[fmt.Sprintf("%s/%d", backlog.Stream, backlog.Partition)] = backlog.Behind
	}
	r.hear(behind, now)
	if replay := r.engine.replay; replay != nil {
		was := replay.Tables[r.into]
		if was.Watermark.IsZero() {
			return m.Watermark, was.HeldBy
		}
		return max(m.Watermark, was.Watermark.UnixMicro()), was.HeldBy
	}
	if len(m.Partitions) == 0 || r.marks.Parked.Rows > 0 {
		return m.Watermark, ""
	}
	streams, all, idleAfter := map[string]bool{}, heard{Newest: window.Never}, r.Time.IdleAfter.Microseconds()
	for name, p := range m.Partitions {
		streams[codec.StreamOf(name)], all = true, heard{max(all.Newest, p.Newest), max(all.At, p.At)}
	}
	// With every partition idle, event time goes on at the clock's pace.
	least, active := min(all.Newest+max(0, now-all.At-idleAfter), now), false
	for _, name := range slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(behind)), maps.Keys(m.Partitions)))) {
		isBehind, listed := behind[name]
		p, known := m.Partitions[name]
		waits := now-cmp.Or(p.At, m.Began) < idleAfter || isBehind || !listed && !cut.CaughtUp
		if !streams[codec.StreamOf(name)] {
			// A stream that has given no event may be about something else, which shows once its backlog is read.
			waits = isBehind && !cut.CaughtUp
		}
		switch {
		case waits && !known:
			return m.Watermark, name
		case waits && (!active || p.Newest < least):
			least, heldBy, active = p.Newest, name, true
		}
	}
	return max(m.Watermark, least-r.Time.Delay.Microseconds()), heldBy
}
