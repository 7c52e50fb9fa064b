package inspect

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/google/uuid"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/contracts"
)

const (
	incidentPrefix = "rule "
	unfitSuffix    = " does not fit"
	awaitsAudit    = "its unique and reference rules are checked once it and the tables that it refers to have been read"
)

// IsOwn reports whether a decision is about a declared rule.
func IsOwn(d cdc.Decision) bool {
	return (d.Kind == cdc.ContractBreached || d.Kind == cdc.ContractMet) && strings.HasPrefix(d.Incident, incidentPrefix)
}

// incidentOf stays the same when other rules come and go.
func incidentOf(rule contracts.Rule) string {
	return incidentPrefix + cmp.Or(rule.Name, digestOf(rule)[:8])
}

func (in *Inspector) sorted() []*table {
	return slices.SortedFunc(maps.Values(in.tables), func(a, b *table) int { return a.name.Compare(b.name) })
}

// Settle closes a cut, and returns its last decisions. There is one for each rule that its rows break, since only the committer
// can tell whether the table is still held: of those that hold, the first of a breach is Severe. again says that an audit waits for the next cut.
func (in *Inspector) Settle(now time.Time, caughtUp bool) (decisions []cdc.Decision, again bool, err error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.caughtUp.CompareAndSwap(false, caughtUp)
	maps.DeleteFunc(in.flows, func(_ cdc.TableName, f flow) bool { return !f.stale })
	for _, t := range in.sorted() {
		s := settling{Inspector: in, table: t, now: now, lasting: map[string]bool{}}
		if schema := in.schemas[t.name]; schema == nil {
			delete(in.tables, t.name) // The log ends the incidents of a table that is gone.
		} else {
			s.settle(in.bind(t, schema))
		}
		decisions, again = append(decisions, s.decisions...), again || in.mayAudit(t)
	}
	clear(in.unreadable)
	return decisions, again, in.index.EndStretch()
}

// settling is one table's part of a cut.
type settling struct {
	*Inspector
	table     *table
	now       time.Time
	decisions []cdc.Decision
	// lasting has the incidents that go on.
	lasting map[string]bool
}

func (s *settling) decide(d cdc.Decision) {
	d.Table = s.table.name
	s.decisions = append(s.decisions, d)
}

func (s *settling) settle(b *binding) {
	t := s.table
	if t.Breaches == nil {
		t.Breaches = map[string]*breach{}
	}
	switch withhold := t.Unjudged && t.isStrict(); {
	case withhold == t.Withheld || s.flows[t.name].stale:
	case withhold:
		s.decide(cdc.Decision{Kind: cdc.TableStale, Cause: awaitsAudit})
		t.Withheld = true
	default:
		// This comes last, so that a hold finds the read still open.
		defer s.decide(cdc.Decision{Kind: cdc.ReadEnded, Cause: "its unique and reference rules have been checked"})
		t.Withheld = false
	}
	s.settleRows()
	// A table that waits to be read may still have the columns of an earlier version.
	if t.judged || !s.flows[t.name].stale && !s.options.Replays {
		s.settleBinding(b)
	} else {
		for _, rule := range t.Rules {
			s.lasting[incidentOf(rule)+unfitSuffix] = true
		}
	}
	s.settleFreshness(b)
	for _, incident := range slices.Sorted(maps.Keys(t.Breaches)) {
		if !s.lasting[incident] {
			s.decide(cdc.Decision{Kind: cdc.ContractMet, Incident: incident, Cause: s.resolution(incident)})
			delete(t.Breaches, incident)
		}
	}
	t.tallies, t.judged = nil, false
}

func (s *settling) resolution(incident string) string {
	i := slices.IndexFunc(s.table.Rules, func(rule contracts.Rule) bool { return incidentOf(rule) == strings.TrimSuffix(incident, unfitSuffix) })
	switch rows := s.table.Breaches[incident].Rows; {
	case i < 0:
		return "the rule was changed or removed"
	case rows > 0:
		return fmt.Sprintf("rows keep to %s again, after %s that did not", s.table.Rules[i].Label(i), countOf(rows))
	case strings.HasSuffix(incident, unfitSuffix):
		return s.table.Rules[i].Label(i) + " fits the table again"
	}
	return s.table.Rules[i].Label(i) + " is met again"
}

