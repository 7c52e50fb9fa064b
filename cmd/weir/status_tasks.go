package main

import (
	"fmt"
	"strings"

	"github.com/weir/weir/coordinator"
)

// taskName is the pipeline's for its first task, which stands for all in what concerns tables.
func taskName(p coordinator.PipelineStatus) string {
	if p.Task == 0 {
		return p.Name
	}
	return fmt.Sprintf("%s (task %d)", p.Name, p.Task)
}

// formatTasks says who has the partitions that a split pipeline's position leaves out.
func formatTasks(p coordinator.PipelineStatus) string {
	var text report
	var shares []string
	for _, task := range p.OtherTasks {
		shares = append(shares, fmt.Sprintf("task %d holds %s", task.Task, counted(int64(task.Partitions), "partition")))
		if task.Problem != "" {
			text.line("Pipeline %s, task %d: %s", p.Name, task.Task, task.Problem)
		}
	}
	if len(shares) > 0 {
		text.line("Pipeline %s is split: %s, and task 0 the rest", p.Name, strings.Join(shares, ", "))
	}
	return text.String()
}
