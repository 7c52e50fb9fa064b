package season

import (
	"encoding/csv"
	"encoding/json"
	"flag"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/contracts/internal/learn"
)

var long = flag.Bool("long", false, "run the long tests too")

// office is busy by day, and silent at night and at weekends. It starts on a Monday.
type office struct {
	*Rhythm
	now    time.Time
	random *rand.Rand
}

func newOffice(t *testing.T, days int) *office {
	r, err := New(time.Hour)
	require.NoError(t, err)
	o := &office{r, time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC), rand.New(rand.NewPCG(1, 2))}
	require.Empty(t, o.run(24*days, 1))
	return o
}

func (o *office) tick(factor float64) Tick {
	tick := Tick{Start: o.now, Lateness: time.Duration((20 + 5*o.random.Float64()) * float64(time.Second))}
	if hour, weekday := o.now.Hour(), o.now.Weekday(); hour >= 8 && hour < 18 && weekday != time.Saturday && weekday != time.Sunday {
		tick.Rows = int64(factor * (1000 + 500*math.Sin(float64(hour)) + 40*o.random.NormFloat64()))
	}
	o.now = o.now.Add(time.Hour)
	return tick
}

func (o *office) run(hours int, factor float64) (findings []learn.Finding) {
	for range hours {
		findings = append(findings, o.Learn(o.tick(factor))...)
	}
	return findings
}

func TestASilenceIsFoundWhenRowsAreDueAndNeverLearned(t *testing.T) {
	for _, days := range []int{2, 28} {
		o := newOffice(t, days)
		require.Empty(t, o.run(8, 0))
		findings := o.run(1, 0)
		require.Len(t, findings, 1)
		assert.Regexp(t, `^no rows have come since 2024-01-\d\d 08:00 UTC; at least 1\d\d\d usually would have$`, findings[0].Message)
	}
	o := newOffice(t, 28)
	assert.Len(t, o.run(24*70, 0), 24*70-8)
	assert.Len(t, o.run(24*14, 1), 8, "it ends with the first rows on Monday")
}

func TestAChangeOfVolumeIsWarnedOfUntilAccepted(t *testing.T) {
	o := newOffice(t, 28)
	findings := o.run(12, 0.4)
	require.NotEmpty(t, findings)
	assert.Regexp(t, `^fewer rows than usual have come since .*; \d+ came in 60 minutes, where about \d+ do on a Monday at \d\d:00$`, findings[0].Message)
	o.Accept(o.tick(0.4))
	assert.Empty(t, o.run(24*7, 0.4))
}

func TestABadWeekIsNotLearnedAndSlowGrowthIs(t *testing.T) {
	o := newOffice(t, 28)
	require.NotEmpty(t, o.run(24*7, 3))
	for week := range 30 {
		require.Empty(t, o.run(24*7, math.Pow(1.03, float64(week))), week)
	}
}

func TestLateness(t *testing.T) {
	o := newOffice(t, 28)
	o.run(10, 1)
	tick := o.tick(1)
	tick.Lateness = 20 * time.Minute
	before, err := o.Encode()
	require.NoError(t, err)
	findings := o.Judge(tick)
	require.Len(t, findings, 1)
	assert.Regexp(t, `^rows have come late since 2024-01-29 10:00 UTC; they take 20m0s, and about 2\ds on a Monday at 10:00$`, findings[0].Message)
	after, err := o.Encode()
	require.NoError(t, err)
	assert.Equal(t, before, after)
	restored, err := Decode(before)
	require.NoError(t, err)
	assert.Equal(t, findings, restored.Learn(tick))
	assert.Empty(t, restored.Learn(tick), "it is past")
}

func TestTimeWithoutTicksIsNoSilence(t *testing.T) {
	o := newOffice(t, 28)
	o.now = o.now.Add(50 * time.Hour)
	assert.Empty(t, o.run(24*14, 1))
}

// TestTaxi takes New York's taxi rides and their labels, from the Numenta Anomaly Benchmark, in $WEIR_DATA/series.
func TestTaxi(t *testing.T) {
	if !*long || os.Getenv("WEIR_DATA") == "" {
		t.Skip("it needs -long and WEIR_DATA")
	}
	read := func(name string) string {
		content, err := os.ReadFile(filepath.Join(os.Getenv("WEIR_DATA"), "series", name))
		require.NoError(t, err)
		return string(content)
	}
	var labels map[string][][2]string
	require.NoError(t, json.Unmarshal([]byte(read("combined_windows.json")), &labels))
	windows := labels["realKnownCause/nyc_taxi.csv"]
	rows, err := csv.NewReader(strings.NewReader(read("nyc_taxi.csv"))).ReadAll()
	require.NoError(t, err)
	r, err := New(30 * time.Minute)
	require.NoError(t, err)
	found, falseIncidents := map[int]bool{}, 0
	var lastFalse time.Time
	for _, row := range rows[1:] {
		start, err := time.Parse(time.DateTime, row[0])
		require.NoError(t, err)
		count, err := strconv.ParseInt(row[1], 10, 64)
		require.NoError(t, err)
		for _, f := range r.Learn(Tick{Start: start, Rows: count}) {
			i := slices.IndexFunc(windows, func(w [2]string) bool { return row[0] >= w[0][:len(row[0])] && row[0] <= w[1] })
			if i >= 0 && !found[i] {
				found[i] = true
				t.Log("found:", f.Message)
			} else if i < 0 {
				if start.Sub(lastFalse) >= day {
					falseIncidents++
					t.Log("false:", f.Message)
				}
				lastFalse = start
			}
		}
	}
	t.Logf("%d of %d labelled windows found, with %d false incidents", len(found), len(windows), falseIncidents)
	assert.Len(t, found, 5)
	assert.LessOrEqual(t, falseIncidents, 3)
}
