package lineage

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake"
)

func texts(values ...string) arrow.Array {
	builder := array.NewStringBuilder(memory.DefaultAllocator)
	builder.AppendValues(values, nil)
	return builder.NewArray()
}

// images takes rows whose cells are joined by commas.
func images(rows ...string) cdc.Images {
	made := cdc.Images{Origins: []cdc.Origin{{Rows: len(rows)}}}
	for i := range strings.Split(rows[0], ",") {
		var cells []string
		for _, row := range rows {
			cells = append(cells, strings.Split(row, ",")[i])
		}
		made.Columns = append(made.Columns, texts(cells...))
	}
	return made
}

func schemaOf(names ...string) *cdc.Schema {
	schema := &cdc.Schema{Key: []int{cdc.FirstColumnID}}
	for i, name := range names {
		schema.Columns = append(schema.Columns, cdc.Column{ID: cdc.FirstColumnID + i, Name: name, Type: cdc.Type{Kind: cdc.String}})
	}
	return schema
}

func TestTheJournalIsReadByCursorAndSearchedByKey(t *testing.T) {
	var read []string
	in := openLake(t, func(operation, target string, do func() error) error {
		if _, name, staged := strings.Cut(target, "/staged/"); staged && operation != "write" && strings.HasSuffix(name, ".parquet") {
			read = append(read, name)
		}
		return do()
	})
	log, orders, other := openLog(t, in), cdc.TableName{Namespace: "shop", Name: "orders"}, cdc.TableName{Namespace: "shop", Name: "other"}
	narrow, wide := schemaOf("id", "value"), schemaOf("id", "value", "note")
	for _, batch := range []*cdc.Batch{
		{Table: orders, Schema: narrow, After: images("1,a", "2,b")},
		{Table: other, Schema: narrow, After: images("2,other")},
		{Table: orders, Schema: narrow, After: images("3,c")},
		{Table: orders, Schema: wide, After: images("2,B,new"), Before: images("2,b,"), Retractions: []cdc.Retraction{{Update: true}}},
		{Table: orders, Schema: wide, Before: images("1,a,", "2,B,new"), Retractions: make([]cdc.Retraction, 2)},
	} {
		next := following(log, 1)
		segment, err := in.Stage(batch, lake.Staging{Path: fmt.Sprint("staged/", next.Number)})
		require.NoError(t, err)
		schemas, err := json.Marshal(map[cdc.TableName]*cdc.Schema{batch.Table: batch.Schema})
		require.NoError(t, err)
		next.Schemas, err = in.Put(fmt.Sprint("schemas/", next.Number), schemas)
		require.NoError(t, err)
		next.Changes = map[cdc.TableName]Change{batch.Table: {Segments: []lake.Segment{segment}}}
		require.NoError(t, log.Append(t.Context(), next))
	}
	journal := NewJournal(openLog(t, in))

	changes, err := journal.Changes(t.Context(), map[cdc.TableName]uint64{orders: 3, other: 1})
	require.NoError(t, err)
	var got []string
	for _, change := range append(changes[other], changes[orders]...) {
		got = append(got, fmt.Sprint(change.Checkpoint, " with ", len(change.Schema.Columns), " columns"))
	}
	require.Equal(t, []string{"2 with 2 columns", "3 with 2 columns", "4 with 3 columns", "5 with 3 columns"}, got)

	events, err := journal.Search(t.Context(), orders, func(*cdc.Schema) []arrow.Array { return []arrow.Array{texts("2")} })
	require.NoError(t, err)
	got = nil
	for _, event := range events {
		side, from := "after", event.Batch.After
		if event.Image.Before {
			side, from = "before", event.Batch.Before
		}
		got = append(got, fmt.Sprintf("%d %s %s", event.Checkpoint, side, from.Columns[1].ValueStr(event.Image.Row)))
	}
	require.Equal(t, []string{"1 after b", "4 after B", "5 before B"}, got)
	require.ElementsMatch(t, []string{"1.parquet", "4.parquet", "4.before.parquet", "5.before.parquet"}, read)
}
