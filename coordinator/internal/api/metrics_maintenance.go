package api

import (
	"go.opentelemetry.io/otel/attribute"

	"github.com/weir/weir/coordinator/internal/worker"
)

func readMaintenance(s worker.Status, report report) {
	done := s.Maintenance
	report(done.Compactions, attribute.String("event", "compaction"))
	report(done.ExpiredSnapshots, attribute.String("event", "expired_snapshot"))
	report(done.RemovedFiles, attribute.String("event", "removed_file"))
	report(done.Orphans, attribute.String("event", "orphan"))
	report(done.Failures, attribute.String("event", "failure"))
}

func readMaintainedBytes(s worker.Status, report report) {
	report(s.Maintenance.RewrittenBytes, attribute.String("operation", "rewrite"))
	report(s.Maintenance.RemovedBytes, attribute.String("operation", "remove"))
}
