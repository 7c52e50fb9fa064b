package cdc

// Backlog says whether a partition of a stream has more to give at a cut, which tells
// one that is idle from one that is only read late.
type Backlog struct {
	// Stream and Partition are as in the positions of its records, "stream/partition@offset".
	Stream    string
	Partition int32
	// Behind says that it has records after the cut, or that this is not known.
	Behind bool
}

// Gate is a [Sink] that joins events to tables, which have to be whole first.
type Gate interface {
	// Awaits reports whether, as of the last cut, such a table has never been read to its end.
	Awaits() bool
}
