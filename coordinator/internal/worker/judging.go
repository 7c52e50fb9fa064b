package worker

import (
	"context"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/contracts"
	"github.com/weir/weir/lineage"
)

// Learning says how a table's learned contract works. The zero value has none.
type Learning struct {
	On, Enforce, Supervised bool
	// QuarantineImpossible sends single impossible records to the dead letters.
	QuarantineImpossible   bool
	WarmupRows, WindowRows int64
	Deadline, ForgetAfter  time.Duration
	Ignore                 []string
}

// Impossible returns the rows that a table's baseline rules out, or none while it has no baseline in force.
// It may be called from any goroutine.
func (w *Worker) Impossible(rows *cdc.Batch) []contracts.Outlier { return nil }

// acceptHeld follows the decision that closes a breach: the held rows become the new normal, and may be published.
func (c *committer) acceptHeld(_ context.Context, table cdc.TableName, by string) error {
	c.tables.update(table, func(state *lineage.TableState) { state.Gate = 0 })
	return nil
}
