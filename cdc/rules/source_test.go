package rules_test

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/rules"
)

const maskKey = "0123456789abcdef"

// row has int64, string and bool values by column id. A null is absent.
type row map[int]any

func name(text string) cdc.TableName {
	namespace, table, _ := strings.Cut(text, ".")
	return cdc.TableName{Namespace: namespace, Name: table}
}

// table is a source's table. Its slices and rows are replaced and not changed, so a copy is a snapshot.
type table struct {
	schema         *cdc.Schema
	rows, unread   []row
	stale, reading bool
}

// database is a fake source's state.
type database struct {
	tables map[string]table
	nextID map[string]int
}

func (d database) clone() database { return database{maps.Clone(d.tables), maps.Clone(d.nextID)} }

// rig is a source that a test steps, wrapped in rules, in front of a model of the lake.
type rig struct {
	t *testing.T
	database
	config  rules.Config
	wrapped cdc.Source
	sink    cdc.Sink
	lake    *lake
	stop    func()
	started chan cdc.Sink
	from    cdc.Bookmark
	// committed is the database at the last cut.
	committed database

	mu              sync.Mutex
	requests, asked []cdc.Request

	open    cdc.Cut
	written map[string]bool
}

func newRig(t *testing.T, tables ...rules.Rule) *rig {
	r := &rig{t: t, committed: database{map[string]table{}, map[string]int{}}, lake: newLake(t), started: make(chan cdc.Sink), stop: func() {}}
	t.Cleanup(func() { r.stop() })
	r.apply(tables...)
	return r
}

func (r *rig) Run(ctx context.Context, from cdc.Bookmark, sink cdc.Sink) error {
	r.from = from
	r.started <- sink
	<-ctx.Done()
	return ctx.Err()
}

func (r *rig) Request(request cdc.Request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.requests, r.asked = append(r.requests, request), append(r.asked, request)
}

// apply restarts under other rules.
func (r *rig) apply(tables ...rules.Rule) {
	r.configure(rules.Config{MaskKey: maskKey, Tables: tables})
}

func (r *rig) configure(config rules.Config) {
	var err error
	r.config = config
	r.wrapped, err = rules.Wrap(r, config)
	require.NoError(r.t, err)
	r.restart()
}

// restart loses all that followed the last cut.
func (r *rig) restart() {
	r.stop()
	r.database, r.open, r.written, r.requests = r.committed.clone(), cdc.Cut{}, map[string]bool{}, nil
	r.lake.abort()
	ctx, cancel := context.WithCancel(r.t.Context())
	done := make(chan error, 1)
	go func() { done <- r.wrapped.Run(ctx, r.lake.last.Bookmark, r.lake) }()
	select {
	case r.sink = <-r.started:
	case err := <-done:
		cancel()
		r.t.Fatal(err)
	}
	r.stop = func() { cancel(); require.ErrorIs(r.t, <-done, context.Canceled); r.stop = func() {} }
}

func (r *rig) cut() {
	r.open.CaughtUp = len(r.requests) == 0 && !slices.ContainsFunc(slices.Collect(maps.Values(r.tables)), func(t table) bool { return t.stale })
	require.NoError(r.t, r.sink.Cut(r.t.Context(), r.open))
	r.committed, r.open, r.written = r.clone(), cdc.Cut{}, map[string]bool{}
	r.lake.check()
}

func (r *rig) decide(kind cdc.DecisionKind, table string, schema *cdc.Schema) {
	if r.written[table] && kind != cdc.TableStale && kind != cdc.ReadEnded {
		r.t.Fatalf("the test's source breaks its contract: %s after rows of %s", kind, table)
	}
	r.sink.Decide(cdc.Decision{Kind: kind, Table: name(table), Schema: schema, Cause: "test"})
}

// quiesce makes it legal to decide a schema or a reset.
func (r *rig) quiesce(tables ...string) {
	if slices.ContainsFunc(tables, func(table string) bool { return r.written[table] }) {
		r.cut()
	}
}

