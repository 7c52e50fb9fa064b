package verify

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/steps"
	"github.com/weir/weir/cdc/transform"
)

// feeds are the tables as the rules deliver them, and the steps that lead from there to the lake.
//
// A private source ends at the rules, and its rows pass a copy of the steps' state at the baseline.
// So they get the lake's field ids, and the steps of other tables play no part.
type feeds struct {
	program transform.Program
	tables  []transform.Table

	// mu guards rebuild, since chunks come from several goroutines.
	mu      sync.Mutex
	rebuild *transform.Rebuild
}

func newFeeds(program transform.Program, state []byte) (*feeds, error) {
	rebuild, err := transform.NewRebuild(program, state)
	if err != nil {
		return nil, err
	}
	return &feeds{program: program, tables: rebuild.Tables(), rebuild: rebuild}, nil
}

// filled returns one of the lake's tables that a feed fills. They share its condition.
func (f *feeds) filled(feed cdc.TableName) cdc.TableName {
	for _, table := range f.tables {
		if table.Name == feed && len(table.Into) > 0 {
			return table.Into[0]
		}
	}
	return feed
}

// recalls reports whether the lake can say which of a feed's rows a cascade reaches. A row that
// was filtered out, for one, may be in the table afterwards.
func (f *feeds) recalls(feed cdc.TableName, columns *cdc.Schema) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.rebuild.Recalls(feed, columns)
}

// feed is the one that fills a table of the lake.
type feed struct {
	*feeds
	name   cdc.TableName
	schema *cdc.Schema
	into   cdc.TableName
	// stepped is unset if its rows are the table's.
	stepped, outdated bool
}

func (f *feeds) of(table cdc.TableName, schema *cdc.Schema) feed {
	for _, input := range f.tables {
		if slices.Contains(input.Into, table) && (input.Shape != 0 || input.Outdated) {
			return feed{feeds: f, name: input.Name, schema: input.Schema, into: table, stepped: true, outdated: input.Outdated}
		}
	}
	return feed{feeds: f, name: table, schema: schema, into: table}
}

// make returns what becomes of the feed's events in the table. Dead letters and other routes are left out.
func (f feed) make(ctx context.Context, events *cdc.Batch, schema *cdc.Schema) (*cdc.Batch, error) {
	if !f.stepped {
		return events, nil
	}
	// A read clears the schema's Partial, which is nothing to the steps.
	same := *events
	same.Schema = f.schema
	f.mu.Lock()
	defer f.mu.Unlock()
	made, _, err := f.rebuild.Make(ctx, &same)
	if err != nil {
		return nil, err
	}
	switch i := slices.IndexFunc(made, func(rows *cdc.Batch) bool { return rows.Table == f.into }); {
	case i < 0:
		return &cdc.Batch{Table: f.into, Schema: schema}, nil
	case sameShape(made[i].Schema, schema):
		return made[i], nil
	}
	return nil, &doubtError{cause: fmt.Sprintf("the steps make other columns than the lake's %s has", f.into), remedy: catchUp}
}

// unsupplied turns the feed's columns that the source has no values for into the table's. It also
// returns the name of one whose earlier values may have decided more than its own column, if any.
func (f feed) unsupplied(byShard map[string]map[int]bool) (made map[string]map[int]bool, decisive string) {
	if !f.stepped {
		return byShard, ""
	}
	looksAtValues := slices.ContainsFunc(f.stepList(), func(s steps.Step) bool { return len(s.Rename)+len(s.Drop) == 0 })
	made = map[string]map[int]bool{}
	for _, column := range f.schema.Columns {
		ids, named := f.rebuild.Trace(f.name, column.ID)
		for shard, columns := range byShard {
			if !columns[column.ID] {
				continue
			}
			if made[shard] == nil {
				made[shard] = map[int]bool{}
			}
			for _, id := range ids {
				made[shard][id] = true
			}
			if named && looksAtValues {
				decisive = column.Name
			}
		}
	}
	return made, decisive
}

func (f feed) stepList() []steps.Step {
	if f.program.Steps == nil {
		return nil
	}
	return f.program.Steps(f.name)
}
