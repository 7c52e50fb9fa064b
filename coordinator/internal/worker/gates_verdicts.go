package worker

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/contracts"
	"github.com/weir/weir/coordinator/internal/judge"
)

// openGates acts on the verdicts that there are, and on the deadlines that have passed.
func (c *committer) openGates(ctx context.Context) error {
	if c.gates.judge == nil {
		return nil
	}
	defer c.followUpstream()
	c.takeVerdicts()
	for table, state := range c.tables.states {
		if c.gates.orphaned(table, state) && state.Reread.Cause == "" {
			if err := c.judgeAgain(ctx, table); err != nil {
				return err
			}
		}
	}
	for table := range c.gates.waiting {
		c.meetDeadline(table)
	}
	return nil
}

func (c *committer) takeVerdicts() {
	defer c.followUpstream()
	for _, v := range c.gates.judge.Verdicts() {
		for _, decision := range v.Decisions {
			c.decide(decision)
		}
		if v.Checkpoint >= c.gates.since[v.Table] {
			c.openGate(v.Table, v.Sound)
			c.holdFor(v.Table, v.Hold)
		}
	}
}

// openGate lets a table's checkpoints up to one be published.
func (c *committer) openGate(table cdc.TableName, sound uint64) {
	waiting := c.gates.waiting[table]
	if len(waiting) == 0 || c.tables.states[table].Breach.ID != "" {
		delete(c.gates.waiting, table)
		return
	}
	if waiting = slices.DeleteFunc(waiting, func(g gated) bool { return g.checkpoint <= sound }); len(waiting) == 0 {
		delete(c.gates.waiting, table)
		c.setGate(table, 0)
	} else {
		c.gates.waiting[table] = waiting
		c.setGate(table, waiting[0].from)
	}
}

// holdFor opens a table's breach, or brings its findings up to date. While a declared rule holds it,
// or it is to be read again, they are dropped, and what is left afterwards is judged again.
func (c *committer) holdFor(table cdc.TableName, findings []contracts.Finding) {
	state := c.tables.states[table]
	earlier := c.heldFindings(state.Breach.ID)
	if len(findings) == 0 {
		return
	}
	if delete(c.gates.waiting, table); state.Breach.ID != "" && earlier == nil || state.Reread.Cause != "" {
		return
	}
	findings = judge.Revise(earlier, findings)
	var causes []string
	for _, f := range findings {
		causes = append(causes, f.Summary)
	}
	details, _ := json.Marshal(BreachDetails{findings}) // They are text and times.
	review := cmp.Or(state.Breach.ID, uuid.NewString()[:8])
	if string(details) != string(c.tables.details[review]) {
		c.decide(cdc.Decision{
			Kind: cdc.ContractBreached, Table: table, Review: review, Incident: judge.Subject(findings[0]), Severe: true, Details: details,
			Cause: strings.Join(causes, ". "), Remedy: fmt.Sprintf("`weir review show %s` has the evidence, and the ways to go on", review),
		})
	}
}

// meetDeadline asks the judge to conclude and, if it is late, goes by the screen of the last good baseline.
func (c *committer) meetDeadline(table cdc.TableName) {
	waiting, deadline := c.gates.waiting[table], c.worker.learningOf(table).Deadline
	gathering := time.Duration(gatheringShare * float64(deadline))
	var ask, overdue uint64
	var suspect []contracts.Finding
	blind := false
	for i := range waiting {
		g := &waiting[i]
		blind, suspect = blind || g.blind, judge.Revise(suspect, g.suspect)
		if g.askedAt.IsZero() && time.Since(g.at) >= gathering {
			ask, g.askedAt = g.checkpoint, time.Now()
		} else if !g.askedAt.IsZero() && time.Since(g.askedAt) >= max(deadline-gathering, c.worker.pace.leastPatience) && !blind {
			overdue = g.checkpoint
		}
	}
	if ask != 0 {
		c.gates.judge.Conclude(table, ask)
	}
	if overdue == 0 {
		return
	}
	c.decide(cdc.Decision{Kind: cdc.VerdictMissed, Table: table, Cause: fmt.Sprintf("checkpoint %d has no verdict after %s, so the last good baseline decides on its rows one by one", overdue, deadline)})
	if c.holdFor(table, suspect); len(suspect) == 0 {
		c.openGate(table, overdue)
	}
}

// judgeAgain gives the judge what waits behind a table's gate, out of the journal.
func (c *committer) judgeAgain(ctx context.Context, table cdc.TableName) error {
	state, head := c.tables.states[table], c.log.Head().Number
	part := judge.Part{Table: table, Settings: c.worker.learningOf(table), Afresh: true, Reading: state.Stale.Cause != ""}
	if c.worker.Settings == nil && c.worker.Source == nil {
		return nil // A stand-in that cannot read the version does not know what it enforces.
	} else if !part.Settings.Enforce || state.Cursor == 0 {
		c.setGate(table, 0)
		return nil
	}
	if err := c.worker.retry(ctx, func() (err error) {
		defer c.worker.takeTurn()()
		part.Stored, err = c.storedFrom(context.WithoutCancel(ctx), table, max(state.Gate, state.Cursor))
		return err
	}); err != nil {
		return err
	}
	c.gates.restart(table, head)
	c.gates.waiting[table] = []gated{{checkpoint: head, from: state.Gate, at: time.Now(), blind: true}}
	c.gates.judge.Submit(head, []judge.Part{part})
	return nil
}

// conclude gets the verdicts on some tables or, without any, on all, and waits for no later row.
func (c *committer) conclude(ctx context.Context, only ...cdc.TableName) error {
	if err := c.openGates(ctx); err != nil || len(c.gates.waiting) == 0 {
		return err
	}
	for table, waiting := range c.gates.waiting {
		if len(only) == 0 || slices.Contains(only, table) {
			c.gates.judge.Conclude(table, waiting[len(waiting)-1].checkpoint)
		}
	}
	if err := c.gates.judge.Drain(ctx); err != nil {
		return err
	}
	c.takeVerdicts()
	return nil
}
