package declared

import (
	"fmt"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weir/weir/cdc"
)

// Newest holds the latest time in a table by column id, and the source's latest commit under 0.
// These are row values: they may be stored with a table's state, but not in the log.
type Newest map[int]time.Time

// Observe advances newest by a batch, less the rows that its verdict quarantines. A time that is further ahead of now
// than a rule's limit is passed over, or one row from the year 9999 would keep the table fresh for good.
func (c *Contract) Observe(newest Newest, batch *cdc.Batch, verdict Verdict, now time.Time) {
	for i := range c.rules {
		rule := &c.rules[i]
		if rule.Freshness == nil || batch.After.Len() == 0 {
			continue
		}
		id, horizon, out := c.clockOf(rule), now.Add(rule.Freshness.Within), verdict.Quarantined
		latest, known := newest[id]
		eachTime(rule, batch.After, func(row int, start time.Time, lasts time.Duration) {
			for len(out) > 0 && int(out[0]) < row {
				out = out[1:]
			}
			if (len(out) == 0 || int(out[0]) != row) && !start.After(horizon) && (!known || start.Add(lasts).After(latest)) {
				latest, known = start.Add(lasts), true
			}
		})
		if known {
			newest[id] = latest.UTC()
		}
	}
}

// Stale returns the freshness rules that are broken. A table that has shown no time yet is as old as since.
func (c *Contract) Stale(newest Newest, since, now time.Time) (violations []Violation) {
	for i := range c.rules {
		rule := &c.rules[i]
		if rule.Freshness == nil {
			continue
		}
		latest, known := newest[c.clockOf(rule)]
		if !known {
			latest = since
		}
		if within := rule.Freshness.Within; now.Sub(latest) > within {
			subject := "the newest row"
			if len(rule.columns) > 0 {
				subject = "the newest " + rule.columns[0]
			}
			violations = append(violations, c.violation(i, nil, fmt.Sprintf("%s is more than %s old", subject, within)))
		}
	}
	return violations
}

func (c *Contract) clockOf(rule *bound) int {
	if len(rule.places) == 0 {
		return 0
	}
	return c.schema.Columns[rule.places[0]].ID
}

func eachTime(rule *bound, images cdc.Images, visit func(row int, start time.Time, lasts time.Duration)) {
	if len(rule.places) == 0 {
		row := 0
		for _, origin := range images.Origins {
			for end := row + origin.Rows; row < end; row++ {
				if origin.UnixMicros != 0 {
					visit(row, time.UnixMicro(origin.UnixMicros), 0)
				}
			}
		}
		return
	}
	in := images.Columns[rule.places[0]]
	for row := range in.Len() {
		if in.IsNull(row) {
			continue
		}
		switch in := in.(type) {
		case *array.Date32:
			visit(row, in.Value(row).ToTime(), 24*time.Hour)
		case *array.Timestamp:
			visit(row, time.UnixMicro(int64(in.Value(row))), 0)
		}
	}
}