// define reads "id int key, email string". A column keeps the id that it has
// in old, where "old>new" renames it, unless its type no longer fits.
func (r *rig) define(table, text string, old *cdc.Schema) *cdc.Schema {
	schema := &cdc.Schema{}
	for definition := range strings.SplitSeq(text, ",") {
		words := strings.Fields(definition)
		from, to, renamed := strings.Cut(words[0], ">")
		if !renamed {
			to = from
		}
		c := cdc.Column{Name: to, Type: cdc.Type{Kind: cdc.Kind(words[1])}}
		if was, ok := columnNamed(old, from); ok && was.Type.WidensTo(c.Type) {
			c.ID = was.ID
		} else {
			c.ID = cdc.FirstColumnID + r.nextID[table]
			r.nextID[table]++
		}
		if schema.Columns = append(schema.Columns, c); len(words) > 2 {
			schema.Key = append(schema.Key, c.ID)
		}
	}
	return schema
}

func columnNamed(schema *cdc.Schema, name string) (cdc.Column, bool) {
	if schema != nil {
		if i := slices.IndexFunc(schema.Columns, func(c cdc.Column) bool { return c.Name == name }); i >= 0 {
			return schema.Columns[i], true
		}
	}
	return cdc.Column{}, false
}

func (r *rig) create(name, columns string) {
	r.quiesce(name)
	r.tables[name] = table{schema: r.define(name, columns, nil)}
	r.decide(cdc.TableCreated, name, r.tables[name].schema)
}

// discover finds a table that has rows, and is yet to be read.
func (r *rig) discover(name, columns string, rows ...[]any) {
	t := table{schema: r.define(name, columns, nil)}
	for _, values := range rows {
		t.rows = append(t.rows, rowOf(t.schema, values))
	}
	r.tables[name] = t
	r.spoil(name)
}

func (r *rig) alter(name, columns string) {
	r.quiesce(name)
	t := r.tables[name]
	t.schema = r.define(name, columns, t.schema)
	if r.tables[name] = t; !t.stale || t.reading {
		r.decide(cdc.TableAltered, name, t.schema)
	}
}

// rebuild changes a table in a way that the source cannot follow: all columns get new ids.
func (r *rig) rebuild(name, columns string) {
	r.tables[name] = r.copied(r.tables[name], name, columns)
	r.spoil(name)
}

func (r *rig) copied(from table, name, columns string) table {
	to := table{schema: r.define(name, columns, nil)}
	for _, old := range from.rows {
		copied := row{}
		for i, definition := range strings.Split(columns, ",") {
			source, _, _ := strings.Cut(strings.Fields(definition)[0], ">")
			c := to.schema.Columns[i]
			if was, ok := columnNamed(from.schema, source); ok && old[was.ID] != nil && (was.Type.Kind == cdc.String) == (c.Type.Kind == cdc.String) {
				copied[c.ID] = old[was.ID]
			}
		}
		to.rows = append(to.rows, copied)
	}
	return to
}

func (r *rig) rename(from, to string) {
	r.quiesce(from, to)
	t := r.copied(r.tables[from], to, describe(r.tables[from].schema))
	t.stale = true
	r.drop(from)
	r.tables[to] = t
	r.sink.Decide(cdc.Decision{Kind: cdc.TableStale, Table: name(to), From: name(from), Cause: "renamed"})
}

func (r *rig) truncate(name string) {
	r.quiesce(name)
	r.tables[name] = table{schema: r.tables[name].schema}
	r.decide(cdc.TableTruncated, name, nil)
}

func (r *rig) drop(name string) {
	r.quiesce(name)
	delete(r.tables, name)
	r.decide(cdc.TableDropped, name, nil)
}

func (r *rig) spoil(name string) {
	t := r.tables[name]
	t.stale, t.reading = true, false
	r.tables[name] = t
	r.decide(cdc.TableStale, name, nil)
}

// read takes a stale table one step on: its beginning, one row, or its end.
func (r *rig) read(name string) {
	t := r.tables[name]
	switch {
	case !t.reading:
		r.quiesce(name)
		t.reading, t.unread = true, t.rows
		r.decide(cdc.ReadBegan, name, t.schema)
	case len(t.unread) > 0:
		chunk, err := r.sink.Stage(r.t.Context(), r.batch(name, t.unread[:1]))
		require.NoError(r.t, err)
		t.unread, r.open.Chunks, r.written[name] = t.unread[1:], append(r.open.Chunks, chunk), true
	default:
		t.stale, t.reading = false, false
		r.decide(cdc.ReadEnded, name, nil)
	}
	r.tables[name] = t
}

