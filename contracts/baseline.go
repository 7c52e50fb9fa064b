package contracts

import (
	"errors"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/contracts/internal/learn"
	"github.com/weir/weir/contracts/internal/sketch"
)

// What a [Baseline] or a [Rhythm] says.
type (
	// Finding is one way in which data departs from what was learned.
	Finding = learn.Finding
	// Fix is a change to the rows that would bring them back in line.
	Fix = learn.Fix
	// Severity says what an enforcing pipeline does about a finding.
	Severity = learn.Severity
	// Outlier is a row with a value that cannot be right.
	Outlier = learn.Outlier
	// Screen is the part of a baseline that looks at every row.
	Screen = learn.Screen
	// Description is a baseline for people.
	Description = learn.Description
)

// The severities. An enforcing pipeline holds data back on Critical.
const (
	Warning  = learn.Warning
	Critical = learn.Critical
)

// FewestRows is the size under which a window is neither judged nor learned. Merge it with the next.
const FewestRows = learn.FewestRows

// Window sums up a run of one table's rows in bounded memory. It is for one goroutine.
type Window struct{ sketch *sketch.Window }

// NewWindow returns an empty window that passes over some columns.
func NewWindow(schema *cdc.Schema, ignored ...string) *Window {
	return &Window{sketch.NewWindow(schema, ignored...)}
}

// Widen takes only the largest numbers of rows that it is a sample of.
func (w *Window) Widen(rows cdc.Images) { w.sketch.Widen(rows) }

// Last returns the latest rows of a window that has had at most 1,024.
func (w *Window) Last(rows int) *Window { return &Window{w.sketch.Last(rows)} }

// Observe takes after images of the window's schema, and keeps no reference to them.
func (w *Window) Observe(rows cdc.Images) { w.sketch.Observe(rows) }

// Rows returns how many it has taken.
func (w *Window) Rows() int64 { return w.sketch.Rows }

// Merge adds the rows of a later window with the same columns.
func (w *Window) Merge(later *Window) error {
	if !w.sketch.Merge(later.sketch) {
		return errors.New("windows with different columns cannot be merged")
	}
	return nil
}

// Baseline is what is usual for a table. It knows columns by their ids, and holds some of their numbers but no text.
// Any number of goroutines may read it while none changes it.
type Baseline struct{ state learn.Baseline }

// NewBaseline returns one that learns some rows before it judges any. They should fill eight windows or more.
func NewBaseline(warmupRows int64) *Baseline {
	return &Baseline{learn.Baseline{WarmupRows: max(warmupRows, 0)}}
}

// WarmupRows returns how many more rows it takes on trust.
func (b *Baseline) WarmupRows() int64 { return b.state.WarmupRows }

// Judge depends on the baseline and the window alone, and changes neither. A fault that
// begins late in a window may show only in the next.
func (b *Baseline) Judge(w *Window) []Finding { return b.state.Judge(w.sketch) }

// JudgeEnd returns the critical findings of the latest rows, at most 1,024, when no later ones can be waited for.
func (b *Baseline) JudgeEnd(w *Window) []Finding { return b.state.JudgeEnd(w.sketch) }

// Learn returns what Judge does, and follows what is sound. The columns of a critical
// finding learn nothing from this window or the one before. Those of a warning wait until it has lasted.
func (b *Baseline) Learn(w *Window) []Finding { return b.state.Learn(w.sketch) }

// Trust learns a window without judging it, also after the warm-up.
func (b *Baseline) Trust(w *Window) { b.state.Trust(w.sketch) }

// Forget has the columns with some ids take what comes next for normal. They are judged again after four windows.
func (b *Baseline) Forget(ids ...int) { b.state.Forget(ids) }

// Screen returns nil during the warm-up.
func (b *Baseline) Screen() *Screen { return b.state.Screen() }

// Describe names the columns as a schema does.
func (b *Baseline) Describe(schema *cdc.Schema) Description { return b.state.Describe(schema) }

// MarshalBinary gives at most 64 KiB a column, with a format version.
func (b *Baseline) MarshalBinary() ([]byte, error) { return b.state.Encode() }

// UnmarshalBinary refuses what is damaged or of another format version, and then changes nothing.
func (b *Baseline) UnmarshalBinary(encoded []byte) error {
	state, err := learn.Decode(encoded)
	if err == nil {
		b.state = *state
	}
	return err
}
