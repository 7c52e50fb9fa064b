package coordinator

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/stateful"
	"github.com/weir/weir/coordinator/internal/worker"
	"github.com/weir/weir/lake"
	"github.com/weir/weir/lineage"
)

// carries says what the version would do with a checkpoint's state.
func (p Pipeline) carries(ctx context.Context, warehouse *lake.Lake, head *lineage.Checkpoint) ([]stateful.Carry, error) {
	had, err := head.Derivation.ReadDerives(warehouse)
	if err != nil {
		return nil, err
	}
	return worker.Carries(ctx, warehouse, head.Derivation, had, p.Derive)
}

// keepsState refuses a changed file that would lose state, since a node has no flag to consent with.
func (p Pipeline) keepsState(ctx context.Context, warehouse *lake.Lake, head *lineage.Checkpoint) error {
	carries, err := p.carries(ctx, warehouse, head)
	if err != nil {
		return err
	}
	return worker.LossOfState(versionOf(p.spec), carries)
}

// newMisfit refuses a derive that does not fit the tables as a checkpoint has them. If the version changes
// what its steps are given, only the run shows those.
func (p Pipeline) newMisfit(warehouse *lake.Lake, head *lineage.Checkpoint, running Pipeline) error {
	if len(p.Derive) == 0 || !p.sameInputAs(running) {
		return nil
	}
	now, err := p.madeAt(warehouse, head)
	if err != nil {
		return err
	}
	before, _ := running.madeAt(warehouse, head) // One that cannot be read excuses nothing.
	for i, derive := range p.Derive {
		fault := misfitOf(derive, now)
		into, _, _ := derive.Tables()
		if j := slices.Index(running.derivedTables(), into); fault != nil && j >= 0 {
			// The source has renamed a column, which the steps go on knowing by its old name, or has paused the table.
			if old := misfitOf(running.Derive[j], before); old != nil && (old.Cause == fault.Cause || head.Derivation.Record.Tables[into].Paused == "") {
				continue
			}
		}
		if fault != nil {
			cause := fmt.Sprintf("the steps of %s do not fit: %s", into, fault.Cause)
			if fault.Derive = i; p.file != "" {
				cause = fmt.Sprintf("%s:%d: %s", p.file, placeInDerive(p.written.Field("derive"), fault).Line, cause)
			}
			return &cdc.Problem{Cause: cause, Remedy: fault.Remedy, Permanent: true}
		}
	}
	return nil
}

func misfitOf(derive stateful.Derive, schemas map[cdc.TableName]*cdc.Schema) *stateful.Fault {
	fault, _ := errors.AsType[*stateful.Fault](stateful.Check([]stateful.Derive{derive}, schemas))
	return fault
}

// madeAt returns the lake's tables as the version would make them of a checkpoint's.
func (p Pipeline) madeAt(warehouse *lake.Lake, at *lineage.Checkpoint) (map[cdc.TableName]*cdc.Schema, error) {
	followed, err := p.rebuildAt(warehouse, at)
	if err != nil {
		return nil, err
	}
	for _, table := range followed.Tables() {
		if obstacle, _ := followed.Resume(table.Name, table.Schema); obstacle != "" {
			_ = followed.Restart(table.Name, table.Schema) // The steps have just fitted.
		}
	}
	return madeBy(followed), nil
}
