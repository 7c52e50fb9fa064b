package rules_test

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
)

// lake models what is downstream, and fails a test that breaks its contract or shows it a secret.
type lake struct {
	t      *testing.T
	tables map[string]*lakeTable
	last   cdc.Cut
	served []string
	// log has the decisions of all cuts since it was last read.
	log []cdc.Decision
	// check runs after each cut.
	check func()
	// modesChange says that a history may have been another kind of table meanwhile.
	modesChange bool

	decisions []cdc.Decision
	appended  []*cdc.Batch

	mu       sync.Mutex
	progress map[string]cdc.ReadProgress
	pins     [][]row
}

type lakeTable struct {
	schema           *cdc.Schema
	followed         bool
	halt, hold       cdc.Decision
	chunks, segments []*cdc.Batch
	// published has each schema that a snapshot had, and types what its ids meant.
	published []*cdc.Schema
	types     map[int]cdc.Type
}

func (t *lakeTable) live() bool { return t.halt.Kind == "" && t.hold.Kind == "" }

func newLake(t *testing.T) *lake {
	return &lake{t: t, tables: map[string]*lakeTable{}, progress: map[string]cdc.ReadProgress{}, check: func() {}}
}

func (l *lake) abort() { l.decisions, l.appended = nil, nil }

func (l *lake) Due() <-chan struct{} { return nil }

func (l *lake) Report(table cdc.TableName, progress cdc.ReadProgress) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.progress[table.String()] = progress
}

func resets(kind cdc.DecisionKind) bool {
	return slices.Contains([]cdc.DecisionKind{cdc.TableCreated, cdc.TableTruncated, cdc.TableDropped, cdc.ReadBegan}, kind)
}

func (l *lake) Decide(d cdc.Decision) {
	for _, b := range l.appended {
		if b.Table == d.Table && (resets(d.Kind) && (d.Shard == "" || d.Shard == b.Shard) || d.Schema != nil && b.Shard == "") {
			l.t.Errorf("%s of %s follows its rows in one cut", d.Kind, d.Table)
		}
	}
	l.decisions = append(l.decisions, d)
}

func (l *lake) Append(_ context.Context, changes *cdc.Batch) error {
	l.inspect(changes)
	l.appended = append(l.appended, changes)
	return nil
}

func (l *lake) Stage(_ context.Context, rows *cdc.Batch) (cdc.Chunk, error) {
	l.inspect(rows)
	return rows, nil
}

func (l *lake) inspect(b *cdc.Batch) {
	for _, images := range []cdc.Images{b.After, b.Before} {
		origins := 0
		for _, origin := range images.Origins {
			origins += origin.Rows
		}
		if origins != images.Len() {
			l.t.Errorf("%s: %d rows have %d origins", b.Table, images.Len(), origins)
		}
		for i, values := range images.Columns {
			if c := b.Schema.Columns[i]; !arrow.TypeEqual(values.DataType(), c.Type.Arrow()) || values.Len() != images.Len() {
				l.t.Errorf("%s: column %v has %d values of %s", b.Table, c, values.Len(), values.DataType())
			}
		}
		if text := fmt.Sprint(rowsOf(b.Schema, images)); strings.Contains(text, "secret") {
			l.t.Errorf("%s leaks: %s", b.Table, text)
		}
	}
}

func (l *lake) Cut(_ context.Context, cut cdc.Cut) error {
	for _, d := range l.decisions {
		l.apply(d)
	}
	for _, chunk := range cut.Chunks {
		t := l.admit(chunk.(*cdc.Batch))
		t.chunks = append(t.chunks, chunk.(*cdc.Batch))
	}
	for _, b := range l.appended {
		t := l.admit(b)
		t.segments = append(t.segments, b)
	}
	for name, t := range l.tables {
		if t.followed && t.live() {
			l.publish(name, t)
		}
	}
	l.log, l.last, l.served = append(l.log, l.decisions...), cut, append(l.served, cut.Served...)
	l.abort()
	return nil
}

func (l *lake) admit(b *cdc.Batch) *lakeTable {
	t := l.tables[b.Table.String()]
	require.True(l.t, t != nil && t.schema != nil, "rows of %s precede its schema", b.Table)
	require.Equal(l.t, t.schema.Index(cdc.ShardColumn) >= 0, b.Shard != "", "Shard of a batch of %s", b.Table)
	if t.schema.AppendOnly || t.schema.Index(cdc.DeletedColumn) >= 0 {
		require.Empty(l.t, b.Retractions)
	}
	if b.Shard != "" {
		require.Equal(l.t, t.schema.Key, b.Schema.Key)
	}
	return t
}

func (l *lake) apply(d cdc.Decision) {
	t := l.tables[d.Table.String()]
	if t == nil {
		t = &lakeTable{types: map[int]cdc.Type{}}
		l.tables[d.Table.String()] = t
	}
	if d.Shard != "" {
		require.True(l.t, t.followed, "a shard of %s precedes the table", d.Table)
		ofShard := func(b *cdc.Batch) bool { return b.Shard == d.Shard }
		t.schema, t.chunks, t.segments = cmp.Or(d.Schema, t.schema), slices.DeleteFunc(t.chunks, ofShard), slices.DeleteFunc(t.segments, ofShard)
		return
	}
	if resets(d.Kind) {
		if t.schema != nil && t.schema.AppendOnly && cmp.Or(d.Schema, t.schema).AppendOnly {
			require.True(l.t, l.modesChange, "%s resets the history %s", d.Kind, d.Table)
		}
		t.chunks, t.segments = nil, nil
	}
	if d.Schema != nil {
		t.schema, t.followed = d.Schema, true
	}
	switch d.Kind {
	case cdc.TableStale, cdc.ReadBlocked:
		require.True(l.t, d.Cause != "" && (d.Remedy != "" || d.Kind == cdc.TableStale), "%+v", d)
		t.halt = d
	case cdc.ReadBegan:
		require.NotEmpty(l.t, t.halt.Kind, "%s is read and not stale", d.Table)
		t.halt.Kind = cdc.TableStale
	case cdc.TableCreated, cdc.TableTruncated, cdc.ReadEnded:
		t.halt = cdc.Decision{}
	case cdc.TableDropped, cdc.TableUnfollowed:
		t.halt, t.followed = cdc.Decision{}, false
	case cdc.TableHeld:
		require.Empty(l.t, t.hold.Review, "two reviews of %s are open", d.Table)
		t.hold = d
	case cdc.ReviewApproved, cdc.ReviewRejected:
		if t.hold.Review == d.Review {
			t.hold = cdc.Decision{}
		}
	default:
	}
}

