package relay

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/output"
	"github.com/weir/weir/cdc/stream"
)

const (
	// A transaction is committed at either limit, which bounds the client's buffer too.
	transactionBytes = 16 << 20
	transactionAge   = 5 * time.Second
	// transactionTimeout is the longest that a dead node's transaction keeps consumers waiting.
	transactionTimeout = time.Minute
	// patience bounds each wait for the cluster, and abortPatience the one of a session that has ended.
	patience      = 20 * time.Second
	abortPatience = 2 * time.Second
)

// broker is one transactional producer. It is for one goroutine, and is spent after any error but a stuckError.
type broker struct {
	settings   stream.Kafka
	partitions int32
	client     *kgo.Client
	admin      *kadm.Client
	// id is the transactional one, and cursors is the topic of the cursor.
	id, cursors string
	// topics has a *topic for each name. The client reads it too.
	topics sync.Map

	// began is zero outside a transaction.
	began  time.Time
	bytes  int
	failed atomic.Pointer[error]
	// producing is the context of the transaction's records.
	producing context.Context
	cancel    context.CancelFunc
}

func dial(config output.Config, pipeline string) (b *broker, err error) {
	b = &broker{settings: config.Kafka.Client(), partitions: int32(config.Partitions), id: "weir." + pipeline + "." + config.Name, cancel: func() {}}
	b.cursors = "_" + b.id
	b.client, err = b.settings.Connect(kgo.TransactionalID(b.id), kgo.TransactionTimeout(transactionTimeout), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchMaxBytesFn(func(name string) int32 {
			if t, known := b.topics.Load(name); known {
				return int32(t.(*topic).maxBytes)
			}
			return defaultMessageBytes
		}))
	b.admin = kadm.NewClient(b.client)
	return b, err
}

// ask bounds some requests, and explains their error.
func (b *broker) ask(ctx context.Context, requests func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return b.explain(requests(ctx))
}

func (b *broker) explain(err error) error {
	switch {
	case errors.As(err, new(stuckError)):
		return err
	case errors.Is(err, kerr.TransactionalIDAuthorizationFailed):
		return &cdc.Problem{Cause: "Kafka denied the use of the transactional id " + b.id, Remedy: "grant the user Write and Describe on it", Permanent: true, Err: err}
	case errors.Is(err, kerr.TopicAuthorizationFailed):
		return &cdc.Problem{Cause: "Kafka denied access to a topic", Remedy: "grant the user Write and Read on the output's topics and on " + b.cursors, Permanent: true, Err: err}
	case errors.Is(err, kerr.ProducerFenced), errors.Is(err, kerr.InvalidProducerEpoch):
		return &cdc.Problem{Cause: "Kafka has fenced the producer " + b.id, Remedy: "if that lasts, look for another lake with a pipeline and an output of these names", Err: err}
	}
	return b.settings.Explain(err)
}

// takeOver fences all earlier producers of the output, and returns the last cursor that one has committed, or nil.
func (b *broker) takeOver(ctx context.Context, isNew bool) (stored []byte, err error) {
	// The answer comes only when the transaction before is wholly committed or aborted.
	if err := b.ask(ctx, func(ctx context.Context) error {
		_, _, err := b.client.ProducerID(ctx)
		return err
	}); err != nil {
		return nil, err
	}
	t, err := b.cursorTopic(ctx, isNew)
	if trouble, ok := errors.AsType[stuckError](err); ok {
		trouble.problem.Permanent, err = true, trouble.problem
	}
	if t == nil || err != nil {
		return nil, err
	}
	starts, ends, err := b.bounds(ctx, t.name)
	if err != nil {
		return nil, err
	}
	for from, span := ends[0], int64(16); stored == nil && from > starts[0] && err == nil; span *= 16 {
		from = max(ends[0]-span, starts[0])
		err = b.read(ctx, t, 0, from, ends[0], func(record *kgo.Record) error {
			stored = record.Value
			return nil
		})
	}
	return stored, err
}

func (b *broker) inTransaction() bool { return !b.began.IsZero() }

func (b *broker) full() bool {
	return b.bytes >= transactionBytes || time.Since(b.began) >= transactionAge
}

func (b *broker) produce(ctx context.Context, records ...*kgo.Record) error {
	if !b.inTransaction() {
		if err := b.client.BeginTransaction(); err != nil {
			return b.explain(err)
		}
		b.began = time.Now()
		b.producing, b.cancel = context.WithTimeout(ctx, transactionTimeout)
	}
	for _, record := range records {
		b.bytes += sizeOf(record)
		b.client.Produce(b.producing, record, b.produced)
	}
	return b.failure()
}

func (b *broker) produced(record *kgo.Record, err error) {
	if err != nil {
		err = fmt.Errorf("writing to %s: %w", record.Topic, err)
		b.failed.CompareAndSwap(nil, &err)
	}
}

func (b *broker) failure() error {
	if failed := b.failed.Load(); failed != nil {
		return b.explain(*failed)
	}
	return nil
}

func (b *broker) flush(ctx context.Context) error {
	if err := b.ask(ctx, b.client.Flush); err != nil {
		return err
	}
	return b.failure()
}

// commit adds the cursor to the transaction, and ends it. After an error the outcome is unknown.
func (b *broker) commit(ctx context.Context, cursor []byte) error {
	if err := b.produce(ctx, &kgo.Record{Topic: b.cursors, Key: []byte("cursor"), Value: cursor}); err != nil {
		return err
	}
	if err := b.flush(ctx); err != nil {
		return err
	}
	defer b.cancel()
	b.began, b.bytes = time.Time{}, 0
	return b.ask(ctx, func(ctx context.Context) error { return b.client.EndTransaction(ctx, kgo.TryCommit) })
}

// close aborts a transaction under way if it can, so that consumers need not wait for the next session to.
func (b *broker) close(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), abortPatience)
	defer cancel()
	if b.inTransaction() && b.client.AbortBufferedRecords(ctx) == nil {
		_ = b.client.EndTransaction(ctx, kgo.TryAbort) // Kafka aborts it otherwise.
	}
	b.cancel()
	b.client.Close()
}
