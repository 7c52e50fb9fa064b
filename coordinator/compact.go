package coordinator

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"

	"github.com/google/uuid"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator/internal/mailbox"
	"github.com/weir/weir/coordinator/internal/worker"
	"github.com/weir/weir/lake"
)

// CompactOptions says what [Compact] works on.
type CompactOptions struct {
	// Tables are all of the chosen pipelines' if there are none.
	Tables   []cdc.TableName
	Pipeline string
}

// Compacted is one table before and after [Compact]. Changes that arrive meanwhile count too.
type Compacted struct {
	Table    cdc.TableName   `json:"table"`
	Pipeline string          `json:"pipeline"`
	Before   lake.Statistics `json:"before"`
	After    lake.Statistics `json:"after"`
	Problem  string          `json:"problem,omitempty"`

	request string
}

// Compact has tables compacted, and waits for it. The node that runs a pipeline does the work.
// If none does, Compact takes the pipeline over meanwhile, and does its other maintenance too.
func Compact(ctx context.Context, config *Config, options CompactOptions) ([]Compacted, error) {
	warehouse, pipelines, err := observeLake(ctx, config, options.Pipeline)
	if err != nil {
		return nil, err
	}
	defer warehouse.Close()
	for _, table := range options.Tables {
		if _, err := pipelineOf(pipelines, table); err != nil {
			return nil, err
		}
	}
	c := &compactor{config: config, lake: warehouse}
	results := []Compacted{}
	for _, pipeline := range pipelines {
		var tables []cdc.TableName
		for _, table := range pipeline.Tables {
			if len(options.Tables) == 0 || slices.Contains(options.Tables, table.Name) {
				tables = append(tables, table.Name)
			}
		}
		done, err := c.compact(ctx, pipeline.Name, tables)
		if results = append(results, done...); err != nil {
			return results, inPipeline(pipeline.Name, err)
		}
	}
	return results, nil
}

type compactor struct {
	config *Config
	lake   *lake.Lake
}

func (c *compactor) compact(ctx context.Context, pipeline string, tables []cdc.TableName) (done []Compacted, err error) {
	box := mailbox.Open(c.lake, pipeline)
	var waiting []Compacted
	defer func() {
		for _, unserved := range waiting {
			_ = box.Remove(unserved.request) // Otherwise it is served, which does no harm.
		}
	}()
	for _, table := range tables {
		before, err := c.statistics(ctx, table)
		if errors.Is(err, lake.ErrNoTable) {
			continue // Its first read has not ended.
		} else if err != nil {
			return nil, err
		}
		request, err := box.Submit(cdc.Request{Kind: cdc.Compact, Table: table})
		if err != nil {
			return nil, err
		}
		waiting = append(waiting, Compacted{Table: table, Pipeline: pipeline, Before: before, request: request.ID})
	}
	var standInErr error
	for len(waiting) > 0 {
		next := waiting[0]
		var served bool
		if served, next.Problem, err = worker.FetchAnswer(c.lake, pipeline, next.request); served && err == nil {
			next.After, err = c.statistics(ctx, next.Table)
			done, waiting = append(done, next), waiting[1:]
		} else if err = cmp.Or(err, standInErr); err == nil {
			standInErr = c.waitOrStandIn(ctx, pipeline)
		}
		if err != nil {
			return done, err
		}
	}
	return done, standInErr
}

func (c *compactor) statistics(ctx context.Context, table cdc.TableName) (lake.Statistics, error) {
	current, err := c.lake.Snapshot(ctx, table)
	if err != nil {
		return lake.Statistics{}, err
	}
	return c.lake.Statistics(ctx, table, current.ID)
}

// waitOrStandIn lets a little time pass if a node runs the pipeline, and otherwise serves the requests.
func (c *compactor) waitOrStandIn(ctx context.Context, name string) error {
	status, err := worker.Observe(ctx, c.lake, name)
	if err == nil && !status.Owned {
		err = c.standIn(ctx, name)
	}
	if err != nil && !errors.Is(err, worker.ErrBusy) {
		return err
	}
	pause(ctx, waitPoll)
	return ctx.Err()
}

// standIn leaves data_dir alone, so that a node can start meanwhile and stand by. Its index catches up from the new files.
func (c *compactor) standIn(ctx context.Context, name string) error {
	pipeline := c.config.Pipelines[slices.IndexFunc(c.config.Pipelines, func(p Pipeline) bool { return p.Name == name })]
	return worker.New(worker.Config{
		Pipeline: name, Cluster: uuid.NewString(), Node: "`weir table compact`", TakeoverAfter: pipeline.TakeoverAfter, UntilCaughtUp: true,
		Maintenance: pipeline.Maintenance.forWorker(), Lake: c.lake, Logger: slog.New(slog.DiscardHandler),
	}).Run(ctx)
}
