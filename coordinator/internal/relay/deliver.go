package relay

import (
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/output"
	"github.com/weir/weir/lake"
)

// The headers of every message.
const (
	headerTable = "weir.table"
	headerOp    = "weir.op"
)

// delivery sends what a table shows in one step. It consists of parts, which are the same whenever it is taken up.
type delivery struct {
	*session
	backlog *backlog
	topic   *topic
	// last is the change that it ends with.
	last    entry
	encoder *output.Encoder
}

type part = func(context.Context) error

// sendTable sends all that is due of a table.
func (s *session) sendTable(ctx context.Context, b *backlog) error {
	for {
		if b.preferReset(); b.Whole != "" {
			if err := s.sendWhole(ctx, b); err != nil {
				return err
			}
		}
		due := b.due()
		if len(due) == 0 {
			return nil
		}
		if i := slices.IndexFunc(due, func(e entry) bool { return e.whole != "" }); i >= 0 {
			b.passed(due[len(due)-1].checkpoint)
			b.From, b.Whole = due[len(due)-1].checkpoint+1, due[i].whole
		} else if err := s.sendChanges(ctx, b, due); err != nil {
			return err
		}
	}
}

func (s *session) newDelivery(ctx context.Context, b *backlog, of entry) (*delivery, error) {
	name := s.topicOf(b.table)
	if name == s.broker.cursors || s.version.Reads != nil && s.version.Reads(s.config, name) {
		return nil, stuck("the pipeline itself reads its topic "+name, "choose another `topic`, or list this one under the source's exclude_topics")
	}
	t, err := s.broker.topic(ctx, name, output.Keyed(of.schema) && !of.schema.Grouped)
	if err != nil {
		return nil, err
	}
	encoder, err := s.encoderFor(b.table, of)
	return &delivery{s, b, t, of, encoder}, err
}

// sendChanges keeps to the order in which the lake applies them: the rows that were read, and then the events.
func (s *session) sendChanges(ctx context.Context, b *backlog, due []entry) error {
	last := due[len(due)-1]
	d, err := s.newDelivery(ctx, b, last)
	if err != nil {
		return err
	}
	var chunks, events []part
	for _, e := range due {
		for _, chunk := range e.Chunks {
			chunks = append(chunks, d.segment(chunk, true, e.at))
		}
		for _, segment := range e.Segments {
			events = append(events, d.segment(segment, false, e.at))
		}
	}
	parts := slices.Concat(chunks, events)
	if due[0].Reset {
		parts = d.replacing(parts, len(chunks) > 0, due[0].follows)
	}
	if err := d.run(ctx, parts); err != nil {
		return err
	}
	b.passed(last.checkpoint)
	return nil
}

func (d *delivery) run(ctx context.Context, parts []part) error {
	for b := d.backlog; b.Part < len(parts); b.Part, b.Row = b.Part+1, 0 {
		if err := parts[b.Part](ctx); err != nil {
			return err
		}
	}
	return nil
}

func (d *delivery) segment(segment lake.Segment, read bool, at output.Moment) part {
	return func(ctx context.Context) error {
		batch, err := d.relay.Lake.Replay(ctx, d.backlog.table, d.last.schema, segment)
		if err != nil {
			return err
		}
		return d.sendBatch(ctx, batch, read, at, d.backlog.Row)
	}
}

// sendBatch passes over the changes that are sent already.
func (d *delivery) sendBatch(ctx context.Context, batch *cdc.Batch, read bool, at output.Moment, skip int64) error {
	return d.encoder.Encode(batch, read, at, func(messages []output.Message) error {
		if skip--; skip >= 0 {
			return nil
		}
		return d.send(ctx, messages)
	})
}

// send takes the messages of one change, which share a transaction.
func (d *delivery) send(ctx context.Context, messages []output.Message) error {
	records := make([]*kgo.Record, len(messages))
	for i, message := range messages {
		records[i] = d.record(message)
		if size := sizeOf(records[i]); size > d.topic.maxBytes {
			return stuck(fmt.Sprintf("one of its messages needs %d bytes, and the topic %s takes %d", size, d.topic.name, d.topic.maxBytes),
				fmt.Sprintf("raise the topic's max.message.bytes, which Weir follows up to %d, or %s", maxMessageBytes, leaveOut))
		}
		if message.Key == nil && d.topic.compacted {
			return stuck("it has no key, which the compacted topic "+d.topic.name+" needs", "set the topic's cleanup.policy to delete")
		}
	}
	if err := d.broker.produce(ctx, records...); err != nil {
		return err
	}
	if d.backlog.Row++; d.broker.full() {
		return d.commit(ctx)
	}
	return nil
}

func (d *delivery) record(message output.Message) *kgo.Record {
	record := &kgo.Record{Topic: d.topic.name, Key: message.Key, Value: message.Value}
	record.Partition, record.Headers = d.topic.partitionOf(record), []kgo.RecordHeader{
		{Key: headerTable, Value: []byte(d.backlog.table.String())}, {Key: headerOp, Value: []byte(message.Op)},
	}
	if message.NewKey != nil {
		record.Headers = append(record.Headers, kgo.RecordHeader{Key: "__debezium.newkey", Value: message.NewKey})
	}
	if message.OldKey != nil {
		record.Headers = append(record.Headers, kgo.RecordHeader{Key: "__debezium.oldkey", Value: message.OldKey})
	}
	return record
}
