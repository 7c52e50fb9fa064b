package e2e

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// kafkaTopic has a name that no other test's has. Its pipeline has that name too.
type kafkaTopic struct {
	name, address string
	options       []kgo.Opt
	client        *kgo.Client
	admin         *kadm.Client
}

func (b *kafkaBroker) createTopic(t *testing.T, partitions int32) *kafkaTopic {
	t.Helper()
	return createTopicAt(t, b.plain, partitions)
}

func createTopicAt(t *testing.T, address string, partitions int32, options ...kgo.Opt) *kafkaTopic {
	t.Helper()
	k := &kafkaTopic{name: fmt.Sprintf("t%d", suite.ports.Add(1)), address: address, options: options}
	k.create(t, partitions)
	return k
}

// create makes a new client too, since one that knew a topic of this name would refuse the new one.
func (k *kafkaTopic) create(t *testing.T, partitions int32) {
	t.Helper()
	k.client = k.connect(t)
	k.admin = kadm.NewClient(k.client)
	await(t, func() error { // A deletion takes a moment.
		_, err := k.admin.CreateTopic(t.Context(), partitions, 1, nil, k.name)
		return err
	})
	k.awaitPartitions(t, int(partitions))
}

func (k *kafkaTopic) connect(t *testing.T, options ...kgo.Opt) *kgo.Client {
	t.Helper()
	options = append(options, kgo.SeedBrokers(k.address), kgo.DefaultProduceTopic(k.name), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.MetadataMinAge(50*time.Millisecond))
	client, err := kgo.NewClient(append(options, k.options...)...)
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return client
}

func (k *kafkaTopic) awaitPartitions(t *testing.T, count int) {
	t.Helper()
	await(t, func() error {
		ends, err := k.admin.ListEndOffsets(t.Context(), k.name)
		if err = errors.Join(err, ends.Error()); err == nil && len(ends[k.name]) != count {
			return kerr.UnknownTopicOrPartition
		}
		return err
	})
}

func (k *kafkaTopic) delete(t *testing.T) {
	t.Helper()
	_, err := k.admin.DeleteTopic(t.Context(), k.name)
	require.NoError(t, err)
}

// produce sends records written as "value" or "key=value". An empty value is a tombstone.
func (k *kafkaTopic) produce(t *testing.T, partition int32, records ...string) {
	t.Helper()
	var all []*kgo.Record
	for _, text := range records {
		record := &kgo.Record{Partition: partition, Value: []byte(text)}
		if key, value, keyed := strings.Cut(text, "="); keyed {
			if record.Key, record.Value = []byte(key), []byte(value); value == "" {
				record.Value = nil
			}
		}
		all = append(all, record)
	}
	require.NoError(t, k.client.ProduceSync(t.Context(), all...).FirstErr())
}

// produceIDs sends a record {"id": …} for each.
func (k *kafkaTopic) produceIDs(t *testing.T, partition int32, ids ...int) {
	t.Helper()
	for _, id := range ids {
		k.produce(t, partition, fmt.Sprintf(`{"id": %d}`, id))
	}
}

func (k *kafkaTopic) deleteBefore(t *testing.T, partition int32, offset int64) {
	t.Helper()
	offsets := kadm.Offsets{}
	offsets.AddOffset(k.name, partition, offset, -1)
	deleted, err := k.admin.DeleteRecords(t.Context(), offsets)
	require.NoError(t, errors.Join(err, deleted.Error()))
}

// lag returns how the pipeline's group falls short of the topic's end, or nil.
func (k *kafkaTopic) lag(t *testing.T) error {
	t.Helper()
	return k.lagOf(t, "weir."+k.name)
}

func (k *kafkaTopic) lagOf(t *testing.T, group string) error {
	t.Helper()
	ends, err := k.admin.ListEndOffsets(t.Context(), k.name)
	require.NoError(t, err)
	committed, err := k.admin.FetchOffsets(t.Context(), group)
	ends.Each(func(end kadm.ListedOffset) {
		if at, found := committed.Lookup(k.name, end.Partition); !found || at.At != end.Offset {
			err = errors.Join(err, fmt.Errorf("partition %d ends at %d, and the group is at %d", end.Partition, end.Offset, at.At))
		}
	})
	return err
}

// kafkaSettings depart from a pipeline that appends the topic to the table app.events. In them, TOPIC stands for its name.
type kafkaSettings struct {
	topics, commitInterval string
	// kafka and stream are further keys inside braces, and source and pipeline further lines.
	kafka, stream    string
	source, pipeline []string
}

func (k *kafkaTopic) newNode(t *testing.T, s kafkaSettings) *node {
	t.Helper()
	n := &node{dir: t.TempDir(), address: freeAddress(t)}
	n.warehouse = filepath.Join(n.dir, "lake")
	k.configure(t, n, s)
	return n
}

func (k *kafkaTopic) configure(t *testing.T, n *node, s kafkaSettings) {
	t.Helper()
	config := fmt.Sprintf(`listen: %s
lake: {warehouse: ./lake}
pipelines:
  - name: TOPIC
    commit_interval: %s
    source:
      kafka: {brokers: [%q], topics: [%s], %s}
      streams: [{match: TOPIC, into: app.events, %s}]
      %s
    %s
`, n.address, cmp.Or(s.commitInterval, "200ms"), k.address, cmp.Or(s.topics, "TOPIC"), s.kafka, s.stream, strings.Join(s.source, "\n      "), strings.Join(s.pipeline, "\n    "))
	require.NoError(t, os.WriteFile(filepath.Join(n.dir, "weir.yaml"), []byte(strings.ReplaceAll(config, "TOPIC", k.name)), 0o600))
}

// appEvents returns some columns of app.events.
func (n *node) appEvents(t *testing.T, columns ...string) []string {
	t.Helper()
	table, err := readTable(n.warehouse, "app", "events")
	require.NoError(t, err)
	return table.lines(columns...)
}

func (p *process) awaitIDs(t *testing.T, ids string) {
	t.Helper()
	p.await(t, func() error {
		table, err := readTable(p.node.warehouse, "app", "events")
		if err == nil && strings.Join(table.lines("id"), " ") != ids {
			return fmt.Errorf("the ids are %v", table.lines("id"))
		}
		return err
	})
}
