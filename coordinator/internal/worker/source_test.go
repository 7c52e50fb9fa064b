package worker

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weir/weir/cdc"
)

var (
	orders = cdc.TableName{Namespace: "shop", Name: "orders"}
	clicks = cdc.TableName{Namespace: "shop", Name: "clicks"}

	keyed   = &cdc.Schema{Columns: textColumns("id", "value"), Key: []int{cdc.FirstColumnID}}
	wider   = &cdc.Schema{Columns: textColumns("id", "value", "note"), Key: keyed.Key}
	keyless = &cdc.Schema{Columns: textColumns("page", "user")}
)

func textColumns(names ...string) (columns []cdc.Column) {
	for i, name := range names {
		columns = append(columns, cdc.Column{ID: cdc.FirstColumnID + i, Name: name, Type: cdc.Type{Kind: cdc.String}})
	}
	return columns
}

// A row is its cells joined by commas, without the nulls at its end.
func images(schema *cdc.Schema, rows []string) cdc.Images {
	if len(rows) == 0 {
		return cdc.Images{}
	}
	made := cdc.Images{Origins: []cdc.Origin{{Rows: len(rows), Position: "somewhere"}}}
	for i, declared := range schema.Columns {
		if declared.Type.Kind != cdc.String {
			made.Columns = append(made.Columns, array.MakeArrayOfNull(memory.DefaultAllocator, declared.Type.Arrow(), len(rows)))
			continue
		}
		column := array.NewStringBuilder(memory.DefaultAllocator)
		for _, row := range rows {
			if cells := strings.Split(row, ","); i < len(cells) {
				column.Append(cells[i])
			} else {
				column.AppendNull()
			}
		}
		made.Columns = append(made.Columns, column.NewArray())
	}
	return made
}

func rowsOf(columns []arrow.Array) (rows []string) {
	for row := range (cdc.Images{Columns: columns}).Len() {
		var cells []string
		for _, column := range columns {
			if column.IsValid(row) {
				cells = append(cells, column.ValueStr(row))
			}
		}
		rows = append(rows, strings.Join(cells, ","))
	}
	return rows
}

// batchOf reads changes written as "+row", "-row" or "before>after".
func batchOf(table cdc.TableName, schema *cdc.Schema, changes ...string) *cdc.Batch {
	batch := &cdc.Batch{Table: table, Schema: schema}
	var before, after []string
	for _, change := range changes {
		removed, added := splitChange(change)
		if removed != "" {
			before = append(before, removed)
			batch.Retractions = append(batch.Retractions, cdc.Retraction{At: int32(len(after)), Update: added != ""})
		}
		if added != "" {
			after = append(after, added)
		}
	}
	batch.Before, batch.After = images(schema, before), images(schema, after)
	return batch
}

func splitChange(change string) (removed, added string) {
	switch change[0] {
	case '+':
		return "", change[1:]
	case '-':
		return change[1:], ""
	}
	removed, added, _ = strings.Cut(change, ">")
	return removed, added
}

// event is a decision, changes, or a chunk of rows that are read.
type event struct {
	cdc.Decision
	changes, chunk []string
	// unseen changes happen in the source and are not delivered.
	unseen bool
}

func decided(kind cdc.DecisionKind, table cdc.TableName, schema *cdc.Schema) event {
	return event{Decision: cdc.Decision{Kind: kind, Table: table, Schema: schema}}
}

func changed(table cdc.TableName, changes ...string) event {
	return event{Decision: cdc.Decision{Table: table}, changes: changes}
}

func unseen(table cdc.TableName, changes ...string) event {
	return event{Decision: cdc.Decision{Table: table}, changes: changes, unseen: true}
}

func chunked(table cdc.TableName, rows ...string) event {
	return event{Decision: cdc.Decision{Table: table}, chunk: rows}
}

// story is a source's history: the events of each cut. Cut n is at position n.
type story [][]event

func positionAt(cut int) cdc.Position { return cdc.Position{ByGTID: true, GTIDs: strconv.Itoa(cut)} }

// rowsAt returns a table's rows in the source at a cut, sorted. It goes by the changes
// alone, so a story has the rows that it reads arrive unseen.
func (s story) rowsAt(table cdc.TableName, cut int) []string {
	rows := []string{}
	for _, e := range slices.Concat(s[:cut]...) {
		if e.Table != table {
			continue
		}
		if e.Kind == cdc.TableCreated || e.Kind == cdc.TableTruncated || e.Kind == cdc.TableDropped {
			rows = rows[:0]
		}
		for _, change := range e.changes {
			removed, added := splitChange(change)
			if removed != "" {
				at := slices.Index(rows, removed)
				rows = slices.Delete(rows, at, at+1)
			}
			if added != "" {
				rows = append(rows, added)
			}
		}
	}
	slices.Sort(rows)
	return rows
}

