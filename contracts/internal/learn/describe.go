package learn

import (
	"fmt"
	"math"
	"strings"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/contracts/internal/sketch"
)

// Description is a baseline for people.
type Description struct {
	Columns   []Usual  `json:"columns"`
	Relations []string `json:"relations"`
}

// Usual is what has been learned of one column.
type Usual struct {
	Column string `json:"column"`
	// Windows counts those that it rests on. Under four, the column is not judged.
	Windows int `json:"windows"`
	// Words may hold a typical and an extreme number.
	Words string `json:"usual"`
}

// Describe leaves out the columns that a schema no longer has.
func (b *Baseline) Describe(schema *cdc.Schema) Description {
	d := Description{Columns: []Usual{}, Relations: []string{}}
	for _, c := range b.Columns {
		if place := schema.Index(c.ID); place >= 0 {
			d.Columns = append(d.Columns, Usual{schema.Columns[place].Name, len(c.History), c.words()})
		}
	}
	for _, r := range b.Relations {
		var named []string
		for _, id := range r.Columns {
			if place := schema.Index(id); place >= 0 {
				named = append(named, schema.Columns[place].Name)
			}
		}
		if r.Proven && len(named) == len(r.Columns) {
			d.Relations = append(d.Relations, r.words(named))
		}
	}
	return d
}

func (c *column) words() string {
	missing := c.usualOf(sketch.Missing).level
	if math.IsNaN(missing) {
		return "too little is known yet"
	}
	words := []string{"empty in " + percent(missing)}
	if middle := c.usualOf(sketch.Middle).level; c.Class == sketch.Measure && !math.IsNaN(middle) {
		words = append(words, "median "+digits(middle, 4), "size up to "+digits(math.Exp(c.Peak), 3))
	}
	if distinct := c.usualOf(sketch.Distinct).level; c.Class == sketch.Text && len(c.Shapes) > 0 && !math.IsNaN(distinct) {
		words = append(words, fmt.Sprintf("%.0f values in a window", distinct), fmt.Sprintf("mostly like %q", sketch.Shape(c.Shapes.byWeight()[0].Key)))
	}
	return strings.Join(words, ", ")
}

func (r *relation) words(named []string) string {
	switch r.Kind {
	case sum:
		return named[0] + " = " + strings.Join(named[1:], " + ")
	case product:
		return named[0] + " = " + strings.Join(named[1:], " * ")
	case ratio:
		return named[0] + " is in proportion to " + named[1]
	default:
		return named[0] + " is never below " + named[1]
	}
}
