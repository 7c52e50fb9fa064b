package mailbox

import "time"

// Mend makes an apply the mending of its order's Table.
type Mend struct {
	// From, if set, has the version apply to the table's held changes from that one on.
	From *Onset `json:"from,omitempty"`
	// ReplayLetters has the table's open dead letters replayed afterwards.
	ReplayLetters bool `json:"replay_letters,omitempty"`
}

// Onset is the start of a source transaction in a table's journal.
type Onset struct {
	Checkpoint uint64 `json:"checkpoint"`
	// Position names the transaction, or a stream's record. Without one, it is the checkpoint's first.
	Position string `json:"position,omitempty"`
	// Time is when the source committed it, if that is known.
	Time time.Time `json:"time,omitzero"`
}
