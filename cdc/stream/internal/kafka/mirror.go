package kafka

import (
	"bytes"
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	mirrorPause = time.Second
	// mirrorRefresh keeps a group without members from expiring while its topics are idle.
	mirrorRefresh = 10 * time.Minute
	// mirrorGrace is how long the end of a session waits for the last offsets.
	mirrorGrace = 5 * time.Second
)

// mirror copies committed offsets to a consumer group. Nothing reads them back, so it may fail or lag.
type mirror struct {
	admin  *kadm.Client
	config Config
	logger *slog.Logger
	latest atomic.Pointer[[]byte]
	// closing asks for one last copy, abandon stops that, and done is closed after either.
	closing, done chan struct{}
	abandon       context.CancelFunc

	copied   []byte
	copiedAt time.Time
	reported string
}

func startMirror(client *kgo.Client, config Config, logger *slog.Logger) *mirror {
	ctx, abandon := context.WithCancel(context.Background())
	m := &mirror{admin: kadm.NewClient(client), config: config, logger: logger, closing: make(chan struct{}), done: make(chan struct{}), abandon: abandon}
	go func() {
		defer close(m.done)
		for ticks := time.Tick(mirrorPause); ; {
			select {
			case <-ticks:
				m.copy(ctx)
			case <-m.closing:
				m.copy(ctx)
				return
			}
		}
	}()
	return m
}

// offer never blocks. A later cursor replaces one that waits.
func (m *mirror) offer(cursor []byte) { m.latest.Store(&cursor) }

func (m *mirror) close() {
	close(m.closing)
	select {
	case <-m.done:
	case <-time.After(mirrorGrace):
	}
	m.abandon()
	<-m.done
}

func (m *mirror) copy(ctx context.Context) {
	latest := m.latest.Load()
	if latest == nil || bytes.Equal(*latest, m.copied) && time.Since(m.copiedAt) < mirrorRefresh {
		return
	}
	switch err := m.config.Explain(m.commit(ctx, *latest)); {
	case err == nil:
		m.copied, m.copiedAt, m.reported = *latest, time.Now(), ""
	case err.Error() != m.reported:
		m.reported = err.Error()
		m.logger.WarnContext(ctx, "the offsets are not copied to the group, which must have no members; ingestion goes on", "group", m.config.Group, "problem", m.reported)
	}
}

func (m *mirror) commit(ctx context.Context, encoded []byte) error {
	at, err := parseCursor(encoded)
	if err != nil {
		return err
	}
	offsets := kadm.Offsets{}
	for _, name := range at.followed() {
		for i, place := range at.Topics[name].Partitions {
			if at.reads(name, i) {
				offsets.Add(kadm.Offset{Topic: name, Partition: int32(i), At: place.Offset, LeaderEpoch: place.Epoch})
			}
		}
	}
	if len(offsets) == 0 {
		return nil
	}
	return m.admin.CommitAllOffsets(ctx, m.config.Group, offsets)
}
