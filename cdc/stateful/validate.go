package stateful

import (
	"cmp"
	"errors"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/steps"
)

const (
	maxDerives  = 64
	maxSteps    = 256
	maxDuration = 10 * 366 * 24 * time.Hour
)

// Validate finds the first mistake that shows without a schema. Its error is a [*Fault].
func Validate(derives []Derive) error {
	if len(derives) > maxDerives {
		return &Fault{Derive: maxDerives, Cause: "there are more than " + strconv.Itoa(maxDerives) + " derived tables", Remedy: "split the pipeline"}
	}
	for i, d := range derives {
		fault := cmp.Or(checkTable(d.Into).at("into"), checkRead(d.From, derives).at("from"), d.validateSteps(derives), d.validateTime().at("time"), d.Limits.validate().at("limits"))
		if fault == nil && slices.ContainsFunc(derives[:i], func(other Derive) bool { return tableName(other.Into) == tableName(d.Into) }) {
			fault = faultf("give each a table of its own", "%s is derived twice", d.Into).at("into")
		}
		if fault != nil {
			fault.Derive = i
			return fault
		}
	}
	return nil
}

func checkTable(text string) *Fault {
	name, err := cdc.ParseTableName(text)
	if err != nil || strings.ContainsAny(text, "*?") {
		return faultf("write namespace.table", "%q is not a table's name", text)
	}
	if name.Namespace == cdc.DeadLetterTable().Namespace {
		return faultf("choose another", "the namespace %s is Weir's own", name.Namespace)
	}
	return nil
}

func checkRead(text string, derives []Derive) *Fault {
	fault := checkTable(text)
	if fault == nil && slices.ContainsFunc(derives, func(d Derive) bool { return tableName(d.Into) == tableName(text) }) {
		return faultf("name a table that a source fills", "%s is itself derived", text)
	}
	return fault
}

func checkDuration(length time.Duration, required bool) *Fault {
	if length < 0 || length > maxDuration || length%time.Microsecond != 0 || required && length == 0 {
		return faultf("write one such as 30s or 24h, in whole microseconds and of at most 10 years", "%s is not a usable length of time", length)
	}
	return nil
}

func checkChoice(given string, choices ...string) *Fault {
	if given != "" && !slices.Contains(choices, given) {
		return faultf("write one of "+strings.Join(choices, ", "), "%q is not a choice here", given)
	}
	return nil
}

func (d Derive) validateTime() *Fault {
	t := d.Time
	switch {
	case t.Late != "" && d.window() == nil:
		return faultf("take it out, or add a window", "only a window has late events").at("late")
	case t.UpdateFor != 0 && t.Late != lateUpdate:
		return faultf("take it out, or write late: update", "update_for has no effect").at("update_for")
	}
	return cmp.Or(checkDuration(t.Delay, false).at("delay"), checkDuration(t.IdleAfter, false).at("idle_after"), checkDuration(t.MaxAhead, false).at("max_ahead"),
		checkDuration(t.UpdateFor, false).at("update_for"), checkChoice(t.Late, lateLetter, lateDrop, lateUpdate).at("late"))
}

func (l Limits) validate() *Fault {
	check := func(key string, given, most int) *Fault {
		if given < 0 || given > most {
			return faultf("write a number from 1 to "+strconv.Itoa(most), "%d is out of range for %s", given, key).at(key)
		}
		return nil
	}
	return cmp.Or(check("window_events", l.WindowEvents, 1_000_000_000), check("candidates", l.Candidates, 1_000_000),
		check("matches", l.Matches, 65_536), check("inputs", l.Inputs, 10_000))
}

func (d Derive) validateSteps(derives []Derive) *Fault {
	if len(d.Steps) > maxSteps {
		return faultf("give one step several columns", "there are more than %d steps", maxSteps).at("steps")
	}
	windowed := false
	for i, step := range d.Steps {
		fault := step.validate(derives)
		if fault == nil && windowed && (!step.stateless() || step.Explode != "") {
			fault = faultf("move it before the window", "a window cannot be followed by explode, deduplicate, lookup or another window")
		}
		if fault != nil {
			return fault.at("steps", strconv.Itoa(i))
		}
		windowed = windowed || step.Window != nil
	}
	return nil
}

