package stream

import (
	"cmp"
	"fmt"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/stream/internal/flow"
	"github.com/weir/weir/cdc/stream/internal/kafka"
)

// CheckSplit says why several tasks cannot share a source, if they cannot.
func (c Config) CheckSplit() error {
	const remedy = "remove `tasks`, or give those topics a pipeline of their own"
	switch {
	case c.Kafka == nil:
		return invalid("only Kafka has partitions for tasks to share", "remove `tasks`")
	case c.Envelope != "":
		return invalid("the changes of a database go to keyed tables, which one task has to write", remedy)
	}
	for _, s := range c.Streams {
		if len(s.Key) > 0 || s.Mode != "" && s.Mode != "append" {
			return invalid(fmt.Sprintf("the streams %q go to keyed tables, which one task has to write", cmp.Or(s.Match, "*")), remedy)
		}
	}
	return nil
}

// Partitions returns those that the bookmark of a Kafka source knows, in order.
func Partitions(of cdc.Bookmark) ([]cdc.Partition, error) {
	cursor, err := flow.Cursor(of)
	if err != nil {
		return nil, err
	}
	return kafka.Partitions(cursor)
}

// Assign returns a task's bookmark with some partitions at their offsets and with their tasks.
// A source that runs from it reads only that task's. Those that are new to Kafka are task 0's.
func Assign(from cdc.Bookmark, task int, partitions []cdc.Partition) (cdc.Bookmark, error) {
	cursor, err := flow.Cursor(from)
	if err != nil {
		return from, err
	}
	to, err := kafka.Assign(cursor, task, partitions)
	if err != nil {
		return from, err
	}
	return flow.WithCursor(from, to.Cursor, to.Position), nil
}