func (r *rig) serve() {
	requests := r.requests
	r.requests = nil
	for _, request := range requests {
		if _, exists := r.tables[request.Table.String()]; exists && request.Kind == cdc.Reread {
			r.spoil(request.Table.String())
		}
		r.open.Served = append(r.open.Served, request.ID)
	}
}

// catchUp serves requests and reads tables until the wrapped source says that it has caught up.
func (r *rig) catchUp() {
	for range 10 {
		r.serve()
		for _, name := range slices.Sorted(maps.Keys(r.tables)) {
			for r.tables[name].stale {
				r.read(name)
			}
		}
		if r.cut(); r.lake.last.CaughtUp {
			return
		}
	}
	r.t.Fatal("the source does not catch up")
}

// change is an insert, a delete, or with both rows an update.
type change struct{ before, after row }

func (r *rig) change(name string, changes ...change) *cdc.Batch {
	t := r.tables[name]
	t.rows = slices.Clone(t.rows)
	var befores, afters []row
	var retractions []cdc.Retraction
	for _, c := range changes {
		if c.before != nil {
			place := slices.IndexFunc(t.rows, func(other row) bool { return maps.Equal(other, c.before) })
			t.rows, befores = slices.Delete(t.rows, place, place+1), append(befores, c.before)
			retractions = append(retractions, cdc.Retraction{At: int32(len(afters)), Update: c.after != nil})
		}
		if c.after != nil {
			t.rows, afters = append(t.rows, c.after), append(afters, c.after)
		}
	}
	r.tables[name] = t
	batch := r.batch(name, afters)
	batch.Before, batch.Retractions = images(t.schema, befores), retractions
	r.written[name] = true
	require.NoError(r.t, r.sink.Append(r.t.Context(), batch))
	return batch
}

func (r *rig) insert(name string, values ...any) *cdc.Batch {
	return r.change(name, change{after: rowOf(r.tables[name].schema, values)})
}

// update replaces the row whose first column is id, or deletes it if there are no values.
func (r *rig) update(name string, id int, values ...any) {
	t := r.tables[name]
	place := slices.IndexFunc(t.rows, func(r row) bool { return r[t.schema.Columns[0].ID] == int64(id) })
	r.change(name, change{t.rows[place], rowOf(t.schema, values)})
}

func rowOf(schema *cdc.Schema, values []any) row {
	if len(values) == 0 {
		return nil
	}
	r := row{}
	for i, value := range values {
		if number, ok := value.(int); ok {
			value = int64(number)
		}
		if value != nil {
			r[schema.Columns[i].ID] = value
		}
	}
	return r
}

func (r *rig) batch(table string, rows []row) *cdc.Batch {
	schema := r.tables[table].schema
	return &cdc.Batch{Table: name(table), Schema: schema, After: images(schema, rows)}
}

func images(schema *cdc.Schema, rows []row) (out cdc.Images) {
	if len(rows) == 0 {
		return out
	}
	out.Origins = []cdc.Origin{{Rows: len(rows), Position: "here"}}
	for _, c := range schema.Columns {
		builder := array.NewBuilder(memory.DefaultAllocator, c.Type.Arrow())
		for _, r := range rows {
			if r[c.ID] == nil {
				builder.AppendNull()
				continue
			}
			switch b := builder.(type) {
			case *array.Int32Builder:
				b.Append(int32(r[c.ID].(int64)))
			case *array.Int64Builder:
				b.Append(r[c.ID].(int64))
			case *array.StringBuilder:
				b.Append(r[c.ID].(string))
			}
		}
		out.Columns = append(out.Columns, builder.NewArray())
	}
	return out
}

// describe is the inverse of define.
func describe(schema *cdc.Schema) string {
	var columns []string
	for _, c := range schema.Columns {
		definition := c.Name + " " + c.Type.String()
		if slices.Contains(schema.Key, c.ID) {
			definition += " key"
		}
		columns = append(columns, definition)
	}
	return strings.Join(columns, ", ")
}
