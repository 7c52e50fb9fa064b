package learn

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/contracts/internal/sample"
	"github.com/weir/weir/contracts/internal/sketch"
)

var (
	long    = flag.Bool("long", false, "run the long tests too")
	details = flag.Bool("details", false, "list each false alarm and each missed fault")
)

const windowRows, warmupRows, tableRows = 250, 2500, 30_000

// A fault changes the rows of a from some row on. Only a swap changes those of b.
type fault struct {
	name  string
	plant func(a, b []float64)
}

func multiplied(factor float64) func(a, _ []float64) {
	return func(a, _ []float64) {
		for i := range a {
			a[i] *= factor
		}
	}
}

var (
	gross = []fault{
		{"times 100", multiplied(100)}, {"over 1000", multiplied(0.001)}, {"sign", multiplied(-1)}, {"null", multiplied(math.NaN())},
		{"stuck", func(a, _ []float64) {
			first := a[max(0, slices.IndexFunc(a, func(v float64) bool { return math.Abs(v) > 0 }))]
			for i := range a {
				a[i] = first + 0*a[i]
			}
		}},
	}
	subtle = []fault{
		{"times 1.6", multiplied(1.6)},
		{"swap", func(a, b []float64) {
			for i := range a {
				a[i], b[i] = b[i], a[i]
			}
		}},
		// The column keeps its distribution, so only a relation can tell.
		{"shuffled", func(a, _ []float64) {
			rand.New(rand.NewPCG(3, 4)).Shuffle(len(a), func(i, j int) { a[i], a[j] = a[j], a[i] })
		}},
	}
)

type score struct{ planted, caught, held, atOnce, fixed, misfixed int }

type survey struct {
	windows, alarms, warned, holds, holdsAtEnd int
	scores                                     map[string]*score
}

// TestRealTables plants faults in the CSV files of $WEIR_DATA/tables, whose rows are in the order of time.
func TestRealTables(t *testing.T) {
	if !*long || os.Getenv("WEIR_DATA") == "" {
		t.Skip("it needs -long and WEIR_DATA")
	}
	paths, err := filepath.Glob(filepath.Join(os.Getenv("WEIR_DATA"), "tables", "*.csv"))
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	s := survey{scores: map[string]*score{}}
	for _, path := range paths {
		table, err := sample.Read(t.Context(), path)
		require.NoError(t, err)
		s.table(t, filepath.Base(path), table.Batch)
	}
	t.Logf("of %d untouched windows, %d begin an alarm, %d are in one, and %d are held (%d if no row follows)", s.windows, s.alarms, s.warned, s.holds, s.holdsAtEnd)
	var all score
	for i, f := range slices.Concat(gross, subtle) {
		one := s.scores[f.name]
		if one == nil {
			continue
		}
		t.Logf("%-10s %4d planted, %4d caught, %4d held (%d in the window where it began), %4d with the right fix, %3d with a wrong one",
			f.name, one.planted, one.caught, one.held, one.atOnce, one.fixed, one.misfixed)
		if i < len(gross) {
			all.planted, all.caught, all.held = all.planted+one.planted, all.caught+one.caught, all.held+one.held
		}
	}
	assert.GreaterOrEqual(t, 100*all.caught, 95*all.planted)
	assert.GreaterOrEqual(t, 100*all.held, 80*all.planted)
	assert.LessOrEqual(t, 100*s.alarms, s.windows)
	assert.LessOrEqual(t, 500*s.holds, s.windows)
}

func windowOf(schema *cdc.Schema, columns []arrow.Array, from int) *sketch.Window {
	var rows cdc.Images
	for _, values := range columns {
		rows.Columns = append(rows.Columns, array.NewSlice(values, int64(from), int64(min(from+windowRows, values.Len()))))
	}
	w := sketch.NewWindow(schema)
	w.Observe(rows)
	return w
}

