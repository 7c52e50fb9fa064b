package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/stateful"
	"github.com/weir/weir/contracts"
	"github.com/weir/weir/coordinator/internal/inspect"
	"github.com/weir/weir/lineage"
)

// InsteadOfMendingDerived is the remedy for a derived table's own breach.
const InsteadOfMendingDerived = "approve its review to publish them as they are, or give the derive another `into` and apply that with --drop-state"

// madeOf returns the table that a derive fills, and those that it reads.
func madeOf(derive stateful.Derive) (into cdc.TableName, inputs []cdc.TableName) {
	into, from, lookups := derive.Tables()
	return into, append(lookups, from)
}

// WhyNotRejected says why derives keep a table's held rows from being rejected, or is empty.
func WhyNotRejected(derives []stateful.Derive, table cdc.TableName) string {
	for _, derive := range derives {
		if into, inputs := madeOf(derive); into == table {
			return "it is derived, so no source can read it again"
		} else if slices.Contains(inputs, table) {
			return fmt.Sprintf("%s is derived from them, and a read would not take them out of that", into)
		}
	}
	return ""
}

// keptFrom returns the first checkpoint of a table that contracts may yet find wrong, or 0. A read is audited only at its end.
func (c *committer) keptFrom(table cdc.TableName) uint64 {
	state := c.tables.states[table]
	audited := func(rule contracts.Rule) bool { return rule.Relates() && rule.Action == contracts.Hold }
	if state.Barrier != 0 && slices.ContainsFunc(inspect.ProgramOf(c.worker.Steps).Of(table).Rules, audited) {
		return state.Limit()
	}
	return state.Gate
}

// followUpstream has each derived table wait for the tables that it is made of. What was let through is never taken back.
func (c *committer) followUpstream() {
	for _, derive := range c.worker.Derives {
		into, inputs := madeOf(derive)
		was, now := c.tables.states[into].Upstream, lineage.Upstream{}
		if was.Review != "" && !slices.Contains(inputs, was.Held) {
			continue // The next checkpoint gives it a review of its own.
		}
		for _, table := range inputs {
			if gate := c.keptFrom(table); gate != 0 {
				now.Gate = min(cmp.Or(now.Gate, gate), gate)
			}
			if review := c.tables.states[table].Breach.ID; review != "" {
				now.Held, now.Review = table, review
			}
		}
		if now.Gate != 0 {
			now.Gate = max(now.Gate, cmp.Or(was.Gate, c.log.Head().Number+1))
		}
		// An answer may leave the rows waiting for a verdict, or for a read.
		if now.Review == "" && was.Review != "" && now.Gate == was.Gate && c.tables.states[was.Held].Gate != 0 {
			now = was
		}
		if now != was {
			c.gates.moved = true
			c.tables.update(into, func(state *lineage.TableState) { state.Upstream = now })
		}
	}
}

// replacedBy returns the tables of which a stretch leaves no earlier row.
func replacedBy(s stretch) (tables []cdc.TableName) {
	for table := range s.replayed {
		tables = append(tables, table)
	}
	for _, d := range s.decisions {
		if (removesRows(d.Kind) || d.Kind == cdc.TableUnfollowed) && d.Shard == "" {
			tables = append(tables, d.Table)
		}
	}
	return tables
}

// judgeReplacedInputs gets the verdict on rows that a cut is about to replace, since what was derived from them stays.
func (c *committer) judgeReplacedInputs(ctx context.Context, s stretch) error {
	_, from, lookups := tablesOf(c.worker.Derives)
	inputs := slices.DeleteFunc(replacedBy(s), func(table cdc.TableName) bool {
		return len(c.gates.waiting[table]) == 0 || !slices.Contains(from, table) && !slices.Contains(lookups, table)
	})
	if len(inputs) == 0 || ctx.Err() != nil {
		return nil
	}
	return c.conclude(ctx, inputs...)
}

