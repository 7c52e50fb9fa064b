package worker

import (
	"errors"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake"
)

// explainState names the way out when the warehouse has lost a run.
func explainState(err error) error {
	if problem, ok := errors.AsType[*cdc.Problem](err); ok && errors.Is(err, lake.ErrDamaged) {
		return &cdc.Problem{
			Cause:  "the state of the derived tables cannot be read: " + problem.Cause,
			Remedy: "restore the file from a backup, go back to a savepoint, or start the state afresh with `weir pipeline apply --reprocess --drop-state`", Permanent: true, Err: err,
		}
	}
	return err
}
