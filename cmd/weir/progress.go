package main

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator"
)

const progressInterval = 500 * time.Millisecond

// showProgress keeps the screen's bottom line up to date until stop is called.
func showProgress(screen *screen, status func() coordinator.Status) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var drawing sync.WaitGroup
	drawing.Go(func() {
		defer screen.setBottom("")
		var meter readMeter
		ticks := time.Tick(progressInterval)
		for {
			select {
			case now := <-ticks:
				screen.setBottom(meter.line(status(), now))
			case <-ctx.Done():
				return
			}
		}
	})
	return func() {
		cancel()
		drawing.Wait()
	}
}

// readMeter turns successive statuses into a line about the tables that are being read.
type readMeter struct {
	// Counts move in steps, so the rate is taken between the first sample and the last step.
	first, last rowsAt
}

type rowsAt struct {
	rows int64
	time time.Time
}

func (m *readMeter) line(status coordinator.Status, now time.Time) string {
	var (
		names     []string
		total     cdc.ReadProgress
		sinceBoot int64
	)
	for _, pipeline := range status.Pipelines {
		sinceBoot += pipeline.Totals.SnapshotRows
		for _, table := range pipeline.Tables {
			if table.Read != nil && pipeline.State == "running" {
				names = append(names, printable(table.Name.String()))
				total.Rows += table.Read.Rows
				total.EstimatedRows += max(table.Read.EstimatedRows, table.Read.Rows)
			}
		}
	}
	if len(names) == 0 || m.first.time.IsZero() {
		m.first, m.last = rowsAt{sinceBoot, now}, rowsAt{sinceBoot, now}
	} else if sinceBoot != m.last.rows {
		m.last = rowsAt{sinceBoot, now}
	}
	if len(names) == 0 {
		return ""
	}

	subject := names[0]
	if len(names) > 1 {
		subject = fmt.Sprintf("%d tables", len(names))
	}
	line := fmt.Sprintf("reading %s: %s", subject, describeRead(total))
	if m.last.rows <= m.first.rows {
		return line
	}
	rate := float64(m.last.rows-m.first.rows) / m.last.time.Sub(m.first.time).Seconds()
	line += fmt.Sprintf(", %s/s", humanize.Comma(int64(rate)))
	if unread := total.EstimatedRows - total.Rows; unread > 0 {
		line += fmt.Sprintf(", %s left", roughDuration(float64(unread)/rate))
	}
	return line
}

// describeRead gives no share once the count has passed the estimate, which is only a guess.
func describeRead(read cdc.ReadProgress) string {
	if read.EstimatedRows <= read.Rows {
		return humanize.Comma(read.Rows) + " rows"
	}
	return fmt.Sprintf("%s of ~%s rows (%d%%)", humanize.Comma(read.Rows), humanize.Comma(read.EstimatedRows), 100*read.Rows/read.EstimatedRows)
}

func roughDuration(seconds float64) string {
	switch whole := int64(seconds + 0.5); {
	case whole < 60:
		return fmt.Sprintf("%ds", max(whole, 1))
	case whole < 3600:
		return fmt.Sprintf("%dm%02ds", whole/60, whole%60)
	default:
		return fmt.Sprintf("%dh%02dm", whole/3600, whole%3600/60)
	}
}
