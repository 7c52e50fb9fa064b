package api

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/metric/noop"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator/internal/verify"
	"github.com/weir/weir/coordinator/internal/worker"
	"github.com/weir/weir/lineage"
)

// recorder is a meter that collects once, as its callback is registered.
type recorder struct {
	noop.Meter
	noop.Observer
	values map[string]int64
}

type namedCounter struct {
	noop.Int64ObservableCounter
	name string
}

type namedGauge struct {
	noop.Int64ObservableGauge
	name string
}

func (recorder) Int64ObservableCounter(name string, _ ...metric.Int64ObservableCounterOption) (metric.Int64ObservableCounter, error) {
	return namedCounter{name: name}, nil
}

func (recorder) Int64ObservableGauge(name string, _ ...metric.Int64ObservableGaugeOption) (metric.Int64ObservableGauge, error) {
	return namedGauge{name: name}, nil
}

func (r recorder) RegisterCallback(collect metric.Callback, _ ...metric.Observable) (metric.Registration, error) {
	return noop.Registration{}, collect(context.Background(), r)
}

func (r recorder) ObserveInt64(instrument metric.Int64Observable, value int64, options ...metric.ObserveOption) {
	labels := metric.NewObserveConfig(options).Attributes()
	switch series := labels.Encoded(attribute.DefaultEncoder()); instrument := instrument.(type) {
	case namedCounter:
		r.values["counter "+instrument.name+" "+series] = value
	case namedGauge:
		r.values["gauge "+instrument.name+" "+series] = value
	}
}

func TestMetrics(t *testing.T) {
	pipeline := worker.Status{
		Name: "p", State: worker.Retrying, CommittedAt: time.Unix(99, 0), OnTrial: true,
		Incidents: []lineage.Incident{{Severity: lineage.Critical}}, OpenDeadLetters: 3, UndeliveredAlerts: 2,
		Totals: worker.Totals{Inserts: 1, Updates: 2, Deletes: 3, SnapshotRows: 4, Checkpoints: 5, StagedBytes: 6, Retries: 7, DeadLetters: 9},
		Tables: []worker.TableStatus{
			{Condition: "live", Verified: &verify.Summary{Outcome: verify.Different}},
			{Condition: "stale", Read: &cdc.ReadProgress{Rows: 10, EstimatedRows: 30}},
			{Condition: "stale", Read: &cdc.ReadProgress{Rows: 10, EstimatedRows: 5}},
		},
	}
	done := &pipeline.Maintenance
	done.Compactions, done.ExpiredSnapshots, done.RemovedFiles, done.Orphans, done.Failures, done.RewrittenBytes, done.RemovedBytes = 1, 2, 3, 4, 5, 6, 7
	done.Failing = make([]worker.MaintenanceFailure, 8)
	meter := recorder{values: map[string]int64{}}
	_, err := RegisterMetrics(meter, func() Status { return Status{Pipelines: []worker.Status{pipeline}} })
	require.NoError(t, err)
	require.Equal(t, map[string]int64{
		"counter weir.maintenance event=compaction,pipeline=p":       1,
		"counter weir.maintenance event=expired_snapshot,pipeline=p": 2,
		"counter weir.maintenance event=removed_file,pipeline=p":     3,
		"counter weir.maintenance event=orphan,pipeline=p":           4,
		"counter weir.maintenance event=failure,pipeline=p":          5,
		"counter weir.maintenance.data operation=rewrite,pipeline=p": 6,
		"counter weir.maintenance.data operation=remove,pipeline=p":  7,
		"gauge weir.maintenance.failing pipeline=p":                  8,

		"gauge weir.incidents pipeline=p,severity=warning":  0,
		"gauge weir.incidents pipeline=p,severity=critical": 1,
		"gauge weir.open_dead_letters pipeline=p":           3,
		"gauge weir.undelivered_alerts pipeline=p":          2,

		"gauge weir.pipeline.state pipeline=p,state=starting": 0,
		"gauge weir.pipeline.state pipeline=p,state=standby":  0,
		"gauge weir.pipeline.state pipeline=p,state=running":  0,
		"gauge weir.pipeline.state pipeline=p,state=retrying": 1,
		"gauge weir.pipeline.state pipeline=p,state=paused":   0,
		"gauge weir.pipeline.state pipeline=p,state=failed":   0,
		"gauge weir.pipeline.state pipeline=p,state=stopped":  0,
		"gauge weir.tables condition=live,pipeline=p":         1,
		"gauge weir.tables condition=stale,pipeline=p":        2,
		"gauge weir.tables condition=held,pipeline=p":         0,
		"gauge weir.tables condition=paused,pipeline=p":       0,
		"gauge weir.unread_rows pipeline=p":                   20,
		"gauge weir.checkpoint.timestamp pipeline=p":          99,
		"counter weir.rows operation=insert,pipeline=p":       1,
		"counter weir.rows operation=update,pipeline=p":       2,
		"counter weir.rows operation=delete,pipeline=p":       3,
		"counter weir.rows operation=snapshot,pipeline=p":     4,
		"counter weir.checkpoints pipeline=p":                 5,
		"counter weir.staged pipeline=p":                      6,
		"counter weir.dead_letters pipeline=p":                9,
		"gauge weir.pipeline.on_trial pipeline=p":             1,
		"counter weir.retries pipeline=p":                     7,

		"gauge weir.verified_tables outcome=equal,pipeline=p":        0,
		"gauge weir.verified_tables outcome=different,pipeline=p":    1,
		"gauge weir.verified_tables outcome=inconclusive,pipeline=p": 0,
	}, meter.values)
}
