package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/stateful"
	"github.com/weir/weir/cdc/transform"
	"github.com/weir/weir/coordinator/internal/mailbox"
	"github.com/weir/weir/lake"
	"github.com/weir/weir/lineage"
)

// handover is what an order asks of the derived tables, as a version takes over.
type handover struct {
	version string
	logic   Logic
	// remake has those made again that need it, from a savepoint unless that is zero. all has it done in any case.
	remake, all bool
	saved       lineage.Savepoint
	// mayLose is the consent to lose state, and back says that the version ran before.
	mayLose, back bool
	// order, if it is a fix from one change on, leaves the events up to there to the steps of before.
	order  *mailbox.Order
	before transform.Program
}

// explainState names the way out when the warehouse has lost a run.
func explainState(err error) error {
	if problem, ok := errors.AsType[*cdc.Problem](err); ok && errors.Is(err, lake.ErrDamaged) {
		return &cdc.Problem{
			Cause:  "the state of the derived tables cannot be read: " + problem.Cause,
			Remedy: "restore the file from a backup, or have the state made again with `weir pipeline apply --reprocess --drop-state`", Permanent: true, Err: err,
		}
	}
	return err
}

// Carries is [stateful.Compare] with what only the log and the lake know: the parked events, and the tables that a new derive would empty.
func Carries(ctx context.Context, warehouse *lake.Lake, head lineage.Derivation, before, after []stateful.Derive) ([]stateful.Carry, error) {
	carries := stateful.Compare(before, after)
	for _, old := range before {
		into, from, _ := old.Tables()
		if parked := head.Record.Tables[into].Parked; parked > 0 && !slices.ContainsFunc(after, func(next stateful.Derive) bool {
			table, events, _ := next.Tables()
			return table == into && events == from
		}) {
			carries = append(carries, stateful.Carry{Table: into, What: fmt.Sprintf("the parked events (%d)", parked), Fate: stateful.Lost, Reason: "it is no longer derived from " + from.String()})
		}
	}
	was, _, _ := tablesOf(before)
	is, _, _ := tablesOf(after)
	for _, table := range slices.DeleteFunc(is, func(table cdc.TableName) bool { return slices.Contains(was, table) }) {
		if _, err := warehouse.Snapshot(ctx, table); err == nil {
			carries = append(carries, stateful.Carry{Table: table, What: "its rows", Fate: stateful.Lost, Reason: "the lake has the table already, and a new derive starts it afresh"})
		} else if !errors.Is(err, lake.ErrNoTable) && !errors.Is(err, cdc.ErrUnavailable) {
			return nil, err
		}
	}
	return carries, nil
}

// LossOfState returns the refusal of a version that would lose state, or nil.
func LossOfState(version string, carries []stateful.Carry) error {
	var lost []string
	for _, carry := range carries {
		if carry.Fate == stateful.Lost {
			lost = append(lost, fmt.Sprintf("of %s %s (%s)", carry.Table, carry.What, carry.Reason))
		}
	}
	if len(lost) == 0 {
		return nil
	}
	return &cdc.Problem{
		Cause:  fmt.Sprintf("version %s would lose state: %s", version, strings.Join(lost, ", ")),
		Remedy: "`weir pipeline apply --reprocess` makes it again where the journal has all its events, and --drop-state lets it go", Permanent: true,
	}
}

// handOver adds to an order's stretch what becomes of the derived tables and their state.
// Where they cannot be made again they keep their rows, and the state goes on as far as the version can use it.
func (c *committer) handOver(ctx context.Context, h handover, made stretch) (_ stretch, err error) {
	head := c.log.Head().Derivation
	if len(h.logic.Derives) == 0 && head.Since == 0 {
		return made, nil
	}
	defer func() {
		if err != nil {
			(&replay{committer: c, made: made}).discard()
		}
	}()
	had, err := c.derivesOf(ctx, head)
	if err != nil && (!h.mayLose || !errors.As(err, new(refusal))) {
		return made, err
	}
	unreadable := err != nil
	var carries []stateful.Carry
	if err := c.worker.retry(ctx, func() (err error) {
		carries, err = Carries(ctx, c.worker.Lake, head, had, h.logic.Derives)
		return err
	}); err != nil {
		return made, err
	}
	into, from, lookups := tablesOf(h.logic.Derives)
	remade := func(table cdc.TableName) bool { _, yes := made.replayed[table]; return yes }
	if made.backdated && slices.ContainsFunc(slices.Concat(from, lookups), remade) {
		return c.handOverFix(ctx, h, made, had)
	}
	var gap string
	if h.remake && h.mayLose && !unreadable {
		err = c.worker.retry(ctx, func() error { return c.worker.Lake.CheckState(ctx, head.State) })
		if unreadable = errors.Is(err, lake.ErrDamaged); err != nil && !unreadable {
			return made, err
		}
	}
	_, digest := encodeDerives(h.logic.Derives)
	differs := digest != head.Derives.SHA256 || head.Mixed && h.saved.Name == "" || slices.ContainsFunc(slices.Concat(from, lookups), remade)
	if h.remake && len(into) > 0 && (h.all || differs || unreadable) {
		// The state of a table that goes is all that a replay does not make.
		gone := slices.DeleteFunc(slices.Clone(carries), func(carry stateful.Carry) bool { return slices.Contains(into, carry.Table) })
		if err := LossOfState(h.version, gone); err != nil && !h.mayLose && !h.back {
			return made, refusal{err}
		}
		var again stretch
		if again, gap, err = c.rederive(ctx, h, made, had); gap == "" || err != nil {
			return again, err
		}
	}
	if err := LossOfState(h.version, carries); err != nil && !h.mayLose && (!h.back || len(into) > 0) {
		if problem, _ := errors.AsType[*cdc.Problem](err); gap != "" {
			problem.Cause, problem.Remedy = problem.Cause+", and it cannot be made again: "+gap, "--drop-state lets it go"
		}
		return made, refusal{err}
	}
	if err := c.refuseExposedState(h, had); err != nil && !unreadable {
		return made, err
	}
	for _, table := range into {
		if gap != "" && c.tables.schemas[table] != nil {
			made.decisions = append(made.decisions, cdc.Decision{Kind: cdc.ChangeIgnored, Table: table, Cause: "its rows stay as they were made: " + gap})
		}
	}
	if unreadable {
		return c.startStateAfresh(ctx, h, made, had)
	}
	for _, carry := range carries {
		cause := strings.TrimPrefix(carry.String(), carry.Table.String()+": ")
		made.decisions = append(made.decisions, cdc.Decision{Kind: cdc.StateCarried, Table: carry.Table, Cause: cause})
	}
	// The engine does not see the rows that an order makes.
	if _, _, copied := tablesOf(had); slices.ContainsFunc(copied, remade) {
		made.derived = &derived{Derivation: head.Unchanged(), derives: had}
		outdated := slices.DeleteFunc(slices.Collect(maps.Keys(made.replayed)), func(table cdc.TableName) bool { return !slices.Contains(copied, table) })
		made.derived.Outdated = sortedOnce(slices.Concat(head.Outdated, outdated))
	}
	return made, nil
}

