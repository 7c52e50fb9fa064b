package coordinator

import (
	"context"
	"fmt"
	"time"

	"github.com/weir/weir/cdc"
)

// AwaitTrial returns once the version of a switch has passed its trial. The error says why if it was rolled back.
func AwaitTrial(ctx context.Context, config *Config, of Switch) error {
	r, err := openRecord(ctx, config, of.Pipeline)
	if err != nil {
		return err
	}
	defer r.close()
	return awaitTrial(ctx, of, waitPoll, func() (pipelineState, error) {
		if err := r.reload(ctx); err != nil {
			return pipelineState{}, err
		}
		return r.state(), nil
	})
}

func awaitTrial(ctx context.Context, of Switch, every time.Duration, look func() (pipelineState, error)) error {
	for {
		switch now, err := look(); {
		case ctx.Err() != nil:
			return &cdc.Problem{Cause: "stopped waiting, and the trial goes on", Remedy: "`weir status` shows it", Err: ctx.Err()}
		case err != nil:
			return err
		// A switch that did nothing has no checkpoint, and waits for the trial that was under way.
		case now.Version != of.To || of.Checkpoint != 0 && now.Base > of.Checkpoint:
			return &cdc.Problem{Cause: fmt.Sprintf("version %s runs instead: %s", now.Version, now.Cause), Remedy: "see `weir status` and `weir dlq list`, and apply a mended file"}
		case now.Trial == nil:
			return nil
		}
		pause(ctx, every)
	}
}
