package stateful

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/internal/column"
	"github.com/weir/weir/cdc/stateful/internal/aggregate"
	"github.com/weir/weir/cdc/stateful/internal/codec"
	"github.com/weir/weir/cdc/stateful/internal/window"
	"github.com/weir/weir/cdc/steps"
)

// argumentPrefix keeps the column of an aggregate's argument apart from those that it is made of.
const argumentPrefix = "argument of "

// windower hands rows to the window.
type windower struct {
	*Window
	step  int
	by    []int
	types []cdc.Type
	// while and arguments may be nil. The latter's last columns are those of functions, which go by name.
	while, arguments *program
	functions        []aggregate.Function
	// columns are those of its results, and after is the steps that follow, or nil.
	columns []cdc.Column
	after   *transformer
}

func (p *plan) bindWindow(step int, s *Window) (fault *Fault) {
	w := &windower{Window: s, step: step}
	if w.by, w.types, fault = findKey(p.columns, s.By); fault != nil {
		return fault.at("by")
	}
	for i, place := range w.by {
		if isOwn(s.By[i]) {
			return faultf("copy it with compute first", "a result cannot have the column %q, which is Weir's own", s.By[i]).at("by")
		}
		w.columns = append(w.columns, p.columns[place])
	}
	w.columns = append(w.columns, cdc.Column{Name: startColumn, Type: p.timeType()}, cdc.Column{Name: endColumn, Type: p.timeType()},
		cdc.Column{Name: closedColumn, Type: cdc.Type{Kind: cdc.String}})
	if s.Session != nil && s.Session.While != "" {
		var err error
		if w.while, err = bindProgram(p.columns, steps.Step{Filter: s.Session.While}); err != nil {
			return faultOf(err).at("session", "while")
		}
	}
	if fault := w.bindAggregates(p.columns); fault != nil {
		return fault.at("aggregates")
	}
	p.operators, p.window = append(p.operators, w), w
	return p.setColumns(w.columns)
}

func (w *windower) bindAggregates(input []cdc.Column) *Fault {
	names, arguments := sortedKeys(w.Aggregates), map[string]string{}
	if len(names) == 0 {
		return nil
	}
	for _, name := range names {
		_, argument, _ := parseAggregate(w.Aggregates[name])
		arguments[argumentPrefix+name] = cmp.Or(argument, "true")
	}
	var err error
	w.arguments, err = bindProgram(input, steps.Step{Compute: arguments})
	if fault, ok := errors.AsType[*steps.Fault](err); ok {
		return faultOf(err).at(strings.TrimPrefix(fault.Entry, argumentPrefix))
	}
	made := w.arguments.Columns[len(w.arguments.Columns)-len(names):]
	for i, name := range names {
		function, _, _ := parseAggregate(w.Aggregates[name])
		f, fits := aggregate.New(function, made[i].Type)
		if !fits {
			return faultf("convert its argument, as docs/steps.md describes", "%s() does not take %s", function, made[i].Type).at(name)
		}
		w.functions, w.columns = append(w.functions, f), append(w.columns, cdc.Column{Name: name, Type: f.Result})
	}
	return nil
}

func (w *windower) follows(r *run) *Fault {
	earlier := r.pieces[w.step].Types
	for i, name := range sortedKeys(w.Aggregates) {
		if at := len(w.by) + i; at < len(earlier) && !w.functions[i].Follows(earlier[at]) {
			return retyped(w.step, "the argument of "+name, earlier[at], w.functions[i].Argument)
		}
	}
	return keyFollows(w.step, w.By, earlier, w.types)
}

