package contracts

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/contracts/internal/sample"
)

// warmupWindows is the least that a warm-up is cut into, so that it shows how windows vary.
const warmupWindows = 8

// BacktestOptions says how a sample is replayed.
type BacktestOptions struct {
	// WindowRows is at least [FewestRows], and WarmupRows at least [FewestWarmupRows].
	WindowRows, WarmupRows int
	// TimeColumn, if set, has the rows counted by each Interval of its times, and their volume judged too.
	TimeColumn string
	Interval   time.Duration
	// CountColumn, if set, says how many events each row stands for. Then only volume is judged.
	CountColumn string
}

// FewestWarmupRows is the shortest warm-up of a backtest.
const FewestWarmupRows = warmupWindows * FewestRows

// BacktestReport is what a pipeline would have said of a sample.
type BacktestReport struct {
	Rows int `json:"rows"`
	// Windows counts those that were judged, and Intervals likewise.
	Windows   int `json:"windows"`
	Intervals int `json:"intervals,omitempty"`
	// Findings are in the order of their rows. A critical one is there for each window that it would hold, and a warning once.
	Findings []BacktestFinding `json:"findings"`
	// Notes say what was left out.
	Notes []string `json:"notes,omitempty"`
}

// BacktestFinding is a finding at a place in a sample.
type BacktestFinding struct {
	// Row is the first of the window, from 0. Rows is how many it covers, which for a warning is all that it lasted for.
	Row  int `json:"row"`
	Rows int `json:"rows"`
	Finding
}

// Backtest replays a file of CSV, JSON Lines or Parquet in order through a new baseline.
func Backtest(ctx context.Context, path string, options BacktestOptions) (*BacktestReport, error) {
	if options.WindowRows < FewestRows || options.WarmupRows < FewestWarmupRows {
		return nil, &cdc.Problem{
			Cause:  "the window or the warm-up is too short",
			Remedy: fmt.Sprintf("give a window at least %d rows, and the warm-up %d", FewestRows, FewestWarmupRows), Permanent: true,
		}
	}
	s, err := sample.Read(ctx, path)
	if err != nil {
		return nil, err
	}
	report := &BacktestReport{Rows: s.After.Len(), Findings: []BacktestFinding{}, Notes: s.Notes}
	if options.TimeColumn != "" {
		if err := report.replayVolume(ctx, s.Batch, options); err != nil {
			return nil, err
		}
	}
	if options.CountColumn == "" {
		report.replayRows(ctx, s.Batch, options)
	}
	slices.SortStableFunc(report.Findings, func(a, b BacktestFinding) int { return cmp.Compare(a.Row, b.Row) })
	return report, ctx.Err()
}

func (r *BacktestReport) replayRows(ctx context.Context, batch *cdc.Batch, options BacktestOptions) {
	if options.WarmupRows > r.Rows-FewestRows {
		r.Notes = append(r.Notes, fmt.Sprintf("no values are judged: the warm-up takes %d rows, and there are %d", options.WarmupRows, r.Rows))
		return
	}
	baseline := NewBaseline(int64(options.WarmupRows))
	learn := func(from, to int) []Finding {
		var rows cdc.Images
		for _, values := range batch.After.Columns {
			rows.Columns = append(rows.Columns, array.NewSlice(values, int64(from), int64(to)))
		}
		w := NewWindow(batch.Schema)
		w.Observe(rows)
		return baseline.Learn(w)
	}
	pieces := max(options.WarmupRows/options.WindowRows, warmupWindows)
	for i := 0; i < pieces && ctx.Err() == nil; i++ {
		learn(options.WarmupRows*i/pieces, options.WarmupRows*(i+1)/pieces)
	}
	latest := map[string]int{}
	for from := options.WarmupRows; from < r.Rows && ctx.Err() == nil; {
		// A rest that is too short to be judged joins the last window.
		to := from + min(options.WindowRows, r.Rows-from)
		if r.Rows-to < FewestRows {
			to = r.Rows
		}
		r.Windows++
		for _, f := range learn(from, to) {
			r.add(latest, f.Columns[0], from, to, f)
		}
		from = to
	}
	if watched := len(NewWindow(batch.Schema).sketch.Columns); watched < len(batch.Schema.Columns) {
		r.Notes = append(r.Notes, fmt.Sprintf("only %d of the %d columns are judged", watched, len(batch.Schema.Columns)))
	}
}

// add lengthens the latest finding on a subject, if this is the same warning going on.
func (r *BacktestReport) add(latest map[string]int, subject string, from, to int, f Finding) {
	if i, ok := latest[subject]; ok && f.Severity == Warning && f.Windows > 1 {
		r.Findings[i].Rows = to - r.Findings[i].Row
		return
	}
	latest[subject], r.Findings = len(r.Findings), append(r.Findings, BacktestFinding{Row: from, Rows: to - from, Finding: f})
}
