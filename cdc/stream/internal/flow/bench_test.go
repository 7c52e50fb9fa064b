package flow

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/stream/internal/record"
)

// counter is a sink that counts rows.
type counter struct {
	*lake
	rows int
}

func (c *counter) Append(_ context.Context, changes *cdc.Batch) error {
	if changes.Table != cdc.DeadLetterTable() {
		c.rows += changes.After.Len()
	}
	return nil
}

// loop plays a tape's first records again and again, up to a total.
type loop struct {
	*tape
	left int
}

func (l *loop) Open(context.Context, []byte) (record.Session, error) { return l, nil }
func (l *loop) Mark() record.Mark                                    { return record.Mark{CaughtUp: l.left == 0, Receipt: 0} }

func (l *loop) Next(context.Context, <-chan struct{}) ([]record.Record, error) {
	batch := l.records[:min(l.left, len(l.records))]
	l.left -= len(batch)
	return batch, nil
}

// BenchmarkJSON parses records of 18 fields, checks them for drift and builds their batches.
func BenchmarkJSON(b *testing.B) {
	r := newRig(b)
	for i := range 2000 {
		r.produce("orders", fmt.Sprintf(`{"id":%d,"user_id":%d,"session":"%08x-4b1c-9f3a","event":"purchase","at":"2026-01-02T03:%02d:05.123Z",`+
			`"price":%d.99,"quantity":%d,"currency":"EUR","country":"DE","city":"Frankfurt am Main","zip_code":%d,"device":"android",`+
			`"url":"https://shop.example/p/%d","referrer":null,"gift":%t,"discount":0.%d,"sku":"SKU-%d","latency_ms":%d}`,
			1_000_000+i, i*7919, i*2654435761, i%60, i%500, i%9, 60000+i, i, i%2 == 0, i%90, i, i%700))
	}
	source, err := New(Config{Pipeline: "p"}, &loop{r.tape, b.N}, r.decoder, nil)
	require.NoError(b, err)
	sink := &counter{lake: r.lake}
	b.SetBytes(int64(len(r.tape.records[0].Value)))
	b.ReportAllocs()
	b.ResetTimer()
	require.Equal(b, errStop, source.Run(b.Context(), cdc.Bookmark{}, sink))
	require.Equal(b, b.N, sink.rows)
}
