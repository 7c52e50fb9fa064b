// Package declared checks changes against the rules that a person has written down for a table.
//
// A contract reads no clock, and keeps nothing between batches: that is left to an [Index]. Names, constants
// and expressions mean what they mean in package steps, which reads all three.
package declared

import (
	"cmp"
	"fmt"
	"strings"
	"time"
)

// Config is a table rule's contract.
type Config struct {
	// Rules all see every row, so their order has no effect.
	Rules []Rule `yaml:"rules" json:"rules,omitempty"`
}

// Action is what a broken rule leads to.
type Action string

// The actions.
const (
	Warn       Action = "warn"
	Quarantine Action = "quarantine"
	Hold       Action = "hold"
)

// Rule has exactly one of the fields after Action. As in SQL, null breaks no rule but Required.
type Rule struct {
	// Name is for messages. Without one, they give the rule's number.
	Name string `yaml:"name,omitempty" json:"name,omitempty"`
	// Action is warn by default.
	Action Action `yaml:"action,omitempty" json:"action,omitempty"`

	// Required names a column that is never null.
	Required string   `yaml:"required,omitempty" json:"required,omitempty"`
	Range    *Range   `yaml:"range,omitempty" json:"range,omitempty"`
	Set      *Set     `yaml:"set,omitempty" json:"set,omitempty"`
	Pattern  *Pattern `yaml:"pattern,omitempty" json:"pattern,omitempty"`
	// Unique names columns in which no two rows are equal. Text compares by bytes.
	Unique    []string   `yaml:"unique,omitempty" json:"unique,omitempty"`
	Reference *Reference `yaml:"reference,omitempty" json:"reference,omitempty"`
	Freshness *Freshness `yaml:"freshness,omitempty" json:"freshness,omitempty"`
	// Check is a CEL condition. A row breaks it if it is false or cannot be evaluated.
	Check string `yaml:"check,omitempty" json:"check,omitempty"`
}

// Range bounds a number or a time by values of its own type. NaN is in no range.
type Range struct {
	Column string `yaml:"column" json:"column"`
	// Min and Max are inside the range, and Above and Below outside.
	Min   string `yaml:"min,omitempty" json:"min,omitempty"`
	Above string `yaml:"above,omitempty" json:"above,omitempty"`
	Max   string `yaml:"max,omitempty" json:"max,omitempty"`
	Below string `yaml:"below,omitempty" json:"below,omitempty"`
}

// Set lists all that a column may hold.
type Set struct {
	Column string   `yaml:"column" json:"column"`
	Values []string `yaml:"values" json:"values"`
}

// Pattern says what a string looks like.
type Pattern struct {
	Column string `yaml:"column" json:"column"`
	// Matches is in RE2. Without ^ and $, it is enough that a part matches.
	Matches string `yaml:"matches" json:"matches"`
}

// Reference says that some row of Table holds in To what a row holds in Columns.
type Reference struct {
	Columns []string `yaml:"columns" json:"columns"`
	// Table is a table of the lake, as namespace.name. It may be the contract's own.
	Table string   `yaml:"table" json:"table"`
	To    []string `yaml:"to" json:"to"`
}

// Freshness bounds the age of a table's newest row.
type Freshness struct {
	// Column is a time. One without a zone is in UTC, and a date lasts until its end.
	// Without a column, a row is as old as the source's commit of it.
	Column string        `yaml:"column,omitempty" json:"column,omitempty"`
	Within time.Duration `yaml:"within" json:"within"`
}

// Fault is a mistake in a rule.
type Fault struct { //nolint:errname // It is named as its counterpart in package steps is.
	// Rule is an index into the list.
	Rule int
	// Key is the rule's key in the file, if it has one, and Entry the key under that, if any.
	Key, Entry string
	// Cause says what is wrong, and Remedy what to do about it.
	Cause, Remedy string
	// Absent says that a column or a table is not there, which in a stream may yet come.
	Absent bool
}

func (f *Fault) Error() string {
	where := fmt.Sprintf("rule %d", f.Rule+1)
	if f.Key != "" {
		where += " (" + f.Key + ")"
	}
	return where + ": " + f.Cause + "; " + f.Remedy
}

func faultf(entry, remedy, format string, args ...any) *Fault {
	return &Fault{Entry: entry, Cause: fmt.Sprintf(format, args...), Remedy: remedy}
}

// keys returns the kinds of rule that r has.
func (r *Rule) keys() (keys []string) {
	for _, field := range []struct {
		key string
		set bool
	}{
		{"required", r.Required != ""}, {"range", r.Range != nil}, {"set", r.Set != nil}, {"pattern", r.Pattern != nil},
		{"unique", len(r.Unique) > 0}, {"reference", r.Reference != nil}, {"freshness", r.Freshness != nil}, {"check", r.Check != ""},
	} {
		if field.set {
			keys = append(keys, field.key)
		}
	}
	return keys
}

// Label is what messages call a rule, given its index in the list.
func (r *Rule) Label(index int) string {
	if r.Name != "" {
		return fmt.Sprintf("rule %q", r.Name)
	}
	return fmt.Sprint("rule ", index+1)
}

// Relates reports whether it takes other rows to judge one.
func (r *Rule) Relates() bool { return len(r.Unique) > 0 || r.Reference != nil }

func (r *Rule) action() Action { return cmp.Or(r.Action, Warn) }

func (r *Range) String() string {
	var parts []string
	for _, bound := range [][2]string{{"at least ", r.Min}, {"above ", r.Above}, {"at most ", r.Max}, {"below ", r.Below}} {
		if bound[1] != "" {
			parts = append(parts, bound[0]+bound[1])
		}
	}
	return strings.Join(parts, " and ")
}
