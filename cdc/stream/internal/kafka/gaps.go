package kafka

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/weir/weir/cdc"
)

// A broker may be a moment behind the others on a new topic or partition, so a gap counts once it has lasted.
const (
	gapLooks = 3
	gapPause = 300 * time.Millisecond
)

// wholeTopic stands for a partition in a gap that is of all of them.
const wholeTopic = -1

// gap says that a partition does not go on from its place in the cursor.
type gap struct {
	topic     string
	partition int32
	// cause is a clause that names the partition and the offsets.
	cause string
	// remedy is set where to go on from the earliest offset would repeat records.
	remedy string
}

func gapProblem(gaps []gap) error {
	causes, remedy := make([]string, len(gaps)), ""
	for i, gap := range gaps {
		causes[i], remedy = gap.cause, cmp.Or(remedy, gap.remedy)
	}
	return &cdc.Problem{
		Cause:     listSome(causes, maxListed),
		Remedy:    cmp.Or(remedy, "decide where to go on: `weir pipeline seek --gaps --to earliest` reads all that Kafka still has there, and --to also takes latest, a time or an offset"),
		Permanent: true, Pauses: true,
	}
}

// adopt adds what is new in a layout to the cursor, and reports whether anything was. What has
// appeared while it was followed begins at 0, so that records which retention took first are a gap.
// The layout has to be measured unless the selection is the cursor's.
func (c *cursor) adopt(found layout, followed selection) (grew bool) {
	for name, t := range found {
		known, fromZero := c.Topics[name], true
		if known == nil {
			known, fromZero = &topic{ID: t.id}, c.Followed.has(name)
			c.Topics[name], grew = known, true
		}
		if known.ID == "" && t.id != "" {
			known.ID, grew = t.id, true
		}
		for i := len(known.Partitions); i < len(t.partitions) && !known.replacedBy(t); i++ {
			at := place{Epoch: noEpoch}
			if !fromZero {
				at.Offset = t.partitions[i].start
			}
			known.Partitions, grew = append(known.Partitions, at), true
		}
	}
	c.Followed = followed
	return grew
}

func (t *topic) replacedBy(now *topicLayout) bool {
	return t.ID != "" && now.id != "" && t.ID != now.id || len(now.partitions) < len(t.Partitions)
}

func (t *topic) readTo(name string) string {
	places := make([]string, len(t.Partitions))
	for i, at := range t.Partitions {
		places[i] = fmt.Sprintf("%s/%d:%d", name, i, at.Offset)
	}
	return listSome(places, maxListed)
}

// lostTopics needs no measured layout.
func (c *cursor) lostTopics(found layout) (gaps []gap) {
	for _, name := range c.followed() {
		switch known, now := c.Topics[name], found[name]; {
		case now == nil:
			gaps = append(gaps, gap{topic: name, partition: wholeTopic, cause: fmt.Sprintf("topic %s was deleted or hidden from this user, with whatever it held from %s on", name, known.readTo(name))})
		case known.replacedBy(now):
			gaps = append(gaps, gap{topic: name, partition: wholeTopic, cause: fmt.Sprintf("topic %s was deleted and created again, and whatever the old one held from %s on is lost", name, known.readTo(name))})
		}
	}
	return gaps
}

// gaps compares a cursor with a measured layout that it has adopted.
func (c cluster) gaps(ctx context.Context, from *cursor, found layout) ([]gap, error) {
	gaps := from.lostTopics(found)
	var intact []string
	var epochs kadm.OffsetForLeaderEpochRequest
	for _, name := range from.followed() {
		if known := from.Topics[name]; found[name] != nil && !known.replacedBy(found[name]) {
			intact = append(intact, name)
			for i, at := range known.Partitions {
				if at.Epoch != noEpoch && from.reads(name, i) {
					epochs.Add(name, int32(i), at.Epoch)
				}
			}
		}
	}
	var epochEnds kadm.OffsetsForLeaderEpochs
	if len(epochs) > 0 {
		var err error
		if epochEnds, err = kadm.NewClient(c.client).OffsetForLeaderEpoch(ctx, epochs); err != nil {
			return nil, err
		}
	}
	for _, name := range intact {
		for i, at := range from.Topics[name].Partitions {
			if !from.reads(name, i) {
				continue
			}
			now := found[name].partitions[i]
			// A log that was cut back and has grown again shows only in where the last record's epoch ends.
			if epoch, asked := epochEnds[name][int32(i)]; epoch.Err != nil {
				return nil, fmt.Errorf("%s/%d: %w", name, i, epoch.Err)
			} else if asked && epoch.EndOffset >= 0 {
				now.end = min(now.end, epoch.EndOffset)
			}
			if at.Offset < now.start {
				gaps = append(gaps, gap{topic: name, partition: int32(i), cause: fmt.Sprintf("%s/%d lost %s to retention or deletion, unread", name, i, offsetRange(at.Offset, now.start))})
			} else if at.Offset > now.end {
				gaps = append(gaps, truncation(name, int32(i), now.end, at.Offset))
			}
		}
	}
	return gaps, nil
}

func truncation(topic string, partition int32, end, read int64) gap {
	return gap{
		topic: topic, partition: partition,
		cause:  fmt.Sprintf("%s/%d was truncated to offset %d, so it no longer has %s as read, and may have other records there", topic, partition, end, offsetRange(end, read)),
		remedy: fmt.Sprintf("go on where it was cut, with `weir pipeline seek --topic %s --partition %d --to %d`; an earlier offset reads records twice", topic, partition, end),
	}
}

// survey measures the cluster, has a cursor adopt what is new, and returns the gaps that last.
func (c cluster) survey(ctx context.Context, from *cursor) (layout, []gap, error) {
	for look := 1; ; look++ {
		found, err := c.measure(ctx)
		if err != nil {
			return nil, nil, err
		}
		from.adopt(found, c.followed)
		gaps, err := c.gaps(ctx, from, found)
		if err != nil || len(gaps) == 0 || look == gapLooks {
			return found, gaps, err
		}
		select {
		case <-time.After(gapPause):
		case <-ctx.Done():
			return nil, nil, ctx.Err()
		}
	}
}
