package coordinator

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/mysql"
	"github.com/weir/weir/coordinator/internal/worker"
)

// waitPoll is about the time that one commit takes.
const waitPoll = 100 * time.Millisecond

// WaitOptions says what [Wait] waits for.
type WaitOptions struct {
	// GTIDs is a set of MySQL's or MariaDB's.
	GTIDs string
	// Tables are all of the pipeline's if there are none.
	Tables []cdc.TableName
	// Pipeline may be empty if there is only one, or if the first of Tables tells which.
	Pipeline string
	// Timeout is no limit if it is 0. The lake is read once however short it is.
	Timeout time.Duration
}

// Reached is where a pipeline's log was when a wait ended.
type Reached struct {
	Pipeline   string `json:"pipeline"`
	Checkpoint uint64 `json:"checkpoint"`
	Position   string `json:"position"`
}

// Wait returns once tables show a set of transactions. It only reads the lake. It waits
// out a table that is being read, and fails at once on one that is paused or held.
func Wait(ctx context.Context, config *Config, options WaitOptions) (Reached, error) {
	reached := func(position cdc.Position) (bool, error) { return mysql.Contains(position, options.GTIDs) }
	if _, err := reached(cdc.Position{ByGTID: true}); err != nil {
		return Reached{}, err
	}
	warehouse, pipelines, err := observeLake(ctx, config, options.Pipeline)
	if err != nil {
		return Reached{}, err
	}
	defer warehouse.Close()
	pipeline := pipelines[0]
	if len(pipelines) > 1 {
		if len(options.Tables) == 0 {
			return Reached{}, &cdc.Problem{Cause: "there are several pipelines", Remedy: "name the tables to wait for, or choose one with --pipeline", Permanent: true}
		}
		if pipeline, err = pipelineOf(pipelines, options.Tables[0]); err != nil {
			return Reached{}, err
		}
	}
	if err := config.needMySQL(pipeline.Name, "no GTIDs", "`weir run --until-caught-up` waits for all that it holds, and `weir status` shows its position"); err != nil {
		return Reached{}, err
	}

	wait := worker.Wait{Lake: warehouse, Pipeline: pipeline.Name, Tables: options.Tables, Reached: reached}
	for began := time.Now(); ; {
		head, missing, err := wait.Check(ctx)
		if err != nil {
			return Reached{}, err
		}
		if missing == "" {
			return Reached{Pipeline: pipeline.Name, Checkpoint: head.Number, Position: head.Position.String()}, nil
		}
		if options.Timeout > 0 && time.Since(began) >= options.Timeout {
			now, err := worker.Observe(ctx, warehouse, pipeline.Name)
			return Reached{}, errors.Join(timedOut(options.Timeout, missing, now), err)
		}
		select {
		case <-time.After(waitPoll):
		case <-ctx.Done():
			return Reached{}, ctx.Err()
		}
	}
}

func timedOut(after time.Duration, missing string, pipeline PipelineStatus) error {
	remedy := "see `weir status`, check that the set is of this pipeline's source, or raise --timeout"
	switch pipeline.State {
	case worker.Stopped:
		remedy = "no node runs pipeline " + pipeline.Name + ": start `weir run`"
	case worker.Paused:
		remedy = "pipeline " + pipeline.Name + " is paused: " + pipeline.Problem
	}
	return &cdc.Problem{Cause: fmt.Sprintf("gave up after %s: %s", after, missing), Remedy: remedy, Err: context.DeadlineExceeded}
}
