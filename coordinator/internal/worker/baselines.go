package worker

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/contracts"
	"github.com/weir/weir/coordinator/internal/judge"
	"github.com/weir/weir/coordinator/internal/mailbox"
)

// acceptHeld follows the decision that closes a breach: the held rows become the new normal, and may be published.
// Those that only a declared rule had held are still judged.
func (c *committer) acceptHeld(ctx context.Context, table cdc.TableName, by string) error {
	findings := c.heldFindings(c.log.Head().Tables[table].Breach.ID)
	if c.gates.restart(table, c.log.Head().Number+1); findings == nil {
		return nil
	}
	if c.setGate(table, 0); c.tables.schemas[table] == nil {
		return nil
	}
	return c.steerJudge(ctx, judge.Steering{Order: judge.Order{Action: judge.Accept}, Table: table, Held: findings, Did: func(what string) string { return by + " " + what }})
}

func (c *committer) heldFindings(review string) []contracts.Finding {
	var details BreachDetails
	_ = json.Unmarshal(c.tables.details[review], &details) // A declared rule's review has none.
	return details.Findings
}

// steerBaseline carries out an order about a table's baseline, or an answer to its review.
func (c *committer) steerBaseline(ctx context.Context, letter mailbox.Letter, order judge.Order) error {
	table := letter.Order.Table
	if c.tables.schemas[table] == nil {
		return refuse("the pipeline has no table "+table.String(), "`weir status` lists its tables")
	} else if !c.worker.learningOf(table).On {
		return refuse(table.String()+" has no learned contract", "remove `learn: false`")
	}
	// Either would leave the table held, with nothing to judge a fix or a read of it by.
	if review := c.tables.states[table].Breach.ID; c.heldFindings(review) != nil && (order.Action == judge.Accept || order.Action == judge.Relearn) {
		return refuse(table.String()+" is held", fmt.Sprintf("answer its review first: `weir review approve %s` accepts the held rows as the new normal", review))
	}
	did := func(what string) string { return askedBy(letter, what) }
	if err := c.steerJudge(ctx, judge.Steering{Order: order, Table: table, Did: did}); err != nil {
		return err
	}
	if review := c.tables.states[table].Warmup.ID; review != "" && order.Action == judge.Relearn {
		c.decide(cdc.Decision{Kind: cdc.ReviewRejected, Table: table, Review: review, Cause: did("rejected the baseline")})
	} else if review != "" && (order.Action == judge.Approve || order.Action == judge.RollBack || order.Version != 0) {
		c.decide(cdc.Decision{Kind: cdc.ReviewApproved, Table: table, Review: review, Cause: did("approved the baseline")})
	}
	return nil
}

func (c *committer) steerJudge(ctx context.Context, s judge.Steering) error {
	s.Schema, s.Settings = c.tables.schemas[s.Table], c.worker.learningOf(s.Table)
	if err := c.gates.judge.Steer(ctx, s); permanent(err) {
		return refusal{err}
	} else if err != nil {
		return err
	}
	c.takeVerdicts()
	return c.worker.retry(ctx, func() error { return c.gates.judge.Save(ctx, s.Table) })
}

// baselineOrder returns what a letter asks of a baseline, if anything.
func (c *committer) baselineOrder(letter mailbox.Letter) (_ judge.Order, asks bool) {
	order := letter.Order
	switch answers := order.Review != "" && order.Review == c.tables.states[order.Table].Warmup.ID; {
	case letter.Kind == cdc.Steer && order.Baseline != nil:
		return *order.Baseline, true
	case answers && letter.Kind == cdc.Approve:
		return judge.Order{Action: judge.Approve}, true
	case answers && letter.Kind == cdc.Reject:
		return judge.Order{Action: judge.Relearn}, true
	}
	return judge.Order{}, false
}
