package kafka

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/weir/weir/cdc"
)

// endsTimeout keeps a broker that does not answer from delaying the listing of topics.
const endsTimeout = 2 * time.Second

type partitionName struct {
	topic     string
	partition int32
}

// ends has how far readers of committed records can read each partition. One that is missing is not known.
type ends map[partitionName]int64

func endsOf(measured layout) ends {
	found := ends{}
	for name, t := range measured {
		for i, partition := range t.partitions {
			found[partitionName{name, int32(i)}] = partition.stable
		}
	}
	return found
}

// ends leaves out the partitions whose leaders do not answer, which may have records that nobody can see.
func (c cluster) ends(ctx context.Context, listed layout) ends {
	found := ends{}
	if len(listed) == 0 {
		return found
	}
	ctx, cancel := context.WithTimeout(ctx, endsTimeout)
	defer cancel()
	offsets, _ := kadm.NewClient(c.client).ListCommittedOffsets(ctx, listed.names()...)
	offsets.Each(func(o kadm.ListedOffset) {
		if o.Err == nil && o.Offset >= 0 {
			found[partitionName{o.Topic, o.Partition}] = o.Offset
		}
	})
	return found
}

// renewEnds keeps what a fetch has told since the listing was made.
func (s *session) renewEnds(listed ends) {
	for name, end := range listed {
		listed[name] = max(end, s.ends[name])
	}
	s.ends, s.mark.Cursor = listed, nil
}

func (s *session) backlogs() (all []cdc.Backlog) {
	for _, name := range s.cursor.followed() {
		for i, at := range s.cursor.Topics[name].Partitions {
			if end, known := s.ends[partitionName{name, int32(i)}]; s.cursor.reads(name, i) {
				all = append(all, cdc.Backlog{Stream: name, Partition: int32(i), Behind: !known || at.Offset < end})
			}
		}
	}
	return all
}