func (s story) schemasAt(cut int) map[cdc.TableName]*cdc.Schema {
	schemas := map[cdc.TableName]*cdc.Schema{}
	for _, e := range slices.Concat(s[:cut]...) {
		if e.Schema != nil {
			schemas[e.Table] = e.Schema
		}
	}
	return schemas
}

// teller is a source that tells a story from any of its cuts, always in the same way.
// At the end it serves requests, and waits for the story to go on.
type teller struct {
	mu       sync.Mutex
	story    story
	requests []cdc.Request
	// heard holds every request ever made.
	heard []cdc.Request
	// deaf keeps requests from being served.
	deaf bool
	news chan struct{}
}

func newTeller(s story) *teller { return &teller{story: slices.Clone(s), news: make(chan struct{}, 1)} }

func (t *teller) change(how func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	how()
	select {
	case t.news <- struct{}{}:
	default:
	}
}

func (t *teller) add(cuts ...[]event) { t.change(func() { t.story = append(t.story, cuts...) }) }

func (t *teller) Request(request cdc.Request) {
	t.change(func() { t.requests, t.heard = append(t.requests, request), append(t.heard, request) })
}

func (t *teller) told() story {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.story
}

func (t *teller) requested() []cdc.Request {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.heard)
}

func bookmarkAt(s story, cut int) cdc.Bookmark {
	columns := map[string]int{}
	for table, schema := range s.schemasAt(cut) {
		columns[table.String()] = len(schema.Columns)
	}
	return cdc.Bookmark{Position: positionAt(cut), State: fmt.Append(nil, columns), Progress: fmt.Append(nil, cut/3)}
}

func (t *teller) Run(ctx context.Context, from cdc.Bookmark, sink cdc.Sink) error {
	defer t.change(func() { t.requests = nil })
	at, _ := strconv.Atoi(from.Position.GTIDs)
	if want := bookmarkAt(t.told(), at); at > 0 && (string(want.State) != string(from.State) || string(want.Progress) != string(from.Progress)) {
		return &cdc.Problem{Cause: "the bookmark is not the one of its cut", Permanent: true}
	}
	for {
		s, served := t.next(at)
		cut := cdc.Cut{Served: served}
		if at < len(s) {
			at++
			if err := deliver(ctx, sink, s[at-1], s.schemasAt(at-1), &cut); err != nil {
				return err
			}
		}
		cut.Bookmark, cut.CaughtUp = bookmarkAt(s, at), at == len(s)
		if err := sink.Cut(ctx, cut); err != nil {
			return err
		}
		if cut.CaughtUp {
			select {
			case <-t.news:
			case <-sink.Due():
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
}

// next takes on the requests once only their cut is left to tell.
func (t *teller) next(at int) (_ story, served []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if at < len(t.story) || t.deaf || len(t.requests) == 0 {
		return t.story, nil
	}
	var events []event
	rereads := map[cdc.TableName]bool{}
	for _, request := range t.requests {
		if request.ID != "" {
			served = append(served, request.ID)
		}
		switch request.Kind {
		case cdc.Reread:
			rereads[request.Table] = true
		case cdc.Approve:
			events = append(events, event{Decision: cdc.Decision{Kind: cdc.ReviewApproved, Table: request.Table, Review: request.Review}})
		default:
		}
	}
	for _, table := range slices.SortedFunc(maps.Keys(rereads), cdc.TableName.Compare) {
		schema, begin := t.story.schemasAt(at)[table], cdc.ReadBegan
		if schema.AppendOnly {
			begin = cdc.TableAltered
		}
		events = append(events, decided(cdc.TableStale, table, nil), decided(begin, table, schema),
			chunked(table, t.story.rowsAt(table, at)...), decided(cdc.ReadEnded, table, nil))
	}
	t.story, t.requests = append(t.story, events), nil
	return t.story, served
}

func deliver(ctx context.Context, sink cdc.Sink, events []event, schemas map[cdc.TableName]*cdc.Schema, cut *cdc.Cut) error {
	for _, e := range events {
		if e.Schema != nil {
			schemas[e.Table] = e.Schema
		}
		switch schema := schemas[e.Table]; {
		case e.Kind != "":
			sink.Decide(e.Decision)
		case len(e.chunk) > 0:
			chunk, err := sink.Stage(ctx, &cdc.Batch{Table: e.Table, Schema: schema, Shard: e.Shard, After: images(schema, e.chunk)})
			if err != nil {
				return err
			}
			cut.Chunks = append(cut.Chunks, chunk)
		case len(e.changes) > 0 && !e.unseen:
			batch := batchOf(e.Table, schema, e.changes...)
			batch.Shard = e.Shard
			if err := sink.Append(ctx, batch); err != nil {
				return err
			}
		}
	}
	return nil
}
