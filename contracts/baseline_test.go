package contracts

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
)

func inCents(o *order) { o.amount *= 100 }

// TestWhatIsSaidOfEachFault writes testdata/findings.txt if WEIR_UPDATE is set.
func TestWhatIsSaidOfEachFault(t *testing.T) {
	s := warmShop(t)
	var said strings.Builder
	for _, c := range []struct {
		name  string
		fault func(*order)
	}{
		{"dollars to cents", inCents},
		{"metres for kilometres", func(o *order) { o.distance *= 1000 }},
		{"miles to kilometres", func(o *order) { o.speed *= 1.609344 }},
		{"another currency for one part", func(o *order) { o.shipping *= 1.6 }},
		{"dozens", func(o *order) { o.quantity *= 12 }},
		{"sign", func(o *order) { o.distance = -o.distance }},
		{"null", func(o *order) { o.tax = math.NaN() }},
		{"some null", func(o *order) { o.speed *= []float64{1, math.NaN()}[o.id%2] }},
		{"blank", func(o *order) { o.sku = " " }},
		{"stuck", func(o *order) { o.speed = 80 }},
		{"zero", func(o *order) { o.speed *= float64(o.id % 4 / 3) }},
		{"swapped numbers", func(o *order) { o.speed, o.distance = o.distance, o.speed }},
		{"swapped numbers of one size", func(o *order) { o.amount, o.total = o.total, o.amount }},
		{"swapped times", func(o *order) { o.placed, o.shipped = o.shipped, o.placed }},
		{"swapped text", func(o *order) { o.status, o.city = o.city, o.status }},
		{"a part left out", func(o *order) { o.total -= o.shipping }},
		{"a new rate of tax", func(o *order) { o.tax = math.Round(o.amount*10) / 100; o.total = o.amount + o.tax + o.shipping }},
		{"a category renamed", func(o *order) { o.status = strings.Replace(o.status, "shipped", "sent", 1) }},
		{"categories in capitals", func(o *order) { o.status = strings.ToUpper(o.status) }},
		{"another shape", func(o *order) { o.sku = o.sku[3:] }},
		{"text cut off", func(o *order) { o.note = o.note[:5+o.id%9] + fmt.Sprint(" ", o.id%99) }},
		{"seconds read as milliseconds", func(o *order) { o.shipped = time.UnixMilli(o.shipped.Unix()) }},
		{"one impossible record", func(o *order) { o.speed = map[bool]float64{false: o.speed, true: 36_000}[o.id%250 == 7] }},
		{"late in the window", func(o *order) { o.speed *= map[bool]float64{false: 1, true: 100}[(o.id-1)%250 >= 225] }},
	} {
		findings := s.Judge(s.window(c.fault))
		assert.NotEmpty(t, findings, c.name)
		fmt.Fprintln(&said, c.name)
		for _, f := range findings {
			fmt.Fprintf(&said, "  %s %s %v: %s\n", f.Severity, f.Kind, f.Columns, f.Message)
			if f.Fix != nil {
				fmt.Fprintf(&said, "    %s\n", f.Fix.Text)
			}
		}
	}
	if os.Getenv("WEIR_UPDATE") != "" {
		require.NoError(t, os.WriteFile("testdata/findings.txt", []byte(said.String()), 0o600))
	}
	want, err := os.ReadFile("testdata/findings.txt")
	require.NoError(t, err)
	assert.Equal(t, string(want), said.String())
}

func TestNothingIsJudgedDuringTheWarmUp(t *testing.T) {
	s := newShop()
	for range 9 {
		s.Learn(s.window(nil))
	}
	assert.Positive(t, s.WarmupRows())
	assert.Empty(t, s.Judge(s.window(inCents)))
	s.Learn(s.window(nil))
	assert.NotEmpty(t, s.Judge(s.window(inCents)))
}

func TestAFaultIsNotLearnedUntilItIsAccepted(t *testing.T) {
	s := warmShop(t)
	began := time.Date(2024, 3, 5, 14, 2, 0, 0, time.UTC)
	for i := range 80 {
		rows, w := s.rows(250, inCents), NewWindow(s.schema)
		rows.Origins = []cdc.Origin{{Rows: 250, UnixMicros: began.Add(time.Duration(i) * time.Minute).UnixMicro()}}
		w.Observe(rows)
		findings := s.Learn(w)
		require.Len(t, findings, 1)
		require.Equal(t, Critical, findings[0].Severity)
		require.Equal(t, i+1, findings[0].Windows)
		require.Contains(t, findings[0].Message, "100 times its usual size since 2024-03-05 14:02 UTC")
	}
	require.Empty(t, s.Learn(s.window(nil)))
	s.Forget(s.schema.Columns[4].ID)
	for range 8 {
		require.Empty(t, s.Learn(s.window(inCents)))
	}
	findings := s.Judge(s.window(nil))
	require.Len(t, findings, 1)
	assert.Equal(t, &Fix{Divide: "0.01", Text: "multiply amount by 100"}, findings[0].Fix)
}

func TestTheStartOfAFaultDoesNotWidenTheBaseline(t *testing.T) {
	s := warmShop(t)
	fast := func(o *order) { o.speed *= 10 }
	require.Empty(t, s.Learn(s.window(func(o *order) { o.speed *= map[bool]float64{false: 1, true: 10}[(o.id-1)%250 >= 245] })))
	require.NotEmpty(t, s.Learn(s.window(fast)))
	s.Learn(s.window(nil))
	s.Learn(s.window(nil))
	assert.Len(t, s.Screen().Impossible(s.schema, s.rows(1, func(o *order) { o.speed = 5000 })), 1)
}

