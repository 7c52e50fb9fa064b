package coordinator

import (
	"github.com/weir/weir/cdc/stateful"
	"github.com/weir/weir/coordinator/internal/worker"
	"github.com/weir/weir/lake"
	"github.com/weir/weir/lineage"
)

// carries says what the version would do with a checkpoint's state.
func (p Pipeline) carries(warehouse *lake.Lake, head *lineage.Checkpoint) ([]stateful.Carry, error) {
	had, err := head.Derivation.ReadDerives(warehouse)
	return stateful.Compare(had, p.Derive), err
}

// keepsState refuses a changed file that would lose state, since a node has no flag to consent with.
func (p Pipeline) keepsState(warehouse *lake.Lake, head *lineage.Checkpoint) error {
	carries, err := p.carries(warehouse, head)
	if err != nil {
		return err
	}
	return worker.LossOfState(versionOf(p.spec), carries)
}
