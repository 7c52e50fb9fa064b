package snapshot

import (
	"maps"
	"slices"
	"strconv"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
)

func summarize(parent *table.Snapshot, change Change, removedFiles []iceberg.DataFile) *table.Summary {
	summary := &table.Summary{Operation: table.OpAppend, Properties: iceberg.Properties{}}
	switch {
	case change.Rewrite:
		summary.Operation = table.OpReplace
	// Iceberg Java's compaction looks for new deletes only in snapshots that are not appends.
	case len(change.Deletes) > 0 || len(change.Removed) > 0 || change.Replace && parent != nil || change.Restore:
		summary.Operation = table.OpOverwrite
	}
	maps.Copy(summary.Properties, change.Summary)
	added, removed := measure(slices.Concat(change.Data, change.Deletes)), measure(removedFiles)
	for name, count := range added {
		summary.Properties["added-"+name] = strconv.FormatInt(count, 10)
	}
	for name, count := range removed {
		verb := "removed-"
		if name == "data-files" || name == "records" {
			verb = "deleted-"
		}
		summary.Properties[verb+name] = strconv.FormatInt(count, 10)
	}
	for _, name := range []string{"data-files", "delete-files", "files-size", "records", "position-deletes", "equality-deletes"} {
		var total int64
		if parent != nil && !change.Replace {
			before, known := totalOf(parent, name)
			if !known {
				continue
			}
			total = before - removed[name]
		}
		summary.Properties["total-"+name] = strconv.FormatInt(total+added[name], 10)
	}
	return summary
}

func totalOf(s *table.Snapshot, name string) (total int64, known bool) {
	if s.Summary == nil {
		return 0, false
	}
	total, err := strconv.ParseInt(s.Summary.Properties["total-"+name], 10, 64)
	return total, err == nil
}

// measure counts files under the names that the specification gives a summary's fields.
func measure(files []iceberg.DataFile) map[string]int64 {
	counts := map[string]int64{}
	for _, file := range files {
		kind, rows, size := "delete-files", "position-deletes", file.FileSizeBytes()
		switch part := file.ContentSizeInBytes(); {
		case file.ContentType() == iceberg.EntryContentData:
			kind, rows = "data-files", "records"
		case file.ContentType() == iceberg.EntryContentEqDeletes:
			rows = "equality-deletes"
			counts["equality-delete-files"]++
		case part != nil:
			size = *part
			counts["dvs"]++
		default:
			counts["position-delete-files"]++
		}
		counts[kind]++
		counts[rows] += file.Count()
		counts["files-size"] += size
	}
	return counts
}
