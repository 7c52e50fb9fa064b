package kafka

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/cdc/stream/internal/record"
)

type session struct {
	*reader
	cluster cluster
	fetcher *fetcher
	mirror  *mirror
	layouts chan listing
	stop    context.CancelFunc
	running sync.WaitGroup

	cursor *cursor
	// mark describes the cursor, unless its Cursor is nil.
	mark record.Mark
	// layout is the last that was listed, and goals the one measured at the start.
	layout, goals layout
	ends          ends
	// consumed counts each topic's partitions that the client has been given.
	consumed map[string]int
	records  []record.Record
	// silence is how long Next has waited since the last poll or probe.
	silence time.Duration
	// fault ends the session, once what was read before it is in the log: Kafka may not have that any more.
	fault error
	// calls counts those of Next, up to 2.
	calls     int
	committed chan struct{}

	mu sync.Mutex
	// logged is the last cursor that is known to be in the log, if any.
	logged []byte
}

type listing struct {
	layout layout
	ends   ends
	err    error
}

// watch lists the topics beside the reading.
func (s *session) watch(ctx context.Context) {
	for ticks := time.Tick(s.listEvery); ; {
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
		found, err := s.cluster.list(ctx)
		select {
		case s.layouts <- listing{found, s.cluster.ends(ctx, found), err}:
		case <-ctx.Done():
			return
		}
	}
}

// consume gives the client the partitions of the cursor that it lacks.
func (s *session) consume() {
	if s.consumed == nil {
		s.consumed = map[string]int{}
	}
	added := map[string]map[int32]kgo.Offset{}
	for _, name := range s.cursor.followed() {
		places := s.cursor.Topics[name].Partitions
		for i := s.consumed[name]; i < len(places); i++ {
			if !s.cursor.reads(name, i) {
				continue
			}
			if added[name] == nil {
				added[name] = map[int32]kgo.Offset{}
			}
			added[name][int32(i)] = kgo.NoResetOffset().At(places[i].Offset).WithEpoch(places[i].Epoch)
		}
		s.consumed[name] = len(places)
	}
	s.cluster.client.AddConsumePartitions(added)
	s.mark.Cursor = nil
}

func (s *session) Next(ctx context.Context, wake <-chan struct{}) ([]record.Record, error) {
	clear(s.records)
	s.records = s.records[:0]
	if s.calls = min(s.calls+1, 2); s.calls == 1 {
		return nil, nil // It may be caught up as it is, and a start has to be logged.
	}
	if s.fault != nil {
		return nil, s.awaitLogged(ctx, wake)
	}
	for was := s.caughtUp(); len(s.records) == 0 && s.fault == nil && s.caughtUp() == was; {
		var err error
		began := time.Now()
		select {
		case <-wake:
			s.silence += time.Since(began)
			return nil, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		case fetches := <-s.fetcher.polled:
			s.silence, err = 0, s.take(fetches)
		case listed := <-s.layouts:
			s.silence += time.Since(began)
			err = s.follow(ctx, listed)
		case <-time.After(probeAfter - s.silence):
			s.silence, err = 0, s.probe(ctx)
		}
		if err != nil {
			s.fault = s.diagnose(ctx, err)
		}
	}
	return s.records, nil
}

