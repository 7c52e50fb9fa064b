package stateful

import (
	"time"

	"github.com/weir/weir/cdc"
)

// Record is what a checkpoint keeps of a cut. With it a replay gives the same rows. It holds no row value but the watermarks.
type Record struct {
	// Clock is the wall clock that the cut's events were judged by, and Closed that of the cut itself.
	Clock  time.Time `json:"clock,omitzero"`
	Closed time.Time `json:"closed,omitzero"`
	// Whole lists the lookup tables that were first taken to be whole at this cut.
	Whole []cdc.TableName `json:"whole,omitempty"`
	// Tables has every derived table.
	Tables map[cdc.TableName]Progress `json:"tables,omitempty"`

	// Changed says that the cut has to be committed. Otherwise it wrote no state and gave no output.
	Changed bool `json:"-"`
	// More says that work is left for the next cut, so that the pipeline has not caught up.
	More bool `json:"-"`
}

// Progress is how far a derived table has come.
type Progress struct {
	// Watermark is the time before which no more events are expected. It may be zero.
	Watermark time.Time `json:"watermark,omitzero"`
	// HeldBy names the partition that keeps it from moving on, if one does.
	HeldBy string `json:"held_by,omitempty"`
	// Buffered is the number of rows that wait for the watermark, and Open that of open windows.
	Buffered int64 `json:"buffered,omitempty"`
	Open     int64 `json:"open,omitempty"`
	// Parked is the number of events that wait before the first step, and Paused says why.
	Parked int64  `json:"parked,omitempty"`
	Paused string `json:"paused,omitempty"`
	Counts
}

// Counts says what became of the events of one cut.
//
// Events + Added = Duplicates + Unmatched + Filtered + Dropped + DeadLetters + Taken.
type Counts struct {
	// Events entered the first step. Added are the further rows that lookups and explode made of them.
	Events int64 `json:"events,omitempty"`
	Added  int64 `json:"added,omitempty"`
	// Duplicates, Unmatched and Filtered were left out by a step, and Dropped for being late.
	Duplicates  int64 `json:"duplicates,omitempty"`
	Unmatched   int64 `json:"unmatched,omitempty"`
	Filtered    int64 `json:"filtered,omitempty"`
	Dropped     int64 `json:"dropped,omitempty"`
	DeadLetters int64 `json:"dead_letters,omitempty"`
	// Taken went into the window or, without one, into the table.
	Taken int64 `json:"taken,omitempty"`

	// Late rows are among Dropped, DeadLetters or Taken.
	Late int64 `json:"late,omitempty"`
	// Deletes are no events.
	Deletes int64 `json:"deletes,omitempty"`
	// Windows counts the results that were made or revised. Of these, Split met a limit, and later
	// steps left WindowsFiltered out and made dead letters of WindowsFailed.
	Windows         int64 `json:"windows,omitempty"`
	Split           int64 `json:"split,omitempty"`
	WindowsFiltered int64 `json:"windows_filtered,omitempty"`
	WindowsFailed   int64 `json:"windows_failed,omitempty"`
}

// Plus returns the sum of two counts.
func (c Counts) Plus(o Counts) Counts {
	return Counts{
		c.Events + o.Events, c.Added + o.Added, c.Duplicates + o.Duplicates, c.Unmatched + o.Unmatched, c.Filtered + o.Filtered,
		c.Dropped + o.Dropped, c.DeadLetters + o.DeadLetters, c.Taken + o.Taken, c.Late + o.Late, c.Deletes + o.Deletes,
		c.Windows + o.Windows, c.Split + o.Split, c.WindowsFiltered + o.WindowsFiltered, c.WindowsFailed + o.WindowsFailed,
	}
}

// Decisions about a derived table. None changes its rows or its condition.
const (
	// DerivePaused says that its events are parked in the state, because its steps do not fit them or a lookup table is missing.
	DerivePaused cdc.DecisionKind = "derive_paused"
	// DeriveResumed ends that.
	DeriveResumed cdc.DecisionKind = "derive_resumed"
	// LimitReached says that a window was split. It is made at most once in an hour of event time for each limit.
	LimitReached cdc.DecisionKind = "limit_reached"
)

// The stages of the dead letters that an engine makes. Their Table is the derived one.
const (
	// StageDerive is that of an event or a result that a step failed on.
	StageDerive = "derive"
	// StageLate is that of an event behind the watermark.
	StageLate = "late"
)
