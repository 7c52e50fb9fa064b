package keys

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
)

func cell(t *testing.T, kind cdc.Kind, value string) arrow.Array {
	t.Helper()
	builder := array.NewBuilder(memory.DefaultAllocator, cdc.Type{Kind: kind, Precision: 38}.Arrow())
	require.NoError(t, builder.AppendValueFromString(value))
	return builder.NewArray()
}

func keyOf(t *testing.T, keyed bool, cells ...arrow.Array) []byte {
	t.Helper()
	schema := &cdc.Schema{}
	if keyed {
		schema.Key = make([]int, len(cells))
	}
	encoder, err := NewEncoder(schema, cells)
	require.NoError(t, err)
	return encoder.Append(nil, 0)
}

func TestNumbersSortByValueInEveryWidth(t *testing.T) {
	draw := rand.New(rand.NewPCG(1, 1))
	number := func() *big.Int {
		n := new(big.Int).Lsh(big.NewInt(draw.Int64N(7)-3), draw.UintN(1+draw.UintN(100)))
		return n.Add(n, big.NewInt(draw.Int64N(3)-1))
	}
	for range 5000 {
		a, b := number(), number()
		keyA := keyOf(t, true, cell(t, cdc.Decimal, a.String()))
		require.Equal(t, a.Cmp(b), bytes.Compare(keyA, keyOf(t, true, cell(t, cdc.Decimal, b.String()))), "%s and %s", a, b)
		if a.IsInt64() {
			require.Equal(t, keyA, keyOf(t, true, cell(t, cdc.Long, a.String())))
		}
		if a.IsInt64() && a.Int64() >= math.MinInt32 && a.Int64() <= math.MaxInt32 {
			require.Equal(t, keyA, keyOf(t, true, cell(t, cdc.Int, a.String())))
		}
	}
}

func TestNoTwoTuplesShareAKey(t *testing.T) {
	texts := []string{array.NullValueStr, "", "\x00", "\x01", "\x01\x00", "\x01\x01", "a", "aa", "\x80", strings.Repeat("\x01", 129)}
	numbers := []string{array.NullValueStr, "0", "1", "-1", "256", "257", "-256", "65536"}
	for _, keyed := range []bool{true, false} {
		seen := map[string]string{}
		for _, a := range texts {
			for _, b := range texts {
				for _, m := range numbers {
					for _, n := range numbers {
						key := keyOf(t, keyed, cell(t, cdc.String, a), cell(t, cdc.String, b), cell(t, cdc.Long, m), cell(t, cdc.Double, n))
						tuple := fmt.Sprintf("%q", []string{a, b, m, n})
						require.Empty(t, seen[string(key)], tuple)
						seen[string(key)] = tuple
						require.Equal(t, keyed && a == "a", bytes.HasPrefix(key, TextPrefix("a")), tuple)
					}
				}
			}
		}
	}
}

// Journals keep these bytes, so they change only with the run format.
func TestTheEncodingIsStable(t *testing.T) {
	key := keyOf(t, true, cell(t, cdc.Int, "258"), cell(t, cdc.Long, "-2"), cell(t, cdc.String, "é"), nil,
		cell(t, cdc.Boolean, "true"), cell(t, cdc.Date, "1970-01-01"), cell(t, cdc.Float, "1"), cell(t, cdc.Binary, "/w=="))
	assert.Equal(t, "820102"+"7efe"+"0102c3a9"+"00"+"8101"+"80"+"013ff0000000000000"+"0101ff", hex.EncodeToString(key))
	assert.Equal(t, "6e340b9cffb37a989ca544e6bb780a2c", hex.EncodeToString(keyOf(t, false, nil)), "half the SHA-256 of a null")
	assert.Equal(t, keyOf(t, true, cell(t, cdc.Double, "0")), keyOf(t, true, cell(t, cdc.Float, "-0")))
}

func TestASignatureChangesOnlyWithTheKeys(t *testing.T) {
	a, b := cdc.Column{ID: 1}, cdc.Column{ID: 2}
	groups := [][]*cdc.Schema{
		{{Columns: []cdc.Column{a}, Key: []int{1}}, {Columns: []cdc.Column{b, a}, Key: []int{1}}},
		{{Columns: []cdc.Column{a, b}, Key: []int{1, 2}}},
		{{Columns: []cdc.Column{a, b}, Key: []int{2, 1}}},
		{{Columns: []cdc.Column{a}}},
		{{Columns: []cdc.Column{a, b}}, {Columns: []cdc.Column{b, a}}},
		{{Columns: []cdc.Column{a}, AppendOnly: true}, {Columns: []cdc.Column{b}, AppendOnly: true}},
	}
	for i, group := range groups {
		for j, other := range groups {
			assert.Equal(t, i == j, Signature(group[0]) == Signature(other[len(other)-1]), "%d and %d", i, j)
		}
	}
}
