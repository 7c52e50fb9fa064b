package learn

import (
	"fmt"
	"math"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/contracts/internal/sketch"
)

// Outlier is a row with a value that cannot be right.
type Outlier struct {
	Row    int
	Column string
	// Reason does not hold the value.
	Reason string
}

// limit is the magnitude past which a value is impossible, or infinite. The further the largest value
// so far is from the typical one, the longer is the column's tail, and the less can be ruled out.
func (c *column) limit() float64 {
	var typical, distinct []float64
	seen := 0.0
	for i := range c.History {
		if size := c.History[i][sketch.Band+2]; !math.IsNaN(size) {
			typical, distinct = append(typical, size), append(distinct, c.History[i][sketch.Distinct])
			seen += c.History[i][sketch.Present]
		}
	}
	if c.Class != sketch.Measure || seen < 1000 || sketch.Median(distinct) < 8 {
		return math.Inf(1)
	}
	return math.Exp(c.Peak + max(math.Log(20), 2*(c.Peak-sketch.Median(typical))))
}

func (v *view) record() *finding {
	peak := math.Exp(v.now[sketch.PeakSize])
	if !(peak > v.limit()) {
		return nil
	}
	return v.finding("record", false, "has an impossible value").because("it reaches %s, and has never been over %s", digits(peak, 4), digits(math.Exp(v.Peak), 4))
}

// Impossible looks at every row, and returns a column's outliers in order, column by column.
// Where more than a few of a column's values are out, the column has changed, which is for Judge to say.
func (b *Baseline) Impossible(schema *cdc.Schema, rows cdc.Images) (outliers []Outlier) {
	if b.WarmupRows > 0 || rows.Len() == 0 {
		return nil
	}
	for _, c := range b.Columns {
		place := schema.Index(c.ID)
		if place < 0 || c.Class != sketch.Measure {
			continue
		}
		values, limit := rows.Columns[place], c.limit()
		if sketch.Peak(values) <= limit {
			continue
		}
		name, read, before := schema.Columns[place].Name, sketch.Numbers(values), len(outliers)
		reason := fmt.Sprintf("%s is over %s in size, and has never been over %s", name, digits(limit, 2), digits(math.Exp(c.Peak), 2))
		for row := range values.Len() {
			if values.IsValid(row) && math.Abs(read(row)) > limit {
				outliers = append(outliers, Outlier{Row: row, Column: name, Reason: reason})
			}
		}
		if len(outliers)-before > max(3, values.Len()/100) {
			outliers = outliers[:before]
		}
	}
	return outliers
}