// refuseExposedState keeps a derive from going on with a state that has values which the version conceals, and that its results would show.
func (c *committer) refuseExposedState(h handover, had []stateful.Derive) error {
	exposed, err := h.logic.exposed(c.bookmark)
	if err != nil {
		return refusal{err}
	} else if len(exposed) == 0 || h.back {
		return nil
	}
	if inputs, err := transform.NewRebuild(h.logic.Steps, c.bookmark.Steps); err == nil {
		for _, input := range inputs.Tables() {
			if slices.Contains(exposed, input.Name) {
				exposed = append(exposed, input.Into...)
			}
		}
	}
	kept, _, _ := tablesOf(h.logic.Derives)
	for _, derive := range had {
		into, from, lookups := derive.Tables()
		for _, table := range append(lookups, from) {
			if slices.Contains(kept, into) && slices.Contains(exposed, table) {
				return refuse(fmt.Sprintf("version %s conceals values of %s that the state of %s still holds", h.version, table, into),
					"remove that derive in this version, apply it with --drop-state, and add the derive again in the next")
			}
		}
	}
	return nil
}

func (c *committer) derivesOf(ctx context.Context, at lineage.Derivation) (derives []stateful.Derive, err error) {
	err = c.worker.retry(ctx, func() (err error) {
		derives, err = at.ReadDerives(c.worker.Lake)
		return lasting(explainState(err))
	})
	return derives, err
}

// rederive goes from the savepoint, or else from the journal's beginning. gap says why it could do neither.
func (c *committer) rederive(ctx context.Context, h handover, made stretch, had []stateful.Derive) (_ stretch, gap string, err error) {
	head := c.log.Head()
	var starts []start
	if first := firstLacked(h.saved, h.logic.Derives); h.saved.Name != "" && first > max(head.Kept.Journal, 1) {
		starts = append(starts, start{first: first, saved: h.saved})
	}
	into, _, _ := tablesOf(h.logic.Derives)
	hasRows := slices.ContainsFunc(into, func(table cdc.TableName) bool { return c.tables.schemas[table] != nil })
	if first := max(head.Kept.Journal, 1); !hasRows || head.Derivation.Since >= first {
		starts = append(starts, start{first: first})
	}
	for _, from := range starts {
		again, err := c.replayDerives(ctx, h, from, made, had)
		refused, isGap := errors.AsType[refusal](err)
		if !isGap {
			return again, "", err
		}
		if problem, ok := errors.AsType[*cdc.Problem](refused.error); ok {
			gap = cmp.Or(gap, problem.Cause)
		}
	}
	return made, cmp.Or(gap, "its rows are older than the journal"), nil
}

// startStateAfresh gives up a state that cannot be read, and keeps the tables' rows.
func (c *committer) startStateAfresh(ctx context.Context, h handover, made stretch, had []stateful.Derive) (stretch, error) {
	into, _, _ := tablesOf(h.logic.Derives)
	for _, table := range into {
		made.decisions = append(made.decisions, cdc.Decision{Kind: cdc.StateCarried, Table: table, Cause: "all of it: lost: it cannot be read"})
	}
	if len(into) == 0 {
		return made, nil
	}
	return c.replayDerives(ctx, h, start{first: c.log.Head().Number, eventless: true}, made, had)
}

// retired returns the decisions about the tables that some derives filled, and that later ones do not.
func (c *committer) retired(before, after []stateful.Derive) (decisions []cdc.Decision) {
	was, _, _ := tablesOf(before)
	is, _, _ := tablesOf(after)
	for _, table := range was {
		if !slices.Contains(is, table) && c.tables.schemas[table] != nil {
			decisions = append(decisions, cdc.Decision{Kind: cdc.TableUnfollowed, Table: table, Cause: "it is no longer derived"})
		}
	}
	return decisions
}
