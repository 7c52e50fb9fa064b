package e2e

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// outlet is an output of one database's pipeline, which has the database's name so that tests can share a broker.
type outlet struct {
	database
	address string
	admin   *kadm.Client
}

func newOutlet(t *testing.T, address string, d database) outlet {
	t.Helper()
	client, err := kgo.NewClient(kgo.SeedBrokers(address))
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return outlet{d, address, kadm.NewClient(client)}
}

// with takes further keys of the output, and further lines of the pipeline.
func (o outlet) with(keys string, lines ...string) settings {
	output := fmt.Sprintf(`outputs: [{name: %s, kafka: {brokers: [%q]}, topic: "{$database}.{$table}", partitions: 3, %s}]`, o.name, o.address, keys)
	return settings{pipelineKeys: append(lines, output)}
}

func (o outlet) topic(table string) string { return o.name + "." + table }

// ends counts aborted records and markers too.
func (o outlet) ends(t *testing.T, table string) (ends map[int32]int64, sum int64) {
	t.Helper()
	listed, err := o.admin.ListEndOffsets(t.Context(), o.topic(table))
	if err = errors.Join(err, listed.Error()); kerr.IsRetriable(err) {
		return nil, 0 // It is being created.
	}
	require.NoError(t, err)
	ends = map[int32]int64{}
	listed.Each(func(end kadm.ListedOffset) {
		if sum += end.Offset; end.Offset > 0 {
			ends[end.Partition] = end.Offset
		}
	})
	return ends, sum
}

// consume visits what a read_committed consumer gets of all that the topic has now.
func (o outlet) consume(t *testing.T, table string, visit func(*kgo.Record)) {
	t.Helper()
	ends, _ := o.ends(t, table)
	client, err := kgo.NewClient(kgo.SeedBrokers(o.address), kgo.ConsumeTopics(o.topic(table)), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords())
	require.NoError(t, err)
	defer client.Close()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	for len(ends) > 0 {
		fetches := client.PollFetches(ctx)
		require.NoError(t, fetches.Err(), "waiting for the offsets %v", ends)
		for record := range fetches.RecordsAll() {
			if !record.Attrs.IsControl() {
				visit(record)
			}
			if record.Offset+1 >= ends[record.Partition] {
				delete(ends, record.Partition)
			}
		}
	}
}

// sent is a message of either format. A tombstone has no op in Debezium's.
type sent struct {
	key, op       string
	before, after map[string]any
}

func decodeExactly(t *testing.T, text []byte, into any) {
	t.Helper()
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	require.NoError(t, decoder.Decode(into), "%s", text)
}

func payloadOf(message []byte) []byte {
	if _, payload, found := bytes.Cut(message, []byte(`},"payload":`)); found {
		return payload[:len(payload)-1]
	}
	return message
}

func parseSent(t *testing.T, format string, record *kgo.Record) sent {
	t.Helper()
	message := sent{key: string(payloadOf(record.Key))}
	switch {
	case record.Value == nil && format == "json":
		message.op = "d"
	case record.Value == nil:
	case format == "json":
		decodeExactly(t, record.Value, &message.after)
		message.op = string(record.Headers[1].Value)
		if op := message.after["_weir_op"]; op == "delete" {
			message.op, message.before, message.after = "d", message.after, nil
		} else if op == "truncate" {
			message.op, message.after = "t", nil
		}
	default:
		var envelope struct {
			Op            string
			Before, After map[string]any
		}
		decodeExactly(t, payloadOf(record.Value), &envelope)
		message.op, message.before, message.after = envelope.Op, envelope.Before, envelope.After
	}
	return message
}

func (o outlet) messages(t *testing.T, format, table string) (all []sent) {
	t.Helper()
	o.consume(t, table, func(record *kgo.Record) { all = append(all, parseSent(t, format, record)) })
	return all
}

// ops returns each key's operations in order, with x for a tombstone.
func ops(messages []sent) map[string]string {
	byKey := map[string]string{}
	for _, message := range messages {
		byKey[message.key] += cmp.Or(message.op, "x")
	}
	return byKey
}

func cellsOf(row map[string]any, columns ...string) string {
	cells := make([]string, len(columns))
	for i, column := range columns {
		cells[i] = fmt.Sprint(cmp.Or(row[column], "NULL"))
	}
	return strings.Join(cells, " ")
}

// fold returns some columns of the rows that a consumer is left with, in the form of lakeTable.lines.
func fold(messages []sent, columns ...string) []string {
	keyed, keyless := map[string]string{}, []string(nil)
	for _, m := range messages {
		switch {
		case m.op == "t":
			keyless = nil
		case m.key != "" && m.after == nil:
			delete(keyed, m.key)
		case m.key != "":
			keyed[m.key] = cellsOf(m.after, columns...)
		default:
			if i := slices.Index(keyless, cellsOf(m.before, columns...)); m.before != nil {
				keyless = slices.Delete(keyless, i, i+1)
			}
			if m.after != nil {
				keyless = append(keyless, cellsOf(m.after, columns...))
			}
		}
	}
	return slices.Sorted(slices.Values(slices.AppendSeq(keyless, maps.Values(keyed))))
}

// requireFolds requires that each table's topic comes to the table in the lake.
func (o outlet) requireFolds(t *testing.T, n *node, format string, tables ...string) {
	t.Helper()
	for _, table := range tables {
		copied := n.read(t, o.database, table)
		require.ElementsMatch(t, copied.lines(copied.own()...), fold(o.messages(t, format, table), copied.own()...), table)
	}
}
