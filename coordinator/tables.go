package coordinator

import (
	"context"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator/internal/worker"
	"github.com/weir/weir/lake"
)

type (
	// View is a pipeline's tables at one checkpoint.
	View = worker.View
	// TableView is one table of a [View].
	TableView = worker.TableView
	// Moment is a checkpoint's number, [Now] or [Latest].
	Moment = worker.Moment
)

const (
	// Now is the last checkpoint.
	Now = worker.Now
	// Latest is the last checkpoint that every live table has been published up to.
	Latest = worker.Latest
)

// ListTables returns a view of one pipeline or, with "", of each. It only reads the lake.
func ListTables(ctx context.Context, config *Config, pipeline string, moment Moment) ([]View, error) {
	chosen, err := config.choose(pipeline)
	if err != nil {
		return nil, err
	}
	if moment > 0 && len(chosen) > 1 {
		return nil, &cdc.Problem{Cause: "each pipeline numbers its own checkpoints", Remedy: "choose one with --pipeline", Permanent: true}
	}
	warehouse, err := lake.OpenExisting(ctx, config.Lake)
	if err != nil {
		return nil, err
	}
	defer warehouse.Close()
	views := make([]View, len(chosen))
	for i, pipeline := range chosen {
		if views[i], err = worker.ViewAt(ctx, warehouse, pipeline.Name, moment); err != nil {
			return nil, inPipeline(pipeline.Name, err)
		}
	}
	return views, nil
}
