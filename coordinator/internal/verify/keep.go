package verify

import (
	"time"

	"github.com/weir/weir/coordinator/internal/holds"
)

// keepFor is how long the snapshots of a comparison that has died are kept.
const keepFor = 48 * time.Hour

// keepSnapshots keeps those that the attempt reads from expiring, until release is called. Who
// may not write the lake goes without, and is told if one does expire.
func (a *attempt) keepSnapshots() (release func()) {
	var placed []holds.Hold
	for _, held := range a.holdings {
		if hold, err := holds.Place(a.Lake, a.Pipeline, holds.Hold{Snapshot: held.snapshot, Until: time.Now().Add(keepFor)}); err == nil {
			placed = append(placed, hold)
		}
	}
	return func() {
		for _, hold := range placed {
			_ = hold.Release(a.Lake) // It lapses otherwise.
		}
	}
}
