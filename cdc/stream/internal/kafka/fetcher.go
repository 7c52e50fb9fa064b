package kafka

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// A fetch is sized to take about fetchBudget once it is decompressed, and maxFetches are under way or waiting.
	fetchBudget   = 8 << 20
	maxFetches    = 4
	minFetchBytes = 32 << 10
	// maxBatchBytes bounds one producer's batch, which a broker sends whole however little is asked for.
	maxBatchBytes = 64 << 20
	// recordOverhead is what a record takes in memory beside its bytes.
	recordOverhead = 200
	maxRecords     = 8192
)

// fetcher polls a client, and keeps what that holds in memory bounded.
type fetcher struct {
	polled chan kgo.Fetches
	// These count the bytes of the batches since the last poll.
	onWire, inMemory atomic.Int64
}

func newFetcher() *fetcher { return &fetcher{polled: make(chan kgo.Fetches)} }

func (f *fetcher) options() []kgo.Opt {
	return []kgo.Opt{
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.ConsumeResetOffset(kgo.NoResetOffset()),
		// Markers of transactions take offsets too, and are often a partition's last.
		kgo.KeepControlRecords(),
		// An idle broker takes up one of the fetches for as long as it waits.
		kgo.MaxConcurrentFetches(maxFetches), kgo.FetchMaxWait(200 * time.Millisecond),
		kgo.FetchMaxBytes(minFetchBytes), kgo.FetchMaxPartitionBytes(minFetchBytes), kgo.MaxDecompressBatchBytes(maxBatchBytes),
		kgo.WithHooks(f),
	}
}

// OnFetchBatchRead makes it a [kgo.HookFetchBatchRead].
func (f *fetcher) OnFetchBatchRead(_ kgo.BrokerMetadata, _ string, _ int32, batch kgo.FetchBatchMetrics) {
	f.onWire.Add(int64(batch.CompressedBytes))
	f.inMemory.Add(int64(batch.UncompressedBytes + batch.NumRecords*recordOverhead))
}

func (f *fetcher) run(ctx context.Context, client *kgo.Client) {
	for size := int64(minFetchBytes); ; {
		fetches := client.PollRecords(ctx, maxRecords)
		if ctx.Err() != nil {
			return
		}
		size = nextFetchSize(size, f.onWire.Swap(0), f.inMemory.Swap(0))
		client.UpdateFetchMaxBytes(int32(size), int32(size))
		select {
		case f.polled <- fetches:
		case <-ctx.Done():
			return
		}
	}
}

// nextFetchSize shrinks at once and grows by steps, since what is fetched next may be compressed better.
func nextFetchSize(size, onWire, inMemory int64) int64 {
	if onWire == 0 || inMemory == 0 {
		return size
	}
	return max(minFetchBytes, min(2*size, fetchBudget, fetchBudget*onWire/inMemory))
}
