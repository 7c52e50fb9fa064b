package kafka

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/stream/internal/record"
)

// rig is a fake cluster with the topic "t", of two partitions.
type rig struct {
	*testing.T
	ctx    context.Context
	fake   *kfake.Cluster
	client *kgo.Client
	admin  *kadm.Client
	config Config
}

func newRig(t *testing.T) *rig {
	t.Helper()
	t.Parallel()
	fake, err := kfake.NewCluster(kfake.SeedTopics(2, "t"))
	require.NoError(t, err)
	t.Cleanup(fake.Close)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	r := &rig{T: t, ctx: ctx, fake: fake, config: Config{Brokers: fake.ListenAddrs(), Topics: []string{"t"}, Group: "g"}}
	r.client = r.producer()
	r.admin = kadm.NewClient(r.client)
	return r
}

func (r *rig) producer(options ...kgo.Opt) *kgo.Client {
	client, err := r.config.Connect(append(options, kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0))...)
	require.NoError(r, err)
	r.Cleanup(client.Close)
	return client
}

func (r *rig) send(client *kgo.Client, topic string, partition int32, values ...string) {
	for _, value := range values {
		require.NoError(r, client.ProduceSync(r.ctx, &kgo.Record{Topic: topic, Partition: partition, Value: []byte(value)}).FirstErr())
	}
}

func (r *rig) produce(partition int32, values ...string) { r.send(r.client, "t", partition, values...) }

func (r *rig) create(topic string, partitions int32) {
	_, err := r.admin.CreateTopic(r.ctx, partitions, 1, nil, topic)
	require.NoError(r, err)
}

func (r *rig) expire(topic string, partition int32, before int64) {
	offsets := kadm.Offsets{}
	offsets.AddOffset(topic, partition, before, -1)
	deleted, err := r.admin.DeleteRecords(r.ctx, offsets)
	require.NoError(r, errors.Join(err, deleted.Error()))
}

func (r *rig) tryOpen(cursor []byte) (record.Session, error) {
	return (&reader{r.config, slog.New(slog.DiscardHandler), 50 * time.Millisecond}).Open(r.ctx, cursor)
}

func (r *rig) open(cursor []byte) record.Session {
	session, err := r.tryOpen(cursor)
	require.NoError(r, err)
	return session
}

// read returns the values up to a condition or an error, and commits as a sink would.
func (r *rig) read(session record.Session, until func(values []string) bool) (values []string, err error) {
	for {
		records, err := session.Next(r.ctx, nil)
		if err != nil {
			return values, err
		}
		for _, record := range records {
			values = append(values, string(record.Value))
		}
		if session.Committed(session.Mark()); until(values) {
			return values, nil
		}
	}
}

func never([]string) bool { return false }

// catchUp runs one session.
func (r *rig) catchUp(from []byte) (values []string, mark record.Mark) {
	session := r.open(from)
	defer session.Close()
	values, err := r.read(session, func([]string) bool { return session.Mark().CaughtUp })
	require.NoError(r, err)
	return values, session.Mark()
}

func (r *rig) requireGap(err error, cause string) {
	r.Helper()
	problem, ok := errors.AsType[*cdc.Problem](err)
	require.True(r, ok, "%v", err)
	require.Equal(r, cause, problem.Cause)
	require.True(r, problem.Pauses)
}

func (r *rig) seek(from []byte, seek Seek) Moved {
	r.Helper()
	planned, err := Plan(r.ctx, r.config, from, seek)
	require.NoError(r, err)
	moved, err := Move(from, planned)
	require.NoError(r, err)
	return moved
}

func (r *rig) groupOffsets() string {
	offsets, err := r.admin.FetchOffsets(r.ctx, r.config.Group)
	require.NoError(r, err)
	return fmt.Sprint(offsets["t"][0].At, offsets["t"][1].At)
}
