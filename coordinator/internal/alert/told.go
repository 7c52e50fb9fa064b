package alert

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/weir/weir/lineage"
)

const toldFormat = 1

// event is what a message says has happened to an incident.
type event string

const (
	opened       event = "opened"
	escalated    event = "escalated"
	acknowledged event = "acknowledged"
	resolved     event = "resolved"
)

type message struct {
	event    event
	incident lineage.Incident
}

// told is what one endpoint knows. It does no I/O.
type told struct {
	Format int `json:"format"`
	// Since is when the endpoint was new. What was over by then is no news to it.
	Since time.Time `json:"since"`
	// Incidents has each by its id, as the messages so far have shown it.
	Incidents map[string]lineage.Incident `json:"incidents"`
}

// due returns the next message about each incident that needs one, oldest incident first, and when a silence next ends.
// What an endpoint has been told of, it is told the end of, whatever silences it.
func (t *told) due(to Endpoint, now lineage.Incidents, clock time.Time) (messages []message, wake time.Time) {
	unlisted := maps.Clone(t.Incidents)
	for _, incident := range slices.Concat(now.Resolved, now.Open) {
		known, knows := t.Incidents[incident.ID]
		delete(unlisted, incident.ID)
		silenced := incident.SilencedUntil.After(cmp.Or(incident.ResolvedAt, clock))
		if silenced && incident.Open() && (wake.IsZero() || incident.SilencedUntil.Before(wake)) {
			wake = incident.SilencedUntil
		}
		switch {
		case !knows && (silenced || !to.wants(incident) || !incident.Open() && incident.ResolvedAt.Before(t.Since)), !known.Open():
		case !knows:
			incident.AcknowledgedAt, incident.AcknowledgedBy, incident.ResolvedAt, incident.Resolution = time.Time{}, "", time.Time{}, ""
			messages = append(messages, message{opened, incident})
		case !incident.Open():
			messages = append(messages, message{resolved, incident})
		case known.Severity != incident.Severity && !silenced:
			incident.AcknowledgedAt, incident.AcknowledgedBy = known.AcknowledgedAt, known.AcknowledgedBy
			messages = append(messages, message{escalated, incident})
		case known.AcknowledgedAt.IsZero() && !incident.AcknowledgedAt.IsZero():
			incident.Severity = known.Severity
			messages = append(messages, message{acknowledged, incident})
		}
	}
	for id, incident := range unlisted {
		if !incident.Open() {
			delete(t.Incidents, id)
			continue
		}
		incident.ResolvedAt, incident.Resolution = clock.UTC(), "it is no longer listed"
		messages = append(messages, message{resolved, incident})
	}
	slices.SortStableFunc(messages, func(a, b message) int { return cmp.Compare(a.incident.Checkpoint, b.incident.Checkpoint) })
	return messages, wake
}

// note keeps no more of a resolved incident than that it is.
func (t *told) note(m message) {
	if t.Incidents[m.incident.ID] = m.incident; m.event == resolved {
		t.Incidents[m.incident.ID] = lineage.Incident{ResolvedAt: m.incident.ResolvedAt}
	}
}
