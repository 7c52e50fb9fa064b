package worker

import (
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/lineage"
)

// windowSlots is how finely a window slides.
const windowSlots = 32

// Breaker pauses a pipeline whose records fail too often. The zero value never does.
type Breaker struct {
	// MaxRate is the share of a window's records that may be dead letters.
	MaxRate float64
	Window  time.Duration
	// MinCount is the fewest dead letters in a window that count, and 0 turns the breaker off.
	MinCount int64
}

// window holds the counts of the latest checkpoints, oldest first.
type window []slot

type slot struct {
	since            time.Time
	letters, records int64
}

// add returns why the breaker trips, or "".
func (w *window) add(b Breaker, now time.Time, letters, records int64) string {
	if b.MinCount == 0 || records == 0 {
		return ""
	}
	slots := slices.DeleteFunc(*w, func(s slot) bool { return now.Sub(s.since) >= b.Window })
	if len(slots) == 0 || now.Sub(slots[len(slots)-1].since) >= b.Window/windowSlots {
		slots = append(slots, slot{since: now})
	}
	slots[len(slots)-1].letters += letters
	slots[len(slots)-1].records += records
	var all slot
	for _, s := range slots {
		all.letters, all.records = all.letters+s.letters, all.records+s.records
	}
	// Good records alone never trip it, although others have left the window.
	if *w = slots; letters == 0 || all.letters < b.MinCount || float64(all.letters) <= b.MaxRate*float64(all.records) {
		return ""
	}
	return fmt.Sprintf("%d of the %d records of the last %s were dead letters, and dead_letters.max_rate is %.4g%%", all.letters, all.records, b.Window, 100*b.MaxRate)
}

// freshRecords counts what a checkpoint has from the source for the first time.
func freshRecords(next *lineage.Checkpoint, again repeated) (letters, records int64) {
	for _, made := range next.Letters {
		if letters += made.Count; !journalled(made.Stage) {
			records += made.Count
		}
	}
	for _, input := range next.Inputs {
		records += input.Rows
	}
	for table, change := range next.Changes {
		if change.Derived || table.Namespace == lineage.Namespace {
			continue
		}
		for _, segment := range slices.Concat(change.Chunks, change.Segments) {
			records += segment.Inserts + segment.Updates + segment.Deletes
		}
	}
	return letters - again.letters, max(records-again.records, letters-again.letters)
}

// watchRate pauses the pipeline in the very checkpoint that passes the limit. Any pause empties the window.
func (c *committer) watchRate(s stretch, next *lineage.Checkpoint) {
	if c.paused != nil {
		c.window = nil
	}
	if c.paused != nil || !s.fromSource {
		return
	}
	letters, records := freshRecords(next, s.settling.again)
	if cause := c.window.add(c.worker.Breaker, next.Time, letters, records); cause != "" {
		earlier := len(c.undecided)
		c.pause(lineage.Pause{Reason: lineage.Reason{Cause: cause, Remedy: "`weir dlq list` shows why; mend that, and run `weir pipeline resume`"}})
		next.Decisions, c.window = append(next.Decisions, c.undecided[earlier:]...), nil
	}
}