// holdStranded gives a review of its own to a derived table whose held input is replaced, unless that table is made again too.
func (c *committer) holdStranded(s stretch, next *lineage.Checkpoint) {
	c.followUpstream()
	for _, derive := range c.worker.Derives {
		into, inputs := madeOf(derive)
		upstream, replaced := c.tables.states[into].Upstream, replacedBy(s)
		gone := func(table cdc.TableName) bool {
			return slices.Contains(replaced, table) && (table == upstream.Held || c.tables.states[table].Breach.ID != "")
		}
		if upstream.Review == "" || slices.Contains(inputs, upstream.Held) && !slices.ContainsFunc(inputs, gone) {
			continue
		}
		c.tables.update(into, func(state *lineage.TableState) { state.Upstream.Held, state.Upstream.Review = cdc.TableName{}, "" })
		if _, remade := s.replayed[into]; remade || c.tables.schemas[into] == nil {
			continue
		}
		delete(c.gates.waiting, into)
		c.setGate(into, min(cmp.Or(c.tables.states[into].Gate, upstream.Gate), upstream.Gate))
		holding := cdc.Decision{
			Kind: cdc.ContractBreached, Table: into, Review: cmp.Or(c.tables.states[into].Breach.ID, uuid.NewString()[:8]), Severe: true,
			Cause:  fmt.Sprintf("its rows and state since checkpoint %d are made of rows that %s held, and that were never accepted", upstream.Gate, upstream.Held),
			Remedy: InsteadOfMendingDerived,
		}
		c.tables.applyToReviews(holding, next.Number, next.Time)
		next.Decisions = append(next.Decisions, holding)
	}
}

// upstreamReason says what a derived table is held for.
func upstreamReason(upstream lineage.Upstream) lineage.Reason {
	return lineage.Reason{
		Cause:  fmt.Sprintf("it is derived from %s, which is held", upstream.Held),
		Remedy: fmt.Sprintf("it goes on with that table; see `weir review show %s`", upstream.Review),
	}
}

// handOverFix makes the derived tables again from their footings, if a backdated fix has mended a table that they are made of.
func (c *committer) handOverFix(ctx context.Context, h handover, made stretch, had []stateful.Derive) (stretch, error) {
	running, err := c.logicOf(ctx, c.version)
	if err != nil {
		return made, err
	}
	h.before, h.saved = running.Steps, lineage.Savepoint{Name: "of the held tables", Checkpoint: c.log.Head().Number}
	into, _, _ := tablesOf(h.logic.Derives)
	for _, table := range into {
		footing, err := Footing(ctx, c.worker.Lake, c.log, table)
		if errors.Is(err, ErrFixHeld) {
			return made, cannotRederive(err.Error())
		} else if err != nil {
			return made, err
		}
		h.saved.Tables = append(h.saved.Tables, footing)
	}
	for table, first := range made.replays {
		h.saved.Tables = append(h.saved.Tables, lineage.SavedTable{Name: table, Lacks: first})
	}
	slices.SortFunc(h.saved.Tables, func(a, b lineage.SavedTable) int { return a.Name.Compare(b.Name) })
	again, gap, err := c.rederive(ctx, h, made, had)
	if err == nil && gap != "" {
		return made, cannotRederive(gap)
	}
	return again, err
}

func cannotRederive(gap string) error {
	return refuse("the fix cannot reach the derived tables: "+gap, "apply a version without `derive`, with --drop-state, and after the fix one that derives tables of other names")
}

// firstLacked returns the first checkpoint that a savepoint lacks of some derives' tables.
func firstLacked(saved lineage.Savepoint, derives []stateful.Derive) uint64 {
	into, from, lookups := tablesOf(derives)
	first := saved.Checkpoint + 1
	for _, table := range slices.Concat(into, from, lookups) {
		first = min(first, saved.Lacks(table))
	}
	return first
}

// quarantinesByOthers reports whether a row alone does not say if it is kept out of a table.
func (d *rederiving) quarantinesByOthers(table cdc.TableName) bool {
	contract := inspect.ProgramOf(d.logic.Steps).Of(table)
	return contract.Impossible || slices.ContainsFunc(contract.Rules, func(rule contracts.Rule) bool { return rule.Relates() && rule.Action == contracts.Quarantine })
}

// checkAccepted refuses to go past held rows that were never accepted as these steps make them, unless the order has them judged again.
func (d *rederiving) checkAccepted(before, at *lineage.Checkpoint) error {
	for name, table := range d.inputs {
		if at.Inputs[name].DeadLetters > 0 && slices.ContainsFunc(table.Into, d.quarantinesByOthers) {
			return gapf("rows of %s may have been quarantined for other rows or by a baseline, which a replay cannot tell", name)
		}
	}
	for _, table := range slices.Concat(d.from, d.lookups) {
		review, change := before.Tables[table].Breach.ID, at.Changes[table]
		if first := d.judged[table]; review == "" || review == at.Tables[table].Breach.ID || first != 0 && first <= at.Number {
			continue
		}
		if mended := at.Version != before.Version; change.Backdated || mended && d.back || !mended && change.Reset {
			return gapf("the journal has rows of %s that were held, and then fixed or replaced", table)
		}
	}
	return nil
}
