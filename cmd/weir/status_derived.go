package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator"
)

// formatDerived says how far each derived table has come, and what it waits for.
func formatDerived(p coordinator.PipelineStatus) string {
	var text report
	for _, table := range slices.SortedFunc(maps.Keys(p.Derived), cdc.TableName.Compare) {
		progress := p.Derived[table]
		var parts []string
		if !progress.Watermark.IsZero() {
			parts = append(parts, "the watermark is at "+progress.Watermark.UTC().Format(time.RFC3339))
		}
		if progress.HeldBy != "" {
			parts = append(parts, "it waits for "+progress.HeldBy)
		}
		if progress.Open+progress.Buffered > 0 {
			parts = append(parts, fmt.Sprintf("it holds %s and %s", counted(progress.Open, "open window"), counted(progress.Buffered, "row")))
		}
		if progress.Paused != "" && progress.Parked == 0 {
			parts = append(parts, "it is paused: "+progress.Paused)
		} else if progress.Paused != "" {
			parts = append(parts, fmt.Sprintf("it has parked %s: %s", counted(progress.Parked, "event"), progress.Paused))
		}
		if len(parts) > 0 {
			text.line("Table %s is derived: %s", table, strings.Join(parts, "; "))
		}
	}
	return text.String()
}
