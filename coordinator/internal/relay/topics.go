package relay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// defaultMessageBytes is a broker's, for a topic whose settings may not be read.
	defaultMessageBytes = 1048588
	// maxMessageBytes keeps a request within what a broker reads by default.
	maxMessageBytes = 64 << 20
	// The most that a batch of one record, and each header, add to their contents.
	batchOverhead, headerOverhead = 128, 8
	// brokersDefault stands for a number of partitions or replicas.
	brokersDefault = -1
	leaderPoll     = 100 * time.Millisecond
)

// topic is what a session knows of one. It is not changed.
type topic struct {
	name    string
	id      kadm.TopicID
	leaders []int32
	// maxBytes is the most that a message may have, by sizeOf.
	maxBytes           int
	compacted, expires bool
	partitioner        kgo.TopicPartitioner
}

func sizeOf(record *kgo.Record) int {
	size := batchOverhead + len(record.Key) + len(record.Value)
	for _, header := range record.Headers {
		size += headerOverhead + len(header.Key) + len(header.Value)
	}
	return size
}

// partitionOf hashes a key as Kafka's Java client does. Rows without one keep their order in the first partition.
func (t *topic) partitionOf(record *kgo.Record) int32 {
	if record.Key == nil {
		return 0
	}
	return int32(t.partitioner.Partition(record, len(t.leaders)))
}

// topic creates one that is missing.
func (b *broker) topic(ctx context.Context, name string, compacted bool) (*topic, error) {
	if t, known := b.topics.Load(name); known {
		return t.(*topic), nil
	}
	policy := "delete"
	if compacted {
		policy = "compact"
	}
	return b.describe(ctx, name, cmp.Or(b.partitions, brokersDefault), map[string]*string{"cleanup.policy": &policy})
}

// cursorTopic returns nil if there is none, unless the output is new.
func (b *broker) cursorTopic(ctx context.Context, isNew bool) (*topic, error) {
	if !isNew {
		return b.describe(ctx, b.cursors, 0, nil)
	}
	return b.describe(ctx, b.cursors, 1, map[string]*string{"cleanup.policy": new("compact"), "segment.bytes": new(strconv.Itoa(16 << 20))})
}

// describe creates a missing topic if it is given settings for that.
func (b *broker) describe(ctx context.Context, name string, partitions int32, settings map[string]*string) (t *topic, _ error) {
	err := b.ask(ctx, func(ctx context.Context) error {
		for created := false; ; {
			details, err := b.admin.Metadata(ctx, name)
			if err != nil {
				return err
			}
			switch detail := details.Topics[name]; {
			case errors.Is(detail.Err, kerr.TopicAuthorizationFailed):
				return stuck("Kafka denied access to the topic "+name, "grant the user Write and Read on it")
			case errors.Is(detail.Err, kerr.UnknownTopicOrPartition) && settings == nil:
				return nil
			case errors.Is(detail.Err, kerr.UnknownTopicOrPartition) && !created:
				if created, err = true, b.create(ctx, name, partitions, settings); err != nil {
					return err
				}
			case detail.Err != nil && !kerr.IsRetriable(detail.Err):
				return stuck(fmt.Sprintf("Kafka refused the topic %s: %v", name, detail.Err), "choose another `topic`")
			case detail.Err == nil && hasLeaders(detail):
				t, err = b.withSettings(ctx, detail)
				return err
			}
			select {
			case <-time.After(leaderPoll):
			case <-ctx.Done():
				return fmt.Errorf("waiting for the leaders of %s: %w", name, ctx.Err())
			}
		}
	})
	if t != nil && err == nil {
		b.topics.Store(name, t)
	}
	return t, err
}

func hasLeaders(detail kadm.TopicDetail) bool {
	for _, partition := range detail.Partitions {
		if partition.Leader < 0 {
			return false
		}
	}
	return len(detail.Partitions) > 0
}

func (b *broker) create(ctx context.Context, name string, partitions int32, settings map[string]*string) error {
	_, err := b.admin.CreateTopic(ctx, partitions, brokersDefault, settings, name)
	refusal, refused := errors.AsType[*kerr.Error](err)
	switch {
	case errors.Is(err, kerr.TopicAlreadyExists):
		return nil
	case refused && !refusal.Retriable:
		return stuck(fmt.Sprintf("there is no topic %s, and Kafka refused to create it: %v", name, err), "create it with cleanup.policy="+*settings["cleanup.policy"])
	}
	return err
}

func (b *broker) withSettings(ctx context.Context, detail kadm.TopicDetail) (*topic, error) {
	t := &topic{name: detail.Topic, id: detail.ID, maxBytes: defaultMessageBytes, expires: true, partitioner: kgo.StickyKeyPartitioner(nil).ForTopic(detail.Topic)}
	for _, partition := range detail.Partitions.Sorted() {
		t.leaders = append(t.leaders, partition.Leader)
	}
	described, err := b.admin.DescribeTopicConfigs(ctx, t.name)
	if errors.Is(err, kerr.TopicAuthorizationFailed) {
		return t, nil
	}
	for _, resource := range described {
		if kerr.IsRetriable(resource.Err) {
			return nil, resource.Err
		}
		for _, setting := range resource.Configs {
			if limit, err := strconv.Atoi(setting.MaybeValue()); err == nil && setting.Key == "max.message.bytes" {
				t.maxBytes = min(limit, maxMessageBytes)
			} else if setting.Key == "cleanup.policy" {
				t.compacted, t.expires = strings.Contains(setting.MaybeValue(), "compact"), strings.Contains(setting.MaybeValue(), "delete")
			}
		}
	}
	return t, err
}
