package main

import (
	"fmt"
	"strings"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator"
)

// formatFailing gives a line to each of the first few jobs of maintenance that fail.
func formatFailing(pipeline coordinator.PipelineStatus) string {
	const maxLines = 5
	var text strings.Builder
	for i, failure := range pipeline.Maintenance.Failing {
		if i == maxLines {
			fmt.Fprintf(&text, "Pipeline %s: %d more jobs of maintenance fail; --json lists them\n", pipeline.Name, len(pipeline.Maintenance.Failing)-i)
			break
		}
		subject := "Pipeline " + pipeline.Name
		if failure.Table != (cdc.TableName{}) {
			subject = "Table " + failure.Table.String()
		}
		fmt.Fprintln(&text, printable(fmt.Sprintf("%s: %s failed, and will be tried again: %s", subject, failure.Job, failure.Cause)))
	}
	return text.String()
}
