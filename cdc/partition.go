package cdc

import "fmt"

// Partition is a part of a stream that one task at a time reads, with where it goes on.
type Partition struct {
	Stream string `json:"stream"`
	// StreamID tells the stream from an earlier one of its name. It may be empty.
	StreamID string `json:"stream_id,omitempty"`
	Number   int    `json:"number"`
	// Offset is the next to read, and Epoch is the source's own for the record before it.
	Offset int64 `json:"offset"`
	Epoch  int32 `json:"epoch"`
	// Until, in one that is handed back to task 0, is the offset up to which no other task can read it.
	Until int64 `json:"until,omitempty"`

	// Task holds it. To any other task, all that it does not hold are task 0's.
	Task int `json:"-"`
	// Unfollowed says that the stream is no longer read.
	Unfollowed bool `json:"-"`
}

// Name is the same wherever the partition is.
func (p Partition) Name() string { return fmt.Sprintf("%s/%d", p.Stream, p.Number) }

// Decisions of the tasks of a split pipeline.
const (
	// PartitionsReleased says that a task has stopped reading some partitions, and who is to go on.
	PartitionsReleased DecisionKind = "partitions_released"
	// PartitionsAcquired takes up a release in another task's log, which it cites.
	PartitionsAcquired DecisionKind = "partitions_acquired"
	// ModelCopied says that a task has taken on task 0's version and schemas.
	ModelCopied DecisionKind = "model_copied"
)
