package declared

import (
	"fmt"
	"slices"

	"github.com/weir/weir/cdc"
)

// upserts reports whether an after image replaces the row of its key.
func upserts(s *cdc.Schema) bool { return len(s.Key) > 0 && !s.Grouped && !s.AppendOnly }

// Projections returns what an index has to keep for [Contract.Check].
func (c *Contract) Projections() (all []Projection) {
	for i := range c.rules {
		if target := c.rules[i].target; target != nil && !slices.ContainsFunc(all, target.is) {
			all = append(all, target.Projection)
		}
	}
	return all
}

// ForWholeTable returns the contract for rows that come in no order. It looks up a reference to
// its own table as if that were another, so the index has to have all its rows beforehand.
func (c *Contract) ForWholeTable() *Contract {
	whole := *c
	whole.rules = slices.Clone(c.rules)
	for i, rule := range c.rules {
		if rule.target != nil && rule.target.Use == ForItself {
			whole.rules[i].target = &target{Projection: Projection{c.table, rule.target.Columns, ForOthers}}
		}
	}
	return &whole
}

// relate judges the rules that take other rows. It goes through the changes in order, so that the
// verdict on a row does not depend on where its batch begins or ends.
func (c *Contract) relate(batch *cdc.Batch, index *Index, found *findings) error {
	var own []*census
	var changes *changes
	for i := range c.rules {
		rule := &c.rules[i]
		if rule.target == nil {
			continue
		}
		if index == nil {
			return fmt.Errorf("rule %d of %s needs an index", i+1, c.table)
		}
		x := newCensus(i, valuesAt(c.schema, batch.After, rule.places))
		if rule.target.Use == ForOthers {
			if err := x.load(index, rule.target.Projection, nil); err != nil {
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
		if err := x.load(index, rule.target.Projection, changes.rows); err != nil {
			return err
		}
		if x.brought = x.sought; rule.Reference != nil {
			x.brought = x.values.all(valuesAt(c.schema, batch.After, rule.target.places), false)
		}
		own = append(own, x)
	}
	if own != nil {
		c.replay(batch, changes, own, found)
	}
	return nil
}

func (c *Contract) replay(batch *cdc.Batch, changes *changes, indexes []*census, found *findings) {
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
				x.add(who, x.brought[row], 1)
			}
		}
	}
}
