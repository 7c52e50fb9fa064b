package coordinator

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/weir/weir/coordinator/internal/api"
	"github.com/weir/weir/coordinator/internal/worker"
	"github.com/weir/weir/lake"
)

type (
	// Status describes a warehouse's pipelines, and the node that runs them if one answered.
	Status = api.Status
	// PipelineStatus is one pipeline of a [Status].
	PipelineStatus = worker.Status
	// TableStatus is one table of a [PipelineStatus].
	TableStatus = worker.TableStatus
)

// ReadStatus asks the node at config.Listen. If none answers there, or one that serves another
// warehouse, it reads the last checkpoints from the lake. It writes nothing.
func ReadStatus(ctx context.Context, config *Config) (Status, error) {
	_, status, unanswered := OwnNode(ctx, config)
	if unanswered == nil {
		return status, nil
	}
	config, err := Reach(ctx, config, "")
	if err != nil {
		return Status{}, err
	}
	status, err = statusFromLake(ctx, config)
	status.Refused = api.StatusOf(unanswered) == http.StatusUnauthorized
	return status, err
}

func statusFromLake(ctx context.Context, config *Config) (Status, error) {
	warehouse, err := lake.OpenExisting(ctx, config.Lake)
	neverRan := errors.Is(err, lake.ErrNoLake)
	if !neverRan {
		if err != nil {
			return Status{}, err
		}
		defer warehouse.Close()
	}
	status := Status{Warehouse: config.Lake.Warehouse, Pipelines: []PipelineStatus{}}
	for _, pipeline := range config.Pipelines {
		observed := bareStatus(pipeline.Name, worker.Stopped)
		if !neverRan {
			if observed, err = worker.Observe(ctx, warehouse, pipeline.Name); err == nil {
				err = showStoredResults(warehouse, observed)
			}
			if err != nil {
				return Status{}, fmt.Errorf("pipeline %s: %w", pipeline.Name, err)
			}
		}
		status.Pipelines = append(status.Pipelines, observed)
	}
	sortByName(status.Pipelines)
	return status, nil
}

// bareStatus is for a pipeline that has no worker to ask.
func bareStatus(name string, state worker.State) PipelineStatus {
	return PipelineStatus{Name: name, State: state, Tables: []TableStatus{}}
}

func sortByName(pipelines []PipelineStatus) {
	slices.SortFunc(pipelines, func(a, b PipelineStatus) int { return strings.Compare(a.Name, b.Name) })
}
