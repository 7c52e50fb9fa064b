package relay

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	fetchBytes      = 4 << 20
	fetchWaitMillis = 250
	// listAttempts ride out the moment in which a new topic's leader does not know of it yet.
	listAttempts = 20
)

// bounds returns the first offset and the end of each partition, whatever has become of the transactions there.
func (b *broker) bounds(ctx context.Context, name string) (starts, ends []int64, err error) {
	list := func(ctx context.Context, ask func(context.Context, ...string) (kadm.ListedOffsets, error)) ([]int64, error) {
		listed, err := ask(ctx, name)
		if err == nil {
			err = listed.Error()
		}
		if err == nil && len(listed[name]) == 0 {
			err = kerr.UnknownTopicOrPartition
		}
		offsets := make([]int64, len(listed[name]))
		for i := range offsets {
			offsets[i] = listed[name][int32(i)].Offset
		}
		return offsets, err
	}
	err = b.ask(ctx, func(ctx context.Context) (err error) {
		for range listAttempts {
			if ends, err = list(ctx, b.admin.ListEndOffsets); err == nil {
				starts, err = list(ctx, b.admin.ListStartOffsets)
			}
			if !kerr.IsRetriable(err) {
				break
			}
			time.Sleep(leaderPoll)
		}
		return err
	})
	return starts, ends, err
}

// read visits the committed records from one offset until before another, and waits for the transactions that are
// open there. It fetches by itself, since a consumer cannot tell when it has passed offsets that have no record.
func (b *broker) read(ctx context.Context, t *topic, partition int32, from, to int64, visit func(*kgo.Record) error) error {
	for moved := time.Now(); from < to; {
		var fetched kgo.FetchPartition
		next := from
		if err := b.ask(ctx, func(ctx context.Context) (err error) {
			fetched, next, err = b.fetch(ctx, t, partition, from)
			return err
		}); err != nil {
			return err
		}
		for _, record := range fetched.Records {
			if record.Offset >= to {
				break
			}
			if err := visit(record); err != nil {
				return err
			}
		}
		if next > from {
			from, moved = next, time.Now()
		} else if time.Since(moved) > transactionTimeout {
			return fmt.Errorf("partition %d of %s cannot be read beyond offset %d, where another producer has a transaction open", partition, t.name, from)
		}
	}
	return nil
}

func (b *broker) fetch(ctx context.Context, t *topic, partition int32, from int64) (fetched kgo.FetchPartition, next int64, err error) {
	wanted := kmsg.NewFetchRequestTopicPartition()
	wanted.Partition, wanted.FetchOffset, wanted.PartitionMaxBytes = partition, from, fetchBytes
	request := kmsg.NewPtrFetchRequest()
	request.MinBytes, request.MaxWaitMillis, request.IsolationLevel = 1, fetchWaitMillis, 1
	request.Topics = []kmsg.FetchRequestTopic{{Topic: t.name, TopicID: t.id, Partitions: []kmsg.FetchRequestTopicPartition{wanted}}}
	response, err := request.RequestWith(ctx, b.client.Broker(int(t.leaders[partition])))
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	if err != nil || len(response.Topics) == 0 || len(response.Topics[0].Partitions) == 0 {
		return fetched, from, err
	}
	options := kgo.ProcessFetchPartitionOpts{Offset: from, IsolationLevel: kgo.ReadCommitted(), Topic: t.name, Partition: partition}
	fetched, next = kgo.ProcessFetchPartition(options, &response.Topics[0].Partitions[0], kgo.DefaultDecompressor(), nil)
	return fetched, next, fetched.Err
}
