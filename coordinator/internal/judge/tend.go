package judge

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake"
)

const (
	// saveEvery is how much learning a crash may cost.
	saveEvery = 10 * time.Minute
	// A baseline leaves memory after coldAfter without a row, or when more than maxLoaded are there.
	coldAfter = 15 * time.Minute
	maxLoaded = 256
	// DefaultForgetAfter also holds for a table that no longer has a learned contract.
	DefaultForgetAfter = 90 * 24 * time.Hour
	// Tables that only warn are judged for this share of the time, which may be saved up to mostSaved. Their windows grow meanwhile.
	judgingShare = 0.03
	mostSaved    = 250 * time.Millisecond
)

// budget is the time that judging may take.
type budget struct {
	left time.Duration
	at   time.Time
}

func (t *table) judgeIfAffordable(ctx context.Context) {
	if t.open == nil || t.open.Rows() < t.settings.WindowRows {
		return
	}
	b, now := &t.judge.budget, time.Now()
	if b.left, b.at = min(b.left+time.Duration(judgingShare*float64(now.Sub(b.at))), mostSaved), now; b.left > 0 {
		t.judgeOpen(ctx)
		b.left -= time.Since(now)
	}
}

// makeRoom sends the baseline of the table with the oldest row to the warehouse, if there are too many.
func (j *Judge) makeRoom() {
	if len(j.tables) <= maxLoaded {
		return
	}
	loaded := slices.DeleteFunc(slices.Collect(maps.Values(j.tables)), func(t *table) bool { return t.record == nil || t.Rows == 0 })
	if len(loaded) > maxLoaded {
		slices.MinFunc(loaded, func(a, b *table) int { return a.lastRow.Compare(b.lastRow) }).unload()
	}
}

// unload keeps one that cannot be saved yet.
func (t *table) unload() {
	if t.save() == nil {
		t.record = nil
	}
}

// Tend does what is due by the clock. It is to be called every few seconds while the source is read.
func (j *Judge) Tend(now time.Time, settings func(cdc.TableName) Settings) {
	j.enqueue(func(ctx context.Context) {
		ended, watched := j.ticks.advance(now)
		for name := range j.store.all() {
			j.table(name)
		}
		for name, t := range j.tables {
			t.settings = settings(name)
			if !ended.IsZero() {
				t.tick(ended, watched)
			}
			t.tend(ctx, now)
			j.deliver(t)
		}
	})
}

func (t *table) tend(ctx context.Context, now time.Time) {
	if !t.settings.On {
		t.retract("it no longer has a learned contract", func(string, *told) bool { return true })
	} else if !t.settings.Enforce {
		t.judgeIfAffordable(ctx)
		t.judge.makeRoom()
	}
	if last := t.latestRow(); !last.IsZero() && now.Sub(last) >= cmp.Or(t.settings.ForgetAfter, DefaultForgetAfter) && t.holding == nil && len(t.waiting) == 0 {
		t.forget(ctx)
		return
	}
	if t.record == nil {
		return
	}
	if now.Sub(t.latest().Time) >= versionEvery {
		t.keepLearned("it has learned for a day")
	}
	if now.Sub(t.lastRow) >= coldAfter {
		t.unload()
	} else if t.urgent || now.Sub(t.savedAt) >= saveEvery {
		_ = t.save() // The next round tries again.
	}
}

// forget ends the time to live of a table's baseline.
func (t *table) forget(ctx context.Context) {
	if !t.load(ctx) {
		return
	}
	const cause = "its baseline is forgotten, since no row has come for contracts.forget_after"
	if t.forgetFindings(cause); t.judge.store.entry(t.name) != (entry{}) {
		var files []lake.File
		for _, version := range t.Versions {
			if version.unsaved == nil {
				files = append(files, version.File)
			}
		}
		t.judge.store.set(t.name, entry{}, files...)
		t.decide(cdc.Decision{Kind: cdc.BaselineChanged, Cause: cause})
	}
	delete(t.judge.tables, t.name)
	t.judge.screens.Delete(t.name)
}

// Rest judges the rows that are left, and saves all that has been learned. What cannot be saved is learned again.
func (j *Judge) Rest(ctx context.Context) error {
	return j.await(ctx, func(ctx context.Context) error {
		for _, t := range j.tables {
			t.judgeOpen(ctx)
			if t.save() == nil {
				t.saveRhythm()
			}
			j.deliver(t)
			j.makeRoom()
		}
		return nil
	})
}

// Save stores what a [Judge.Steer] has changed.
func (j *Judge) Save(ctx context.Context, table cdc.TableName) error {
	return j.await(ctx, func(context.Context) error { return j.table(table).save() })
}
