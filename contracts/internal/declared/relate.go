package declared

import (
	"context"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weir/weir/cdc"
)

// Lookup reads the tables that unique and reference rules are about.
type Lookup interface {
	// Find visits, once each and in any order, the rows of a table that match a query. It may visit other rows of
	// the table too. A visit has the query's Columns and then its Also, in the types of the table's schema.
	//
	// The contract's own table is read as it is after every earlier batch, published or not, and without the
	// rows that were quarantined. Another is read as it is at the end of the batch's last transaction, or later.
	Find(ctx context.Context, query Query, visit func(columns []arrow.Array)) error
}

// Query asks for the rows that hold in Columns what some row of Values holds.
type Query struct {
	Table cdc.TableName
	// Columns and Also are ids. One may be in both.
	Columns, Also []int
	// Values has an array for each of Columns, perhaps of a narrower or a wider type.
	// Rows may repeat, and one with a null matches nothing.
	Values []arrow.Array
}

// upserts reports whether an after image replaces the row of its key.
func upserts(s *cdc.Schema) bool { return len(s.Key) > 0 && !s.Grouped && !s.AppendOnly }

// identity returns the places of the columns by which a change finds its rows.
func identity(s *cdc.Schema) (places []int) {
	for place, column := range s.Columns {
		if !s.AppendOnly && (len(s.Key) == 0 || slices.Contains(s.Key, column.ID)) {
			places = append(places, place)
		}
	}
	return places
}

// relate judges the rules that take other rows. It goes through the changes in order, so that the
// verdict on a row does not depend on where its batch begins or ends.
func (c *Contract) relate(ctx context.Context, batch *cdc.Batch, lookup Lookup, found *findings) error {
	var own []*index
	var changes *changes
	for i := range c.rules {
		rule := &c.rules[i]
		if rule.target == nil {
			continue
		}
		if lookup == nil {
			return fmt.Errorf("rule %d of %s needs a lookup", i+1, c.table)
		}
		x := newIndex(i, pick(batch.After.Columns, rule.places))
		if rule.target.table != c.table {
			if err := x.load(ctx, lookup, rule.target, nil); err != nil {
				return err
			}
			for row, value := range x.sought {
				if value != none && x.holders[value] == 0 {
					found.add(i, int32(row))
				}
			}
			continue
		}
		if changes == nil {
			changes = changesOf(batch)
		}
		if err := x.load(ctx, lookup, rule.target, changes); err != nil {
			return err
		}
		if x.brought = x.sought; rule.Reference != nil {
			x.brought = x.number(pick(batch.After.Columns, rule.target.places), false)
		}
		own = append(own, x)
	}
	if own != nil {
		c.replay(batch, changes, own, found)
	}
	return nil
}

func (c *Contract) replay(batch *cdc.Batch, changes *changes, indexes []*index, found *findings) {
	next := 0
	for row, who := range changes.after {
		for ; next < len(changes.before) && int(batch.Retractions[next].At) <= row; next++ {
			for _, x := range indexes {
				x.remove(changes.before[next], len(c.schema.Key) > 0)
			}
		}
		for _, x := range indexes {
			if upserts(c.schema) {
				x.remove(who, true)
			}
			value := x.sought[row]
			if value == none {
				continue
			}
			held := x.holders[value] > 0
			if refers := c.rules[x.rule].Reference != nil; refers && !held && x.brought[row] != value || !refers && held {
				found.add(x.rule, int32(row))
			}
		}
		if !found.quarantined[row] {
			for _, x := range indexes {
				x.add(who, x.brought[row])
			}
		}
	}
}