func (l *lake) publish(name string, t *lakeTable) {
	names := map[string]bool{}
	for _, c := range t.schema.Columns {
		require.False(l.t, names[strings.ToLower(c.Name)], "%s has two columns %s", name, c.Name)
		if was, ok := t.types[c.ID]; ok {
			require.True(l.t, was.WidensTo(c.Type), "id %d of %s goes from %s to %s", c.ID, name, was, c.Type)
		}
		t.types[c.ID], names[strings.ToLower(c.Name)] = c.Type, true
	}
	if len(t.published) == 0 || !t.schema.Equal(t.published[len(t.published)-1]) {
		t.published = append(t.published, t.schema)
	}
}

func rowsOf(schema *cdc.Schema, images cdc.Images) []row {
	rows := make([]row, images.Len())
	for i := range rows {
		rows[i] = row{}
		for place, values := range images.Columns {
			if values.IsNull(i) {
				continue
			}
			value := values.GetOneForMarshal(i)
			if v, ok := values.(*array.Int32); ok {
				value = int64(v.Value(i))
			}
			rows[i][schema.Columns[place].ID] = value
		}
	}
	return rows
}

// rows applies a table's changes over its chunks. A row that is removed has to be there.
func (l *lake) rows(name string) (rows []row) {
	t := l.tables[name]
	identity := t.schema.Key
	if len(identity) == 0 {
		for _, c := range t.schema.Columns {
			identity = append(identity, c.ID)
		}
	}
	remove := func(r row) bool {
		place := slices.IndexFunc(rows, func(other row) bool {
			return !slices.ContainsFunc(identity, func(id int) bool { return r[id] != other[id] })
		})
		if place >= 0 {
			rows = slices.Delete(rows, place, place+1)
		}
		return place >= 0
	}
	for _, b := range slices.Concat(t.chunks, t.segments) {
		afters, befores, next := rowsOf(b.Schema, b.After), rowsOf(b.Schema, b.Before), 0
		addUpTo := func(end int) {
			for ; next < end; next++ {
				if len(t.schema.Key) > 0 {
					remove(afters[next])
				}
				rows = append(rows, afters[next])
			}
		}
		for i, retraction := range b.Retractions {
			addUpTo(int(retraction.At))
			require.True(l.t, remove(befores[i]), "%s lacks the row %v", name, befores[i])
		}
		addUpTo(len(afters))
	}
	if sequence, ok := columnNamed(t.schema, "_weir_sequence"); ok {
		slices.SortStableFunc(rows, func(a, b row) int { return cmp.Compare(a[sequence.ID].(int64), b[sequence.ID].(int64)) })
	}
	return rows
}

// show gives a live table's columns and then its rows: in order in a history, else sorted.
func (l *lake) show(name string) []string {
	t := l.tables[name]
	require.NotNil(l.t, t, name)
	require.True(l.t, t.live(), "%s: %+v %+v", name, t.halt, t.hold)
	var lines []string
	for _, r := range l.rows(name) {
		var cells []string
		for _, c := range t.schema.Columns {
			if c.Name != "_weir_sequence" {
				cells = append(cells, fmt.Sprint(cmp.Or(r[c.ID], any("-"))))
			}
		}
		lines = append(lines, strings.Join(cells, " "))
	}
	if !t.schema.AppendOnly {
		slices.Sort(lines)
	}
	return append([]string{describe(t.schema)}, lines...)
}

// decided returns the decisions since it was last called, as "kind table shard".
func (l *lake) decided() (lines []string) {
	for _, d := range l.log {
		lines = append(lines, strings.TrimSpace(fmt.Sprint(d.Kind, " ", d.Table, " ", d.Shard)))
	}
	l.log = nil
	return lines
}

func (l *lake) Pin(_ context.Context, table cdc.TableName) (string, error) {
	l.pins = append(l.pins, l.rows(table.String()))
	return strings.Repeat("|", len(l.pins)), nil
}

func (l *lake) ReadPinned(_ context.Context, table cdc.TableName, pin string, schema *cdc.Schema, visit func(*cdc.Batch) error) error {
	return visit(&cdc.Batch{Table: table, Schema: schema, After: images(schema, l.pins[len(pin)-1])})
}

func (l *lake) Recall(_ context.Context, table cdc.TableName, schema *cdc.Schema, visit func(*cdc.Batch) error) error {
	return visit(&cdc.Batch{Table: table, Schema: schema, After: images(schema, l.rows(table.String()))})
}

func (l *lake) names() []string { return slices.Sorted(maps.Keys(l.tables)) }

func hashWith(key string, value any) string {
	mac := hmac.New(sha256.New, []byte(key))
	fmt.Fprint(mac, value)
	return hex.EncodeToString(mac.Sum(nil))
}

func hash(value any) string { return hashWith(maskKey, value) }
