package stateful

import (
	"context"
	"errors"
	"time"

	"github.com/weir/weir/cdc"
)

// Output takes what an engine makes. A [cdc.Sink] is one. The decision that gives a derived table its
// schema comes before the table's changes in the same cut. Dead letters come as batches of [cdc.DeadLetters].
type Output interface {
	Decide(cdc.Decision)
	Append(ctx context.Context, changes *cdc.Batch) error
}

// Engine runs the derives of one version of a pipeline. One goroutine at a time uses it, and it ignores
// the tables that it does not read. After an error, or if a cut that has Changed is not committed, it is spent.
type Engine struct{}

var errUnbuilt = errors.New("stateful steps are not built yet")

// New returns an engine that goes on from the state of some checkpoint, whichever version wrote that. The state
// that [Compare] does not call Kept is dropped at the first cut. now is the wall clock.
func New(derives []Derive, _ cdc.State, _ Output, _ func() time.Time) (*Engine, error) {
	return &Engine{}, Validate(derives)
}

// Decide takes the next decision about a table of the lake.
func (e *Engine) Decide(cdc.Decision) {}

// Append takes the next changes to a table of the lake.
func (e *Engine) Append(context.Context, *cdc.Batch) error { return errUnbuilt }

// Copies reports whether the engine keeps a copy of a table, and so needs its chunks. It is safe for concurrent use.
func (e *Engine) Copies(cdc.TableName) bool { return false }

// Read takes the rows of a chunk that the coming cut lists, after that cut's decisions. Changes count for more than chunks, in whichever order they come.
func (e *Engine) Read(*cdc.Batch) error { return errUnbuilt }

// Cut closes a cut of the source, of which it reads Backlogs and CaughtUp.
func (e *Engine) Cut(context.Context, cdc.Cut) (Record, error) { return Record{}, errUnbuilt }

// Replay has the coming cut go by the record that it once had, and by neither the clock nor what is given to Cut.
// It comes before all else of that cut.
func (e *Engine) Replay(Record) {}

// Due reports whether the engine wants a cut at the next boundary.
func (e *Engine) Due() bool { return false }

// Awaits reports whether some lookup table has never been whole, as of the last cut. Events are then parked in the state.
func (e *Engine) Awaits() bool { return false }

// Missing returns the lookup tables of which the engine has seen no beginning. One that the lake already has must
// be read again by its source, or be given to the engine alone: ReadBegan with its schema, its rows, ReadEnded.
func (e *Engine) Missing() []cdc.TableName { return nil }
