package flow

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/internal/column"
)

var errCrash = errors.New("crash")

// lake models what is downstream, and fails a test that breaks its contract.
type lake struct {
	t        testing.TB
	tables   map[string]*lakeTable
	bookmark cdc.Bookmark
	log      []cdc.Decision
	letters  []cdc.DeadLetter
	replayed []cdc.Replayed
	filtered int64
	// crash is asked at each cut. forgetful says that it cannot give rows back.
	crash     func() bool
	forgetful bool
	due       chan struct{}

	decisions []cdc.Decision
	appended  []*cdc.Batch
	unserved  int
}

type lakeTable struct {
	schema  *cdc.Schema
	batches []*cdc.Batch
}

func newLake(t testing.TB) *lake {
	return &lake{t: t, tables: map[string]*lakeTable{}, crash: func() bool { return false }, due: make(chan struct{})}
}

func (l *lake) begin(requests int) {
	l.decisions, l.appended, l.replayed, l.unserved = nil, nil, nil, requests
}

func (l *lake) Due() <-chan struct{}                   { return l.due }
func (l *lake) Report(cdc.TableName, cdc.ReadProgress) {}

func (l *lake) Decide(d cdc.Decision) {
	late := slices.ContainsFunc(l.appended, func(b *cdc.Batch) bool { return b.Table == d.Table })
	require.False(l.t, late && d.Schema != nil, "%s of %s follows its rows in one cut", d.Kind, d.Table)
	l.decisions = append(l.decisions, d)
}

func (l *lake) Append(_ context.Context, changes *cdc.Batch) error {
	for _, images := range []cdc.Images{changes.After, changes.Before} {
		origins := 0
		for _, origin := range images.Origins {
			origins += origin.Rows
		}
		require.Equal(l.t, images.Len(), origins)
		for i, values := range images.Columns {
			require.True(l.t, arrow.TypeEqual(values.DataType(), changes.Schema.Columns[i].Type.Arrow()), "%s", values.DataType())
			require.Equal(l.t, images.Len(), values.Len())
			require.NoError(l.t, array.ValidateFull(values))
		}
	}
	l.appended = append(l.appended, changes)
	return nil
}

func (l *lake) Stage(_ context.Context, rows *cdc.Batch) (cdc.Chunk, error) { return rows, nil }

func (l *lake) Cut(_ context.Context, cut cdc.Cut) error {
	if l.crash() {
		return errCrash
	}
	for _, d := range l.decisions {
		if d.Kind == cdc.TableAltered {
			for _, c := range l.tables[d.Table.String()].schema.Columns {
				i := d.Schema.Index(c.ID)
				require.True(l.t, i < 0 || c.Type.WidensTo(d.Schema.Columns[i].Type), "%s does not widen", c.Name)
			}
			l.tables[d.Table.String()].schema = d.Schema
		} else if d.Schema != nil && d.Shard == "" {
			l.tables[d.Table.String()] = &lakeTable{schema: d.Schema}
		}
		for i, ids := 0, map[int]bool{0: true}; d.Schema != nil && i < len(d.Schema.Columns); i++ {
			for _, c := range append(d.Schema.Columns[i].Type.Inner(), d.Schema.Columns[i]) {
				require.False(l.t, ids[c.ID], "the id of %s", c.Name)
				ids[c.ID] = true
			}
		}
	}
	for _, chunk := range cut.Chunks {
		l.appended = slices.Insert(l.appended, 0, chunk.(*cdc.Batch))
	}
	for _, batch := range l.appended {
		if table := l.tables[batch.Table.String()]; batch.Table == cdc.DeadLetterTable() {
			l.letters = append(l.letters, cdc.ReadDeadLetters(batch)...)
		} else {
			require.True(l.t, table.schema.Equal(batch.Schema))
			table.batches = append(table.batches, batch)
		}
	}
	require.Empty(l.t, cut.Covered, "records cannot be read again")
	l.log, l.bookmark, l.filtered = append(l.log, l.decisions...), cut.Bookmark, l.filtered+cut.Filtered
	l.decisions, l.appended, l.replayed = nil, nil, append(l.replayed, cut.Replayed...)
	cut.Committed()
	if l.unserved -= len(cut.Served); cut.CaughtUp && l.unserved == 0 {
		return errStop
	}
	return nil
}

