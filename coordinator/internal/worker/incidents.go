package worker

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator/internal/mailbox"
	"github.com/weir/weir/lineage"
)

// News is what a worker tells those who follow its log, after each checkpoint.
type News struct {
	// Log is a copy, at that checkpoint.
	Log       *lineage.Log
	Incidents lineage.Incidents
}

// takeRemark has an acknowledgement or a silence ride on the next checkpoint, which needs no
// end of the session. It may be given one again and again.
func (c *committer) takeRemark(letter mailbox.Letter) {
	if _, done := c.register.Served[letter.ID]; done {
		c.inbox.served[letter.ID] = true
		return
	}
	if slices.ContainsFunc(c.remarks, func(taken lineage.Request) bool { return taken.ID == letter.ID }) {
		return
	}
	remark := letter.Request
	remark.Incident, remark.Table, remark.Until = letter.Order.Incident, letter.Order.Table, letter.Order.Until
	c.remarks = append(c.remarks, remark)
	which := "incident " + remark.Incident
	if remark.Incident == "" {
		which = "the table's incidents"
	}
	if letter.Kind == cdc.Acknowledge {
		c.decide(cdc.Decision{Kind: cdc.IncidentAcknowledged, Cause: askedBy(letter, "acknowledged "+which)})
	} else {
		c.decide(cdc.Decision{Kind: cdc.IncidentSilenced, Table: remark.Table, Cause: askedBy(letter, fmt.Sprintf("silenced %s until %s", which, remark.Until.Format(time.RFC3339)))})
	}
}

// announce follows the commit of a checkpoint, and takes the incidents as of it.
func (c *committer) announce(ctx context.Context, incidents lineage.Incidents) {
	w, head := c.worker, c.log.Head()
	for _, incident := range incidents.Open {
		if incident.Checkpoint == head.Number {
			w.Logger.WarnContext(ctx, "incident opened", "incident", incident.ID, "kind", string(incident.Kind), "cause", incident.Cause)
		}
	}
	for _, incident := range incidents.Resolved {
		if incident.ResolvedAt.Equal(head.Time) {
			w.Logger.InfoContext(ctx, "incident resolved", "incident", incident.ID, "kind", string(incident.Kind), "cause", incident.Resolution)
		}
	}
	c.incidents, c.remarks = incidents, nil
	if w.board.showIncidents(incidents); w.Committed != nil {
		w.Committed(News{c.log.Copy(), incidents})
	}
}

func (b *board) showIncidents(incidents lineage.Incidents) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.status.Incidents, b.status.OpenDeadLetters = incidents.Open, incidents.OpenLetters()
}
