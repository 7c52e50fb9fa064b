package coordinator

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator/internal/worker"
	"github.com/weir/weir/lake"
	"github.com/weir/weir/lineage"
)

// Reign is the time from one version's taking over to the next one's.
type Reign struct {
	Version    string    `json:"version"`
	Checkpoint uint64    `json:"checkpoint"`
	Time       time.Time `json:"time"`
	By         string    `json:"by,omitempty"`
	Cause      string    `json:"cause"`
	// Returned says that a rollback or a restore began it, and not an apply.
	Returned bool `json:"returned,omitempty"`
	// Savepoint is the one that its apply took, for as long as that is kept.
	Savepoint string `json:"savepoint,omitempty"`
	// Trial is "running", "passed", "rolled back" or "cut short", and empty if there was none.
	Trial string `json:"trial,omitempty"`
}

// History returns each time that a version of a pipeline took over, oldest first. It only reads the lake.
func History(ctx context.Context, config *Config, pipeline string) ([]Reign, error) {
	r, err := openRecord(ctx, config, pipeline)
	if err != nil {
		return nil, err
	}
	defer r.close()
	return r.history(ctx)
}

func (r *record) history(ctx context.Context) (_ []Reign, err error) {
	all := make([]Reign, len(r.register.Versions))
	var next *Reign
	for i, version := range slices.Backward(r.register.Versions) {
		if all[i], err = r.reignOf(ctx, version, next); err != nil {
			return nil, err
		}
		next = &all[i]
	}
	return all, nil
}

func (r *record) reignOf(ctx context.Context, version lineage.Version, next *Reign) (Reign, error) {
	reign := Reign{Version: version.ID, Checkpoint: version.Checkpoint, Time: version.Time, By: version.By, Cause: version.Cause}
	first, err := r.log.At(ctx, version.Checkpoint)
	if err != nil {
		return reign, err
	}
	reign.Returned = slices.ContainsFunc(first.Decisions, func(d cdc.Decision) bool { return d.Kind == cdc.RolledBack })
	if _, kept := r.register.Savepoint(version.Savepoint); kept && !reign.Returned {
		reign.Savepoint = version.Savepoint
	}
	if first.Trial == nil {
		return reign, nil
	}
	last := r.log.Head()
	if next != nil {
		if last, err = r.log.At(ctx, next.Checkpoint-1); err != nil {
			return reign, err
		}
	}
	switch {
	case last.Trial == nil:
		reign.Trial = "passed"
	case next == nil:
		reign.Trial = "running"
	case next.Returned:
		reign.Trial = "rolled back"
	default:
		reign.Trial = "cut short"
	}
	return reign, nil
}

// PipelineSummary is a pipeline as the lake has it.
type PipelineSummary struct {
	Name string `json:"name"`
	// Running says that a node runs it.
	Running bool `json:"running"`
	Paused  bool `json:"paused,omitempty"`
	Removed bool `json:"removed,omitempty"`
	// Version is empty if it has never run.
	Version string `json:"version,omitempty"`
	// InFile is the version that an apply would switch to, and empty if the file has no such pipeline.
	InFile     string `json:"file_version"`
	Checkpoint uint64 `json:"checkpoint"`
	// Tables leaves out Weir's own.
	Tables int            `json:"tables"`
	Trial  *lineage.Trial `json:"trial,omitempty"`
	// DeadLetters counts those that are published.
	DeadLetters int64 `json:"dead_letters"`
}

// ListPipelines returns the file's, in its order, and then the lake's others. It only reads the lake, and needs none.
func ListPipelines(ctx context.Context, config *Config) ([]PipelineSummary, error) {
	var names []string
	for _, pipeline := range config.Pipelines {
		names = append(names, pipeline.Name)
	}
	warehouse, err := lake.OpenExisting(ctx, config.Lake)
	if errors.Is(err, lake.ErrNoLake) {
		return config.summarize(ctx, nil, names)
	} else if err != nil {
		return nil, err
	}
	defer warehouse.Close()
	others, err := pipelinesIn(ctx, warehouse)
	if err != nil {
		return nil, err
	}
	return config.summarize(ctx, warehouse, append(names, slices.DeleteFunc(others, func(name string) bool { return slices.Contains(names, name) })...))
}

// summarize leaves out a pipeline that is removed, unless the file still has it. There may be no lake yet.
func (c *Config) summarize(ctx context.Context, warehouse *lake.Lake, names []string) ([]PipelineSummary, error) {
	all := []PipelineSummary{}
	for _, name := range names {
		summary := PipelineSummary{Name: name}
		own, inFile := c.own(name)
		if inFile {
			summary.InFile = versionOf(own.spec)
		}
		if warehouse != nil {
			if err := summary.read(ctx, warehouse); err != nil {
				return nil, inPipeline(name, err)
			}
		}
		if inFile || !summary.Removed {
			all = append(all, summary)
		}
	}
	return all, nil
}

func (s *PipelineSummary) read(ctx context.Context, warehouse *lake.Lake) error {
	log, err := lineage.Open(ctx, warehouse, s.Name)
	if err != nil || log.Head().Number == 0 {
		return err
	}
	status, err := worker.Observe(ctx, warehouse, s.Name)
	if err != nil {
		return err
	}
	s.Running, s.Version, s.Checkpoint, s.Trial = status.State == worker.Running, log.Head().Version, log.Head().Number, log.Head().Trial
	for _, table := range status.Tables {
		if table.Name.Namespace != lineage.Namespace {
			s.Tables++
		}
	}
	s.DeadLetters, s.Paused, s.Removed = status.OpenDeadLetters, log.Head().Pause != nil, isRemoved(log.Head())
	return nil
}

// firstSince returns the first checkpoint that was committed at or after a time, or the one that is to follow the head.
func firstSince(ctx context.Context, log *lineage.Log, since time.Time) (uint64, error) {
	low, high := uint64(1), log.Head().Number+1
	for low < high {
		middle, err := log.At(ctx, low+(high-low)/2)
		switch {
		case err != nil:
			return 0, err
		case middle.Time.Before(since):
			low = middle.Number + 1
		default:
			high = middle.Number
		}
	}
	return low, nil
}
