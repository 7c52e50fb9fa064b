package judge

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/contracts"
)

const (
	// These start the subjects of incidents, which declared rules have too.
	ofColumn = "learned: "
	ofRhythm = "rhythm: "
	// calmAfter is how many windows or ticks in a row end a finding.
	calmAfter = 2
	// maxRevisions bounds how often the findings of one hold are brought up to date.
	maxRevisions = 8
)

// told is a finding that the log has.
type told struct {
	critical bool
	calm     int
}

// holding is what has been said of a hold.
type holding struct {
	gist      string
	revisions int
}

func (t *table) recall(subjects []string) {
	for _, subject := range subjects {
		if strings.HasPrefix(subject, ofColumn) || strings.HasPrefix(subject, ofRhythm) {
			t.told[subject] = &told{}
		}
	}
}

func (t *table) decide(d cdc.Decision) {
	d.Table = t.name
	t.verdict.Decisions = append(t.verdict.Decisions, d)
}

// Subject returns that of the incident for a window's finding.
func Subject(f contracts.Finding) string { return ofColumn + f.Columns[0] }

// report takes all the findings of a window.
func (t *table) report(findings []contracts.Finding) {
	if len(findings)+len(t.Findings) > 0 {
		t.urgent, t.unsaved = t.urgent || len(findings) != len(t.Findings), true
	}
	t.Findings = findings
	if t.enforced() {
		t.hold(findings, false)
		findings = slices.DeleteFunc(slices.Clone(findings), isCritical)
	}
	t.tell(ofColumn, findings, Subject)
}

func isCritical(f contracts.Finding) bool { return f.Severity == contracts.Critical }

// tell decides only when a finding begins, gets worse or ends.
func (t *table) tell(prefix string, findings []contracts.Finding, subjectOf func(contracts.Finding) string) {
	for subject, earlier := range t.told {
		if strings.HasPrefix(subject, prefix) {
			earlier.calm++
		}
	}
	for _, f := range findings {
		subject := subjectOf(f)
		if earlier := t.told[subject]; earlier == nil || isCritical(f) && !earlier.critical {
			t.told[subject] = &told{critical: isCritical(f)}
			t.decide(cdc.Decision{Kind: cdc.ContractBreached, Incident: subject, Cause: f.Summary, Remedy: t.remedy(f)})
		}
		t.told[subject].calm = 0
	}
	t.retract("it is as usual again", func(_ string, earlier *told) bool { return earlier.calm >= calmAfter })
}

func (t *table) remedy(f contracts.Finding) string {
	remedy := fmt.Sprintf("`weir contracts show %[1]s` has the evidence; if this is right, run `weir contracts accept %[1]s`", t.name)
	if isCritical(f) && !t.settings.Enforce {
		remedy += "; the rows are published, which contracts.enforce would prevent"
	}
	return remedy
}

func (t *table) retract(cause string, which func(subject string, earlier *told) bool) {
	for _, subject := range slices.Sorted(maps.Keys(t.told)) {
		if which(subject, t.told[subject]) {
			delete(t.told, subject)
			t.decide(cdc.Decision{Kind: cdc.ContractMet, Incident: subject, Cause: cause})
		}
	}
}

// hold acts on the critical ones among some findings. whole says that they are of a window that began within the hold, and so are the best evidence.
func (t *table) hold(findings []contracts.Finding, whole bool) {
	var critical []contracts.Finding
	gist := fmt.Sprint(whole)
	for _, f := range findings {
		if isCritical(f) && !slices.ContainsFunc(critical, func(other contracts.Finding) bool { return Subject(other) == Subject(f) }) {
			critical, gist = append(critical, f), fmt.Sprint(gist, f.Columns, f.Kind, f.Fix)
		}
	}
	if len(critical) == 0 {
		return
	}
	for _, f := range critical {
		if !slices.Contains(t.HeldFor, faultOf(f)) {
			t.HeldFor, t.unsaved, t.urgent = append(t.HeldFor, faultOf(f)), true, true
		}
	}
	if t.holding == nil {
		t.holding = &holding{}
	}
	if t.waiting = nil; t.holding.gist == gist || t.holding.revisions == maxRevisions {
		return
	}
	t.holding.gist, t.verdict.Hold = gist, Revise(t.verdict.Hold, critical)
	t.holding.revisions++
	t.retract("the table is held for it", func(subject string, _ *told) bool {
		return slices.ContainsFunc(critical, func(f contracts.Finding) bool { return Subject(f) == subject })
	})
}

// Revise returns the findings of a hold with later ones. Each column keeps its latest, unless that lacks the fix which an earlier one has.
func Revise(findings, later []contracts.Finding) []contracts.Finding {
	findings = slices.Clone(findings)
	for _, f := range later {
		switch i := slices.IndexFunc(findings, func(earlier contracts.Finding) bool { return slices.Contains(f.Columns, earlier.Columns[0]) }); {
		case i < 0:
			findings = append(findings, f)
		case f.Fix != nil || findings[i].Fix == nil:
			findings[i] = f.Dated(findings[i].Since)
		}
	}
	return findings
}
