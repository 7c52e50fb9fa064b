package verify

import (
	"context"
	"fmt"

	"github.com/weir/weir/cdc"
)

// Adopt verifies a table that another tool has kept up to the pipeline's start_gtid, and makes
// it the pipeline's if the outcome is [Equal]. The worker then publishes the journal on top.
func (v *Verifier) Adopt(ctx context.Context, table cdc.TableName) (Result, error) {
	result, a, err := v.persist(ctx, table, true)
	if err != nil || result.Outcome != Equal {
		return result, err
	}
	return result, v.Lake.Adopt(ctx, table, v.Pipeline, a.base.log.ID(), a.held.created, a.held.schema, a.held.snapshot)
}

func (a *attempt) refuseSteps() error {
	return &cdc.Problem{
		Cause:  fmt.Sprintf("%s is made by steps, so another tool's table cannot be adopted for it", a.table),
		Remedy: "adopt it under a version without steps, and then apply them with `weir pipeline apply --reprocess`; or " + readAfresh, Permanent: true,
	}
}

func (a *attempt) checkAdoptable() error {
	if a.held.created == 0 {
		return &cdc.Problem{
			Cause: fmt.Sprintf("%s is Weir's already", a.table), Remedy: fmt.Sprintf("to compare it with its source, run `weir table verify %s`", a.table), Permanent: true,
		}
	}
	return nil
}
