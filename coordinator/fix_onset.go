package coordinator

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/weir/weir/contracts"
	"github.com/weir/weir/coordinator/internal/onset"
	"github.com/weir/weir/lake"
)

// scanSound gives the sound rows that meet a filter to a function, until that has had enough.
func (h *heldRows) scanSound(ctx context.Context, filter string, enough func(onset.Rows) bool) error {
	if h.snapshot == 0 {
		return nil
	}
	scan, err := h.lake.Scan(ctx, h.table, lake.ScanOptions{Snapshot: h.snapshot, Filter: filter, WeirColumns: true})
	if err != nil {
		return err
	}
	for batch, err := range scan.Batches {
		if err != nil {
			return err
		}
		rows := onset.Rows{}
		for i, column := range batch.Columns() {
			rows[batch.ColumnName(i)] = column
		}
		if enough(rows) {
			break
		}
	}
	return nil
}

// newFinder returns nil if there is nothing to compare with.
func (h *heldRows) newFinder(ctx context.Context, faults []onset.Fault) (*onset.Finder, error) {
	finder, learned := onset.New(h.input.Made, faults), 0
	if err := h.scanSound(ctx, "", func(rows onset.Rows) bool {
		learned = finder.Learn(rows)
		return learned >= onset.SoundRows
	}); err != nil || learned < onset.FewestSound {
		return nil, err
	}
	return finder, nil
}

func resized(f contracts.Finding) bool {
	return f.Kind == "scale" && f.Severity == contracts.Critical && len(f.Columns) > 0
}

// gauge gives a fix to the findings of another size that have none, as when they were made of sound and faulty rows together.
func (h *heldRows) gauge(ctx context.Context, findings []contracts.Finding) error {
	var faults []onset.Fault
	for _, finding := range findings {
		if resized(finding) {
			faults = append(faults, onset.Fault{Column: finding.Columns[0]})
		}
	}
	for i, finding := range findings {
		if finding.Fix != nil || !resized(finding) {
			continue
		}
		finder, err := h.newFinder(ctx, faults)
		if finder == nil {
			return err
		}
		gauge := finder.Gauge(finding.Columns[0])
		for batch, err := range h.batches(ctx, h.waiting) {
			if err != nil {
				return err
			} else if !gauge.Add(onset.RowsOf(batch.rows.Schema, batch.rows.After)) {
				break
			}
		}
		if factor := gauge.PowerOfTen(); factor != 0 {
			text := fmt.Sprintf("divide %s by %.0f", finding.Columns[0], factor)
			if factor < 1 {
				text = fmt.Sprintf("multiply %s by %.0f", finding.Columns[0], 1/factor)
			}
			findings[i].Fix = &contracts.Fix{Divide: strconv.FormatFloat(factor, 'f', -1, 64), Text: text}
		}
	}
	return nil
}

// findOnset returns nil if there is nothing to compare with, or no change has the faults.
func (h *heldRows) findOnset(ctx context.Context, faults []onset.Fault) (*onset.Result, error) {
	finder, err := h.newFinder(ctx, faults)
	if finder == nil {
		return nil, err
	}
	for batch, err := range h.batches(ctx, slices.Concat(h.published, h.waiting)) {
		if err != nil {
			return nil, err
		}
		if !finder.Add(batch.checkpoint, batch.checkpoint < h.Checkpoint, batch.rows, batch.events) {
			break
		}
	}
	if found, faulty := finder.Result(); faulty {
		return &found, nil
	}
	return nil, nil
}
