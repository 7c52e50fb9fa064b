package main

import (
	"fmt"
	"strings"

	"github.com/weir/weir/coordinator"
)

// formatOutputs leaves the cause of a stop to its incident.
func formatOutputs(pipeline coordinator.PipelineStatus) string {
	var text strings.Builder
	for _, output := range pipeline.Outputs {
		state := "has come to"
		if output.Cause != "" {
			state = "is stopped, and has come to"
		}
		fmt.Fprintf(&text, "Pipeline %s: output %s %s checkpoint %d\n", pipeline.Name, output.Name, state, output.Sent)
	}
	return text.String()
}
