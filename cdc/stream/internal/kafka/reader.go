package kafka

import (
	"context"
	"log/slog"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/stream/internal/record"
)

// listEvery is how long a new topic or partition may go unseen, and an outage unreported.
const listEvery = 5 * time.Second

type reader struct {
	config    Config
	logger    *slog.Logger
	listEvery time.Duration
}

// New returns a reader of a valid configuration whose Group is set. It connects when it is opened.
func New(config Config, logger *slog.Logger) record.Reader { return &reader{config, logger, listEvery} }

func (r *reader) Open(ctx context.Context, from []byte) (record.Session, error) {
	s := &session{reader: r, cursor: newCursor(), fetcher: newFetcher(), layouts: make(chan listing), committed: make(chan struct{}, 1)}
	client, err := r.config.Connect(s.fetcher.options()...)
	if err != nil {
		return nil, err
	}
	s.cluster = cluster{client, r.config.selection()}
	if err := s.begin(ctx, from); err != nil {
		client.Close()
		return nil, r.config.Explain(err)
	}
	s.mirror = startMirror(client, r.config, r.logger)
	if from != nil {
		s.mirror.offer(from) // A crash or a seek may have left the group behind.
	}
	ctx, s.stop = context.WithCancel(ctx)
	s.consume()
	s.running.Go(func() { s.fetcher.run(ctx, client) })
	s.running.Go(func() { s.watch(ctx) })
	return s, nil
}

// begin finds where each partition goes on, and how far it has to come to be caught up.
func (s *session) begin(ctx context.Context, from []byte) (err error) {
	var gaps []gap
	if from == nil {
		s.layout, err = s.startAfresh(ctx)
	} else if s.cursor, err = parseCursor(from); err == nil {
		s.layout, gaps, err = s.cluster.survey(ctx, s.cursor)
	}
	if err != nil {
		return err
	}
	if len(gaps) > 0 {
		return gapProblem(gaps)
	}
	for _, name := range s.cluster.followed.named() {
		if s.layout[name] == nil {
			return missingTopic(name)
		}
	}
	if len(s.layout) == 0 {
		s.logger.WarnContext(ctx, "no topic matches yet; one that is created will be read", "topics", s.config.Topics)
	}
	s.goals, s.ends, s.logged = s.layout, endsOf(s.layout), from
	return nil
}

func (s *session) startAfresh(ctx context.Context) (layout, error) {
	start, err := s.config.start()
	if err != nil {
		return nil, err
	}
	found, err := s.cluster.measure(ctx)
	if err != nil {
		return nil, err
	}
	offsetOf, err := s.cluster.resolve(ctx, found, start)
	if err != nil {
		return nil, err
	}
	s.cursor.adopt(found, s.cluster.followed)
	for name, t := range found {
		for i := range t.partitions {
			s.cursor.Topics[name].Partitions[i].Offset = offsetOf(&t.partitions[i])
		}
	}
	return found, nil
}

func missingTopic(name string) *cdc.Problem {
	return &cdc.Problem{Cause: "there is no topic " + name + ", or this user may not see it", Remedy: "create it or correct its name; only a pattern may match nothing"}
}

func (s *session) caughtUp() bool {
	for name, goal := range s.goals {
		for i, partition := range goal.partitions {
			if s.placeOf(name, int32(i)).Offset < partition.stable && s.cursor.reads(name, i) {
				return false
			}
		}
	}
	return true
}
