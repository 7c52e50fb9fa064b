package relay

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/cockroachdb/pebble/v2"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/output"
)

// replacing adds to the parts that bring a table's rows anew those that remove its earlier ones. Which those
// are is read from the topic, so it does not matter how they got there, or whether the lake still knows of them.
func (d *delivery) replacing(parts []part, hasRows, sentBefore bool) []part {
	truncate := func(ctx context.Context) error { return d.truncate(ctx, sentBefore) }
	if hasRows && output.Keyed(d.last.schema) && !d.last.schema.Grouped {
		// A row that stays must not be deleted in between.
		return slices.Concat([]part{d.mark, truncate}, parts, []part{d.sweep})
	}
	return slices.Concat([]part{d.mark, truncate, d.sweep}, parts)
}

func (d *delivery) mark(ctx context.Context) (err error) {
	if err := d.broker.flush(ctx); err != nil {
		return err
	}
	_, d.backlog.Marks, err = d.broker.bounds(ctx, d.topic.name)
	return err
}

func headerOf(record *kgo.Record, name string) string {
	for _, header := range record.Headers {
		if header.Key == name {
			return string(header.Value)
		}
	}
	return ""
}

// readOwn visits the table's messages in some partitions: first all before the marks, and then the later ones.
func (d *delivery) readOwn(ctx context.Context, partitions int, visit func(record *kgo.Record, early bool) error) error {
	marks, table := d.backlog.Marks, d.backlog.table.String()
	if !slices.ContainsFunc(marks, func(end int64) bool { return end > 0 }) {
		return nil
	}
	if err := d.commit(ctx); err != nil {
		return err
	}
	starts, ends, err := d.broker.bounds(ctx, d.topic.name)
	for _, early := range []bool{true, false} {
		for partition := 0; partition < min(partitions, len(ends)) && err == nil; partition++ {
			from, to := starts[partition], ends[partition]
			mark := from
			if partition < len(marks) {
				mark = min(max(marks[partition], from), to)
			}
			if early {
				to = mark
			} else {
				from = mark
			}
			err = d.broker.read(ctx, d.topic, int32(partition), from, to, func(record *kgo.Record) error {
				if headerOf(record, headerTable) != table {
					return nil
				}
				return visit(record, early)
			})
		}
	}
	return err
}

// truncate removes the earlier rows that have no key. They are all in the first partition.
func (d *delivery) truncate(ctx context.Context, sentBefore bool) error {
	if d.topic.compacted {
		return nil
	}
	// Retention may have taken rows from the topic that a consumer still has.
	starts, _, err := d.broker.bounds(ctx, d.topic.name)
	if err != nil {
		return err
	}
	some := sentBefore && d.backlog.Row == 0 && !output.Keyed(d.last.schema) && starts[0] > 0
	if err := d.readOwn(ctx, 1, func(record *kgo.Record, _ bool) error {
		if record.Key == nil {
			some = headerOf(record, headerOp) != string(output.Truncate)
		}
		return nil
	}); err != nil || !some {
		return err
	}
	return d.send(ctx, []output.Message{d.encoder.Truncated(d.last.at)})
}

type quiet struct{}

func (quiet) Infof(string, ...any)              {}
func (quiet) Errorf(string, ...any)             {}
func (quiet) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }

// sweep deletes the keys that the topic had before the marks, and has had no message for since. It needs no
// place of its own, as its deletes are such messages.
func (d *delivery) sweep(ctx context.Context) (err error) {
	var left *pebble.DB
	var folder string
	defer func() {
		if left != nil {
			err = errors.Join(err, left.Close())
		}
		_ = os.RemoveAll(folder) // A folder left behind only takes room.
	}()
	if err := d.readOwn(ctx, len(d.topic.leaders), func(record *kgo.Record, early bool) (err error) {
		stays := early && headerOf(record, headerOp) != string(output.Delete)
		if record.Key == nil || left == nil && !stays {
			return nil
		} else if !stays {
			return left.Delete(output.Identity(record.Key), pebble.NoSync)
		}
		if left == nil {
			if left, folder, err = openScratch(d.relay.Scratch); err != nil {
				return err
			}
		}
		return left.Set(output.Identity(record.Key), slices.Concat(binary.AppendUvarint(nil, uint64(len(record.Key))), record.Key, record.Value), pebble.NoSync)
	}); err != nil {
		return err
	}
	if left != nil {
		if err := d.retract(ctx, left); err != nil {
			return err
		}
	}
	return d.warnOfRetention(ctx)
}

func openScratch(parent string) (db *pebble.DB, folder string, err error) {
	if err = os.MkdirAll(parent, 0o700); err == nil {
		folder, err = os.MkdirTemp(parent, "sweep-")
	}
	if err == nil {
		db, err = pebble.Open(folder, &pebble.Options{CacheSize: 24 << 20, MemTableSize: 8 << 20, DisableWAL: true, Logger: quiet{}})
	}
	return db, folder, err
}

func (d *delivery) retract(ctx context.Context, left *pebble.DB) error {
	rows, err := left.NewIter(nil)
	if err != nil {
		return err
	}
	for more := rows.First(); more && err == nil; more = rows.Next() {
		stored := slices.Clone(rows.Value())
		keyBytes, size := binary.Uvarint(stored)
		err = d.send(ctx, d.encoder.Retract(stored[size:][:keyBytes], stored[size:][keyBytes:], d.last.at))
	}
	return errors.Join(err, rows.Close())
}

func (d *delivery) warnOfRetention(ctx context.Context) error {
	if !d.topic.expires || !output.Keyed(d.last.schema) {
		return nil
	}
	starts, _, err := d.broker.bounds(ctx, d.topic.name)
	if slices.ContainsFunc(starts, func(start int64) bool { return start > 0 }) {
		d.relay.Note(cdc.Decision{
			Kind: cdc.OutputResent, Table: d.backlog.table,
			Cause:  fmt.Sprintf("output %s replaces its rows, and can delete only those that the retention of the topic %s has left", d.config.Name, d.topic.name),
			Remedy: "set the topic's cleanup.policy to compact",
		})
	}
	return err
}