func countOf(rows int64) string {
	return humanize.Comma(rows) + " " + english.PluralWord(int(min(rows, 2)), "row", "")
}

func (s *settling) raise(d cdc.Decision, holds bool) {
	if d.Kind = cdc.ContractBreached; holds {
		d.Review, d.Severe = uuid.NewString()[:8], s.table.Breaches[d.Incident] == nil
	}
	s.decide(d)
}

func (s *settling) settleRows() {
	t := s.table
	for i, rule := range t.Rules {
		incident, broken := incidentOf(rule), t.tallies[i]
		open := t.Breaches[incident]
		if broken != nil {
			d := cdc.Decision{Incident: incident, Position: broken.position, Cause: broken.complaint + " in " + countOf(broken.rows)}
			holds := isStrict(rule) // What could be quarantined is not counted.
			if !holds {
				d.Remedy = "correct the rows at their source, or the rule"
			}
			s.raise(d, holds)
			open = cmp.Or(open, &breach{})
			open.Rows, open.Last, t.Breaches[incident] = open.Rows+broken.rows, s.now.UTC(), open
		}
		if open != nil && open.Rows > 0 && (broken != nil || !t.judged || s.now.Sub(open.Last) < s.options.Calm) {
			s.lasting[incident] = true
		}
	}
}

// persist is for a breach of the table as a whole, which is decided on once. It reports whether that is now.
func (s *settling) persist(d cdc.Decision, holds bool) bool {
	open := s.table.Breaches[d.Incident]
	if s.lasting[d.Incident] = true; open != nil && !open.Untold {
		return false
	}
	s.raise(d, holds)
	s.table.Breaches[d.Incident] = &breach{}
	return true
}

func (s *settling) settleBinding(b *binding) {
	// A stream renames a column only to put another in its place, which the rules are then about.
	stream := s.program.streams(b.schemas[s.table.name])
	if !stream {
		s.table.Names, s.table.For = b.Names, b.fingerprint
	}
	for _, fault := range b.Unfit {
		rule := s.table.Rules[fault.Rule]
		incident := incidentOf(rule) + unfitSuffix
		if s.lasting[incident] = s.awaitsTable(b, fault.Rule); s.lasting[incident] || s.failsAll(s.table, fault) {
			continue
		}
		d := cdc.Decision{Incident: incident, Cause: rule.Label(fault.Rule) + " is not checked: " + fault.Cause, Remedy: "apply a rule that fits the table; " + fault.Remedy}
		// Its incident outlasts an answer to the review.
		if s.persist(d, false) && !stream && isStrict(rule) {
			d.Remedy = ""
			s.raise(d, true)
		}
	}
}

// settleFreshness says nothing new before the source has caught up, nor of a table that is behind for another reason.
func (s *settling) settleFreshness(b *binding) {
	t := s.table
	var clocks []any
	for _, rule := range t.Rules {
		if rule.Freshness != nil {
			clocks = append(clocks, rule.Freshness.Column)
			s.lasting[incidentOf(rule)] = s.lasting[incidentOf(rule)] || !s.caughtUp.Load() || s.flows[t.name].stale
		}
	}
	if clocks == nil {
		t.Clocks, t.Since, t.Newest = "", time.Time{}, nil
		return
	}
	if t.Clocks != digestOf(clocks...) {
		t.Clocks, t.Since = digestOf(clocks...), s.now.UTC()
	}
	for _, broken := range b.Stale(t.Newest, t.Since, s.now) {
		if incident := incidentOf(t.Rules[broken.Rule]); !s.lasting[incident] {
			d := cdc.Decision{Incident: incident, Cause: broken.Complaint}
			if broken.Action != contracts.Hold {
				d.Remedy = "see whether the table's writers still run"
			}
			s.persist(d, broken.Action == contracts.Hold)
		}
	}
}