func (l *lake) widened(images cdc.Images, from *cdc.Schema, to []cdc.Column) []arrow.Array {
	columns, err := new(column.Widener).Columns(l.t.Context(), images.Columns, images.Len(), from.Columns, to)
	require.NoError(l.t, err)
	return columns
}

func (l *lake) spell(images cdc.Images, from *cdc.Schema, to []cdc.Column) (rows []string) {
	var names []string
	for _, c := range to {
		names = append(names, c.Name)
	}
	if images.Len() > 0 {
		record := column.Records(names, l.widened(images, from, to))
		for row := range images.Len() {
			rows = append(rows, record(row))
		}
	}
	return rows
}

type liveRow struct {
	key   string
	batch *cdc.Batch
	row   int
}

func (l *lake) live(t *lakeTable) (rows []liveRow) {
	key := slices.DeleteFunc(slices.Clone(t.schema.Columns), func(c cdc.Column) bool { return len(t.schema.Key) > 0 && !slices.Contains(t.schema.Key, c.ID) })
	remove := func(key string) {
		if i := slices.IndexFunc(rows, func(r liveRow) bool { return r.key == key }); i >= 0 {
			rows = slices.Delete(rows, i, i+1)
		}
	}
	for _, batch := range t.batches {
		afters, befores, next := l.spell(batch.After, batch.Schema, key), l.spell(batch.Before, batch.Schema, key), 0
		for row := 0; row <= len(afters); row++ {
			for ; next < len(befores) && int(batch.Retractions[next].At) == row; next++ {
				remove(befores[next])
			}
			if row < len(afters) {
				if len(t.schema.Key) > 0 {
					remove(afters[row])
				}
				rows = append(rows, liveRow{afters[row], batch, row})
			}
		}
		require.Len(l.t, befores, next)
	}
	return rows
}

func (r liveRow) images() (images cdc.Images) {
	for _, values := range r.batch.After.Columns {
		images.Columns = append(images.Columns, column.Take(values, []int32{int32(r.row)}))
	}
	images.Origins = r.batch.After.Origins[min(r.row, len(r.batch.After.Origins)-1):][:1]
	return images
}

// rows returns a table's as sorted JSON.
func (l *lake) rows(name string) (rows []string) {
	t := l.tables[name]
	require.NotNil(l.t, t, name)
	for _, row := range l.live(t) {
		rows = append(rows, l.spell(row.images(), row.batch.Schema, t.schema.Columns)...)
	}
	slices.Sort(rows)
	return rows
}

func (l *lake) columns(name string) string {
	require.NotNil(l.t, l.tables[name], name)
	var columns []string
	for _, c := range l.tables[name].schema.Columns {
		columns = append(columns, c.Name+" "+c.Type.String())
	}
	return strings.Join(columns, ", ")
}

func (l *lake) decided(kind cdc.DecisionKind) []cdc.Decision {
	return slices.DeleteFunc(slices.Clone(l.log), func(d cdc.Decision) bool { return d.Kind != kind })
}

func (l *lake) Pin(_ context.Context, table cdc.TableName) (string, error) {
	require.False(l.t, slices.ContainsFunc(l.appended, func(b *cdc.Batch) bool { return b.Table == table }), "a pin lacks the open cut's rows")
	if l.forgetful {
		return "", cdc.ErrUnavailable
	}
	return "last", nil
}

func (l *lake) ReadPinned(_ context.Context, table cdc.TableName, _ string, schema *cdc.Schema, visit func(*cdc.Batch) error) error {
	for _, row := range l.live(l.tables[table.String()]) {
		images := row.images()
		images.Columns = l.widened(images, row.batch.Schema, schema.Columns)
		if err := visit(&cdc.Batch{Table: table, Schema: schema, After: images}); err != nil {
			return err
		}
	}
	return nil
}

func (l *lake) Recall(context.Context, cdc.TableName, *cdc.Schema, func(*cdc.Batch) error) error {
	return cdc.ErrUnavailable
}
