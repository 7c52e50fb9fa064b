package split

import (
	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/rules"
	"github.com/weir/weir/cdc/stream"
)

// Partitions returns those in the bookmark of a pipeline's Kafka source.
func Partitions(of cdc.Bookmark) (all []cdc.Partition, err error) {
	_, err = rules.Edit(cdc.Bookmark{Progress: of.Progress}, func(inner cdc.Bookmark) (_ cdc.Bookmark, err error) {
		all, err = stream.Partitions(inner)
		return inner, err
	})
	return all, err
}

// Apply returns a task's bookmark after some moves.
func Apply(from cdc.Bookmark, task int, moves []Move) (cdc.Bookmark, error) {
	if len(moves) == 0 {
		return from, nil
	}
	to, err := rules.Edit(cdc.Bookmark{Position: from.Position, Progress: from.Progress}, func(inner cdc.Bookmark) (cdc.Bookmark, error) {
		return stream.Assign(inner, task, assigned(moves))
	})
	from.Position, from.Progress = to.Position, to.Progress
	return from, err
}
