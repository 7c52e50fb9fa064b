package sketch

import (
	"math"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
)

var oneLong = &cdc.Schema{Columns: []cdc.Column{{ID: 1, Name: "n", Type: cdc.Type{Kind: cdc.Long}}}}

// counting returns a window of the numbers in a range, which it takes in batches of a size.
func counting(from, to, size int64) *Window {
	w := NewWindow(oneLong)
	for ; from < to; from += size {
		builder := array.NewInt64Builder(memory.DefaultAllocator)
		for n := from; n < min(from+size, to); n++ {
			builder.Append(n)
		}
		w.Observe(cdc.Images{Columns: []arrow.Array{builder.NewArray()}})
	}
	return w
}

func TestTheSampleIsBoundedAndDoesNotDependOnBatches(t *testing.T) {
	whole := counting(0, 100_000, 100_000)
	for _, size := range []int64{1, 7, 2048, 33_333} {
		assert.Equal(t, whole.Columns[0].Values, counting(0, 100_000, size).Columns[0].Values, size)
	}
	assert.InDelta(t, 1.5*SampleRows, len(whole.Columns[0].Values), 0.5*SampleRows)
	assert.True(t, slices.IsSorted(whole.Columns[0].Values))
	figures := whole.Digest(0).Figures
	assert.InEpsilon(t, 50_000, figures[Middle], 0.08)
	assert.Equal(t, math.Log(99_999), figures[PeakSize], "the largest is exact")
}

func TestMergedWindowsWeighByTheirRows(t *testing.T) {
	w := counting(0, 2000, 500)
	require.True(t, w.Merge(counting(2000, 90_000, 500)))
	require.True(t, w.Merge(counting(90_000, 100_000, 500)))
	assert.EqualValues(t, 100_000, w.Rows)
	values := w.Columns[0].Values
	require.Len(t, values, SampleRows)
	for tenth := 1; tenth < 10; tenth++ {
		assert.InDelta(t, 10_000*tenth, values[len(values)*tenth/10], 5000)
	}
	assert.False(t, w.Merge(NewWindow(&cdc.Schema{})))
}

func TestShapes(t *testing.T) {
	for text, want := range map[string]string{"AB-1234": "A-9", "New York": "Aa", "zoë@mail.org": "a@a.a", "2024-01-02 03:04": "9-9-9 ", "$1,200.50": "$9,9.9"} {
		assert.Equal(t, want, shapeOf(text).String())
	}
}

func TestLabelsAreKnownByName(t *testing.T) {
	for name, want := range map[string]Class{"id": Label, "order_id": Label, "CustomerID": Label, "InvoiceNo": Label, "zip code": Label, "humid": Measure, "PAID": Measure} {
		class, _ := classOf(&cdc.Schema{}, cdc.Column{Name: name, Type: cdc.Type{Kind: cdc.Long}})
		assert.Equal(t, want, class, name)
	}
}
