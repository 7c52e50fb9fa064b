package coordinator

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"strings"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/rules"
	"github.com/weir/weir/cdc/steps"
	"github.com/weir/weir/cdc/stream"
	"github.com/weir/weir/coordinator/internal/heal"
	"github.com/weir/weir/coordinator/internal/letters"
	"github.com/weir/weir/coordinator/internal/worker"
	"github.com/weir/weir/lineage"
)

// visit is one look at one table, as of one checkpoint.
type visit struct {
	*healer
	*record
	running Pipeline
	// table is the lake's, and sampler reads the one that fills it.
	table   cdc.TableName
	sampler heal.Sampler
	// moves are the steps at the front of its own, and onlyMoves says that it has no others.
	moves     []steps.Step
	onlyMoves bool
	// drifts and breaches are its open incidents, newest first.
	drifts, breaches []lineage.Incident
}

// newVisit returns nil while the worker is changing over to another version.
func (h *healer) newVisit(news *worker.News, table cdc.TableName) (_ *visit, err error) {
	inFile, _ := h.node.config.own(h.task.name)
	v := &visit{healer: h, record: &record{config: h.node.config, inFile: inFile, lake: h.node.lake, log: news.Log.Copy()}, running: *h.task.running.Load(), table: table}
	if versionOf(v.running.spec) != v.log.Head().Version {
		return nil, nil
	}
	if v.register, err = v.log.Register(); err != nil {
		return nil, err
	}
	v.sampler = heal.Sampler{Shelf: letters.Shelf{Lake: v.lake, Log: v.log, Pipeline: h.task.name}, Scratch: h.scratch}
	if v.sampler.Rebuild, err = v.running.rebuildAt(v.lake, v.log.Head()); err != nil {
		return nil, err
	}
	v.sampler.Table, _ = v.sampler.Rebuild.Filling(table)
	program, err := v.running.program()
	if err != nil {
		return nil, err
	}
	var all []steps.Step
	if program.Steps != nil {
		all = program.Steps(v.sampler.Table.Name)
	}
	v.moves = all[:countMoves(all)]
	v.onlyMoves = len(v.moves) == len(all)
	for _, open := range slices.Backward(news.Incidents.Open) {
		if open.Table == table && open.Kind == lineage.Drift && open.Letters > 0 {
			v.drifts = append(v.drifts, open)
		} else if open.Table == table && isBreach(open, v.log.Head()) {
			v.breaches = append(v.breaches, open)
		}
	}
	return v, nil
}

func (v *visit) state() lineage.TableState { return v.log.Head().Tables[v.table] }

func (v *visit) look(ctx context.Context) error {
	if len(v.drifts)+len(v.breaches) == 0 {
		v.withdraw()
		return nil
	}
	var found bool
	var err error
	if v.sampler.Table.Schema != nil && v.running.streams(v.sampler.Table.Schema) {
		for i := 0; i < len(v.drifts) && !found && err == nil; i++ {
			found, err = v.lookAtDrift(ctx, v.drifts[i])
		}
		if !found && err == nil {
			err = v.lookAtBreach(ctx)
		}
	}
	if err != nil || v.ordered != nil {
		return err
	}
	return v.applyFix(ctx)
}

func (v *visit) newCase() (c heal.Case, err error) {
	input := v.sampler.Table
	for _, id := range input.Schema.Key {
		c.Key = append(c.Key, input.Schema.Columns[input.Schema.Index(id)].Name)
	}
	declined := slices.Concat(v.register.Declined, claimsOf(input.Name, v.sampler.Rebuild.Moves(input.Name)))
	c.Declined = func(move steps.Move) bool {
		return slices.Contains(declined, claimsOf(input.Name, []steps.Move{move})[0])
	}
	c.Conceals, err = v.running.conceals(input.Name)
	return c, err
}

// lookAtDrift compares the records that wait with the rows that came before them.
func (v *visit) lookAtDrift(ctx context.Context, drift lineage.Incident) (found bool, _ error) {
	groups, err := v.waiting(ctx, drift.Checkpoint)
	if groups = slices.DeleteFunc(groups, func(g stream.Waiting) bool { return len(g.Lacking) == 0 }); err != nil || len(groups) == 0 {
		return false, err
	}
	c, err := v.newCase()
	if err != nil {
		return false, err
	}
	if c.Old, err = v.rowsUpTo(ctx, drift.Checkpoint); err != nil {
		return false, err
	} else if c.Old == nil {
		v.say(ctx, v.table, slog.LevelInfo, "no mend was found", "neither the journal nor the table has rows from before the drift, as they come to the steps")
		return false, nil
	}
	var askable *heal.Case
	for _, group := range groups {
		c.Lacking = group.Lacking
		if c.New, err = v.moved(ctx, group.Rows); err != nil {
			return false, err
		}
		cure, err := c.Match(ctx, v.match)
		if err != nil {
			return false, err
		}
		if !cure.Sure() && askable == nil && v.running.Contracts.LLM != nil && c.Askable() {
			askable = new(c)
			defer v.ask(ctx, *askable)
		}
		if cure != nil {
			return true, v.offerCure(ctx, cure, func(p *Proposal) { p.ReplayLetters = true })
		}
	}
	v.say(ctx, v.table, slog.LevelInfo, "no mend was found", "no new field is like "+strings.Join(groups[0].Lacking, ", ")+", or that has been turned down before")
	return askable != nil, nil
}

