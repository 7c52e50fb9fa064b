package kafka

import (
	"fmt"
	"maps"
	"slices"

	"github.com/weir/weir/cdc"
)

// reads reports whether a partition is this task's.
func (c *cursor) reads(name string, partition int) bool {
	return c.Topics[name].Holders[partition] == c.Task
}

// Partitions returns all that a cursor knows, in order. It may be nil.
func Partitions(from []byte) (all []cdc.Partition, _ error) {
	if from == nil {
		return nil, nil
	}
	c, err := parseCursor(from)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(c.Topics)) {
		t, unfollowed := c.Topics[name], !c.Followed.has(name)
		for i, at := range t.Partitions {
			all = append(all, cdc.Partition{Stream: name, StreamID: t.ID, Number: i, Offset: at.Offset, Epoch: at.Epoch, Task: t.Holders[i], Unfollowed: unfollowed})
		}
	}
	return all, nil
}

// Assign returns a task's cursor, which may be nil, with some partitions at their offsets and with their tasks.
func Assign(from []byte, task int, partitions []cdc.Partition) (_ Moved, err error) {
	c := newCursor()
	if from != nil {
		if c, err = parseCursor(from); err != nil {
			return Moved{}, err
		}
	}
	c.Task = task
	for _, p := range partitions {
		if p.Number < 0 || (move{Count: p.Number}).absurd() {
			return Moved{}, fmt.Errorf("there can be no partition %s", p.Name())
		}
		c.assign(p)
	}
	if task != 0 {
		// Only task 0 has to remember a topic, and to notice its loss.
		maps.DeleteFunc(c.Topics, func(_ string, t *topic) bool { return len(t.Holders) == 0 })
	}
	return Moved{Cursor: c.encode(), Position: c.String()}, nil
}

func (c *cursor) assign(p cdc.Partition) {
	t := c.Topics[p.Stream]
	if t == nil || c.Task != 0 && len(t.Holders) == 0 {
		t = &topic{ID: p.StreamID}
		c.Topics[p.Stream] = t
	}
	for len(t.Partitions) <= p.Number {
		t.Partitions = append(t.Partitions, place{Epoch: noEpoch})
	}
	if t.Holders == nil {
		t.Holders = map[int]int{}
	}
	if t.Partitions[p.Number], t.Holders[p.Number] = (place{p.Offset, p.Epoch}), p.Task; p.Task == 0 {
		delete(t.Holders, p.Number)
	}
}

// checkHome refuses to move a partition that another task holds, and would go on with.
func (c *cursor) checkHome(m move) error {
	t := c.Topics[m.Topic]
	for i := 0; t != nil && i < len(t.Partitions); i++ {
		if _, moves := m.Offsets[int32(i)]; (moves || m.Fresh) && !c.reads(m.Topic, i) {
			return invalid(fmt.Sprintf("task %d holds %s/%d", t.Holders[i], m.Topic, i),
				"run `weir pipeline pause` while a node runs, and seek once `weir status` shows that the other tasks hold no partition")
		}
	}
	return nil
}
