package coordinator

import (
	"context"
	"errors"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator/internal/verify"
)

// Adopt compares a table that another tool has kept with its source, and hands it to the pipeline
// that began at that tool's last GTID. Unless the outcome is "equal", nothing is changed.
func Adopt(ctx context.Context, config *Config, table cdc.TableName, options VerifyOptions) (Comparison, error) {
	warehouse, pipelines, err := observeLake(ctx, config, options.Pipeline)
	if err != nil {
		return Comparison{}, err
	}
	defer warehouse.Close()
	owner, err := pipelineOf(pipelines, table)
	if err != nil {
		return Comparison{}, err
	}
	if refusal, err := config.needTableOfMySQL(ctx, warehouse, owner.Name, table, "no tables to compare with", "have it fill a table of its own, with `into`"); refusal != nil || err != nil {
		return Comparison{}, errors.Join(refusal, err)
	}
	check := config.checkerOf(warehouse, owner.Name, options)
	result, err := check.Adopt(ctx, table)
	if err == nil && result.Outcome == verify.Equal {
		check.save(ctx, result)
	}
	return result, err
}
