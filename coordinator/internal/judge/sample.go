package judge

import (
	"sync/atomic"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/contracts"
)

const (
	// endRows is how many of the latest rows are kept for a verdict that cannot wait.
	endRows = 250
	// A first read is learned by this many windows of each chunk, once it has given warmupsSliced times the warm-up.
	windowsPerChunk = 2
	warmupsSliced   = 3
)

// Kind says where rows are from.
type Kind int

// The kinds.
const (
	Events Kind = iota
	// Read rows are of any age, and Replayed ones have been made again from the journal.
	Read
	Replayed
)

// Sample sums up one batch.
type Sample struct {
	schema  *cdc.Schema
	kind    Kind
	rows    int64
	windows []*contracts.Window
	// lateness is how long the last row took from the source's commit.
	lateness time.Duration

	// The rest is for a table under enforcement.
	end  *contracts.Window
	runs []contracts.Finding
	// Suspect is what the baseline of the time makes of the rows one by one, with no later row to go by.
	Suspect []contracts.Finding
}

// gauge is what other goroutines may know of a table's baseline.
type gauge struct {
	// screen is nil while the baseline warms up.
	screen   atomic.Pointer[contracts.Screen]
	approved atomic.Bool
	// sliced counts the rows that have been cut into windows for the warm-up.
	sliced atomic.Int64
}

func (g *gauge) show(r *record) {
	if g.approved.Store(r.Approved); r.Warm {
		g.screen.Store(r.baseline.Screen())
	} else {
		g.screen.Store(nil)
	}
}

// gaugeOf returns nil while a stored baseline cannot be read.
func (j *Judge) gaugeOf(table cdc.TableName) *gauge {
	if known, found := j.screens.Load(table); found {
		return known.(*gauge)
	}
	g := &gauge{}
	if r, err := j.store.readRecord(table); err != nil && !lost(err) {
		return nil
	} else if r != nil && err == nil {
		g.show(r)
	}
	known, _ := j.screens.LoadOrStore(table, g)
	return known.(*gauge)
}

// inForce returns the screen of a baseline that may be acted on, or nil.
func (g *gauge) inForce(s Settings) *contracts.Screen {
	if g == nil || s.Supervised && !g.approved.Load() {
		return nil
	}
	return g.screen.Load()
}

// Impossible returns the rows that a table's baseline rules out, if that is in force.
func (j *Judge) Impossible(rows *cdc.Batch, s Settings) []contracts.Outlier {
	if screen := j.gaugeOf(rows.Table).inForce(s); screen != nil {
		return screen.Impossible(rows.Schema, rows.After)
	}
	return nil
}

// Sample returns nil for rows that are of no interest, and for those that will have to be read back since the baseline cannot be had.
// It keeps no reference to them.
func (j *Judge) Sample(batch *cdc.Batch, kind Kind, s Settings) *Sample {
	if !s.On || batch.After.Len() == 0 {
		return nil
	}
	batch = withoutDeletes(batch)
	rows := batch.After.Len()
	if rows == 0 {
		return &Sample{schema: batch.Schema, kind: kind}
	}
	g := j.gaugeOf(batch.Table)
	if g == nil {
		return nil
	}
	sample := &Sample{schema: batch.Schema, kind: kind, rows: int64(rows)}
	window := func(from, to int) *contracts.Window {
		w := contracts.NewWindow(batch.Schema, s.Ignore...)
		w.Observe(slice(batch.After, from, to))
		return w
	}
	warming, size := g.screen.Load() == nil, int(s.WindowRows)
	count := 0
	if warming && g.sliced.Add(min(int64(rows), s.WarmupRows)) <= warmupsSliced*s.WarmupRows {
		count = min(rows/size, int(s.WarmupRows)/size+1)
	}
	switch {
	case warming && kind == Read && rows >= windowsPerChunk*size:
		// Rows in a row vary as later windows will, which a sample of the whole would hide.
		count = max(count, windowsPerChunk)
		for i := 1; i <= count; i++ {
			sample.windows = append(sample.windows, window(rows*i/count-size, rows*i/count))
		}
		sample.windows[0].Widen(batch.After)
	case kind == Events || warming || s.Enforce:
		for i := range count {
			sample.windows = append(sample.windows, window(i*size, (i+1)*size))
		}
		if count*size < rows {
			sample.windows = append(sample.windows, window(count*size, rows))
		}
	}
	if origins := batch.After.Origins; len(origins) > 0 && origins[len(origins)-1].UnixMicros > 0 {
		sample.lateness = time.Since(time.UnixMicro(origins[len(origins)-1].UnixMicros))
	}
	if s.Enforce {
		sample.end = window(max(rows-endRows, 0), rows)
		if screen := g.inForce(s); screen != nil {
			sample.runs, sample.Suspect = screen.Runs(batch.Schema, batch.After, false), screen.Runs(batch.Schema, slice(batch.After, max(rows-endRows, 0), rows), true)
		}
		if len(sample.runs) > 0 {
			sample.Suspect = sample.runs
		}
	}
	return sample
}

// withoutDeletes leaves out the rows that stand for deletes, which may have nothing but their key.
func withoutDeletes(batch *cdc.Batch) *cdc.Batch {
	deletes, rows := batch.Deletes(), batch.After.Len()
	if deletes == nil {
		return batch
	}
	var runs []*cdc.Batch
	for from := 0; from < rows; {
		to := from
		for to < rows && !deletes(to) {
			to++
		}
		if to > from {
			runs = append(runs, &cdc.Batch{Table: batch.Table, Schema: batch.Schema, After: slice(cdc.Images{Columns: batch.After.Columns}, from, to)})
		}
		from = to + 1
	}
	if len(runs) == 0 {
		return &cdc.Batch{Table: batch.Table, Schema: batch.Schema}
	}
	kept, err := cdc.Concatenate(runs)
	if err != nil {
		return batch
	}
	// A finding's time is thus that of the batch's start.
	if len(batch.After.Origins) > 0 {
		kept.After.Origins = []cdc.Origin{{Rows: kept.After.Len(), UnixMicros: batch.After.Origins[0].UnixMicros}}
	}
	return kept
}

func slice(all cdc.Images, from, to int) (some cdc.Images) {
	if to-from == all.Len() {
		return all
	}
	for _, values := range all.Columns {
		some.Columns = append(some.Columns, array.NewSlice(values, int64(from), int64(to)))
	}
	start := 0
	for _, origin := range all.Origins {
		end := start + origin.Rows
		if origin.Rows, start = min(end, to)-max(start, from), end; origin.Rows > 0 {
			some.Origins = append(some.Origins, origin)
		}
		if end >= to {
			break
		}
	}
	return some
}
