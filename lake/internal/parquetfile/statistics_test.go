package parquetfile

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
)

// The bytes are those of the specification's single-value serialization.
func TestBounds(t *testing.T) {
	const none = "none"
	x15, binary := strings.Repeat("x", 15), func(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) }
	for _, c := range []struct {
		stored, now  cdc.Type
		cells        []string
		lower, upper string
	}{
		{of(cdc.Boolean), of(cdc.Boolean), []string{"true", "false"}, "\x00", "\x01"},
		{of(cdc.Boolean), of(cdc.Boolean), []string{"true"}, "\x01", "\x01"},
		{of(cdc.Int), of(cdc.Int), []string{"258", "-2"}, "\xfe\xff\xff\xff", "\x02\x01\x00\x00"},
		{of(cdc.Int), of(cdc.Long), []string{"258", "-2"}, "\xfe\xff\xff\xff\xff\xff\xff\xff", "\x02\x01\x00\x00\x00\x00\x00\x00"},
		{of(cdc.Float), of(cdc.Float), []string{"0"}, "\x00\x00\x00\x80", "\x00\x00\x00\x00"},
		{of(cdc.Float), of(cdc.Double), []string{"1", "-2"}, "\x00\x00\x00\x00\x00\x00\x00\xc0", "\x00\x00\x00\x00\x00\x00\xf0\x3f"},
		{of(cdc.Date), of(cdc.Date), []string{"1969-12-31", "1970-01-02"}, "\xff\xff\xff\xff", "\x01\x00\x00\x00"},
		{of(cdc.Timestamp), of(cdc.Timestamp), []string{"1970-01-01T00:00:00.000001"}, "\x01\x00\x00\x00\x00\x00\x00\x00", "\x01\x00\x00\x00\x00\x00\x00\x00"},
		{decimal(5), decimal(30), []string{"128", "-128", "0"}, "\x80", "\x00\x80"},
		{decimal(18), decimal(18), []string{"-129", "0"}, "\xff\x7f", "\x00"},
		{decimal(20), decimal(20), []string{"-1", "18446744073709551615", "-256", "5"}, "\xff\x00", "\x00" + strings.Repeat("\xff", 8)},
		{decimal(38), decimal(38), []string{"-1", "-300", "-2"}, "\xfe\xd4", "\xff"},
		{of(cdc.String), of(cdc.String), []string{"é", "", "z"}, "", "é"},
		{of(cdc.String), of(cdc.String), []string{"", ""}, "", ""},
		{of(cdc.String), of(cdc.String), []string{"b", "b", "b", "a", "b", "b"}, "a", "b"},
		{of(cdc.String), of(cdc.String), []string{x15 + "éé"}, x15 + "é", x15 + "ê"},
		{of(cdc.String), of(cdc.String), []string{x15 + "\U0010ffffa"}, x15 + "\U0010ffff", x15[1:] + "y"},
		{of(cdc.String), of(cdc.String), []string{"a", strings.Repeat("z", 5000)}, none, none},
		{of(cdc.Binary), of(cdc.Binary), []string{binary(x15 + "\xffa"), binary("\x01")}, "\x01", x15[1:] + "y"},
		{of(cdc.Binary), of(cdc.Binary), []string{binary(strings.Repeat("\xff", 17))}, strings.Repeat("\xff", 16), none},
		{of(cdc.Long), of(cdc.Long), nil, none, none},
	} {
		cells := append([]string{null}, c.cells...)
		content := written(t, column(t, 1, c.stored, cells...), column(t, 2, c.stored, cells...))
		got, err := Describe(content, []cdc.Column{{ID: 1, Name: "renamed", Type: c.now}, {ID: 3, Name: "c.2", Type: of(cdc.Int)}})
		require.NoError(t, err)
		spell := func(bounds map[int][]byte) string {
			if bound, ok := bounds[1]; ok {
				return string(bound)
			}
			return none
		}
		assert.Equal(t, [2]string{c.lower, c.upper}, [2]string{spell(got.Lower), spell(got.Upper)}, "%s %.20q", c.stored, c.cells)
		assert.Equal(t, map[int]int64{1: int64(len(cells))}, got.Values)
		assert.EqualValues(t, len(cells), got.Rows)
		if nulls, known := got.Nulls[1]; known || c.lower != none {
			assert.EqualValues(t, 1, nulls)
		}
	}
}

func TestAnEmptyStringStaysTheLowerBoundOverManyPages(t *testing.T) {
	cells := make([]string, 3*blockRows)
	for i := 1; i < len(cells); i++ {
		cells[i] = strings.Repeat(string(rune('a'+i)), 100)
	}
	texts := column(t, 1, of(cdc.String), cells...)
	got, err := Describe(written(t, texts), []cdc.Column{texts.Column})
	require.NoError(t, err)
	assert.Empty(t, got.Lower[1])
	assert.Greater(t, string(got.Upper[1]), cells[len(cells)-1])
}