func (s *session) awaitLogged(ctx context.Context, wake <-chan struct{}) error {
	for at := s.Mark().Cursor; !s.isLogged(at); {
		select {
		case <-s.committed:
		case <-wake:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return s.fault
}

// take moves the cursor over a poll, or takes nothing of it.
func (s *session) take(fetches kgo.Fetches) (err error) {
	fetches.EachPartition(func(p kgo.FetchTopicPartition) {
		if p.Err != nil {
			err = errors.Join(err, fmt.Errorf("%s/%d: %w", p.Topic, p.Partition, p.Err))
		} else if len(p.Records) > 0 && p.LogStartOffset > s.placeOf(p.Topic, p.Partition).Offset {
			// The client moves a first offset into the log's range, whatever it is told.
			err = errors.Join(err, fmt.Errorf("%s/%d: %w", p.Topic, p.Partition, kerr.OffsetOutOfRange))
		}
	})
	if err != nil {
		return err
	}
	fetches.EachPartition(func(p kgo.FetchTopicPartition) {
		at, name := s.placeOf(p.Topic, p.Partition), partitionName{p.Topic, p.Partition}
		s.ends[name] = max(s.ends[name], p.LastStableOffset)
		for _, r := range p.Records {
			if r.Offset < at.Offset {
				continue
			}
			if *at = (place{r.Offset + 1, max(r.LeaderEpoch, noEpoch)}); !r.Attrs.IsControl() {
				s.records = append(s.records, record.Record{Stream: p.Topic, Partition: p.Partition, Offset: r.Offset, Key: r.Key, Value: r.Value, Time: r.Timestamp})
			}
		}
	})
	s.mark.Cursor = nil
	return nil
}

func (s *session) placeOf(topic string, partition int32) *place {
	return &s.cursor.Topics[topic].Partitions[partition]
}

// follow takes up new topics and partitions.
func (s *session) follow(ctx context.Context, listed listing) (err error) {
	if listed.err != nil {
		return listed.err
	}
	// Only lost topics count here. What retention has taken may still be among the fetches that wait.
	for look := 1; len(s.cursor.lostTopics(listed.layout)) > 0; look++ {
		if look == gapLooks {
			return gapProblem(s.cursor.lostTopics(listed.layout))
		}
		time.Sleep(gapPause)
		if listed.layout, err = s.cluster.list(ctx); err != nil {
			return err
		}
	}
	s.renewEnds(listed.ends)
	if s.layout = listed.layout; s.cursor.adopt(s.layout, s.cluster.followed) {
		s.consume()
	}
	return nil
}

// diagnose names the gap behind an error, if there is one.
func (s *session) diagnose(ctx context.Context, err error) error {
	if loss, ok := errors.AsType[*kgo.ErrDataLoss](err); ok && loss.ResetTo < loss.ConsumedTo {
		return gapProblem([]gap{truncation(loss.Topic, loss.Partition, loss.ResetTo, loss.ConsumedTo)})
	}
	if large, ok := errors.AsType[*kgo.ErrDecompressTooLarge](err); ok {
		return tooLarge(large)
	}
	if errors.Is(err, kerr.OffsetOutOfRange) || errors.Is(err, kerr.UnknownTopicID) {
		s.mark.Cursor = nil
		if _, gaps, _ := s.cluster.survey(ctx, s.cursor); len(gaps) > 0 { // If it fails, the next session asks again.
			return gapProblem(gaps)
		}
	}
	return s.config.Explain(err)
}

func (s *session) Mark() record.Mark {
	if s.mark.Cursor == nil {
		s.mark = record.Mark{Cursor: s.cursor.encode(), Position: s.cursor.String(), CaughtUp: s.caughtUp(), Backlogs: s.backlogs()}
	}
	mark := s.mark
	mark.CaughtUp = mark.CaughtUp && s.fault == nil
	s.mu.Lock()
	defer s.mu.Unlock()
	// A start that is not in the log would be resolved again, to other offsets.
	mark.Hurry = s.logged == nil && s.calls < 2 || s.fault != nil && !bytes.Equal(s.logged, mark.Cursor)
	return mark
}

func (s *session) isLogged(cursor []byte) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return bytes.Equal(s.logged, cursor)
}

func (s *session) Committed(mark record.Mark) {
	s.mu.Lock()
	s.logged = mark.Cursor
	s.mu.Unlock()
	s.mirror.offer(mark.Cursor)
	select {
	case s.committed <- struct{}{}:
	default:
	}
}

func (s *session) Close() error {
	s.stop()
	s.running.Wait()
	s.mirror.close()
	s.cluster.client.Close()
	return nil
}
