package values_test

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc/internal/values"
)

var plainNumber = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?(\d+))?$`)

func requireNumber(t *testing.T, text string, precision, scale int) {
	decimal, err := values.ParseDecimal(text, precision, scale)
	long, longErr := values.ParseLong(text)
	parts := plainNumber.FindStringSubmatch(strings.TrimSpace(text))
	if parts == nil {
		require.ErrorIs(t, err, values.ErrNumber, text)
		require.ErrorIs(t, longErr, values.ErrNumber, text)
		return
	}
	if len(parts[3]) > 3 {
		return // The oracle would spell it out.
	}
	want, _ := new(big.Rat).SetString(parts[0])
	require.Equal(t, want.IsInt() && want.Num().IsInt64(), longErr == nil, text)
	if longErr == nil {
		require.Equal(t, want.Num().Int64(), long, text)
	}
	factor, _ := new(big.Rat).SetString(fmt.Sprint("1e", scale))
	scaled := factor.Mul(factor, want)
	require.Equal(t, scaled.IsInt() && len(new(big.Int).Abs(scaled.Num()).String()) <= precision, err == nil, "%s as (%d,%d)", text, precision, scale)
	if err == nil {
		require.Equal(t, scaled.Num().String(), decimal.BigInt().String(), text)
		require.Equal(t, want.FloatString(scale), string(values.AppendDecimal(nil, decimal, scale)))
	}
}

func TestNumbersAgainstBig(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	digits := func() (text string) {
		for range r.IntN(1 + r.IntN(30)) {
			text += string("0000123456789"[r.IntN(13)])
		}
		return text
	}
	for range 20_000 {
		text := []string{"", "-", "+"}[r.IntN(3)] + digits() + []string{"", "." + digits()}[r.IntN(2)] + []string{"", fmt.Sprint("e", r.IntN(60)-30)}[r.IntN(2)]
		precision := 1 + r.IntN(38)
		requireNumber(t, text, precision, r.IntN(precision+1))
	}
}

func FuzzNumber(f *testing.F) {
	for _, text := range []string{"9223372036854775807", "9223372036854775808", "-9223372036854775808", "-0", "1e", "1e99999999999999999999", " .5 ", "1,5", "-"} {
		f.Add(text, uint8(2))
	}
	f.Fuzz(func(t *testing.T, text string, scale uint8) { requireNumber(t, text, 38, int(scale%39)) })
}

func TestFloats(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	for range 5_000 {
		want := math.Float64frombits(r.Uint64() &^ (1 << 52)) // Never NaN or infinite.
		for _, text := range []string{string(values.AppendFloat(nil, want, 64)), strconv.FormatFloat(want, 'g', 17, 64)} {
			got, err := values.ParseFloat(text, 64)
			require.NoError(t, err, text)
			require.Equal(t, want, got)
		}
	}
	for text, want := range map[string]error{
		"9007199254740993": values.ErrDigits, "0.1234567890123456789": values.ErrDigits, "1.2345e-323": values.ErrDigits,
		"1e309": values.ErrRange, "1e-400": values.ErrRange, "0x1p2": values.ErrNumber, "": values.ErrNumber, "-Infinity": nil, "nan": nil,
	} {
		_, err := values.ParseFloat(text, 64)
		require.ErrorIs(t, err, want, text)
	}
	near, err := values.NearestDouble("9007199254740993")
	require.NoError(t, err)
	require.Equal(t, float64(1<<53), near)
}

func TestTimesAgainstPackageTime(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 3))
	pattern, err := values.NewTimeFormat("%A, %B %e %Y %I:%M:%S.%f %p %z")
	require.NoError(t, err)
	for _, name := range []string{"UTC", "Europe/Berlin", "America/Sao_Paulo", "Australia/Lord_Howe", "Pacific/Apia", "-03:30"} {
		zone, err := values.LoadZone(name)
		require.NoError(t, err)
		for range 2_000 {
			at := time.UnixMicro(400e12 + r.Int64N(1500e12)).In(zone)
			if _, change := at.ZoneBounds(); !change.IsZero() && r.IntN(2) == 0 {
				at = change.Add(time.Duration(r.IntN(240)-120) * time.Minute)
			}
			for _, text := range []string{at.Format(time.RFC3339Nano), at.Format("20060102T150405.000000000-0700"), string(values.AppendTimestamp(nil, at.UnixMicro(), true))} {
				got, err := values.ParseTimestamp(text, zone)
				require.NoError(t, err, text)
				require.Equal(t, at.UnixMicro(), got, text)
			}
			got, err := pattern.Parse(at.Format("Mon, January _2 2006 3:04:05.000000 PM -07:00"), time.UTC)
			require.NoError(t, err, at)
			require.Equal(t, at.UnixMicro(), got)

			const wall = "2006/01/02 15:04:05.999999"
			got, err = values.ParseTimestamp(at.Format(wall), zone)
			require.NoError(t, err, at)
			require.Equal(t, at.Format(wall), time.UnixMicro(got).In(zone).Format(wall))
			require.LessOrEqual(t, got, at.UnixMicro(), "of two instants, the earlier")
		}
	}
}

func TestWrongTimes(t *testing.T) {
	for text, want := range map[string]error{
		"": values.ErrTime, "2026-1-2": values.ErrTime, "2026-01/02": values.ErrTime, "2026-01-02T03": values.ErrTime, "2026-01-02 03:04:05 CET": values.ErrTime,
		"0000-00-00": values.ErrCalendar, "2026-02-29": values.ErrCalendar, "2026-01-02 24:00": values.ErrCalendar, "2026-01-02 23:59:60": values.ErrCalendar,
		"2026-01-02 03:04:05.1234567": values.ErrDigits, "9999-12-31 23:59-01": values.ErrRange,
	} {
		_, err := values.ParseTimestamp(text, time.UTC)
		require.ErrorIs(t, err, want, text)
	}
	for _, format := range []string{"%Y-%m", "%F %", "%F %Q", "%F %I", "%F %M", "%F %j", "%F %H %I %p"} {
		_, err := values.NewTimeFormat(format)
		require.Error(t, err, format)
	}
	ordinal, err := values.NewTimeFormat("1%%F %Y-%j")
	require.NoError(t, err)
	got, err := ordinal.Parse("1%F 2024-366", time.UTC)
	require.NoError(t, err)
	require.Equal(t, "2024-12-31", string(values.AppendDate(nil, values.Day(got))))
	_, err = ordinal.Parse("1%F 2026-366", time.UTC)
	require.ErrorIs(t, err, values.ErrCalendar)
}

// Any time that is read can be written and read again.
func FuzzTime(f *testing.F) {
	f.Add("", "0000-01-01T00:00:00.5Z")
	f.Add("%d.%m.%y %H%M%z", "2.1.69 0304+01")
	f.Add("%a %b %e %Y", "Fri Jan  2 2026")
	f.Add("unix_ms", "-1.5")
	f.Fuzz(func(t *testing.T, pattern, text string) {
		format, err := values.NewTimeFormat(pattern)
		if err != nil {
			return
		}
		if micros, err := format.Parse(text, time.UTC); err == nil {
			again, err := values.ParseTimestamp(string(values.AppendTimestamp(nil, micros, false)), time.UTC)
			require.NoError(t, err)
			require.Equal(t, micros, again)
		}
	})
}
