package coordinator

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/weir/weir/lake"
	"github.com/weir/weir/lineage"
)

// Reach returns a configuration that also has a pipeline which is in the lake and not in the file, such as
// one that was sent to the API. With "" for a name, a file that has none gets all of the lake's. It
// is for commands, and not for [Run].
func Reach(ctx context.Context, config *Config, name string) (*Config, error) {
	if _, inFile := config.own(name); inFile || name == "" && len(config.Pipelines) > 0 || name != "" && !pipelineName.MatchString(name) {
		return config, nil
	}
	warehouse, err := lake.OpenExisting(ctx, config.Lake)
	if errors.Is(err, lake.ErrNoLake) {
		return config, nil
	} else if err != nil {
		return nil, err
	}
	defer warehouse.Close()
	names := []string{name}
	if name == "" {
		if names, err = pipelinesIn(ctx, warehouse); err != nil {
			return nil, err
		}
	}
	wider := *config
	wider.Pipelines = slices.Clone(config.Pipelines)
	for _, other := range names {
		log, err := lineage.Open(ctx, warehouse, other)
		if err != nil {
			return nil, inPipeline(other, err)
		}
		if log.Head().Number == 0 || name == "" && isRemoved(log.Head()) {
			continue
		}
		pipeline, err := config.versionAtHead(warehouse, log, other)
		if err != nil {
			return nil, inPipeline(other, err)
		}
		pipeline.onlyInLake = true
		wider.Pipelines = append(wider.Pipelines, pipeline)
	}
	return &wider, nil
}

// versionAtHead reads the version that a log is at.
func (c *Config) versionAtHead(warehouse *lake.Lake, log *lineage.Log, name string) (Pipeline, error) {
	register, err := log.Register()
	if err != nil {
		return Pipeline{}, err
	}
	spec, err := warehouse.Get(log.Head().Spec)
	if err != nil {
		return Pipeline{}, err
	}
	version, _ := register.At(log.Head().Number)
	return c.versionOf(name, spec, version.Sent)
}

// pipelinesIn returns the names of those that have a log, sorted.
func pipelinesIn(ctx context.Context, warehouse *lake.Lake) (names []string, err error) {
	tables, err := warehouse.Tables(ctx)
	for _, table := range tables {
		if name, isLog := strings.CutPrefix(table.Name, "log_"); isLog && table.Namespace == lineage.Namespace && pipelineName.MatchString(name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names, err
}

func isRemoved(head *lineage.Checkpoint) bool { return head.Pause != nil && head.Pause.Removed }