func (s *survey) table(t *testing.T, name string, table *cdc.Batch) {
	const rounds = 3
	rows := min(table.After.Len(), tableRows)
	b := &Baseline{WarmupRows: warmupRows}
	var before [][]byte
	var clean [][]Finding
	for from := 0; from < rows; from += windowRows {
		encoded, err := b.Encode()
		require.NoError(t, err)
		window := windowOf(table.Schema, table.After.Columns, from)
		s.holdsAtEnd += min(len(b.JudgeEnd(window)), 1)
		findings := b.Learn(window)
		before, clean = append(before, encoded), append(clean, findings)
		s.warned += min(len(findings), 1)
		s.alarms += count(slices.ContainsFunc(findings, func(f Finding) bool { return f.Windows == 1 || f.Severity == Critical }))
		s.holds += count(slices.ContainsFunc(findings, func(f Finding) bool { return f.Severity == Critical }))
		for _, f := range findings {
			if *details && f.Windows == 1 {
				t.Logf("ALARM %s row %d %s: %s", name, from, f.Severity, f.Message)
			}
		}
	}
	s.windows += (rows - warmupRows) / windowRows
	measures, values := measuresOf(table, rows)
	random := rand.New(rand.NewPCG(1, uint64(rows)))
	for i, a := range measures[:min(len(measures), 6)] {
		other := measures[(i+1)%len(measures)]
		for _, f := range slices.Repeat(slices.Concat(gross, subtle), rounds) {
			start := warmupRows + windowRows + random.IntN(min(rows, 10_000)-warmupRows-3*windowRows)
			if f.name == "swap" && a == other || f.name == "shuffled" && !correlated(a, measures, values) {
				continue
			}
			first := start / windowRows
			x, y := slices.Clone(values[a][:(first+2)*windowRows]), slices.Clone(values[other][:(first+2)*windowRows])
			f.plant(x[start:], y[start:])
			columns := slices.Clone(table.After.Columns)
			columns[other] = doubles(y)
			columns[a] = doubles(x)
			b, err := Decode(before[first])
			require.NoError(t, err)
			column := table.Schema.Columns[a].Name
			names := func(f Finding) bool { return slices.Contains(f.Columns, column) }
			var hits []Finding
			for window := first; window < first+2; window++ {
				findings := b.Learn(windowOf(table.Schema, columns, window*windowRows))
				if i := slices.IndexFunc(findings, names); i >= 0 && !slices.ContainsFunc(clean[window], names) {
					hits = append(hits, findings[i])
				}
			}
			if complaint := s.score(f.name, hits); complaint != "" && *details {
				t.Logf("%s %s.%s: %s from row %d", complaint, name, column, f.name, start)
			}
		}
	}
}

func (s *survey) score(fault string, hits []Finding) (complaint string) {
	if s.scores[fault] == nil {
		s.scores[fault] = &score{}
	}
	one := s.scores[fault]
	if one.planted++; len(hits) == 0 {
		return "MISSED"
	}
	last := hits[len(hits)-1]
	held := slices.ContainsFunc(hits, func(f Finding) bool { return f.Severity == Critical })
	one.caught, one.held = one.caught+1, one.held+count(held)
	one.atOnce += count(len(hits) == 2 && hits[0].Severity == Critical)
	right, fixable := map[string]Fix{"times 100": {Divide: "100"}, "over 1000": {Divide: "0.001"}, "sign": {Divide: "-1"}, "times 1.6": {Divide: "1.6"}, "swap": {Swap: true}}[fault]
	switch {
	case last.Fix != nil && fixable && last.Fix.Divide == right.Divide:
		one.fixed++
	case last.Fix != nil:
		one.misfixed++
		return fmt.Sprintf("MISFIXED (%s: %s)", last.Fix.Text, last.Message)
	}
	if !held {
		return "UNHELD"
	}
	return ""
}

func count(truth bool) int {
	if truth {
		return 1
	}
	return 0
}

var notMeasure = regexp.MustCompile(`(id|no|code|date)$`)

// measuresOf returns the columns in which any fault would show: varied numbers, mostly there and not zero.
func measuresOf(table *cdc.Batch, rows int) (measures []int, values map[int][]float64) {
	values = map[int][]float64{}
	for i, c := range table.Schema.Columns {
		if c.Type.Kind != cdc.Long && c.Type.Kind != cdc.Double || notMeasure.MatchString(strings.ToLower(c.Name)) {
			continue
		}
		all, read := make([]float64, rows), sketch.Numbers(table.After.Columns[i])
		for row := range all {
			if all[row] = read(row); table.After.Columns[i].IsNull(row) {
				all[row] = math.NaN()
			}
		}
		varied := true
		for from := 0; from+windowRows < rows; from += windowRows {
			some := slices.DeleteFunc(slices.Sorted(slices.Values(all[from:from+windowRows])), func(v float64) bool { return !(math.Abs(v) > 0) })
			varied = varied && 2*len(some) > windowRows && len(slices.Compact(some)) >= 8
		}
		if varied {
			measures, values[i] = append(measures, i), all
		}
	}
	return measures, values
}

// correlated reports whether a column has a correlation over 0.9 with another during the warm-up.
func correlated(a int, measures []int, values map[int][]float64) bool {
	return slices.ContainsFunc(measures, func(b int) bool {
		var n, x, y, xx, yy, xy float64
		for row := range warmupRows {
			if p, q := values[a][row], values[b][row]; !math.IsNaN(p + q) {
				n, x, y, xx, yy, xy = n+1, x+p, y+q, xx+p*p, yy+q*q, xy+p*q
			}
		}
		return a != b && (n*xy-x*y)/math.Sqrt((n*xx-x*x)*(n*yy-y*y)) > 0.9
	})
}

func doubles(values []float64) arrow.Array {
	builder := array.NewFloat64Builder(memory.DefaultAllocator)
	for _, value := range values {
		if math.IsNaN(value) {
			builder.AppendNull()
		} else {
			builder.Append(value)
		}
	}
	return builder.NewArray()
}