func TestAShortRunInAnotherUnitIsFoundAmongAnyNumberOfRows(t *testing.T) {
	s := warmShop(t)
	assert.Empty(t, s.Screen().Runs(s.schema, s.rows(50_000, nil), true))
	row := 0
	rows := s.rows(50_000, func(o *order) {
		if row++; row > 20_000 && row <= 20_020 {
			inCents(o)
		}
	})
	findings := s.Screen().Runs(s.schema, rows, false)
	require.Len(t, findings, 1)
	assert.Equal(t, []string{"amount"}, findings[0].Columns)
	assert.Equal(t, Critical, findings[0].Severity)
	assert.Empty(t, s.Screen().Runs(s.schema, s.rows(1, inCents), true), "one row is no run")
	few := s.rows(6, inCents)
	assert.Empty(t, s.Screen().Runs(s.schema, few, false), "it may yet turn out to be a burst")
	assert.Len(t, s.Screen().Runs(s.schema, few, true), 1)
}

func TestASummaryShowsNoValue(t *testing.T) {
	s := warmShop(t)
	findings := s.Judge(s.window(inCents))
	require.Len(t, findings, 1)
	assert.Contains(t, findings[0].Message, "its median is")
	assert.NotContains(t, findings[0].Summary, "its median is")
	assert.Contains(t, findings[0].Summary, "100 times its usual size")
}

func TestAWarningThatLastsBecomesNormal(t *testing.T) {
	s := warmShop(t)
	for i := range 20 {
		findings := s.Learn(s.window(func(o *order) { o.status = strings.ToUpper(o.status) }))
		require.Equal(t, i < 8, len(findings) > 0, i)
	}
}

func TestSlowChangeIsFollowedInBoundedRoom(t *testing.T) {
	s := warmShop(t)
	for range 200 {
		s.prices *= 1.02
		require.Empty(t, s.Learn(s.window(nil)))
	}
	encoded, err := s.MarshalBinary()
	require.NoError(t, err)
	assert.Less(t, len(encoded), len(s.schema.Columns)*16<<10)
	s.prices /= 50
	assert.NotEmpty(t, s.Judge(s.window(nil)))
}

func TestJudgingIsPureAndSurvivesStorageAndRenames(t *testing.T) {
	s := warmShop(t)
	before, err := s.MarshalBinary()
	require.NoError(t, err)
	s.schema.Columns[4].Name = "net"
	w := s.window(inCents)
	findings := s.Judge(w)
	require.Len(t, findings, 1)
	assert.Equal(t, []string{"net"}, findings[0].Columns)
	after, err := s.MarshalBinary()
	require.NoError(t, err)
	assert.Equal(t, before, after)
	var restored Baseline
	require.NoError(t, restored.UnmarshalBinary(before))
	assert.Equal(t, findings, restored.Learn(w))
	assert.NotContains(t, string(before), "Oslo")

	body := before[:len(before)-crc32.Size]
	assert.ErrorContains(t, restored.UnmarshalBinary(body), "damaged")
	assert.ErrorContains(t, restored.UnmarshalBinary(withChecksum(bytes.Replace(body, []byte("baseline 1"), []byte("baseline 2"), 1))), "format version 1")
}

func withChecksum(body []byte) []byte {
	return binary.BigEndian.AppendUint32(bytes.Clone(body), crc32.ChecksumIEEE(body))
}

func FuzzStoredBaseline(f *testing.F) {
	s := warmShop(f)
	encoded, err := s.MarshalBinary()
	require.NoError(f, err)
	f.Add(encoded[:len(encoded)-crc32.Size])
	w := s.window(inCents)
	f.Fuzz(func(t *testing.T, body []byte) {
		var b Baseline
		if b.UnmarshalBinary(withChecksum(body)) == nil {
			b.Learn(w)
			_, err := b.MarshalBinary()
			require.NoError(t, err)
		}
	})
}

func TestOneImpossibleRowAmongMany(t *testing.T) {
	s := warmShop(t)
	odd := s.orders + 12_346
	rows := s.rows(20_000, func(o *order) { o.speed = map[bool]float64{false: o.speed, true: 36_000}[o.id == odd] })
	assert.Equal(t, []Outlier{{Row: 12_345, Column: "speed", Reason: "speed is over 20 times the largest that it has been"}}, s.Screen().Impossible(s.schema, rows))
	w := NewWindow(s.schema)
	w.Observe(rows)
	findings := s.Judge(w)
	require.Len(t, findings, 1)
	assert.Equal(t, "record", findings[0].Kind)
	assert.Empty(t, s.Screen().Impossible(s.schema, s.rows(250, func(o *order) { o.speed *= 1000 })), "a changed column is no matter of single rows")
}

func TestWindowsOfAnySizeAreQuietOnSoundRows(t *testing.T) {
	s := warmShop(t)
	for _, size := range []int{0, 1, 30, 5000, 40, 20_000, 250, 5000, 5000, 5000, 5000, 5000, 31, 250} {
		w := NewWindow(s.schema)
		w.Observe(s.rows(size, nil))
		require.Empty(t, s.Learn(w), size)
	}
}

// BenchmarkWindow does all that a pipeline would for a window of 18 columns, in batches of 8192 rows.
func BenchmarkWindow(b *testing.B) {
	for _, batches := range []int{1, 8, 32} {
		b.Run(fmt.Sprint(batches*8192, " rows"), func(b *testing.B) {
			s := warmShop(b)
			var all []cdc.Images
			for range batches {
				all = append(all, s.rows(8192, nil))
			}
			for b.Loop() {
				w := NewWindow(s.schema)
				for _, rows := range all {
					s.Screen().Impossible(s.schema, rows)
					w.Observe(rows)
				}
				s.Learn(w)
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*batches*8192), "ns/row")
		})
	}
}
