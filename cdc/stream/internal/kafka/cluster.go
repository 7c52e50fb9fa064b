package kafka

import (
	"context"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// cluster asks the brokers about the topics that are followed.
type cluster struct {
	client   *kgo.Client
	followed selection
}

// layout has those topics by name.
type layout map[string]*topicLayout

type topicLayout struct {
	rawID      [16]byte
	id         string
	partitions []partitionLayout
}

type partitionLayout struct {
	leader int32
	// These are set by measure. Readers of committed records see up to stable.
	start, stable, end int64
}

func (l layout) names() []string { return slices.Sorted(maps.Keys(l)) }

// list asks for all topics only if there is a pattern, since a topic that the user may not see is then just missing.
func (c cluster) list(ctx context.Context) (layout, error) {
	request := kmsg.NewPtrMetadataRequest()
	if !slices.ContainsFunc(c.followed.Include, isPattern) {
		request.Topics = []kmsg.MetadataRequestTopic{}
		for _, name := range c.followed.named() {
			request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &name})
		}
	}
	response, err := request.RequestWith(ctx, c.client)
	if err != nil {
		return nil, err
	}
	found := layout{}
	for _, described := range response.Topics {
		if described.Topic == nil || !c.followed.has(*described.Topic) || described.ErrorCode == kerr.UnknownTopicOrPartition.Code {
			continue
		}
		if err := kerr.ErrorForCode(described.ErrorCode); err != nil {
			return nil, fmt.Errorf("topic %s: %w", *described.Topic, err)
		}
		t := &topicLayout{rawID: described.TopicID, partitions: make([]partitionLayout, len(described.Partitions))}
		if t.rawID != [16]byte{} {
			t.id = base64.RawURLEncoding.EncodeToString(t.rawID[:]) // As Kafka's tools print it.
		}
		for _, partition := range described.Partitions {
			if i := int(partition.Partition); i >= 0 && i < len(t.partitions) {
				t.partitions[i].leader = partition.Leader
			}
		}
		found[*described.Topic] = t
	}
	return found, nil
}

// measure is list with each partition's offsets.
func (c cluster) measure(ctx context.Context) (layout, error) {
	found, err := c.list(ctx)
	admin := kadm.NewClient(c.client)
	// In this order each is at most the next, while all rise.
	if err == nil {
		err = found.each(ctx, admin.ListStartOffsets, func(p *partitionLayout, offset int64) { p.start = offset })
	}
	if err == nil {
		err = found.each(ctx, admin.ListCommittedOffsets, func(p *partitionLayout, offset int64) { p.stable = offset })
	}
	if err == nil {
		err = found.each(ctx, admin.ListEndOffsets, func(p *partitionLayout, offset int64) { p.end = offset })
	}
	return found, err
}

// each visits one kind of offset of every partition.
func (l layout) each(ctx context.Context, list func(context.Context, ...string) (kadm.ListedOffsets, error), visit func(*partitionLayout, int64)) error {
	if len(l) == 0 {
		return nil
	}
	listed, err := list(ctx, l.names()...)
	if err != nil {
		return err
	}
	for name, t := range l {
		for i := range t.partitions {
			offset, found := listed.Lookup(name, int32(i))
			if !found || offset.Err == nil && offset.Offset < 0 {
				offset.Err = kerr.OffsetNotAvailable
			}
			if offset.Err != nil {
				return fmt.Errorf("%s/%d: %w", name, i, offset.Err)
			}
			visit(&t.partitions[i], offset.Offset)
		}
	}
	return nil
}

// resolve returns a function that gives a point's offset in a partition of a measured layout.
// Neither the latest nor a time lies inside a transaction that is still open.
func (c cluster) resolve(ctx context.Context, found layout, at point) (func(*partitionLayout) int64, error) {
	switch {
	case at.edge == earliest:
		return func(p *partitionLayout) int64 { return p.start }, nil
	case at.edge == latest:
		return func(p *partitionLayout) int64 { return p.stable }, nil
	case at.isOffset():
		return func(*partitionLayout) int64 { return at.offset }, nil
	}
	offsets := map[*partitionLayout]int64{}
	err := found.each(ctx, func(ctx context.Context, topics ...string) (kadm.ListedOffsets, error) {
		return kadm.NewClient(c.client).ListOffsetsAfterMilli(ctx, at.time.UnixMilli(), topics...)
	}, func(p *partitionLayout, offset int64) { offsets[p] = min(offset, p.stable) })
	return func(p *partitionLayout) int64 { return offsets[p] }, err
}
