package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/cdc"
)

// probeAfter is how long the client has to be silent before it is doubted.
const probeAfter = 500 * time.Millisecond

// probe moves the cursor over offsets that hold no record, in the partitions that are short of their goal or their end.
//
// The client passes over them without a word. A partition ends in such offsets when compaction has emptied
// its last batches, or when an open transaction holds readers back between an aborted one and its marker.
func (s *session) probe(ctx context.Context) error {
	for name, goal := range s.goals {
		for i, partition := range goal.partitions {
			for at := s.placeOf(name, int32(i)); at.Offset < max(partition.stable, s.ends[partitionName{name, int32(i)}]) && s.cursor.reads(name, i); {
				next, err := s.cluster.skipVoid(ctx, name, s.layout[name], int32(i), at.Offset)
				if errors.Is(err, kerr.OffsetOutOfRange) {
					return fmt.Errorf("%s/%d: %w", name, i, err)
				}
				if err != nil || next == at.Offset {
					break // Records and failures are left to the client.
				}
				*at, s.mark.Cursor = place{next, noEpoch}, nil
			}
		}
	}
	return nil
}

// skipVoid fetches once, and returns how far from an offset there is no record.
func (c cluster) skipVoid(ctx context.Context, name string, t *topicLayout, partition int32, offset int64) (int64, error) {
	asked := kmsg.NewFetchRequestTopicPartition()
	asked.Partition, asked.FetchOffset, asked.PartitionMaxBytes = partition, offset, minFetchBytes
	request := kmsg.NewPtrFetchRequest()
	request.IsolationLevel, request.MaxBytes = 1, minFetchBytes
	request.Topics = []kmsg.FetchRequestTopic{{Topic: name, TopicID: t.rawID, Partitions: []kmsg.FetchRequestTopicPartition{asked}}}
	response, err := request.RequestWith(ctx, c.client.Broker(int(t.partitions[partition].leader)))
	if err != nil || len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
		return offset, err
	}
	fetched, next := kgo.ProcessFetchPartition(
		kgo.ProcessFetchPartitionOpts{Offset: offset, IsolationLevel: kgo.ReadCommitted(), Topic: name, Partition: partition},
		&response.Topics[0].Partitions[0], kgo.DefaultDecompressor(), nil)
	if len(fetched.Records) > 0 {
		return offset, nil
	}
	return next, fetched.Err
}

func tooLarge(batch *kgo.ErrDecompressTooLarge) error {
	return &cdc.Problem{
		Cause:     fmt.Sprintf("%s/%d has a batch at %s that is over %d MiB when decompressed", batch.Topic, batch.Partition, offsetRange(batch.Offset, batch.NextOffset), maxBatchBytes>>20),
		Remedy:    fmt.Sprintf("skip it with `weir pipeline seek --topic %s --partition %d --to %d`, and produce its records again in smaller batches", batch.Topic, batch.Partition, batch.NextOffset),
		Permanent: true, Pauses: true, Err: batch,
	}
}
