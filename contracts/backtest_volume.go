package contracts

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/contracts/internal/sketch"
)

// maxIntervals bounds a replay, which one stray time could make endless.
const maxIntervals = 200_000

func (r *BacktestReport) replayVolume(ctx context.Context, batch *cdc.Batch, options BacktestOptions) error {
	rhythm, err := NewRhythm(options.Interval)
	if err != nil {
		return err
	}
	byNumber, err := countByInterval(batch, options)
	if err != nil {
		return err
	}
	numbers := slices.Sorted(maps.Keys(byNumber))
	if len(numbers) > 0 && numbers[len(numbers)-1]-numbers[0] > maxIntervals {
		return &cdc.Problem{
			Cause:  fmt.Sprintf("the times of %s span more than %d intervals", options.TimeColumn, maxIntervals),
			Remedy: "choose a longer interval, or remove stray times", Permanent: true,
		}
	}
	latest, row := map[string]int{}, 0
	// The last interval is left out, since the sample may end in the middle of it.
	for i := 0; i+1 < len(numbers); i++ {
		for number := numbers[i]; number < numbers[i+1] && ctx.Err() == nil; number++ {
			if !rhythm.WarmingUp() {
				r.Intervals++
			}
			in := byNumber[number]
			start := time.Unix(number*int64(options.Interval.Seconds()), 0).UTC()
			for _, f := range rhythm.Learn(Tick{Start: start, Rows: int64(in.events)}) {
				f.Columns = []string{options.TimeColumn}
				r.add(latest, f.Kind, row, row+in.rows, f)
			}
			row += in.rows
		}
	}
	if r.Intervals == 0 {
		r.Notes = append(r.Notes, "volume is judged only for silence: its warm-up takes two weeks, and the sample is shorter")
	}
	return nil
}

type intervalCount struct {
	rows   int
	events float64
}

func countByInterval(batch *cdc.Batch, options BacktestOptions) (map[int64]intervalCount, error) {
	times, err := backtestColumn(batch, options.TimeColumn, "times of day", cdc.Timestamp, cdc.TimestampTZ)
	if err != nil {
		return nil, err
	}
	events := func(int) float64 { return 1 }
	if options.CountColumn != "" {
		counts, err := backtestColumn(batch, options.CountColumn, "numbers", cdc.Int, cdc.Long, cdc.Float, cdc.Double, cdc.Decimal)
		if err != nil {
			return nil, err
		}
		read := sketch.Numbers(counts)
		events = func(row int) float64 {
			if count := read(row); counts.IsValid(row) && count > 0 {
				return min(count, 1e12)
			}
			return 0
		}
	}
	byNumber, days := map[int64]intervalCount{}, sketch.Numbers(times)
	for row := range times.Len() {
		if times.IsValid(row) {
			number := int64(math.Floor(math.Round(days(row)*86_400e3) / float64(options.Interval.Milliseconds())))
			byNumber[number] = intervalCount{byNumber[number].rows + 1, byNumber[number].events + events(row)}
		}
	}
	return byNumber, nil
}

func backtestColumn(batch *cdc.Batch, name, what string, kinds ...cdc.Kind) (arrow.Array, error) {
	var fitting []string
	for i, c := range batch.Schema.Columns {
		if !slices.Contains(kinds, c.Type.Kind) {
			continue
		}
		if c.Name == name {
			return batch.After.Columns[i], nil
		}
		fitting = append(fitting, c.Name)
	}
	problem := &cdc.Problem{Cause: fmt.Sprintf("the sample has no column %q of %s", name, what), Remedy: "give a sample that has one", Permanent: true}
	if len(fitting) > 0 {
		problem.Remedy = fmt.Sprintf("choose among %q", fitting[:min(len(fitting), 10)])
	}
	return nil, problem
}
