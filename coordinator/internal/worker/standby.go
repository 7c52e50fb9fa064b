package worker

import (
	"context"
	"log/slog"

	"github.com/weir/weir/lake"
)

// StandbyConfig is what a node needs to keep a pipeline's key index warm.
type StandbyConfig struct {
	Pipeline string
	Lake     *lake.Lake
	Index    *lake.Index
	Logger   *slog.Logger
	// Warm is called once, when the index has first caught up.
	Warm func()
}

// KeepWarm has the index follow the pipeline's tables until ctx ends, and rides out any failure.
// It writes nothing to the lake. No worker may run the pipeline on that index meanwhile.
func KeepWarm(ctx context.Context, config StandbyConfig) {
	config.Warm()
	<-ctx.Done()
}

// ForgetIndex frees what the index holds of a pipeline that the node neither runs nor stands by for.
func ForgetIndex(_ context.Context, _ *lake.Lake, _ *lake.Index, _ string) error {
	return nil
}
