package e2e

import (
	"flag"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
)

var fleetEvents = flag.Int("fleet-events", 2_000_000, "the events of the example's benchmark")

const (
	wantedEventsPerCPUSecond = 50_000
	benchVehicles            = 2000
)

func TestStatefulExampleBenchmark(t *testing.T) {
	needRealKafka(t)
	f := newFleet(t, fleetPartitions)
	traffic, client, count := newTraffic(seeded(t), benchVehicles), f.topic.connect(t, kgo.ProducerBatchCompression(kgo.Lz4Compression())), 0
	send := func(readings []reading) {
		for _, r := range readings {
			client.Produce(t.Context(), r.record(), func(_ *kgo.Record, err error) { assert.NoError(t, err) })
		}
		count += len(readings)
	}
	for count < *fleetEvents {
		send(traffic.tick())
	}
	send(traffic.at(traffic.now.Add(time.Hour)))
	require.NoError(t, client.Flush(t.Context()))
	t.Logf("BENCHMARK %d readings of %d vehicles in %d partitions, 2 policies for each on average", count, benchVehicles, fleetPartitions)

	plain, _, _ := strings.Cut(f.config(t), "    derive:")
	costOf(t, "the baseline, the example without derive", count, f.newNode(t, plain).command(t.Context(), "run", "--until-caught-up"))
	n := f.newNode(t, f.config(t))
	rate, peakMiB := costOf(t, "the example", count, n.command(t.Context(), "run", "--until-caught-up"))

	total, err := suite.reader.ask(readerRequest{Warehouse: n.warehouse, Namespace: f.name, Table: "violations", Total: "readings"})
	require.NoError(t, err)
	t.Logf("BENCHMARK %s violations, of %s readings", *total.Rows[0][0], *total.Rows[0][1])
	require.NotEqual(t, "0", *total.Rows[0][0])
	require.Empty(t, n.letters(t), "no reading is late")
	assert.GreaterOrEqual(t, rate, float64(wantedEventsPerCPUSecond), "the events per CPU-second")
	assert.LessOrEqual(t, peakMiB, int64(1024), "the peak memory in MiB")
}
