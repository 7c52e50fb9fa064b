package layout

import (
	"bytes"
	"cmp"
	"strings"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSortTerms(t *testing.T) {
	for text, want := range map[string]Term{
		"desc":                       {"desc", iceberg.IdentityTransform{}, false, false},
		" at DESC ":                  {"at", iceberg.IdentityTransform{}, true, true},
		"day( at ) desc nulls first": {"at", iceberg.DayTransform{}, true, false},
		"bucket(16,`a ``b`` desc`)":  {"a `b` desc", iceberg.BucketTransform{NumBuckets: 16}, false, false},
	} {
		got, err := ParseSort(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, got)
	}
}

func FuzzParseSort(f *testing.F) {
	f.Add("truncate(4, `a b`) desc nulls last")
	f.Add("\xff\n")
	f.Fuzz(func(t *testing.T, text string) {
		if term, err := ParseSort(text); err == nil {
			require.NotEmpty(t, term.Column)
			require.NotNil(t, term.Transform)
		}
	})
}

func FuzzKeysSortAsValuesDo(f *testing.F) {
	f.Add("a", "a\x00", -1.5, -2.5)
	f.Add("", "", -1.5, 0.25)
	f.Add("a", "a", -1.5, -2.5)
	f.Fuzz(func(t *testing.T, a, b string, x, y float64) {
		key := func(text string, number float64) []byte {
			return field{}.appendKey(field{Term: Term{Descending: true}}.appendKey(nil, iceberg.StringLiteral(text)), iceberg.Float64Literal(number))
		}
		if x < y || x > y {
			require.Equal(t, cmp.Or(strings.Compare(b, a), cmp.Compare(x, y)), bytes.Compare(key(a, x), key(b, y)))
		}
	})
}
