package main

import (
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator"
)

// reading is the status of a process that has itself read rows of the tables' counts.
func reading(rows int64, reads ...cdc.ReadProgress) coordinator.Status {
	pipeline := coordinator.PipelineStatus{State: "running"}
	pipeline.Totals.SnapshotRows = rows
	for _, read := range reads {
		pipeline.Tables = append(pipeline.Tables, coordinator.TableStatus{Name: cdc.TableName{Namespace: "shop", Name: "a\nb"}, Read: &read})
	}
	return coordinator.Status{Pipelines: []coordinator.PipelineStatus{pipeline}}
}

func TestTheProgressLine(t *testing.T) {
	of := func(rows, estimated int64) cdc.ReadProgress {
		return cdc.ReadProgress{Rows: rows, EstimatedRows: estimated}
	}
	var meter readMeter
	now := time.Now()
	for _, step := range []struct {
		status coordinator.Status
		want   string
	}{
		{reading(0), ""},
		{reading(0, of(50_000, 200_000)), `reading shop.a\nb: 50,000 of ~200,000 rows (25%)`},
		{reading(2000, of(52_000, 200_000)), `reading shop.a\nb: 52,000 of ~200,000 rows (26%), 1,000/s, 2m28s left`},
		{reading(2000, of(52_000, 200_000)), `reading shop.a\nb: 52,000 of ~200,000 rows (26%), 1,000/s, 2m28s left`},
		{reading(4000, of(1000, 0), of(3000, 7_203_000)), "reading 2 tables: 4,000 of ~7,204,000 rows (0%), 1,000/s, 2h00m left"},
		{reading(10_000, of(10_000, 9000)), `reading shop.a\nb: 10,000 rows, 2,000/s`},
		{reading(10_000), ""},
		{reading(10_010, of(10, 40)), `reading shop.a\nb: 10 of ~40 rows (25%), 10/s, 3s left`},
	} {
		now = now.Add(time.Second)
		require.Equal(t, step.want, meter.line(step.status, now))
	}
}

func TestLogsScrollAboveTheProgressLine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		screen := &screen{out: &out}
		logger := slog.New(newReadableHandler(screen))
		logger.Info("started")
		stop := showProgress(screen, func() coordinator.Status { return reading(0, cdc.ReadProgress{Rows: 7}) })
		time.Sleep(3 * progressInterval / 2)
		logger.With("pipeline", "shop").WithGroup("source").Warn("a\x1bb", "problem", "two\nlines", "level", 3)
		stop()

		began, bottom := time.Now().Format(time.DateTime), wrapOff+`reading shop.a\nb: 7 rows`+wrapOn
		require.Equal(t, began+" INFO  started\n"+bottom+
			eraseLine+began+` WARN  a\x1bb  pipeline=shop source.problem="two\nlines" source.level=3`+"\n"+bottom+eraseLine, out.String())
	})
}
