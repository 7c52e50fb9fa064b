package worker

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/contracts"
	"github.com/weir/weir/coordinator/internal/judge"
	"github.com/weir/weir/lake"
	"github.com/weir/weir/lineage"
)

const (
	baselinesFolder = "baselines"
	tendEvery       = 5 * time.Second
)

// Learning says how a table's learned contract works. The zero value has none.
type Learning = judge.Settings

// learningOf leaves a split pipeline's learning to task 0.
func (w *Worker) learningOf(table cdc.TableName) Learning {
	if w.isGuest() {
		return Learning{}
	}
	return w.settingsOf(table).Learning
}

// Impossible returns the rows that a table's baseline rules out, or none while it has no baseline in force.
// It may be called from any goroutine.
func (w *Worker) Impossible(rows *cdc.Batch) []contracts.Outlier {
	if j := w.judge.Load(); j != nil {
		return j.Impossible(rows, w.learningOf(rows.Table))
	}
	return nil
}

// startJudge runs the judge until stop is called. It outlives ctx, since a worker that is stopped saves what it has learned.
func (c *committer) startJudge(ctx context.Context) (stop func(), err error) {
	w, open := c.worker, map[cdc.TableName][]string{}
	for _, incident := range c.incidents.Open {
		if incident.Kind == lineage.Contract {
			open[incident.Table] = append(open[incident.Table], incident.Subject)
		}
	}
	newPath, list := func() string { return w.stagedPath(baselinesFolder, c.owner.Epoch, 0) }, c.log.Head().Baselines
	if err := w.retry(ctx, func() (err error) {
		if c.gates.judge, err = judge.New(w.Lake, list, open, newPath); errors.Is(err, lake.ErrDamaged) {
			c.decide(cdc.Decision{Kind: cdc.BaselineChanged, Cause: "all baselines warm up again, since their list cannot be read: " + err.Error()})
			c.gates.judge, err = judge.New(w.Lake, lake.File{}, open, newPath)
		}
		return err
	}); err != nil {
		return nil, err
	}
	w.judge.Store(c.gates.judge)
	running, cancel := context.WithCancel(context.WithoutCancel(ctx))
	done := make(chan struct{})
	go func() {
		defer close(done)
		c.gates.judge.Run(running)
	}()
	return func() { cancel(); <-done }, nil
}

// sample sums up the rows of some items while they are still in memory.
func (w *Worker) sample(items []*staged) {
	for _, item := range items {
		if j := w.judge.Load(); j != nil && item.rows != nil {
			item.sample = j.Sample(item.rows, item.kind(), w.learningOf(item.table))
		}
		item.rows = nil
	}
}

func (item *staged) kind() judge.Kind {
	if item.chunkAt != 0 {
		return judge.Read
	}
	return judge.Events
}

// listBaselines is [judge.Judge.List], also for the checkpoint of a takeover, which has no judge yet.
func (c *committer) listBaselines() (content []byte, committed func(), err error) {
	if c.gates.judge == nil {
		return nil, func() {}, nil
	}
	return c.gates.judge.List()
}

// submit gives the judge a checkpoint that has been committed.
func (c *committer) submit(s stretch, at *lineage.Checkpoint) {
	c.gates.moved = false
	parts := map[cdc.TableName]*judge.Part{}
	for table := range at.Changes {
		if settings, state := c.worker.learningOf(table), at.Tables[table]; settings.On && !c.gates.orphaned(table, state) {
			parts[table] = &judge.Part{Table: table, Settings: settings, Afresh: c.gates.since[table] == at.Number, Held: state.Breach.ID != "", Reading: state.Stale.Cause != ""}
		}
	}
	for _, item := range slices.Concat(s.chunks, s.segments) {
		part, schema := parts[item.table], c.tables.schemas[item.table]
		switch {
		case part == nil || item.input:
		case item.sample != nil:
			part.Samples = append(part.Samples, item.sample)
			c.gates.screened(item.table, at.Number, item.sample)
		case part.Settings.Enforce && schema != nil && item.segment.After != (lake.File{}):
			kind := item.kind()
			if _, replayed := s.replayed[item.table]; replayed {
				kind = judge.Replayed
			}
			part.Stored = append(part.Stored, judge.Stored{Schema: schema, Segment: item.segment, Kind: kind})
			c.gates.screened(item.table, at.Number, nil)
		}
	}
	var all []judge.Part
	for _, part := range parts {
		all = append(all, *part)
	}
	if len(all) > 0 {
		c.gates.judge.Submit(at.Number, all)
	}
}

// tendJudge reports whether contracts have something for a checkpoint to record.
func (c *committer) tendJudge() bool {
	g, w := &c.gates, c.worker
	if now := time.Now(); now.Sub(g.tendedAt) >= tendEvery && w.Settings != nil && !w.isGuest() && !g.judge.Busy() {
		settings := w.Settings
		g.tendedAt = now
		g.judge.Tend(now, func(table cdc.TableName) Learning { return settings(table).Learning })
	}
	return c.contractsChanged()
}

func (c *committer) contractsChanged() bool { return c.gates.moved || c.gates.judge.Changed() }

// restJudge ends a run. One that has caught up has all its verdicts first, and one that is stopped leaves them to the next.
func (c *committer) restJudge(ctx context.Context, caughtUp bool) error {
	if caughtUp {
		if err := c.conclude(ctx); err != nil {
			return err
		}
	}
	finishing, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopGrace)
	defer cancel()
	if caughtUp {
		finishing = ctx
	}
	_ = c.gates.judge.Rest(finishing) // What is not saved is learned again.
	if c.takeVerdicts(); !c.anyDue() {
		return nil
	}
	return c.publish(ctx)
}
