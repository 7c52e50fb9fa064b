package transform

import (
	"encoding/json"
	"fmt"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/steps"
)

const (
	stateFormat = 1
	// firstOwnID is above any id that a source gives out, so that both can add columns.
	firstOwnID = 1_000_000
)

// state is a bookmark's Steps.
type state struct {
	Format int                     `json:"format"`
	Feeds  map[cdc.TableName]*feed `json:"feeds"`
	// Next is the next field id, and also numbers the shapes. It never falls, not even in a rollback.
	Next int `json:"next"`
	// Contracts is the [ContractState].
	Contracts json.RawMessage `json:"contracts,omitempty"`
}

// feed is one table as it comes in.
type feed struct {
	Schema *cdc.Schema `json:"schema,omitempty"`
	// Halt says why its source is behind, and Hold which review its changes wait for.
	Halt halt `json:"halt,omitzero"`
	Hold halt `json:"hold,omitzero"`
	// Shape is nil while its rows reach the lake as they are.
	Shape *shape `json:"shape,omitempty"`
	// Void says why the lake's tables take no change until it has been read again.
	Void string `json:"void,omitempty"`
	// Told is the condition that the steps have put those tables in.
	Told halt `json:"told,omitzero"`
	// Recalled has the Steps and Names of a shape that a rollback returns to, until there is such a shape again.
	Recalled *shape `json:"recalled,omitempty"`
	// Heirs has, by the id of a field whose old rows were converted, the id that it had before.
	Heirs map[int]int `json:"heirs,omitempty"`
	// Vouched has the digests of the records that are not impossible, oldest first.
	Vouched []string `json:"vouched,omitempty"`
	// Moves are all that its steps have ever put right.
	Moves []steps.Move `json:"moves,omitempty"`

	name cdc.TableName
	// earlier is the shape at the last cut, if that may have changed since and its rows have not been converted.
	earlier *shape
	// settled says that this run's steps have been bound to Schema, which gave either a maker or a fault.
	settled bool
	maker   *maker
	fault   *cdc.Problem
	asked   bool
	// gone says that it is forgotten after the cut.
	gone  bool
	input cdc.Input
}

// halt is a decision that stops a table. The zero value is none.
type halt struct {
	Kind   cdc.DecisionKind `json:"kind"`
	Cause  string           `json:"cause,omitempty"`
	Remedy string           `json:"remedy,omitempty"`
	Review string           `json:"review,omitempty"`
}

func (h halt) decision() cdc.Decision {
	return cdc.Decision{Kind: h.Kind, Cause: h.Cause, Remedy: h.Remedy, Review: h.Review}
}

// shape is what steps have made of a feed.
type shape struct {
	// Steps is their fingerprint, and Number is new with each change of it.
	Steps  string `json:"steps,omitempty"`
	Number int    `json:"number,omitempty"`
	// Names lets the steps follow a column that the source renames.
	Names  map[string]int  `json:"names,omitempty"`
	Tables []cdc.TableName `json:"tables"`
	// Schema is nil if the steps have never fitted.
	Schema *cdc.Schema `json:"schema,omitempty"`
	// From has, for a column's id, that of the input that it stands in place of.
	From map[int]int `json:"from,omitempty"`
	// Seen is the highest id that the input had.
	Seen int `json:"seen,omitempty"`
	// The rest is about the rows since the last reset. Changed lists the inputs whose values
	// some of them lack, Lossy says that some are missing, and Mixed that other steps made some.
	Changed []int `json:"changed,omitempty"`
	Lossy   bool  `json:"lossy,omitempty"`
	Mixed   bool  `json:"mixed,omitempty"`
}

func decodeState(encoded []byte) (*state, error) {
	s := &state{Format: stateFormat, Feeds: map[cdc.TableName]*feed{}, Next: firstOwnID}
	if len(encoded) == 0 {
		return s, nil
	}
	err := json.Unmarshal(encoded, s)
	if s.Format > stateFormat {
		return nil, &cdc.Problem{
			Cause:  fmt.Sprintf("the state of the pipeline's steps has format %d, and this release of Weir reads %d", s.Format, stateFormat),
			Remedy: "upgrade Weir", Permanent: true,
		}
	}
	if err != nil || s.Feeds == nil {
		return nil, &cdc.Problem{
			Cause:  "the stored state of the pipeline's steps cannot be read",
			Remedy: "restore the warehouse from a backup, or start afresh under another pipeline name", Permanent: true, Err: err,
		}
	}
	for name, f := range s.Feeds {
		f.name = name
	}
	return s, nil
}

func (s *state) newID() int {
	s.Next++
	return s.Next - 1
}

// tables returns those of the lake that the feed fills.
func (f *feed) tables() []cdc.TableName {
	if f.Shape == nil {
		return []cdc.TableName{f.name}
	}
	return f.Shape.Tables
}

func (f *feed) live() bool { return f.Halt == halt{} && f.Hold == halt{} }

// lakeShape is Shape, or else one that says that the rows are as they came in.
func (f *feed) lakeShape() *shape {
	if f.Shape != nil {
		return f.Shape
	}
	plain := &shape{Tables: f.tables(), Schema: f.Schema, From: map[int]int{}}
	if f.Schema != nil {
		for _, column := range f.Schema.Columns {
			plain.From[column.ID], plain.Seen = column.ID, max(plain.Seen, column.ID)
		}
	}
	return plain
}
