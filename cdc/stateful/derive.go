// Package stateful makes tables of the events of other tables, with steps that remember: deduplication,
// lookups and windows, as docs/stateful.md describes them.
//
// An [Engine] does no I/O of its own. What it makes of a cut is a function of its state at the cut before,
// of the decisions and rows that it is given, and of the cut's [Record].
package stateful

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/steps"
)

// Derive is one item of a pipeline's derive.
type Derive struct {
	// Into is the table that it fills, and From the one whose inserts and updates are its events.
	Into   string `yaml:"into" json:"into"`
	From   string `yaml:"from" json:"from"`
	Time   Time   `yaml:"time" json:"time,omitzero"`
	Steps  []Step `yaml:"steps" json:"steps,omitempty"`
	Limits Limits `yaml:"limits" json:"limits,omitzero"`
}

// Time says when events happened, and how long they are waited for.
type Time struct {
	// Column holds an event's time. By default that is when the source recorded the event.
	Column string `yaml:"column" json:"column,omitempty"`
	// Delay is how far an event may lie behind its partition's newest. Results come that much later. The default is 0.
	Delay time.Duration `yaml:"delay" json:"delay,omitempty"`
	// IdleAfter is how long a partition that has nothing more to give is waited for. The default is a minute.
	IdleAfter time.Duration `yaml:"idle_after" json:"idle_after,omitempty"`
	// MaxAhead is how far in the future an event may lie. The default is an hour.
	MaxAhead time.Duration `yaml:"max_ahead" json:"max_ahead,omitempty"`
	// Late is what a window does with an event behind the watermark: dead_letter (the default), drop or update.
	Late string `yaml:"late" json:"late,omitempty"`
	// UpdateFor is how far behind the watermark update reaches. Events are kept for that long. The default is an hour.
	UpdateFor time.Duration `yaml:"update_for" json:"update_for,omitempty"`
}

const (
	lateLetter = "dead_letter"
	lateDrop   = "drop"
	lateUpdate = "update"
)

// Step is a step of package steps, or a stateful one. Exactly one field is set.
type Step struct {
	steps.Step  `yaml:",inline"`
	Deduplicate *Deduplicate `yaml:"deduplicate" json:"deduplicate,omitempty"`
	Lookup      *Lookup      `yaml:"lookup" json:"lookup,omitempty"`
	Window      *Window      `yaml:"window" json:"window,omitempty"`
}

// Deduplicate passes the first event of each key.
type Deduplicate struct {
	By []string `yaml:"by" json:"by"`
	// TTL is how long a key is remembered, in event time.
	TTL time.Duration `yaml:"ttl" json:"ttl"`
}

// Lookup makes a row of each pair of an event and a matching row of a table.
type Lookup struct {
	Table string `yaml:"table" json:"table"`
	// As and an underscore start the names of the table's columns. The default is the table's name.
	As string `yaml:"as" json:"as,omitempty"`
	// On gives, for columns of the event, the table's columns that have to equal them. Without it all rows are tried.
	On map[string]string `yaml:"on" json:"on,omitempty"`
	// Where is a condition that a pair has to meet.
	Where string `yaml:"where" json:"where,omitempty"`
	// Unmatched is what becomes of an event without a match: drop (the default), keep or dead_letter.
	Unmatched string `yaml:"unmatched" json:"unmatched,omitempty"`
}

// Window makes a row of the events of one key in one stretch of time. It has either Tumble or Session.
type Window struct {
	By []string `yaml:"by" json:"by,omitempty"`
	// Tumble is the length of windows that follow each other from 1970 on.
	Tumble  time.Duration `yaml:"tumble" json:"tumble,omitempty"`
	Session *Session      `yaml:"session" json:"session,omitempty"`
	// Aggregates gives columns, such as "max(speed)".
	Aggregates map[string]string `yaml:"aggregates" json:"aggregates,omitempty"`
}

// Session says when a session ends.
type Session struct {
	// Gap is the longest time between two of its events.
	Gap time.Duration `yaml:"gap" json:"gap"`
	// While is a condition. An event that does not meet it ends its key's session, and is in none.
	While string `yaml:"while" json:"while,omitempty"`
	// MaxLength is the age at which it is closed, for the next to go on. The default is 24 hours.
	MaxLength time.Duration `yaml:"max_length" json:"max_length,omitempty"`
}

// Limits bound what one key or one event can cost.
type Limits struct {
	// WindowEvents is the number of events at which a window is closed, for another to go on. The default is 1,000,000.
	WindowEvents int `yaml:"window_events" json:"window_events,omitempty"`
	// Candidates is the most rows that a lookup tries for one event, and so the size of a broadcast table. The default is 10,000.
	Candidates int `yaml:"candidates" json:"candidates,omitempty"`
	// Matches is the most rows that a lookup makes of one. The default is 1,000.
	Matches int `yaml:"matches" json:"matches,omitempty"`
	// Inputs is the most events, and the most table rows, that a result names. The default is 100.
	Inputs int `yaml:"inputs" json:"inputs,omitempty"`
}

// Fault is a mistake in a derive. [Validate] returns no other error.
type Fault struct { //nolint:errname // It is named like its counterpart in package steps.
	// Derive is an index into the list, and Path leads from that item to the mistake by
	// keys and indexes, as in steps, 2, window, by. Its end may be missing from the file.
	Derive int
	Path   []string
	// Cause says what is wrong, and Remedy what to do about it.
	Cause, Remedy string
}

func (f *Fault) Error() string { return f.Cause + "; " + f.Remedy }

func faultf(remedy, format string, args ...any) *Fault {
	return &Fault{Cause: fmt.Sprintf(format, args...), Remedy: remedy}
}

// at puts keys before the path of a fault, which may be nil.
func (f *Fault) at(path ...string) *Fault {
	if f != nil {
		f.Path = slices.Concat(path, f.Path)
	}
	return f
}

// Tables returns the table that a valid derive fills, that of its events, and those that it looks rows up in.
func (d Derive) Tables() (into, from cdc.TableName, lookups []cdc.TableName) {
	for _, step := range d.Steps {
		if step.Lookup != nil && !slices.Contains(lookups, tableName(step.Lookup.Table)) {
			lookups = append(lookups, tableName(step.Lookup.Table))
		}
	}
	return tableName(d.Into), tableName(d.From), lookups
}

func tableName(valid string) cdc.TableName {
	name, _ := cdc.ParseTableName(valid)
	return name
}

func (d Derive) withDefaults() Derive {
	t, l := &d.Time, &d.Limits
	t.IdleAfter, t.MaxAhead, t.UpdateFor = cmp.Or(t.IdleAfter, time.Minute), cmp.Or(t.MaxAhead, time.Hour), cmp.Or(t.UpdateFor, time.Hour)
	t.Late = cmp.Or(t.Late, lateLetter)
	l.WindowEvents, l.Candidates = cmp.Or(l.WindowEvents, 1_000_000), cmp.Or(l.Candidates, 10_000)
	l.Matches, l.Inputs = cmp.Or(l.Matches, 1_000), cmp.Or(l.Inputs, 100)
	return d
}

func (l *Lookup) prefix() string { return cmp.Or(l.As, tableName(l.Table).Name) + "_" }

func (s *Step) stateless() bool { return s.Deduplicate == nil && s.Lookup == nil && s.Window == nil }

// window returns the derive's window, or nil.
func (d Derive) window() *Window {
	for _, step := range d.Steps {
		if step.Window != nil {
			return step.Window
		}
	}
	return nil
}
