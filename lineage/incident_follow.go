package lineage

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/stateful"
)

const (
	maxOpenIncidents     = 256
	maxResolvedIncidents = 256
	maxSilences          = 256
	// maxIncidentText is in bytes. A cause may quote the names of any number of fields.
	maxIncidentText = 1000
	// deriveSubject tells a derived table whose events are parked from one that cannot be published.
	deriveSubject = "derive"
)

// After returns the incidents as of the next checkpoint. It depends on nothing else, so the log alone gives them again.
func (s Incidents) After(next *Checkpoint) Incidents {
	f := follower{Incidents{slices.Clone(s.Open), slices.Clone(s.Resolved), addLetters(s.Letters, next.Letters), slices.Clone(s.Silences)}, next, false}
	f.Silences = slices.DeleteFunc(f.Silences, func(silence Silence) bool { return !silence.Until.After(next.Time) })
	for _, decision := range next.Decisions {
		f.decided(decision)
	}
	f.followConditions()
	f.followPeers()
	f.followLetters()
	f.followOutputs()
	f.followOverflow()
	for _, request := range next.Requests {
		f.asked(request)
	}
	return f.Incidents
}

type follower struct {
	Incidents
	at         *Checkpoint
	overflowed bool
}

func clip(text string) string {
	if len(text) > maxIncidentText {
		text = text[:maxIncidentText-len("…")] + "…"
	}
	return strings.ToValidUTF8(text, "")
}

// raise opens an incident, or brings the open one of its kind, table and subject up to date.
func (f *follower) raise(news Incident) {
	news.Subject, news.Cause, news.Remedy = clip(news.Subject), clip(news.Cause), clip(news.Remedy)
	for i := range f.Open {
		if open := &f.Open[i]; open.Kind == news.Kind && open.Table == news.Table && open.Subject == news.Subject {
			if open.Reason, open.Letters, open.Ended = news.Reason, news.Letters, false; news.Severity == Critical {
				open.Severity = Critical
			}
			return
		}
	}
	// What stops a whole pipeline always has room.
	if len(f.Open) >= maxOpenIncidents && news.Table != (cdc.TableName{}) {
		f.overflowed = true
		return
	}
	news.ID = hash(fmt.Sprintf("%d %d %s %q %q", f.at.Number, f.at.Time.UnixNano(), news.Kind, news.Table, news.Subject))[:8]
	news.Checkpoint, news.OpenedAt, news.Runbook = f.at.Number, f.at.Time, runbooks+string(news.Kind)
	for _, silence := range f.Silences {
		if silence.Table == news.Table {
			news.SilencedUntil = silence.Until
		}
	}
	f.Open = append(f.Open, news)
}

func (f *follower) resolve(kind IncidentKind, resolution string, which func(Incident) bool) {
	f.Open = slices.DeleteFunc(f.Open, func(incident Incident) bool {
		if incident.Kind != kind || !which(incident) {
			return false
		}
		incident.ResolvedAt, incident.Resolution, incident.Letters = f.at.Time, clip(resolution), 0
		f.Resolved = append(f.Resolved[max(len(f.Resolved)+1-maxResolvedIncidents, 0):], incident)
		return true
	})
}

func (f *follower) decided(d cdc.Decision) {
	news := Incident{Table: d.Table, Subject: d.Incident, Severity: Warning, Reason: Reason{d.Cause, d.Remedy}}
	if d.Severe {
		news.Severity = Critical
	}
	ofTable := func(i Incident) bool { return i.Table == d.Table }
	switch d.Kind {
	case cdc.Drifted:
		news.Kind = Drift
		f.raise(news)
	case cdc.DriftEnded:
		f.endDrifts(func(i Incident) bool { return ofTable(i) && (d.Incident == "" || i.Subject == clip(d.Incident)) })
	case cdc.ContractBreached:
		if news.Kind = Contract; d.Review == "" { // A hold is an incident of its own.
			f.raise(news)
		}
	case cdc.ContractMet:
		f.resolve(Contract, d.Cause, func(i Incident) bool { return ofTable(i) && (d.Incident == "" || i.Subject == clip(d.Incident)) })
	case cdc.TableDiffers:
		news.Kind, news.Severity = TableDiffers, Critical
		f.raise(news)
	case stateful.DerivePaused:
		news.Kind, news.Subject = TablePaused, deriveSubject
		f.raise(news)
	case stateful.LimitReached:
		news.Kind = LimitReached
		f.raise(news)
	case cdc.TableVerified:
		// An inconclusive comparison names no incident.
		f.resolve(TableDiffers, "the table equals its source again", func(i Incident) bool { return ofTable(i) && i.Subject == d.Incident })
	case cdc.TableDropped, cdc.TableUnfollowed:
		if d.Shard == "" {
			f.resolve(TableDiffers, "the table is no longer followed", ofTable)
			f.resolve(Contract, "the table is no longer followed", ofTable)
			f.endDrifts(ofTable)
		}
	case cdc.VersionApplied, cdc.RolledBack:
		if f.resolve(RolledBack, d.Cause, func(Incident) bool { return true }); d.Severe {
			news.Kind, news.Remedy = RolledBack, "mend the version and apply it again, or acknowledge this to close it"
			f.raise(news)
		}
	default: // It is no trouble, or one that the checkpoint's conditions show.
	}
}

