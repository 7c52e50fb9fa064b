package api

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/weir/weir/coordinator/internal/verify"
	"github.com/weir/weir/coordinator/internal/worker"
	"github.com/weir/weir/lineage"
)

// report takes one value of a pipeline's metric.
type report func(value int64, labels ...attribute.KeyValue)

// instrument is a metric that is read off a pipeline's status. Every label but the pipeline's
// name comes from a fixed list, so that a thousand tables make no more series than one.
type instrument struct {
	name, unit, description string
	counter                 bool
	read                    func(worker.Status, report)
}

func instruments() []instrument {
	return []instrument{
		{name: "weir.pipeline.state", description: "1 for the state that the pipeline is in, 0 for the others", read: readState},
		{name: "weir.tables", description: "Tables in each condition", read: readTables},
		{name: "weir.verified_tables", description: "Tables by the outcome of their last comparison with the source", read: readVerified},
		{name: "weir.rows", description: "Rows ingested", counter: true, read: readRows},
		{name: "weir.unread_rows", description: "Estimate of the rows left in the tables that are being read", read: readUnreadRows},
		{
			name: "weir.dead_letters", description: "Records that could not be made rows", counter: true,
			read: func(s worker.Status, report report) { report(s.Totals.DeadLetters) },
		},
		{
			name: "weir.open_dead_letters", description: "Dead letters that are neither replayed nor discarded",
			read: func(s worker.Status, report report) { report(s.OpenDeadLetters) },
		},
		{name: "weir.incidents", description: "Open incidents of each severity", read: readIncidents},
		{
			name: "weir.undelivered_alerts", description: "Messages that endpoints have failed to take",
			read: func(s worker.Status, report report) { report(int64(s.UndeliveredAlerts)) },
		},
		{
			name: "weir.pipeline.on_trial", description: "1 while a new version may be rolled back unasked",
			read: func(s worker.Status, report report) {
				var is int64
				if s.OnTrial {
					is = 1
				}
				report(is)
			},
		},
		{
			name: "weir.checkpoints", description: "Checkpoints committed", counter: true,
			read: func(s worker.Status, report report) { report(s.Totals.Checkpoints) },
		},
		{
			name: "weir.staged", unit: "By", description: "Bytes written to the warehouse for checkpoints", counter: true,
			read: func(s worker.Status, report report) { report(s.Totals.StagedBytes) },
		},
		{
			name: "weir.retries", description: "Failures of the source or the lake that were tried again", counter: true,
			read: func(s worker.Status, report report) { report(s.Totals.Retries) },
		},
		{name: "weir.maintenance", description: "Compactions, expired snapshots, removed files, orphans and failures", counter: true, read: readMaintenance},
		{name: "weir.maintenance.data", unit: "By", description: "Bytes that maintenance has rewritten and removed", counter: true, read: readMaintainedBytes},
		{
			name: "weir.maintenance.failing", description: "Jobs of maintenance whose last run failed",
			read: func(s worker.Status, report report) { report(int64(len(s.Maintenance.Failing))) },
		},
		{
			name: "weir.checkpoint.timestamp", unit: "s", description: "When the last checkpoint was committed",
			read: func(s worker.Status, report report) { readTime(s.CommittedAt, report) },
		},
		{
			name: "weir.source.timestamp", unit: "s", description: "When the source committed the last transaction ingested",
			read: func(s worker.Status, report report) { readTime(s.SourceTime, report) },
		},
	}
}

// RegisterMetrics has a meter ask for the status whenever metrics are collected.
func RegisterMetrics(meter metric.Meter, status func() Status) (metric.Registration, error) {
	all := instruments()
	gauges, observables := make([]metric.Int64Observable, len(all)), make([]metric.Observable, len(all))
	for i, in := range all {
		var err error
		if unit, description := metric.WithUnit(in.unit), metric.WithDescription(in.description); in.counter {
			gauges[i], err = meter.Int64ObservableCounter(in.name, unit, description)
		} else {
			gauges[i], err = meter.Int64ObservableGauge(in.name, unit, description)
		}
		if err != nil {
			return nil, err
		}
		observables[i] = gauges[i]
	}
	return meter.RegisterCallback(func(_ context.Context, observer metric.Observer) error {
		for _, pipeline := range status().Pipelines {
			whose := []attribute.KeyValue{attribute.String("pipeline", pipeline.Name)}
			if pipeline.Task > 0 {
				whose = append(whose, attribute.Int("task", pipeline.Task))
			}
			for i, in := range all {
				in.read(pipeline, func(value int64, labels ...attribute.KeyValue) {
					observer.ObserveInt64(gauges[i], value, metric.WithAttributes(append(labels, whose...)...))
				})
			}
		}
		return nil
	}, observables...)
}

func readState(s worker.Status, report report) {
	for _, state := range []worker.State{worker.Starting, worker.Standby, worker.Running, worker.Retrying, worker.Paused, worker.Failed, worker.Stopped} {
		var is int64
		if s.State == state {
			is = 1
		}
		report(is, attribute.String("state", string(state)))
	}
}

func readTables(s worker.Status, report report) {
	counts := map[string]int64{}
	for _, table := range s.Tables {
		counts[table.Condition]++
	}
	for _, condition := range []string{"live", "stale", "held", "paused"} {
		report(counts[condition], attribute.String("condition", condition))
	}
}

func readIncidents(s worker.Status, report report) {
	counts := map[lineage.Severity]int64{}
	for _, incident := range s.Incidents {
		counts[incident.Severity]++
	}
	for _, severity := range []lineage.Severity{lineage.Warning, lineage.Critical} {
		report(counts[severity], attribute.String("severity", string(severity)))
	}
}

func readVerified(s worker.Status, report report) {
	counts := map[string]int64{}
	for _, table := range s.Tables {
		if table.Verified != nil {
			counts[table.Verified.Outcome]++
		}
	}
	for _, outcome := range []string{verify.Equal, verify.Different, verify.Inconclusive} {
		report(counts[outcome], attribute.String("outcome", outcome))
	}
}

func readRows(s worker.Status, report report) {
	report(s.Totals.Inserts, attribute.String("operation", "insert"))
	report(s.Totals.Updates, attribute.String("operation", "update"))
	report(s.Totals.Deletes, attribute.String("operation", "delete"))
	report(s.Totals.SnapshotRows, attribute.String("operation", "snapshot"))
}

func readUnreadRows(s worker.Status, report report) {
	var rows int64
	for _, table := range s.Tables {
		if table.Read != nil {
			rows += max(0, table.Read.EstimatedRows-table.Read.Rows)
		}
	}
	report(rows)
}

func readTime(t time.Time, report report) {
	if !t.IsZero() {
		report(t.Unix())
	}
}
