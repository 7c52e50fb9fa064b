package judge

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/contracts"
	"github.com/weir/weir/lake"
)

const retryDelay = time.Second

// table is the judging of one. It belongs to the judge's goroutine.
type table struct {
	judge    *Judge
	name     cdc.TableName
	settings Settings
	// record is nil while the baseline is only in the warehouse.
	*record
	// unsaved says that the record has changed, and urgent that this cannot wait for the next round of saving.
	unsaved, urgent  bool
	savedAt, lastRow time.Time

	// open has the rows that have not been judged, and end the latest, of which fresh says that some have come since it was judged.
	open, end *contracts.Window
	fresh     bool
	// windows counts those that have been judged.
	windows    int
	waiting    []mark
	checkpoint uint64
	// holding is set from a critical finding until the table starts afresh.
	holding *holding
	told    map[string]*told
	verdict Verdict
	pulse   pulse
}

// mark is a checkpoint that is sound once so many windows are.
type mark struct {
	checkpoint uint64
	windows    int
}

func (t *table) take(ctx context.Context, checkpoint uint64, part Part) {
	t.settings, t.checkpoint = part.Settings, checkpoint
	if part.Afresh {
		t.startAfresh()
	}
	if part.Held && t.holding == nil {
		t.holding = &holding{}
	} else if !part.Held && t.holding != nil && t.holding.revisions == 0 {
		t.holding = nil // It was a declared rule's.
	}
	needs := 0
	observe := func(sample *Sample) {
		if sample != nil && sample.rows > 0 && t.observe(ctx, sample) {
			// A fault that begins late in a window may show only in the next.
			if needs = t.windows + 1; t.open != nil {
				needs++
			}
		}
	}
	for _, stored := range part.Stored {
		observe(t.sampleStored(ctx, stored))
	}
	for _, sample := range part.Samples {
		observe(sample)
	}
	if t.record != nil && t.Trusting && !part.Reading {
		t.Trusting, t.unsaved = false, true
		t.mature()
	}
	if t.record != nil && t.HeldFor != nil && t.holding == nil && !part.Reading {
		t.HeldFor, t.unsaved = nil, true
	}
	if !t.settings.Enforce {
		t.judgeIfAffordable(ctx)
	} else if t.holding == nil {
		t.waiting = append(t.waiting, mark{checkpoint, needs})
		t.release(func(m mark) bool { return m.windows <= t.windows })
	}
}

func (t *table) startAfresh() {
	t.open, t.end, t.waiting, t.holding = nil, nil, nil, nil
}

func (t *table) release(sound func(mark) bool) {
	for len(t.waiting) > 0 && sound(t.waiting[0]) {
		t.verdict.Sound, t.waiting = t.waiting[0].checkpoint, t.waiting[1:]
	}
}

// sampleStored passes over a file that is damaged, which publishing then deals with.
func (t *table) sampleStored(ctx context.Context, stored Stored) *Sample {
	for t.load(ctx) {
		rows, err := t.judge.store.lake.Replay(ctx, t.name, stored.Schema, stored.Segment)
		if err == nil {
			return t.judge.Sample(rows, stored.Kind, t.settings)
		} else if errors.Is(err, lake.ErrDamaged) || !pause(ctx) {
			break
		}
	}
	return nil
}

func pause(ctx context.Context) (goOn bool) {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(retryDelay):
		return true
	}
}

// observe reports whether the rows have to wait for later ones.
func (t *table) observe(ctx context.Context, sample *Sample) (wait bool) {
	if t.lastRow = time.Now(); sample.kind == Events {
		t.pulse.count(sample)
	}
	g := t.judge.gaugeOf(t.name)
	eager := t.settings.Enforce || g == nil || g.screen.Load() == nil || len(sample.windows) > 1
	if eager && !t.load(ctx) {
		return true
	}
	switch {
	case sample.kind == Events:
	case eager && !t.Warm:
		t.Trusting = true
	default:
		t.judgePast(sample)
		return false
	}
	for _, window := range sample.windows {
		if t.open != nil && t.open.Merge(window) != nil {
			t.judgeEnd()
			t.judgeOpen(ctx)
		}
		if t.open == nil {
			t.open = window
		}
		if eager && t.open.Rows() >= t.settings.WindowRows {
			t.judgeOpen(ctx)
		}
	}
	if !t.enforced() {
		return false
	}
	if t.end == nil || t.end.Merge(sample.end) != nil {
		t.end = sample.end
	}
	if t.end, t.fresh = t.end.Last(endRows), true; t.holding == nil {
		t.hold(sample.runs, false)
	}
	return true
}

func (t *table) enforced() bool {
	return t.settings.Enforce && t.record != nil && t.Warm && (t.Approved || !t.settings.Supervised)
}

func (t *table) judgeOpen(ctx context.Context) {
	window := t.open
	if t.open = nil; window == nil || window.Rows() < contracts.FewestRows || !t.load(ctx) {
		return
	}
	t.windows++
	switch {
	case t.holding != nil:
		if t.enforced() {
			t.hold(t.baseline.Judge(window), true)
		}
	case !t.Warm:
		t.baseline.Trust(window)
		t.Rows, t.unsaved = t.Rows+window.Rows(), true
		t.mature()
	case t.Pinned:
		t.report(t.baseline.Judge(window))
	default:
		findings := t.baseline.Learn(window)
		t.Rows, t.unsaved = t.Rows+window.Rows(), true
		t.showScreen()
		t.report(findings)
	}
}

// judgePast learns nothing. Old rows differ from new ones in many ways, so only some findings count,
// and those for which the rows that these replace were held.
func (t *table) judgePast(sample *Sample) {
	if !t.enforced() {
		return
	}
	findings := t.baseline.JudgeEnd(sample.end)
	for _, window := range sample.windows {
		findings = append(findings, t.baseline.Judge(window)...)
	}
	var counted []contracts.Finding
	for _, f := range append(findings, sample.runs...) {
		switch {
		case t.recurs(f, sample.kind):
			f.Severity = contracts.Critical
		case f.Kind == "time" || sample.kind == Read && !slices.Contains([]string{"scale", "sign", "swap"}, f.Kind):
			continue
		}
		counted = append(counted, f)
	}
	t.hold(counted, false)
}

// recurs reports whether a finding may be a fault that the table was held for.
// A read mixes faulty rows with sound ones, so there it may be slight, or look like another kind.
func (t *table) recurs(f contracts.Finding, kind Kind) bool {
	if kind != Read {
		return slices.Contains(t.HeldFor, faultOf(f))
	}
	return f.Kind != "time" && slices.ContainsFunc(t.HeldFor, func(held fault) bool { return slices.Contains(f.Columns, held.Column) })
}

func (t *table) judgeEnd() {
	if t.fresh && t.end != nil && t.holding == nil && t.enforced() {
		t.hold(t.baseline.JudgeEnd(t.end), false)
	}
	t.fresh = false
}

func (t *table) conclude(ctx context.Context, checkpoint uint64) {
	if len(t.waiting) > 0 && t.load(ctx) {
		t.judgeEnd()
		t.release(func(m mark) bool { return m.checkpoint <= checkpoint })
	}
}