func (f *follower) endDrifts(which func(Incident) bool) {
	for i, incident := range f.Open {
		if incident.Kind == Drift && which(incident) {
			f.Open[i].Ended, f.Open[i].Remedy = true, settleLetters(incident.Table)
		}
	}
}

// stopped returns why a table waits for somebody, with its kind of incident, or the zero value.
func (s TableState) stopped() Incident {
	stale := cmp.Or(s.Stale, s.Reread)
	switch {
	case stale.Remedy != "":
		return Incident{Kind: TablePaused, Severity: Critical, Reason: stale}
	case s.Hold.ID != "":
		return Incident{Kind: TableHeld, Severity: Warning, Reason: s.Hold.Reason}
	case s.Breach.ID != "":
		return Incident{Kind: TableHeld, Severity: Critical, Reason: s.Breach.Reason}
	case stale.Cause == "" && s.Paused.Cause != "":
		return Incident{Kind: TablePaused, Severity: Critical, Reason: s.Paused}
	}
	return Incident{}
}

func (f *follower) followConditions() {
	pause := f.at.Pause
	if f.resolve(PipelinePaused, "the pipeline was resumed", func(Incident) bool { return pause == nil }); pause != nil && !pause.Asked {
		f.raise(Incident{Kind: PipelinePaused, Severity: Critical, Reason: pause.Reason})
	}
	over := func(i Incident) bool {
		if i.Subject == deriveSubject {
			return f.at.Derivation.Record.Tables[i.Table].Paused == ""
		}
		return (f.at.Tables[i.Table].stopped().Kind != i.Kind || i.Subject != "") && !f.at.Split.stopsPeer(i)
	}
	f.resolve(TablePaused, "the table is no longer paused", over)
	f.resolve(TableHeld, "the table is no longer held", over)
	for _, table := range slices.SortedFunc(maps.Keys(f.at.Tables), cdc.TableName.Compare) {
		if news := f.at.Tables[table].stopped(); news.Kind != "" {
			news.Table = table
			f.raise(news)
		}
	}
}

func settleLetters(table cdc.TableName) string {
	which := "--all"
	if table != (cdc.TableName{}) {
		which = "--table " + table.String()
	}
	return fmt.Sprintf("`weir dlq list` shows the dead letters; once their cause is mended `weir dlq replay %s` recovers them, or `weir dlq discard` gives them up", which)
}

// followLetters counts a drift's dead letters to its incident, and gives any others their own.
func (f *follower) followLetters() {
	open, drifting := map[LetterGroup]int64{}, map[LetterGroup]bool{}
	for _, letters := range f.Letters {
		open[letters.LetterGroup] = letters.Count
	}
	for i, incident := range f.Open {
		if schema, route := (LetterGroup{incident.Table, "schema"}), (LetterGroup{incident.Table, "route"}); incident.Kind == Drift {
			f.Open[i].Letters, drifting[schema], drifting[route] = open[schema]+open[route], true, true
		}
	}
	f.resolve(Drift, "the drift has ended, and has left no open dead letter", func(i Incident) bool { return i.Ended && i.Letters == 0 })
	f.resolve(DeadLetters, "its dead letters are settled", func(i Incident) bool { return open[LetterGroup{i.Table, i.Subject}] == 0 })
	for _, letters := range f.Letters {
		own := slices.ContainsFunc(f.Open, func(i Incident) bool {
			return i.Kind == DeadLetters && (LetterGroup{i.Table, i.Subject}) == letters.LetterGroup
		})
		if own || !drifting[letters.LetterGroup] {
			f.raise(Incident{
				Kind: DeadLetters, Table: letters.Table, Subject: letters.Stage, Severity: Warning, Letters: letters.Count,
				Reason: Reason{fmt.Sprintf("records fail at %s, the first because %s", letters.Stage, letters.Reason), settleLetters(letters.Table)},
			})
		}
	}
}

func (f *follower) followOverflow() {
	if f.overflowed {
		f.raise(Incident{Kind: Overflow, Severity: Critical, Reason: Reason{
			fmt.Sprintf("%d incidents are open, and further ones are not tracked", maxOpenIncidents), "`weir status` and the node's log show every trouble",
		}})
	} else {
		f.resolve(Overflow, "there is room again", func(Incident) bool { return len(f.Open) < maxOpenIncidents })
	}
}

func (f *follower) asked(r Request) {
	if r.Kind != cdc.Acknowledge && r.Kind != cdc.Silence {
		return
	}
	until := r.Until
	if r.Kind == cdc.Silence && r.Incident == "" {
		f.Silences = slices.DeleteFunc(f.Silences, func(s Silence) bool { return s.Table == r.Table })
		f.Silences = append(f.Silences[max(len(f.Silences)+1-maxSilences, 0):], Silence{r.Table, until})
	}
	for i := range f.Open {
		switch open := &f.Open[i]; {
		case r.Kind == cdc.Silence && (open.ID == r.Incident || r.Incident == "" && open.Table == r.Table):
			open.SilencedUntil = until
		case r.Kind == cdc.Acknowledge && open.ID == r.Incident && open.AcknowledgedAt.IsZero():
			open.AcknowledgedBy, open.AcknowledgedAt = clip(r.By), f.at.Time
		}
	}
	// These are over as soon as somebody knows of them.
	for _, kind := range []IncidentKind{RolledBack, LimitReached} {
		f.resolve(kind, r.By+" acknowledged it", func(i Incident) bool { return !i.AcknowledgedAt.IsZero() })
	}
}
