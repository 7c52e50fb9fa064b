package heal

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/contracts"
)

// Split sets Old and New where no drift tells them apart, as when an optional field is renamed. It takes rows in their order.
// New are those with a field that the first ones lack, and that never comes beside one of theirs. It returns the first of them, or -1.
func (c *Case) Split(rows *cdc.Batch) (first int, err error) {
	all, first := c.filled(rows), -1
	var gone leaves
	for _, fresh := range all {
		from := firstValid(fresh.values)
		if from < contracts.FewestRows {
			continue
		}
		rivals := slices.DeleteFunc(slices.Clone(all), func(old leaf) bool { return !displaces(fresh.values, from, old.values) })
		if len(rivals) > 0 {
			if gone = append(gone, rivals...); first < 0 || from < first {
				first = from
			}
		}
	}
	if first < 0 {
		return -1, nil
	}
	end := rows.After.Len()
	for _, l := range gone {
		if recent := array.NewSlice(l.values, int64(end-1-(end-1-first)/4), int64(end)); recent.NullN() < recent.Len() {
			c.lingering = append(c.lingering, l.Name)
		}
	}
	if c.Old, err = where(rows, func(row int) bool { return row < first }); err != nil {
		return -1, err
	}
	if c.New, err = where(rows, func(row int) bool { return row >= first && !gone.anyAt(row) }); err != nil || c.New == nil {
		return -1, err
	}
	return first, nil
}

func (all leaves) anyAt(row int) bool {
	return slices.ContainsFunc(all, func(l leaf) bool { return l.values.IsValid(row) })
}

func firstValid(values arrow.Array) (row int) {
	for row < values.Len() && values.IsNull(row) {
		row++
	}
	return row
}

// fewestMeetings is how often two fields would have come together by chance, for it to count that they never did.
const fewestMeetings = 5

// displaces reports whether a column that begins at a row never has a value beside an older one.
func displaces(fresh arrow.Array, from int, old arrow.Array) bool {
	before, filled := 0, fresh.Len()-fresh.NullN()
	for row := range old.Len() {
		if old.IsValid(row) && row < from {
			before++
		} else if old.IsValid(row) && fresh.IsValid(row) {
			return false
		}
	}
	return before*filled >= fewestMeetings*from
}
