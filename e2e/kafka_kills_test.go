package e2e

import (
	"context"
	"encoding/hex"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"
)

var kafkaKills = flag.Int("kafka-kills", 50, "the kills of a Kafka pipeline under -long")

// transactor produces transactions, and remembers the records of those that it committed.
type transactor struct {
	client     *kgo.Client
	draw       *rand.Rand
	ids        *atomic.Int64
	partitions *atomic.Int32
	// good has the ids of the records that are rows, and bad the values of those that are dead letters.
	good, bad []string
	aborted   int
}

func (x *transactor) transact(ctx context.Context) error {
	var good, bad []string
	var records []*kgo.Record
	for range 1 + x.draw.IntN(40) {
		id := x.ids.Add(1)
		value := fmt.Sprintf(`{"id": %d, "n": %d}`, id, id)
		switch x.draw.IntN(40) {
		case 0:
			value = value[:len(value)-1]
			bad = append(bad, value)
		case 1:
			value = fmt.Sprintf(`{"id": %d, "n": "many"}`, id)
			bad = append(bad, value)
		default:
			good = append(good, fmt.Sprint(id))
		}
		records = append(records, &kgo.Record{Partition: x.draw.Int32N(x.partitions.Load()), Value: []byte(value)})
	}
	if err := x.client.BeginTransaction(); err != nil {
		return err
	}
	if err := x.client.ProduceSync(ctx, records...).FirstErr(); err != nil {
		return err
	}
	time.Sleep(time.Duration(x.draw.IntN(40)) * time.Millisecond) // So that transactions overlap.
	commit := x.draw.IntN(4) > 0
	if commit {
		x.good, x.bad = append(x.good, good...), append(x.bad, bad...)
	} else {
		x.aborted++
	}
	return x.client.EndTransaction(ctx, kgo.TransactionEndTry(commit))
}

func TestKafkaKillsLoseAndDoubleNothing(t *testing.T) {
	t.Parallel()
	kills := 4
	if *long {
		kills = *kafkaKills
	}
	k := kafkaFor(t).createTopic(t, 2)
	n := k.newNode(t, kafkaSettings{stream: "columns: {id: long, n: long}"})
	draw := seeded(t)

	var ids atomic.Int64
	var partitions atomic.Int32
	var stopping atomic.Bool
	var load errgroup.Group
	defer func() { stopping.Store(true); _ = load.Wait() }()
	partitions.Store(2)
	transactors := make([]*transactor, 3)
	for i := range transactors {
		client := k.connect(t, kgo.TransactionalID(fmt.Sprint(k.name, "-", i)), kgo.TransactionTimeout(patience), kgo.MetadataMaxAge(100*time.Millisecond))
		x := &transactor{client: client, draw: rand.New(rand.NewPCG(draw.Uint64(), 0)), ids: &ids, partitions: &partitions}
		transactors[i] = x
		load.Go(func() (err error) {
			for err == nil && !stopping.Load() {
				err = x.transact(t.Context())
			}
			return err
		})
	}

	for run := range kills {
		before, _ := suite.reader.ask(readerRequest{Warehouse: n.warehouse, Namespace: "app", Table: "events", SkipRows: true})
		p := n.start(t)
		if run%max(kills/8, 2) == 1 {
			k.addPartition(t, &partitions, transactors)
		}
		if run%3 != 2 { // The third is killed while it recovers.
			p.await(t, func() error {
				now, err := suite.reader.ask(readerRequest{Warehouse: n.warehouse, Namespace: "app", Table: "events", SkipRows: true})
				if err == nil && now.Snapshot == before.Snapshot {
					return fmt.Errorf("the table is still at snapshot %d", now.Snapshot)
				}
				return err
			})
		}
		time.Sleep(time.Duration(20+draw.IntN(600)) * time.Millisecond) // Any moment must do.
		if p.stop(t, syscall.SIGKILL); draw.IntN(3) == 0 && n.hasDisk() {
			n.loseDisk(t)
		}
	}
	stopping.Store(true)
	require.NoError(t, load.Wait())
	k.awaitStable(t)
	n.catchUp(t)

	var good, bad, letters []string
	var aborted int
	for _, x := range transactors {
		good, bad, aborted = append(good, x.good...), append(bad, x.bad...), aborted+x.aborted
	}
	table, err := readTable(n.warehouse, "weir", "dead_letters_"+k.name)
	require.NoError(t, err)
	for _, cell := range table.lines("original_value") {
		value, err := hex.DecodeString(cell)
		require.NoError(t, err)
		letters = append(letters, string(value))
	}
	assertSameMultiset(t, "rows", good, n.appEvents(t, "id"))
	assertSameMultiset(t, "dead letters", bad, letters)
	assert.Positive(t, aborted)
	assert.NoError(t, k.lag(t))
	t.Logf("%d kills: %d records committed = %d rows + %d dead letters; %d transactions aborted; 2 to %d partitions",
		kills, len(good)+len(bad), len(good), len(bad), aborted, partitions.Load())
}

// addPartition returns once every producer may send to it.
func (k *kafkaTopic) addPartition(t *testing.T, partitions *atomic.Int32, transactors []*transactor) {
	t.Helper()
	_, err := k.admin.CreatePartitions(t.Context(), 1, k.name)
	require.NoError(t, err)
	k.awaitPartitions(t, int(partitions.Load())+1)
	for _, x := range transactors {
		await(t, func() error {
			if leader, _, err := x.client.PartitionLeader(k.name, partitions.Load()); leader < 0 {
				return fmt.Errorf("a producer does not know the new partition: %v", err) //nolint:errorlint // It may be nil.
			}
			return nil
		})
	}
	partitions.Add(1)
}

// awaitStable waits for the markers, which a broker writes after it has answered the producer.
func (k *kafkaTopic) awaitStable(t *testing.T) {
	t.Helper()
	await(t, func() error {
		stable, err := k.admin.ListCommittedOffsets(t.Context(), k.name)
		require.NoError(t, err)
		ends, err := k.admin.ListEndOffsets(t.Context(), k.name)
		require.NoError(t, err)
		for partition, end := range ends[k.name] {
			if stable[k.name][partition].Offset != end.Offset {
				return fmt.Errorf("partition %d has an open transaction", partition)
			}
		}
		return nil
	})
}

func assertSameMultiset(t *testing.T, what string, want, got []string) {
	t.Helper()
	counts := map[string]int{}
	for _, item := range got {
		counts[item]++
	}
	for _, item := range want {
		counts[item]--
	}
	var wrong []string
	for item, surplus := range counts {
		if surplus != 0 {
			wrong = append(wrong, fmt.Sprintf("%s %+d", item, surplus))
		}
	}
	slices.Sort(wrong)
	assert.NotEmpty(t, want, what)
	assert.Empty(t, wrong[:min(len(wrong), 20)], "%d %s are lost or too many", len(wrong), what)
}