func (v *visit) waiting(ctx context.Context, first uint64) (groups []stream.Waiting, _ error) {
	some, err := v.sampler.Letters(ctx, first)
	if err != nil || len(some) == 0 {
		return nil, err
	}
	state, err := v.lake.Get(v.log.Head().SourceState)
	if err != nil {
		return nil, err
	}
	part, own, found := v.running, cdc.Bookmark{State: state}, true
	if part.kind() == severalKind {
		part, own, found, err = part.ownerOf(own, v.sampler.Table.Name)
	}
	if err != nil || !found || !part.isStream() {
		return nil, err
	}
	config, err := part.streamConfig()
	if err != nil {
		return nil, err
	}
	_, err = rules.Edit(own, func(inner cdc.Bookmark) (_ cdc.Bookmark, err error) {
		groups, err = stream.ReadWaiting(ctx, v.running.Name, config, inner.State, some)
		return inner, err
	})
	return groups, err
}

// rowsUpTo falls back on the table where the journal has expired, or another task has written the rows.
func (v *visit) rowsUpTo(ctx context.Context, last uint64) (*cdc.Batch, error) {
	events, err := v.sampler.Events(ctx, 0, last)
	if err == nil && events != nil {
		events, err = v.moved(ctx, events)
	}
	if err != nil || !v.onlyMoves || events != nil && events.After.Len() >= heal.SampleRows/4 {
		return events, err
	}
	published, err := v.sampler.Published(ctx)
	if published == nil || events != nil && events.After.Len() >= published.After.Len() {
		return events, err
	}
	return published, err
}

// moved takes what earlier mends have put right out of the comparison.
func (v *visit) moved(ctx context.Context, rows *cdc.Batch) (*cdc.Batch, error) {
	if len(v.moves) == 0 {
		return rows, nil
	}
	made, _, err := heal.Apply(ctx, v.moves, rows)
	return made, err
}

// lookAtBreach looks for a rename that has raised no drift, and shows only as nulls.
func (v *visit) lookAtBreach(ctx context.Context) error {
	if len(v.breaches) == 0 {
		return nil
	}
	state, head := v.state(), v.log.Head()
	since := v.breaches[len(v.breaches)-1].Checkpoint
	if state.Breach.ID != "" {
		since = cmp.Or(state.Gate, since)
	}
	rows, earlier, err := v.rowsAround(ctx, since)
	if err != nil || rows == nil {
		return err
	}
	c, err := v.newCase()
	if err != nil {
		return err
	}
	first, err := c.Split(rows)
	if err != nil || first < 0 {
		return err
	}
	cure, err := c.Match(ctx, v.match)
	if err != nil || cure == nil {
		return err
	}
	held := state.Breach.ID != "" && first >= earlier
	if !held && head.Kept.Journal > 1 {
		cure.Cautions = append(cure.Cautions, "some such rows are published, and they stay null unless the journal has all of the table's rows")
	}
	return v.offerCure(ctx, cure, func(p *Proposal) {
		if p.Reprocess = !held; held {
			p.From = &Onset{Checkpoint: since}
		}
	})
}

// rowsAround returns the last rows before a checkpoint, which it counts, followed by the newest.
func (v *visit) rowsAround(ctx context.Context, since uint64) (rows *cdc.Batch, earlier int, err error) {
	if rows, err = v.sampler.Events(ctx, since, v.log.Head().Number); err != nil {
		return nil, 0, err
	}
	before, err := v.sampler.Events(ctx, 0, since-1)
	if err != nil || before == nil && rows == nil {
		return nil, 0, err
	}
	if before != nil && rows != nil {
		rows, err = heal.Join(before, rows)
	}
	if before != nil {
		rows, earlier = cmp.Or(rows, before), before.After.Len()
	}
	if err == nil {
		rows, err = v.moved(ctx, rows)
	}
	return rows, earlier, err
}
