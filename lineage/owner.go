package lineage

import (
	"time"

	"github.com/weir/weir/lake"
)

// OwnerRuns reports whether the worker that wrote a log's head seems to be at work. In an
// object store a crash shows only when its lease has run out. That goes by two nodes' clocks,
// so it is for reports, and must not decide a takeover.
func (c *Checkpoint) OwnerRuns(in *lake.Lake) (bool, error) {
	if !in.Local() && time.Since(c.Time) > time.Duration(c.Owner.LeaseMillis)*time.Millisecond {
		return false, nil
	}
	return in.Present(c.Owner.Presence)
}