func (w *windower) attach(r *run) error {
	piece := r.pieces[w.step]
	piece.Types = slices.Clone(w.types)
	for _, f := range w.functions {
		piece.Types = append(piece.Types, f.Argument)
	}
	if piece.Window == nil {
		piece.Window = window.NewMarks(r.marks.Time.Watermark)
	}
	spec := window.Spec{
		Tumble: w.Tumble.Microseconds(), Functions: w.functions, Budget: r.engine.budget,
		Limits: window.Limits{MaxEvents: int64(r.Limits.WindowEvents), MaxInputs: r.Limits.Inputs},
	}
	if w.Session != nil {
		spec.Gap, spec.MaxLength = w.Session.Gap.Microseconds(), w.maxLength().Microseconds()
	}
	if r.Time.Late == lateUpdate {
		spec.UpdateFor = r.Time.UpdateFor.Microseconds()
	}
	r.windows = window.New(spec, r.engine.state, piece.Area.prefix(), piece.Window)
	return nil
}

func (w *windower) maxLength() time.Duration { return cmp.Or(w.Session.MaxLength, 24*time.Hour) }

// evaluate returns, for each row, its row of values, or ends, or failed.
func (w *windower) evaluate(ctx context.Context, r *run, f *frame) (places []int32, values []codec.Writer, err error) {
	places = slices.Repeat([]int32{ends}, f.length())
	fail := func(row int32, failure steps.Failure, what string) {
		places[row] = failed
		r.reject(f, int(row), StageDerive, strings.TrimPrefix(failure.Column, argumentPrefix), atStep(w.step, what+failure.Reason))
	}
	rows := count(f.length())
	if w.while != nil {
		var failures []steps.Failure
		if rows, failures, err = w.while.meets(ctx, pickPlaces(f.columns, w.while.places), f.length()); err != nil {
			return nil, nil, err
		}
		for _, failure := range failures {
			fail(int32(failure.Row), failure, "while: ")
		}
	}
	if w.arguments != nil && len(rows) > 0 {
		read := pickPlaces(f.columns, w.arguments.places)
		for i := 0; i < len(read) && len(rows) < f.length(); i++ {
			read[i] = column.Take(read[i], rows)
		}
		result, err := w.arguments.apply(ctx, read, len(rows))
		if err != nil {
			return nil, nil, err
		}
		for _, failure := range result.Failures {
			fail(rows[failure.Row], failure, "")
		}
		for i, made := range result.Columns[len(result.Columns)-len(w.functions):] {
			values = append(values, codec.WriterOf(made, w.functions[i].Keyed()))
		}
		rows = pick(rows, result.Rows)
	}
	for place, row := range rows {
		places[row] = int32(place)
	}
	return places, values, nil
}

// What a row may have in place of values.
const (
	ends   = -1
	failed = -2
)

func pickPlaces(columns []arrow.Array, places []int) (picked []arrow.Array) {
	for _, place := range places {
		picked = append(picked, columns[place])
	}
	return picked
}

func (w *windower) run(ctx context.Context, r *run, f *frame, _ func(*frame) error) error {
	places, values, err := w.evaluate(ctx, r, f)
	key := codec.Writers(f.columns, w.by, true)
	var e window.Event
	for row, place := range places {
		if place == failed || f.times[row] < r.marks.Time.Watermark && !r.admitLate(f, row) {
			continue
		}
		e = window.Event{Time: f.times[row], Key: key(e.Key[:0], row), Ends: place == ends, Origin: f.origin(row), Rows: e.Rows[:0], Values: e.Values[:0]}
		if !e.Ends {
			e.Rows = f.appendJoined(e.Rows, row)
			for _, write := range values {
				e.Values = write(e.Values, int(place))
			}
		}
		r.windows.Add(&e)
		r.counts.Taken++
	}
	return err
}

func (r *run) admitLate(f *frame, row int) bool {
	r.counts.Late++
	switch {
	case r.windows.Revisable(f.times[row]):
		return true
	case r.Time.Late == lateDrop:
		r.counts.Dropped++
	case r.Time.Late == lateUpdate:
		r.reject(f, row, StageLate, r.Time.Column, fmt.Sprintf("it came too late to update its window, whose events are kept for %s; raise time.update_for", r.Time.UpdateFor))
	default:
		r.reject(f, row, StageLate, r.Time.Column, "it came after the watermark had passed its time; raise time.delay, or write late: update")
	}
	return false
}
