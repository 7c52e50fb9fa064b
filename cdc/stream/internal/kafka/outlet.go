package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/cdc"
)

const (
	outletBytes   = 16 << 20
	outletTimeout = 30 * time.Second
	// maxCopiedBytes of a record fit, with the headers, in what a topic takes by default.
	maxCopiedBytes = 900 << 10
	maxHeaderBytes = 4 << 10
)

// CheckOutlet says why dead letters cannot be copied to a topic, if they cannot.
func (c Config) CheckOutlet(topic string) error {
	switch {
	case !topicPattern.MatchString(topic) || isPattern(topic):
		return invalid(fmt.Sprintf("%q cannot name a topic", topic), "use letters, digits, . _ and -")
	case c.selection().has(topic):
		return invalid("the pipeline would read its own dead letters from "+topic, "choose another name, or list it under kafka.exclude_topics")
	}
	return nil
}

// Outlet writes copies of dead letters to a topic. It is for one goroutine.
type Outlet struct {
	config Config
	topic  string
	client *kgo.Client
	failed atomic.Pointer[error]
}

// NewOutlet returns one that has yet to dial.
func (c Config) NewOutlet(topic string) (*Outlet, error) {
	client, err := c.Connect(kgo.DefaultProduceTopic(topic), kgo.MaxBufferedBytes(outletBytes), kgo.RecordDeliveryTimeout(outletTimeout),
		// A copy may be doubled anyway, and only without sequence numbers can one in flight be given up.
		kgo.DisableIdempotentWrite())
	return &Outlet{config: c, topic: topic, client: client}, err
}

// Send has a letter's own bytes written, or its JSON where it has none, with the rest and the labels as headers.
func (o *Outlet) Send(ctx context.Context, letter cdc.DeadLetter, labels map[string]string) error {
	copied, content := &kgo.Record{Key: letter.Key, Value: letter.Value}, "original"
	if letter.Key == nil && letter.Value == nil {
		if copied.Value, content = []byte(letter.Record), "record"; letter.Record == "" {
			content = "none"
		}
	}
	if len(copied.Key)+len(copied.Value) > maxCopiedBytes {
		copied.Key, copied.Value, content = nil, []byte{}, "too_large"
	}
	headers := map[string]string{"id": letter.ID, "stage": letter.Stage, "column": letter.Column, "reason": letter.Reason, "position": letter.Position, "content": content}
	if maps.Copy(headers, labels); letter.Table != (cdc.TableName{}) {
		headers["table"] = letter.Table.String()
	}
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		if value := headers[name]; value != "" {
			copied.Headers = append(copied.Headers, kgo.RecordHeader{Key: "weir." + name, Value: []byte(strings.ToValidUTF8(value[:min(len(value), maxHeaderBytes)], ""))})
		}
	}
	o.client.Produce(ctx, copied, func(_ *kgo.Record, err error) {
		if err != nil {
			o.failed.CompareAndSwap(nil, &err)
		}
	})
	return o.failure()
}

// Flush returns nil once all brokers in sync have every copy.
func (o *Outlet) Flush(ctx context.Context) error {
	if err := o.client.Flush(ctx); err != nil {
		return err
	}
	return o.failure()
}

func (o *Outlet) failure() error {
	switch failed := o.failed.Load(); {
	case failed == nil:
		return nil
	case errors.Is(*failed, kerr.UnknownTopicOrPartition):
		return &cdc.Problem{Cause: "there is no topic " + o.topic, Remedy: "create it", Err: *failed}
	case errors.Is(*failed, kerr.TopicAuthorizationFailed):
		return &cdc.Problem{Cause: "Kafka denied access to " + o.topic, Remedy: "grant the user Write and Describe on it", Err: *failed}
	case errors.Is(*failed, kerr.MessageTooLarge):
		return &cdc.Problem{Cause: o.topic + " takes less than a topic does by default", Remedy: "raise its max.message.bytes to 1048588", Err: *failed}
	default:
		return o.config.Explain(*failed)
	}
}

// Close gives up the copies that are not stored yet.
func (o *Outlet) Close() { o.client.Close() }
