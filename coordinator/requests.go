package coordinator

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator/internal/mailbox"
	"github.com/weir/weir/coordinator/internal/worker"
	"github.com/weir/weir/lake"
	"github.com/weir/weir/lineage"
)

// Receipt says that a request waits in the warehouse for a pipeline's worker.
type Receipt struct {
	lineage.Request
	Pipeline string `json:"pipeline"`
	// Running says that a node runs the pipeline, and so will soon take the request.
	Running bool `json:"running"`
}

// Resync asks for a table to be read again from its source, whatever its size.
// pipeline may be empty unless several follow the table.
func Resync(ctx context.Context, config *Config, pipeline string, table cdc.TableName) (Receipt, error) {
	if table.Namespace == lineage.Namespace {
		return Receipt{}, &cdc.Problem{Cause: fmt.Sprintf("%s is Weir's own, and has no source to be read from", table), Remedy: "name a table that comes from the source", Permanent: true}
	}
	warehouse, pipelines, err := observeLake(ctx, config, pipeline)
	if err != nil {
		return Receipt{}, err
	}
	defer warehouse.Close()
	owner, err := pipelineOf(pipelines, table)
	if err != nil {
		return Receipt{}, err
	}
	const instead = "`weir pipeline apply --reprocess` makes rows again from the journal, and `weir pipeline seek` reads Kafka's records again"
	if refusal, err := config.needTableOfMySQL(ctx, warehouse, owner.Name, table, "no table to read again", instead); refusal != nil || err != nil {
		return Receipt{}, errors.Join(refusal, err)
	}
	return submit(warehouse, owner, cdc.Request{Kind: cdc.Reread, Table: table, Cause: "a resync was asked for"})
}

// submit durably leaves a request for a pipeline's worker.
func submit(warehouse *lake.Lake, to PipelineStatus, request cdc.Request) (Receipt, error) {
	left, err := mailbox.Open(warehouse, to.Name).Submit(request)
	return Receipt{Request: left, Pipeline: to.Name, Running: to.State == worker.Running}, err
}

// choose returns the pipeline of a name or, with "", all of them.
func (c *Config) choose(only string) ([]Pipeline, error) {
	var names []string
	for _, pipeline := range c.Pipelines {
		if names = append(names, pipeline.Name); pipeline.Name == only {
			return []Pipeline{pipeline}, nil
		}
	}
	switch {
	case len(names) == 0:
		return nil, &cdc.Problem{Cause: "the configuration file has no pipelines", Remedy: "name the node's own file with -c", Permanent: true}
	case only != "":
		return nil, &cdc.Problem{Cause: fmt.Sprintf("there is no pipeline %q", only), Remedy: "choose from " + strings.Join(names, ", "), Permanent: true}
	}
	return c.Pipelines, nil
}

// observeLake opens the lake, and reads from it the status of one pipeline or, with "", of each.
func observeLake(ctx context.Context, config *Config, only string) (*lake.Lake, []PipelineStatus, error) {
	chosen, err := config.choose(only)
	if err != nil {
		return nil, nil, err
	}
	warehouse, err := lake.OpenExisting(ctx, config.Lake)
	if err != nil {
		return nil, nil, err
	}
	pipelines := make([]PipelineStatus, len(chosen))
	for i, pipeline := range chosen {
		if pipelines[i], err = worker.Observe(ctx, warehouse, pipeline.Name); err != nil {
			_ = warehouse.Close() // Only read.
			return nil, nil, inPipeline(pipeline.Name, err)
		}
	}
	return warehouse, pipelines, nil
}

// pipelineOf returns the one pipeline that follows a table.
func pipelineOf(pipelines []PipelineStatus, table cdc.TableName) (PipelineStatus, error) {
	var owners []PipelineStatus
	var known []string
	for _, pipeline := range pipelines {
		for _, followed := range pipeline.Tables {
			if known = append(known, followed.Name.String()); followed.Name == table {
				owners = append(owners, pipeline)
			}
		}
	}
	problem := &cdc.Problem{Cause: fmt.Sprintf("no pipeline follows %s", table), Remedy: "`weir run` has not found any table yet", Permanent: true}
	switch {
	case len(owners) == 1:
		return owners[0], nil
	case len(owners) > 1:
		problem.Cause, problem.Remedy = fmt.Sprintf("the pipelines %s and %s both follow %s", owners[0].Name, owners[1].Name, table), "choose one with --pipeline"
	default:
		problem.Remedy = nearestOr(table.String(), known, problem.Remedy)
	}
	return PipelineStatus{}, problem
}
