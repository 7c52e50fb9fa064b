package worker

import (
	"context"
	"encoding/json"
	"slices"
	"time"
)

// maxDeclined bounds the claims that the register keeps.
const maxDeclined = 4096

// decline remembers the claims of a mend that a person rejects.
func (c *committer) decline(review string) {
	var proposal struct {
		Claims []string `json:"claims"`
	}
	_ = json.Unmarshal(c.tables.details[review], &proposal) // One that cannot be read claims nothing.
	all := slices.Concat(c.register.Declined, proposal.Claims)
	c.register.Declined, c.registerChanged = all[max(len(all)-maxDeclined, 0):], true
}

// consult gives those who follow the log their turn before a run ends, and logs what they note. No session may be running.
func (c *committer) consult(ctx context.Context) (ordered bool, err error) {
	w := c.worker
	if w.CaughtUp == nil {
		return false, nil
	}
	asking, cancel := context.WithCancel(ctx)
	defer cancel()
	done := make(chan bool, 1)
	go func() { done <- w.CaughtUp(asking) }()
	for ticks, waiting := time.Tick(w.renewAfter()), true; waiting; {
		select {
		case ordered = <-done:
			waiting = false
		case <-ticks:
			if err = c.keepLease(ctx); err != nil {
				cancel()
				<-done
				return false, err
			}
		}
	}
	for len(w.notes) > 0 {
		c.decide(<-w.notes)
	}
	if len(c.undecided) > 0 {
		err = c.commitDecisions(ctx)
	}
	return ordered, err
}
