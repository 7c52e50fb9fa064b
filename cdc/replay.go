package cdc

import "context"

// Replay has a source of records take dead letters again. Unlike the other requests it must not be
// made again once a cut in the log has served it. Its rows are in that cut, with their first origins.
const Replay RequestKind = "replay"

// Letters are the dead letters of a [Replay], which are taken in order.
type Letters struct {
	All []DeadLetter
	// Admit, if set, is asked whether a letter may replace or remove the row of a key. It runs on the
	// source's goroutine, after a cut of all that came before the request. The one after image
	// of row has the values of its schema's key. An error ends the source's run.
	Admit func(ctx context.Context, letter DeadLetter, row *Batch) (bool, error)
	// Withdrawn is set by what wraps a source. If it reports true, the request was meant for an earlier run and is dropped.
	Withdrawn func() bool
}

// Fate is what became of a dead letter that was replayed.
type Fate string

// The fates. A letter that fails in the source again makes no new one, but one that a step then fails on does.
const (
	// Recovered says that it is a change to a table.
	Recovered Fate = "recovered"
	// Superseded says that Admit refused it.
	Superseded Fate = "superseded"
	// Ignored says that this version makes no change of it.
	Ignored Fate = "ignored"
	// FailedAgain says that nothing has changed.
	FailedAgain Fate = "failed"
)

// The fates that a worker gives.
const (
	// Left says that it could not be told whether the letter is its key's last change.
	Left Fate = "left"
	// Repaired says that its row was read from the source again.
	Repaired Fate = "repaired"
	// Reprocessed says that its event has passed the steps again, out of the journal.
	Reprocessed Fate = "reprocessed"
	// Discarded says that somebody gave it up.
	Discarded Fate = "discarded"
)

// Replayed is the outcome for one dead letter.
type Replayed struct {
	// ID is the letter's.
	ID   string `json:"id"`
	Fate Fate   `json:"fate"`
	// Table is the one that it went to, or would have, before any step.
	Table TableName `json:"table,omitzero"`
	// Reason says why it failed again, and holds no row value.
	Reason string `json:"reason,omitempty"`
}
