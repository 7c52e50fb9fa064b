package declared

import (
	"bytes"
	"maps"
	"slices"

	"github.com/weir/weir/cdc"
)

// none stands for a value or a row that does not concern the batch.
const none = -1

// numbering gives each distinct digest a number from 0.
type numbering map[digest]int32

func (n numbering) all(digests []digest, add bool) []int32 {
	numbers := make([]int32, len(digests))
	for i, d := range digests {
		number, known := n[d]
		if !known && add && d != (digest{}) {
			number, n[d] = int32(len(n)), int32(len(n))
		} else if !known {
			number = none
		}
		numbers[i] = number
	}
	return numbers
}

// changes numbers the rows of a table that a batch's images are of. Those of an append-only table are none.
type changes struct {
	rows          numbering
	before, after []int32
}

func changesOf(batch *cdc.Batch) *changes {
	c := &changes{rows: make(numbering, batch.After.Len())}
	c.before, c.after = c.rows.all(identities(batch.Schema, batch.Before), true), c.rows.all(identities(batch.Schema, batch.After), true)
	return c
}

// census follows who holds the values that one rule seeks in one batch. Its size goes by the batch, and not by the table.
type census struct {
	rule   int
	values numbering
	// sought is the value that each after image looks for, and brought the one that it adds.
	sought, brought []int32
	// holders counts the rows by value, as far as it takes to tell whether there are any.
	holders []int
	// holdings lists, for each row that the batch changes, what it holds: the rows of a group may differ.
	holdings [][]holding
}

type holding struct {
	value  int32
	copies int
}

func newCensus(rule int, values []digest) *census {
	x := &census{rule: rule, values: make(numbering, len(values))}
	x.sought = x.values.all(values, true)
	x.holders = make([]int, len(x.values))
	return x
}

// load counts the holders from before the batch. One that the batch does not change is as good as many.
func (x *census) load(index *Index, in Projection, changed numbering) error {
	x.holdings = make([][]holding, len(changed))
	values := slices.SortedFunc(maps.Keys(x.values), func(a, b digest) int { return bytes.Compare(a[:], b[:]) })
	return index.holders(in, values, func(value, row digest, copies int) bool {
		who, changes := changed[row]
		if !changes {
			who = none
		}
		x.add(who, x.values[value], copies)
		return changes
	})
}

func (x *census) add(who, value int32, copies int) {
	if value == none {
		return
	}
	x.holders[value] += copies
	if who == none {
		return
	}
	if held := x.holdings[who]; len(held) > 0 && held[len(held)-1].value == value {
		held[len(held)-1].copies += copies
	} else {
		x.holdings[who] = append(held, holding{value, copies})
	}
}

// remove takes out all the rows of a key, or one of the equal rows of a table without a key.
func (x *census) remove(who int32, all bool) {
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
