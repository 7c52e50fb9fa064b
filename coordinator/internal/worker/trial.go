package worker

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator/internal/mailbox"
	"github.com/weir/weir/lineage"
)

const (
	// minTrialRows keeps the first dead letter of a quiet pipeline from counting as all its rows.
	minTrialRows = 100
	// A version has stopped committing after so many intervals of silence, and at least so long.
	stallIntervals = 3
	stallTime      = 30 * time.Second
	// byTrial is who asks for a rollback that no person did.
	byTrial = "its trial"
)

// trial watches a new version. Trial is nil when there is none.
type trial struct {
	*lineage.Trial
	// heardAt is when the source last showed life, and watchedAt is how far the time is counted.
	heardAt, watchedAt time.Time
}

func (t *trial) begin(from *lineage.Trial) {
	if *t = (trial{heardAt: time.Now()}); from != nil {
		t.Trial = new(*from)
	}
}

// excuse takes the time since a moment, in which the worker did not run the source, out of its silence.
func (t *trial) excuse(since time.Time) {
	if since.Before(t.heardAt) {
		since = t.heardAt
	}
	t.heardAt = t.heardAt.Add(time.Since(since))
}

// watch counts only the time in which the version has shown that it works.
func (t *trial) watch(active, connected bool) {
	if t.Trial == nil || !active {
		return
	}
	now := time.Now()
	if connected && !t.watchedAt.IsZero() {
		t.LeftMillis -= now.UnixMilli() - t.watchedAt.UnixMilli()
	}
	t.heardAt, t.watchedAt = now, now
}

// record counts a checkpoint's rows, and returns the trial for it.
func (t *trial) record(next *lineage.Checkpoint) *lineage.Trial {
	if t.Trial == nil {
		return nil
	}
	for _, input := range next.Inputs {
		t.Counts = t.Plus(input.Counts)
	}
	for _, progress := range next.Derivation.Record.Tables {
		failed := progress.DeadLetters + progress.WindowsFailed
		t.Counts = t.Plus(cdc.Counts{Rows: progress.Events, DeadLetters: max(failed-progress.Late, 0)}) // No version is to blame for late events.
	}
	return new(*t.Trial)
}

// countRecords counts a stream's records, and those that failed before any step.
func (t *trial) countRecords(next *lineage.Checkpoint, incidents lineage.Incidents, again repeated) {
	t.Since = cmp.Or(t.Since, next.Number)
	_, records := freshRecords(next, again)
	for _, made := range next.Letters {
		if t.inherits(made.LetterGroup, incidents) {
			records -= made.Count
		} else if !journalled(made.Stage) {
			t.Records.DeadLetters += made.Count
		}
	}
	t.Records.Rows += records
}

// inherits reports whether letters are those of drifts that the version has found, and not begun.
func (t *trial) inherits(letters lineage.LetterGroup, incidents lineage.Incidents) (older bool) {
	for _, open := range incidents.Open {
		if open.Kind == lineage.Drift && !open.Ended && open.Table == letters.Table {
			if open.Checkpoint >= t.Since {
				return false
			}
			older = true
		}
	}
	return older && (letters.Stage == "schema" || letters.Stage == "route")
}

func (t *trial) exceeds(counts cdc.Counts) bool {
	return float64(counts.DeadLetters) > t.MaxDeadLetters*float64(max(counts.Rows, minTrialRows))
}

// failure says why a version should be rolled back, or is empty.
func (t *trial) failure(tables []TableStatus, sourceErr error, commitInterval time.Duration) string {
	for _, table := range tables {
		if table.Condition == conditionPaused && !slices.Contains(t.Excused, table.Name) {
			return fmt.Sprintf("it paused %s: %s", table.Name, table.Cause)
		}
	}
	switch silence := time.Since(t.heardAt); {
	case t.exceeds(t.Records):
		return fmt.Sprintf("%d of %d records were dead letters, and the limit is %.4g%%", t.Records.DeadLetters, t.Records.Rows, 100*t.MaxDeadLetters)
	case t.exceeds(t.Counts):
		return fmt.Sprintf("%d of %d rows were dead letters, and the limit is %.4g%%", t.DeadLetters, t.Rows, 100*t.MaxDeadLetters)
	case permanent(sourceErr):
		return "it cannot commit: " + sourceErr.Error()
	case silence < max(stallIntervals*commitInterval, stallTime):
		return ""
	case sourceErr != nil:
		return fmt.Sprintf("it has not committed for %s: %v", silence.Round(time.Second), sourceErr)
	default:
		return fmt.Sprintf("it has not committed for %s", silence.Round(time.Second))
	}
}

// judge ends the trial of a version that has passed it, and orders the rollback of one that has failed.
func (c *committer) judge(sourceErr error) {
	if c.trial.Trial == nil || len(c.orders) > 0 {
		return
	}
	if failure := c.trial.failure(append(c.tables.statuses(), c.parked()...), sourceErr, c.worker.CommitInterval); failure != "" {
		letter := mailbox.Letter{Order: &mailbox.Order{}}
		letter.Kind, letter.By, letter.Cause = cdc.RollBack, byTrial, fmt.Sprintf("version %s failed its trial: %s", c.version.ID, failure)
		c.orders = append(c.orders, letter)
	} else if c.trial.LeftMillis <= 0 && !c.anyBeingRead() {
		c.trial.begin(nil)
		c.decide(cdc.Decision{Kind: cdc.TrialPassed, Cause: "version " + c.version.ID + " has passed its trial"})
	}
}

// anyBeingRead keeps a trial going until the rows that a version makes again have been seen.
func (c *committer) anyBeingRead() bool {
	return slices.ContainsFunc(c.tables.statuses(), func(table TableStatus) bool { return table.reading })
}

func (c *committer) pausedTables() (paused []cdc.TableName) {
	for _, table := range append(c.tables.statuses(), c.parked()...) {
		if table.Condition == conditionPaused {
			paused = append(paused, table.Name)
		}
	}
	return paused
}
