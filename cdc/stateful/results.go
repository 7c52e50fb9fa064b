package stateful

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/internal/column"
	"github.com/weir/weir/cdc/stateful/internal/codec"
	"github.com/weir/weir/cdc/stateful/internal/window"
)

// resultRows is the most results in a batch.
const resultRows = 4 * frameRows

// revision replaces a result. Either may be nil.
type revision struct{ before, after *window.Result }

// advance closes the windows' cut.
func (r *run) advance(ctx context.Context, target int64) (more bool, err error) {
	size := 0
	outcome, err := r.windows.Advance(target, func(before, after *window.Result) error {
		if r.results = append(r.results, revision{before, after}); after != nil {
			size += after.Size()
			r.noteResult(after)
		}
		if len(r.results) < resultRows && size < dueBytes {
			return nil
		}
		size = 0
		return r.sendResults(ctx)
	})
	if err != nil {
		return false, err
	}
	r.marks.Time.Watermark = r.pieces[r.plan.window.step].Window.Watermark
	for _, origin := range outcome.Refused {
		r.counts.Taken, r.counts.DeadLetters = r.counts.Taken-1, r.counts.DeadLetters+1
		r.letters = append(r.letters, cdc.DeadLetter{
			Table: r.into, Stage: StageLate, Position: origin.Position, UnixMicros: origin.UnixMicros,
			Reason: fmt.Sprintf("it came late, and its key is too hot to update: more than %d of its events would be folded again; raise time.delay", window.MaxRevised),
		})
	}
	return outcome.More, r.sendResults(ctx)
}

func (r *run) noteResult(result *window.Result) {
	r.counts.Windows++
	d := cdc.Decision{Kind: LimitReached, Table: r.into, Position: string(result.Position), Incident: result.ClosedBy}
	switch result.ClosedBy {
	case window.ByEvents:
		d.Cause = fmt.Sprintf("a key is hot: its window was closed at %d events, and goes on in another row", r.Limits.WindowEvents)
		d.Remedy = "filter the key out, add a column to by, or raise limits.window_events"
	case window.ByLength:
		d.Cause = fmt.Sprintf("a session does not end: it was closed after %s, and goes on in another row", r.plan.window.maxLength())
		d.Remedy = "shorten its gap, give it a while, or raise its max_length"
	default:
		return
	}
	r.counts.Split++
	if told, was := r.marks.Told[result.ClosedBy]; was && result.End < told+time.Hour.Microseconds() {
		return
	}
	if r.marks.Told == nil {
		r.marks.Told = map[string]int64{}
	}
	r.marks.Told[result.ClosedBy] = result.End
	d.Remedy += fmt.Sprintf("; the rows that have %s = '%s' show the keys", closedColumn, result.ClosedBy)
	r.engine.out.Decide(d)
}

func (r *run) sendResults(ctx context.Context) error {
	var befores, afters []*window.Result
	for _, revision := range r.results {
		befores, afters = append(befores, revision.before), append(afters, revision.after)
	}
	r.results = nil
	batch := &cdc.Batch{Table: r.into, Schema: r.marks.Output}
	var removed, added []int32
	var err error
	if batch.Before, removed, err = r.images(ctx, befores, false); err != nil {
		return err
	}
	if batch.After, added, err = r.images(ctx, afters, true); err != nil {
		return err
	}
	for _, place := range removed {
		at, replaced := slices.BinarySearch(added, place)
		batch.Retractions = append(batch.Retractions, cdc.Retraction{At: int32(at), Update: replaced})
	}
	if len(removed)+len(added) > 0 {
		if err := r.engine.out.Append(ctx, batch); err != nil {
			return err
		}
	}
	return r.sendLetters(ctx)
}

// tabulate returns the window's columns for some results, and the first failure of each that has one.
func (w *windower) tabulate(results []*window.Result) (columns []arrow.Array, failures map[int]cdc.DeadLetter, err error) {
	boxed, failures := make([][]any, len(w.columns)), map[int]cdc.DeadLetter{}
	for row, result := range results {
		key := codec.Reader{Rest: result.Key}
		values := append(key.Row(len(w.by)), result.Start, result.End, result.ClosedBy)
		if key.Err != nil {
			return nil, nil, key.Err
		}
		for i, f := range w.functions {
			value, err := f.Value(&result.Cells[i])
			if _, known := failures[row]; err != nil && !known {
				failures[row] = cdc.DeadLetter{Column: w.columns[len(values)].Name, Reason: atStep(w.step, err.Error())}
			}
			values = append(values, value)
		}
		for i, value := range values {
			boxed[i] = append(boxed[i], value)
		}
	}
	for i, c := range w.columns {
		columns = append(columns, codec.Column(c.Type.Arrow(), boxed[i]))
	}
	return columns, failures, nil
}

// images passes the results that are not nil through the steps after the window, and returns the places of those that are left.
func (r *run) images(ctx context.Context, all []*window.Result, fresh bool) (images cdc.Images, places []int32, err error) {
	places = slices.DeleteFunc(count(len(all)), func(place int32) bool { return all[place] == nil })
	if len(places) == 0 {
		return images, nil, nil
	}
	w, results := r.plan.window, pick(all, places)
	tabulated, failures, err := w.tabulate(results)
	if err != nil {
		return images, nil, err
	}
	rows, columns := slices.DeleteFunc(count(len(results)), func(row int32) bool { _, is := failures[int(row)]; return is }), slices.Clone(tabulated)
	for i := 0; i < len(columns) && len(failures) > 0; i++ {
		columns[i] = column.Take(columns[i], rows)
	}
	if w.after != nil && len(rows) > 0 {
		made, err := w.after.plan.Apply(ctx, columns)
		if err != nil {
			return images, nil, err
		}
		for _, failure := range made.Failures {
			failures[int(rows[failure.Row])] = cdc.DeadLetter{Column: failure.Column, Reason: atStep(w.after.first+failure.Step, failure.Reason)}
		}
		if columns = made.Columns; columns[0].Len() < len(rows) {
			rows = pick(rows, made.Rows)
		}
	}
	if fresh {
		r.rejectResults(results, tabulated, failures)
		r.counts.WindowsFiltered += int64(len(results) - len(failures) - len(rows))
	}
	if len(rows) == 0 {
		return images, nil, nil
	}
	ids, inputs := make([]any, len(rows)), make([]any, len(rows))
	var text []byte
	for i, result := range pick(results, rows) {
		id := sha256.Sum256(codec.AppendTime(codec.Under(result.Key), result.Start))
		text = r.appendWindowInputs(text[:0], result)
		ids[i], inputs[i] = hex.EncodeToString(id[:16]), string(text)
		images.Origins = append(images.Origins, cdc.Origin{Rows: 1, Position: string(result.Position), UnixMicros: result.UnixMicros})
	}
	images.Columns = slices.Concat(columns, []arrow.Array{codec.Column(arrow.BinaryTypes.String, ids), codec.Column(arrow.BinaryTypes.String, inputs)})
	return images, pick(places, rows), nil
}

func (r *run) rejectResults(results []*window.Result, columns []arrow.Array, failures map[int]cdc.DeadLetter) {
	record := column.Records(namesOf(r.plan.window.columns), columns)
	for row, result := range results {
		if letter, is := failures[row]; is {
			letter.Table, letter.Stage, letter.Record = r.into, StageDerive, record(row)
			letter.Position, letter.UnixMicros = string(result.Position), result.UnixMicros
			r.letters, r.counts.WindowsFailed = append(r.letters, letter), r.counts.WindowsFailed+1
		}
	}
}
