package learn

import (
	"fmt"
	"math"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/contracts/internal/sketch"
)

// Screen is the part of a baseline that looks at every row. It never changes.
type Screen struct{ columns []bounds }

// Outlier is a row with a value that cannot be right.
type Outlier struct {
	Row    int
	Column string
	// Reason holds no value.
	Reason string
}

// Screen returns nil during the warm-up.
func (b *Baseline) Screen() *Screen {
	if b.WarmupRows > 0 {
		return nil
	}
	s := &Screen{}
	for _, c := range b.Columns {
		if c.Class == sketch.Measure {
			s.columns = append(s.columns, c.bounds())
		}
	}
	return s
}

// Impossible returns a column's outliers in order, column by column.
// Where more than a few of a column's values are out, the column has changed, which is for a window to say.
func (s *Screen) Impossible(schema *cdc.Schema, rows cdc.Images) (outliers []Outlier) {
	for _, c := range s.columns {
		place := schema.Index(c.id)
		if place < 0 || rows.Len() == 0 || sketch.Peak(rows.Columns[place]) <= c.limit {
			continue
		}
		values, name, before := rows.Columns[place], schema.Columns[place].Name, len(outliers)
		read, reason := sketch.Numbers(values), fmt.Sprintf("%s is over %s times the largest that it has been", name, digits(c.limit/c.high, 2))
		for row := range values.Len() {
			if values.IsValid(row) && math.Abs(read(row)) > c.limit {
				outliers = append(outliers, Outlier{Row: row, Column: name, Reason: reason})
			}
		}
		if len(outliers)-before > max(3, values.Len()/100) {
			outliers = outliers[:before]
		}
	}
	return outliers
}

// Runs returns a critical finding for each column in which a run of rows has another unit, however short it is beside the rest.
// atEnd says that no later row can be waited for.
func (s *Screen) Runs(schema *cdc.Schema, rows cdc.Images, atEnd bool) (findings []Finding) {
	for _, c := range s.columns {
		place := schema.Index(c.id)
		if place < 0 || rows.Len() == 0 {
			continue
		}
		values := rows.Columns[place]
		read, nullable := sketch.Numbers(values), values.NullN() > 0
		first, shift := c.run(values.Len(), func(row int) float64 {
			if nullable && values.IsNull(row) {
				return 0
			}
			return read(row)
		}, atEnd)
		if shift != 0 {
			v := &view{name: schema.Columns[place].Name}
			findings = append(findings, v.ran(shift).done(incident{Windows: 1, Since: timeOf(rows.Origins, first)}))
		}
	}
	return findings
}

func timeOf(origins []cdc.Origin, row int) time.Time {
	for _, origin := range origins {
		if row -= origin.Rows; row < 0 {
			if origin.UnixMicros > 0 {
				return time.UnixMicro(origin.UnixMicros).UTC()
			}
			break
		}
	}
	return time.Time{}
}
