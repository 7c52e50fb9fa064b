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
	if a.survey.cascaded {
		// A node may have come and gone while the table was read.
		now, err := openBaseline(ctx, v.Lake, v.Pipeline)
		if err != nil {
			return result, err
		}
		if now.log.Head().Number != a.base.log.Head().Number {
			return result, a.stopTheNode()
		}
	}
	return result, v.Lake.Adopt(ctx, table, v.Pipeline, a.base.log.ID(), a.held.created, a.held.schema, a.held.snapshot)
}

func (a *attempt) checkAdoptable() error {
	if a.held.created == 0 {
		return &cdc.Problem{
			Cause: fmt.Sprintf("%s is Weir's already", a.table), Remedy: fmt.Sprintf("to compare it with its source, run `weir table verify %s`", a.table), Permanent: true,
		}
	}
	running, err := a.nodeRuns()
	if running && a.survey.cascaded {
		return a.stopTheNode()
	}
	return err
}

// stopTheNode is for a table that cascades reach. The worker looks for the rows that
// they touch among its own, and so misses those of a table that it does not have yet.
func (a *attempt) stopTheNode() error {
	return &cdc.Problem{
		Cause:  fmt.Sprintf("foreign keys cascade to %s, which a running node cannot follow until the table is adopted", a.table),
		Remedy: "stop the node, adopt the table, and start the node again", Permanent: true,
	}
}
