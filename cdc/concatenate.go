package cdc

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// Concatenate returns consecutive batches of one table and schema as one. It has their Shard only if they agree on it.
func Concatenate(batches []*Batch) (_ *Batch, err error) {
	if len(batches) == 1 {
		return batches[0], nil
	}
	all := &Batch{Table: batches[0].Table, Schema: batches[0].Schema, Shard: batches[0].Shard}
	var afters, befores []Images
	var rows int32
	for _, batch := range batches {
		for _, retraction := range batch.Retractions {
			all.Retractions = append(all.Retractions, Retraction{At: rows + retraction.At, Update: retraction.Update})
		}
		if batch.Shard != all.Shard {
			all.Shard = ""
		}
		afters, befores = append(afters, batch.After), append(befores, batch.Before)
		rows, all.NulledDates = rows+int32(batch.After.Len()), all.NulledDates+batch.NulledDates
	}
	if all.After, err = concatenateImages(afters, len(all.Schema.Columns)); err == nil {
		all.Before, err = concatenateImages(befores, len(all.Schema.Columns))
	}
	return all, err
}

func concatenateImages(parts []Images, width int) (all Images, err error) {
	columns := make([][]arrow.Array, width)
	for _, part := range parts {
		for i := 0; part.Len() > 0 && i < width; i++ {
			columns[i] = append(columns[i], part.Columns[i])
		}
		all.Origins = append(all.Origins, part.Origins...)
	}
	for i := 0; i < width && len(columns[i]) > 0; i++ {
		joined, err := array.Concatenate(columns[i], memory.NewGoAllocator())
		if err != nil {
			return Images{}, err
		}
		all.Columns = append(all.Columns, joined)
	}
	return all, nil
}
