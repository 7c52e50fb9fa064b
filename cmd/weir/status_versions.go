package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/weir/weir/coordinator"
	"github.com/weir/weir/lineage"
)

// fullStatus adds to each pipeline what only the lake knows.
type fullStatus struct {
	coordinator.Status
	Pipelines []fullPipeline `json:"pipelines"`
}

type fullPipeline struct {
	coordinator.PipelineStatus
	Trial       *lineage.Trial `json:"trial,omitempty"`
	DeadLetters int64          `json:"dead_letters"`
}

func isOwnTable(table coordinator.TableStatus) bool { return table.Name.Namespace == lineage.Namespace }

// completeStatus opens the lake only if there is something to find. A node's answer stands even if that fails.
func (a *app) completeStatus(ctx context.Context, access pipelineAccess, status coordinator.Status) fullStatus {
	var summaries []coordinator.PipelineSummary
	if slices.ContainsFunc(status.Pipelines, func(p coordinator.PipelineStatus) bool { return p.OnTrial || slices.ContainsFunc(p.Tables, isOwnTable) }) {
		var err error
		if summaries, err = access.ListPipelines(ctx); err != nil {
			fmt.Fprintln(a.stderr, printable("weir: trials and dead letters cannot be counted: "+err.Error()))
		}
	}
	full := fullStatus{status, make([]fullPipeline, len(status.Pipelines))}
	for i, pipeline := range status.Pipelines {
		full.Pipelines[i].PipelineStatus = pipeline
		if j := slices.IndexFunc(summaries, func(s coordinator.PipelineSummary) bool { return s.Name == pipeline.Name }); j >= 0 && pipeline.Task == 0 {
			full.Pipelines[i].Trial, full.Pipelines[i].DeadLetters = summaries[j].Trial, summaries[j].DeadLetters
		}
	}
	return full
}

// formatVersions returns a section about trials and dead letters, if there are any.
func formatVersions(pipelines []fullPipeline) string {
	var text report
	for _, p := range pipelines {
		if trial := p.Trial; trial != nil {
			text.line("Pipeline %s: version %s is on trial for another %s; %d of %s have failed, and the limit is %s",
				p.Name, p.Version, trialLeft(trial), trial.DeadLetters, counted(trial.Rows, "row"), (*percentage)(&trial.MaxDeadLetters))
		} else if p.OnTrial {
			text.line("Pipeline %s: version %s is on trial", p.Name, p.Version)
		}
		if p.DeadLetters > 0 {
			text.line("Pipeline %s has %s; see `weir dlq list`", p.Name, counted(p.DeadLetters, "dead letter"))
		}
	}
	if text.Len() == 0 {
		return ""
	}
	return "\n" + text.String()
}