func (s *Step) validate(derives []Derive) *Fault {
	keys := 0
	for _, set := range []bool{s.Deduplicate != nil, s.Lookup != nil, s.Window != nil, !reflect.ValueOf(s.Step).IsZero()} {
		if set {
			keys++
		}
	}
	switch {
	case keys == 0:
		return faultf("give it deduplicate, lookup, window, or a key of docs/steps.md", "the step is empty")
	case keys > 1:
		return faultf("start each with a dash of its own", "the step has several keys")
	case s.Deduplicate != nil && len(s.Deduplicate.By) == 0:
		return faultf("list the columns that identify an event in by", "deduplicate has no key").at("deduplicate", "by")
	case s.Deduplicate != nil && s.Deduplicate.TTL == 0:
		return faultf("say how long a key is remembered, as in ttl: 24h", "deduplicate has no ttl").at("deduplicate", "ttl")
	case s.Deduplicate != nil:
		return cmp.Or(checkDistinct(s.Deduplicate.By).at("by"), checkDuration(s.Deduplicate.TTL, true).at("ttl")).at("deduplicate")
	case s.Lookup != nil:
		l := s.Lookup
		return cmp.Or(checkRead(l.Table, derives).at("table"), checkName(l.prefix()).at("as"), checkExpression(l.Where).at("where"),
			checkChoice(l.Unmatched, unmatchedDrop, unmatchedKeep, unmatchedLetter).at("unmatched")).at("lookup")
	case s.Window != nil:
		return s.Window.validate().at("window")
	case len(s.Route) > 0:
		return faultf("derive each table with a filter of its own", "a derived table cannot be routed").at("route")
	}
	if fault, ok := errors.AsType[*steps.Fault](steps.Validate([]steps.Step{s.Step})); ok {
		return &Fault{Path: slices.DeleteFunc([]string{fault.Key, fault.Entry}, func(key string) bool { return key == "" }), Cause: fault.Cause, Remedy: fault.Remedy}
	}
	return nil
}

const (
	unmatchedDrop   = "drop"
	unmatchedKeep   = "keep"
	unmatchedLetter = "dead_letter"
)

// faultOf converts an error of package steps, or nil.
func faultOf(err error) *Fault {
	if fault, ok := errors.AsType[*steps.Fault](err); ok {
		return &Fault{Cause: fault.Cause, Remedy: fault.Remedy}
	}
	return nil
}

func checkExpression(text string) *Fault {
	if text == "" {
		return nil
	}
	return faultOf(steps.Validate([]steps.Step{{Filter: text}}))
}

func checkName(name string) *Fault {
	return faultOf(steps.Validate([]steps.Step{{Drop: []string{name}}}))
}

func checkDistinct(names []string) *Fault {
	seen := map[string]bool{}
	for _, name := range names {
		if seen[strings.ToLower(name)] {
			return faultf("name it once, or choose another name", "there would be two columns named %q", name)
		}
		seen[strings.ToLower(name)] = true
	}
	return nil
}

// The columns that a window adds.
const (
	startColumn  = "window_start"
	endColumn    = "window_end"
	closedColumn = "window_closed_by"
)

func sortedKeys[V any](entries map[string]V) []string { return slices.Sorted(maps.Keys(entries)) }

func (w *Window) validate() *Fault {
	if (w.Tumble == 0) == (w.Session == nil) {
		return faultf("write either tumble: 1m or session: {gap: 5m}", "a window is either tumbling or a session")
	}
	for _, name := range sortedKeys(w.Aggregates) {
		_, argument, fault := parseAggregate(w.Aggregates[name])
		if fault = cmp.Or(fault, checkName(name), checkExpression(argument)); fault != nil {
			return fault.at("aggregates", name)
		}
	}
	fault := cmp.Or(checkDistinct(slices.Concat([]string{startColumn, endColumn, closedColumn}, w.By, sortedKeys(w.Aggregates))), checkDuration(w.Tumble, false).at("tumble"))
	if s := w.Session; s != nil && fault == nil {
		return cmp.Or(checkDuration(s.Gap, true).at("gap"), checkDuration(s.MaxLength, false).at("max_length"), checkExpression(s.While).at("while")).at("session")
	}
	return fault
}

var aggregateCall = regexp.MustCompile(`(?s)^\s*(count|count_distinct|sum|avg|min|max|first|last)\s*\((.*)\)\s*$`)

// parseAggregate returns an empty argument for count().
func parseAggregate(text string) (function, argument string, _ *Fault) {
	parts := aggregateCall.FindStringSubmatch(text)
	if parts == nil || strings.TrimSpace(parts[2]) == "" && parts[1] != "count" || strings.TrimSpace(parts[2]) == "*" || isCompound(parts[2]) {
		return "", "", faultf("write count(), or count, count_distinct, sum, avg, min, max, first or last of an expression, and compute with the results in a later step",
			"%.60q is not an aggregate", text)
	}
	return parts[1], strings.TrimSpace(parts[2]), nil
}

// isCompound reports whether what looks like an argument is the middle of several calls, as in max(a) - min(a).
func isCompound(argument string) bool {
	closes := strings.Index(argument, ")")
	return closes >= 0 && closes < strings.Index(argument, "(") && checkExpression(argument) != nil
}
