package reshape

import (
	"bytes"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weir/weir/cdc"
)

// flatten puts a batch's images in source order, leaving out the before image
// of an update that keeps its key. Before images are numbered on from the after images.
func (p *Plan) flatten(changes *cdc.Batch) (rows []int, ops []string) {
	afters, next := changes.After.Len(), 0
	add := func(row int, op string) { rows, ops = append(rows, row), append(ops, op) }
	insertUpTo := func(end int) {
		for ; next < end; next++ {
			add(next, OpInsert)
		}
	}
	keepsKey := p.keyComparer(changes)
	for i, retraction := range changes.Retractions {
		insertUpTo(int(retraction.At))
		if !retraction.Update {
			add(afters+i, OpDelete)
			continue
		}
		if !keepsKey(i, next) {
			add(afters+i, OpUpdateBefore)
		}
		add(next, OpUpdate)
		next++
	}
	insertUpTo(afters)
	return rows, ops
}

func (p *Plan) keyComparer(changes *cdc.Batch) func(before, after int) bool {
	if len(p.Key) == 0 || changes.Before.Len() == 0 || changes.After.Len() == 0 {
		return func(int, int) bool { return false }
	}
	var columns []func(before, after int) bool
	for _, place := range p.Key {
		columns = append(columns, comparer(changes.Before.Columns[place], changes.After.Columns[place]))
	}
	return func(before, after int) bool {
		return !slices.ContainsFunc(columns, func(same func(int, int) bool) bool { return !same(before, after) })
	}
}

// comparer compares canonical forms, which are equal just where the lake's keys are.
func comparer(left, right arrow.Array) func(i, j int) bool {
	spellLeft, spellRight := canonical(left), canonical(right)
	var one, other []byte
	return func(i, j int) bool {
		if left.IsNull(i) || right.IsNull(j) {
			return left.IsNull(i) == right.IsNull(j)
		}
		one, other = spellLeft(one[:0], i), spellRight(other[:0], j)
		return bytes.Equal(one, other)
	}
}

func interleave(after, before cdc.Images, rows []int) (cdc.Images, error) {
	if after.Len() == 0 {
		return before, nil
	}
	both := cdc.Images{Origins: slices.Concat(after.Origins, before.Origins)}
	for i := range after.Columns {
		column, err := array.Concatenate([]arrow.Array{after.Columns[i], before.Columns[i]}, memory.DefaultAllocator)
		if err != nil {
			return cdc.Images{}, err
		}
		both.Columns = append(both.Columns, column)
	}
	return Take(both, rows)
}
