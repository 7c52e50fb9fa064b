package e2e

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
)

var kafkaRecords = flag.Int("kafka-records", 2_000_000, "the records of the Kafka benchmark")

const (
	wantedRecordsPerCPUSecond = 150_000
	kafkaMemoryLimitMiB       = 512
	benchPartitions           = 4
)

const benchRecord = `{"id":%d,"customer_id":%d,"product_id":%d,"quantity":%d,"price":%d.%02d,"discount":0.%02d,"status":%q,"currency":%q,` +
	`"country":%q,"email":"user%d@example.com","session":"%016x","note":"order %d of the spring sale","gift":%t,"paid":%t,` +
	`"score":%d,"weight":%d.%03d,"created_at":%q,"shipped_on":%q}`

// benchRow is what a consumer that was written for these records would decode them to.
type benchRow struct {
	ID         int64     `json:"id"`
	CustomerID int64     `json:"customer_id"`
	ProductID  int64     `json:"product_id"`
	Quantity   int64     `json:"quantity"`
	Price      float64   `json:"price"`
	Discount   float64   `json:"discount"`
	Status     string    `json:"status"`
	Currency   string    `json:"currency"`
	Country    string    `json:"country"`
	Email      string    `json:"email"`
	Session    string    `json:"session"`
	Note       string    `json:"note"`
	Gift       bool      `json:"gift"`
	Paid       bool      `json:"paid"`
	Score      int64     `json:"score"`
	Weight     float64   `json:"weight"`
	CreatedAt  time.Time `json:"created_at"`
	ShippedOn  string    `json:"shipped_on"`
}

func (k *kafkaTopic) produceBenchRecords(t *testing.T, count int) (bytes int) {
	t.Helper()
	draw, client := seeded(t), k.connect(t, kgo.ProducerBatchCompression(kgo.Lz4Compression()))
	oneOf := func(choices ...string) string { return choices[draw.IntN(len(choices))] }
	for id := range count {
		at := time.UnixMilli(1_750_000_000_000 + int64(id)*7 + draw.Int64N(1000)).UTC()
		value := fmt.Appendf(nil, benchRecord, id, draw.IntN(1e6), draw.IntN(5e4), 1+draw.IntN(9), draw.IntN(1000), draw.IntN(100), draw.IntN(50),
			oneOf("new", "paid", "shipped", "returned"), oneOf("EUR", "USD", "INR"), oneOf("DE", "US", "IN", "BR", "JP"),
			draw.IntN(1e6), draw.Uint64(), id, draw.IntN(9) == 0, draw.IntN(2) == 0, draw.IntN(1000), draw.IntN(30), draw.IntN(1000),
			at.Format("2006-01-02T15:04:05.000Z"), at.AddDate(0, 0, draw.IntN(9)).Format(time.DateOnly))
		bytes += len(value)
		client.Produce(t.Context(), &kgo.Record{Partition: int32(id % benchPartitions), Value: value}, func(_ *kgo.Record, err error) { assert.NoError(t, err) })
	}
	require.NoError(t, client.Flush(t.Context()))
	return bytes
}

// costOf runs a command, and prints what it took.
func costOf(t *testing.T, what string, records int, command *exec.Cmd) (perCPUSecond float64, peakMiB int64) {
	t.Helper()
	began := time.Now()
	said, err := command.CombinedOutput()
	require.NoError(t, err, "%s", said[max(len(said)-4000, 0):])
	usage, ok := command.ProcessState.SysUsage().(*syscall.Rusage)
	require.True(t, ok)
	if peakMiB = usage.Maxrss >> 10; runtime.GOOS == "darwin" {
		peakMiB >>= 10
	}
	cpu := (command.ProcessState.UserTime() + command.ProcessState.SystemTime()).Seconds()
	perCPUSecond = float64(records) / cpu
	t.Logf("BENCHMARK %s: %.0f records per CPU-second, peak memory %d MiB, %.1f s, %.1f s of CPU", what, perCPUSecond, peakMiB, time.Since(began).Seconds(), cpu)
	return perCPUSecond, peakMiB
}

func TestKafkaBenchmark(t *testing.T) {
	needRealKafka(t)
	k := kafkaFor(t).createTopic(t, benchPartitions)
	count := *kafkaRecords
	t.Logf("BENCHMARK %d JSON records of 18 fields and %d bytes, in %d partitions, with LZ4", count, k.produceBenchRecords(t, count)/count, benchPartitions)

	baseline := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestBareConsumer$", "-weir="+suite.weir)
	baseline.Env = append(os.Environ(), fmt.Sprintf("BARE_CONSUMER=%s %s %d", k.address, k.name, count))
	costOf(t, "the baseline, franz-go and encoding/json into a struct, storing nothing", count, baseline)

	for _, run := range []struct{ what, stream string }{{"appended", ""}, {"upserted by key", "key: [id]"}} {
		n := k.newNode(t, kafkaSettings{commitInterval: "5s", stream: run.stream})
		rate, peakMiB := costOf(t, "Weir, "+run.what+" into Iceberg", count, n.command(t.Context(), "run", "--until-caught-up"))
		total, err := suite.reader.ask(readerRequest{Warehouse: n.warehouse, Namespace: "app", Table: "events", Total: "id"})
		require.NoError(t, err)
		require.Equal(t, fmt.Sprint(count, count*(count-1)/2), line(total.Rows[0]))
		assert.LessOrEqual(t, peakMiB, int64(kafkaMemoryLimitMiB), "the peak memory in MiB, %s", run.what)
		if run.stream == "" {
			assert.GreaterOrEqual(t, rate, float64(wantedRecordsPerCPUSecond), "the records appended per CPU-second")
		}
	}
}

// TestBareConsumer is the benchmark's baseline, in a process of its own.
func TestBareConsumer(t *testing.T) {
	arguments := strings.Fields(os.Getenv("BARE_CONSUMER"))
	if len(arguments) == 0 {
		t.Skip("TestKafkaBenchmark runs it")
	}
	count, err := strconv.Atoi(arguments[2])
	require.NoError(t, err)
	client, err := kgo.NewClient(kgo.SeedBrokers(arguments[0]), kgo.ConsumeTopics(arguments[1]), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	require.NoError(t, err)
	defer client.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 10*patience)
	defer cancel()
	var sum int64
	for read := 0; read < count; {
		fetches := client.PollFetches(ctx)
		require.NoError(t, fetches.Err())
		for record := range fetches.RecordsAll() {
			var row benchRow
			if err := json.Unmarshal(record.Value, &row); err != nil {
				t.Fatal(err)
			}
			read, sum = read+1, sum+row.ID
		}
	}
	require.EqualValues(t, count*(count-1)/2, sum)
}
