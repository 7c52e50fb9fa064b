package flow

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/stream/internal/shape"
)

// Past these, further drift makes dead letters but no more incidents.
const (
	maxTableIncidents = 16
	maxIncidents      = 1024
)

// incident is a drift that lasts. A fault of a table belongs to at most one.
type incident struct {
	ID string `json:"id"`
	// Table is zero if the records reach none.
	Table  cdc.TableName `json:"table,omitzero"`
	Faults []openFault   `json:"faults"`
	Severe bool          `json:"severe,omitempty"`
	// Rule is the fingerprint of the rule that it was last judged under.
	Rule string `json:"rule"`

	// lastBad is when a record last had one of its faults, and goodThen the count of good rows at that time.
	lastBad  time.Time
	goodThen int
}

type openFault struct {
	shape.Fault
	Expected string `json:"expected,omitempty"`
}

func (r *run) newIncident(table cdc.TableName, rule *rule) *incident {
	return &incident{Table: table, Rule: rule.fingerprint, lastBad: time.Now(), goodThen: r.goodOf(table)}
}

func (i *incident) identify() {
	var faults []shape.Fault
	for _, open := range i.Faults {
		faults = append(faults, open.Fault)
	}
	i.ID = "drift-" + digestOf([]any{i.Table.String(), faults})
}

// report makes a decision of a failure that is a new drift, or a worse one.
func (r *run) report(it *item, failed *failure) {
	var name cdc.TableName
	rule := it.rule
	if it.table != nil {
		name, rule = it.table.Name, it.table.rule
	}
	unknown, count := slices.Clone(failed.faults), 0
	var joined *incident
	for _, open := range r.incidents {
		if open.Table != name {
			continue
		}
		before := len(unknown)
		unknown = slices.DeleteFunc(unknown, func(f shape.Fault) bool {
			return slices.ContainsFunc(open.Faults, func(known openFault) bool { return known.Fault == f })
		})
		if count++; len(unknown) < before {
			open.lastBad, open.goodThen = time.Now(), r.goodOf(name)
			if joined == nil || open.Severe {
				joined = open
			}
		}
	}
	severe := failed.similarity < rule.similarity
	switch {
	case len(unknown) > 0 && count < maxTableIncidents && len(r.incidents) < maxIncidents:
		slices.SortFunc(unknown, func(a, b shape.Fault) int { return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Kind, b.Kind)) })
		joined = r.newIncident(name, rule)
		for _, fault := range unknown {
			joined.Faults = append(joined.Faults, openFault{fault, expectation(it.table, fault)})
		}
		joined.identify()
		r.incidents = append(r.incidents, joined)
	case joined == nil || joined.Severe || !severe:
		return
	}
	joined.Severe, r.state = severe, nil
	cause := "records are quarantined: " + failed.reason
	if failed.similarity < 1 {
		cause += fmt.Sprintf("; their similarity to the table is %.2f", float64(int(failed.similarity*100))/100)
	}
	r.decisions = append(r.decisions, cdc.Decision{
		Kind: cdc.Drifted, Table: name, Incident: joined.ID, Severe: severe, Cause: cause, Position: it.origin.Position,
		Remedy: "mend the producer, or apply a version whose entry under source.streams has " + failed.mend + "; then run weir dlq replay",
	})
}

func expectation(t *table, fault shape.Fault) string {
	switch {
	case t == nil:
		return ""
	case fault.Kind == rekeyed:
		return fmt.Sprint(t.rule.Key, t.rule.options.Renames, t.Moves())
	}
	return t.Expectation(fault)
}

func (r *run) goodOf(name cdc.TableName) int {
	if t := r.tables[name]; t != nil {
		return t.good
	} else if name == (cdc.TableName{}) {
		return r.good
	}
	return 0
}

func (r *run) ruleFor(open *incident) *rule {
	if t := r.tables[open.Table]; t != nil {
		return t.rule
	}
	if i := slices.IndexFunc(r.rules, func(rule *rule) bool { return rule.fingerprint == open.Rule }); i >= 0 {
		return r.rules[i]
	}
	return nil
}

// endMendedIncidents comes at the start of a run, whose version may expect something else where the faults were.
func (r *run) endMendedIncidents() {
	r.endIncidents("this version of the pipeline no longer expects what those records lack", func(open *incident) bool {
		rule := r.ruleFor(open)
		if t := r.tables[open.Table]; rule != nil && (rule.fingerprint != open.Rule || t != nil && t.Table != nil && len(t.Moves()) > 0) {
			open.Rule = rule.fingerprint
			open.Faults = slices.DeleteFunc(open.Faults, func(f openFault) bool { return expectation(r.tables[open.Table], f.Fault) != f.Expected })
		}
		return rule == nil || len(open.Faults) == 0
	})
}

// endQuietIncidents counts from the start of the run, since a time without reading says nothing of the records.
func (r *run) endQuietIncidents() {
	r.endIncidents("the records have their structure again", func(open *incident) bool {
		rule := r.ruleFor(open)
		return rule != nil && r.goodOf(open.Table)-open.goodThen >= rule.options.Evidence && time.Since(open.lastBad) >= rule.DriftEndsAfter
	})
}

func (r *run) endIncidents(cause string, over func(*incident) bool) {
	r.incidents = slices.DeleteFunc(r.incidents, func(open *incident) bool {
		if !over(open) {
			return false
		}
		r.decisions, r.state = append(r.decisions, cdc.Decision{Kind: cdc.DriftEnded, Table: open.Table, Incident: open.ID, Cause: cause}), nil
		return true
	})
}

// reportDoubts keeps one incident open for as long as a table has fields in doubt.
func (r *run) reportDoubts(t *table) {
	if slices.Equal(t.Withheld, t.Doubted()) {
		return
	}
	t.Withheld, r.state = t.Doubted(), nil
	decision := cdc.Decision{Kind: cdc.DriftEnded, Table: t.Name, Incident: "withheld", Cause: "its new fields are no longer left out"}
	if len(t.Withheld) > 0 {
		names := slices.DeleteFunc(slices.Clone(t.Withheld), func(name string) bool { return !shape.IsPlainName(name) })
		if names = names[:min(len(names), maxChangesNamed)]; len(names) < len(t.Withheld) {
			names = append(names, fmt.Sprintf("%d more", len(t.Withheld)-len(names)))
		}
		decision.Kind, decision.Severe = cdc.Drifted, true
		decision.Cause = "new fields are left out of the rows, since they may be a concealed one renamed: " + strings.Join(names, ", ")
		decision.Remedy = "apply a version whose rules conceal them too, or whose entry under source.streams shows them by naming them under `optional`"
	}
	r.decisions = append(r.decisions, decision)
}
