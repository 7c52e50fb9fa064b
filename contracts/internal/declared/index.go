package declared

import (
	"context"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weir/weir/cdc"
)

// none stands for a value or a row that does not concern the batch.
const none = -1

// numbering gives each distinct tuple a number from 0.
type numbering map[string]int32

func (n numbering) of(tuple []byte, add bool) int32 {
	number, known := n[string(tuple)]
	switch {
	case known:
		return number
	case !add:
		return none
	}
	number = int32(len(n))
	n[string(tuple)] = number
	return number
}

// changes numbers the rows of a table that a batch's images are of.
type changes struct {
	ids           []int
	rows          numbering
	before, after []int32
}

func changesOf(batch *cdc.Batch) *changes {
	c, places := &changes{rows: make(numbering, batch.After.Len())}, identity(batch.Schema)
	for _, place := range places {
		c.ids = append(c.ids, batch.Schema.Columns[place].ID)
	}
	number := func(images cdc.Images) []int32 {
		numbers := make([]int32, images.Len())
		if len(numbers) > 0 {
			spell := tuplesOf(pick(images.Columns, places)...)
			for row := range numbers {
				numbers[row] = c.rows.of(spell.at(row), true)
			}
		}
		return numbers
	}
	c.before, c.after = number(batch.Before), number(batch.After)
	return c
}

// index follows who holds the values that one rule seeks in one batch. Its size goes by the batch, and not by the table.
type index struct {
	rule    int
	columns []arrow.Array
	values  numbering
	// sought is the value that each after image looks for, and brought the one that it adds.
	sought, brought []int32
	// holders counts the rows by value.
	holders []int
	// holdings lists, for each row that the batch changes, what it holds: the rows of a group may differ.
	holdings [][]holding
}

type holding struct {
	value  int32
	copies int
}

func newIndex(rule int, columns []arrow.Array) *index {
	x := &index{rule: rule, columns: columns, values: make(numbering, columns[0].Len())}
	x.sought = x.number(columns, true)
	x.holders = make([]int, len(x.values))
	return x
}

func (x *index) number(columns []arrow.Array, add bool) []int32 {
	spell, numbers := tuplesOf(columns...), make([]int32, columns[0].Len())
	for row := range numbers {
		if numbers[row] = none; !spell.hasNull(row) {
			numbers[row] = x.values.of(spell.at(row), add)
		}
	}
	return numbers
}

// load counts the holders from before the batch. changes is nil for another table.
func (x *index) load(ctx context.Context, lookup Lookup, in *target, changes *changes) error {
	query := Query{Table: in.table, Columns: in.ids, Values: x.columns}
	if changes != nil {
		query.Also, x.holdings = changes.ids, make([][]holding, len(changes.rows))
	}
	if len(x.values) == 0 {
		return nil
	}
	err := lookup.Find(ctx, query, func(columns []arrow.Array) {
		spell := tuplesOf(columns[len(in.ids):]...)
		for row, value := range x.number(columns[:len(in.ids)], false) {
			who := int32(none)
			if changes != nil && value != none {
				who = changes.rows.of(spell.at(row), false)
			}
			x.add(who, value)
		}
	})
	if err != nil {
		return fmt.Errorf("look up rows of %s for rule %d: %w", in.table, x.rule+1, err)
	}
	return nil
}

func (x *index) add(who, value int32) {
	if value == none {
		return
	}
	x.holders[value]++
	if who == none {
		return
	}
	if held := x.holdings[who]; len(held) > 0 && held[len(held)-1].value == value {
		held[len(held)-1].copies++
	} else {
		x.holdings[who] = append(held, holding{value, 1})
	}
}

// remove takes out all the rows of a key, or one of the equal rows of a table without a key.
func (x *index) remove(who int32, all bool) {
	held := x.holdings[who]
	if !all && len(held) > 0 && held[0].copies > 1 {
		held[0].copies--
		x.holders[held[0].value]--
		return
	}
	for _, h := range held {
		x.holders[h.value] -= h.copies
	}
	x.holdings[who] = held[:0]
}
