package typed

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/avro"

	"github.com/weir/weir/cdc/internal/values"
)

func FuzzDigits(f *testing.F) {
	for _, unscaled := range []string{"", "\x00", "\x7f", "\x80", "\xff", "\x00\xff", "\xff\x00", "\x80\x00\x00\x00\x00\x00\x00\x00\x00"} {
		for _, scale := range []int8{-2, 0, 1, 5} {
			f.Add(unscaled, scale)
		}
	}
	f.Fuzz(func(t *testing.T, unscaled string, scale int8) {
		digits, err := Digits(unscaled[:min(len(unscaled), 100)], int(scale))
		require.NoError(t, err)
		require.Equal(t, avro.RatFromBytes([]byte(unscaled[:min(len(unscaled), 100)]), int(scale)).FloatString(max(0, int(scale))), digits)
	})
}

func TestDecimalType(t *testing.T) {
	for given, want := range map[[2]int]string{{38, 2}: "decimal(38,2)", {39, 2}: "string", {3, -2}: "decimal(5,0)", {2, 5}: "decimal(5,5)", {0, 0}: "string"} {
		require.Equal(t, want, DecimalType(given[0], given[1]).String())
	}
}

func TestMicrosAreExact(t *testing.T) {
	micros, err := Micros(-5, values.Millis)
	require.NoError(t, err)
	require.EqualValues(t, -5000, micros)
	_, err = Micros(math.MaxInt64/999, values.Millis)
	require.ErrorIs(t, err, values.ErrRange)
	_, err = Micros(1001, values.Nanos)
	require.ErrorIs(t, err, values.ErrDigits)
}
