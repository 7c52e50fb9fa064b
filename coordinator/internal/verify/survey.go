package verify

import (
	"context"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/mysql"
	"github.com/weir/weir/cdc/rules"
)

// survey is what lies behind a feed.
type survey struct {
	// sources are the source's tables whose rows it holds.
	sources []cdc.TableName
	// parents has the feed of each followed table whose cascades can reach one of them.
	parents map[cdc.TableName]cdc.TableName
	// unsupplied has, by shard, the columns that the source does not fill. Older rows may have values there.
	unsupplied map[string]map[int]bool
}

// surveyor stands on both sides of the rules, and watches what they make of a
// name and of a row. So it follows whatever they do, without restating it.
type surveyor struct {
	idleSink
	survey
	table cdc.TableName
	// upset says that the rules had something to say of the table as they started.
	upset   bool
	lastFor cdc.TableName
}

func takeSurvey(ctx context.Context, config rules.Config, from cdc.Bookmark, table cdc.TableName) (survey, error) {
	s := &surveyor{table: table, survey: survey{parents: map[cdc.TableName]cdc.TableName{}, unsupplied: map[string]map[int]bool{}}}
	wrapped, err := rules.Wrap(s, config)
	if err == nil {
		err = wrapped.Run(ctx, from, s)
	}
	return s.survey, err
}

func (s *surveyor) Run(ctx context.Context, from cdc.Bookmark, door cdc.Sink) error {
	if s.upset {
		return &doubtError{cause: "the table's rules or mask key are not those that the lake was written with", remedy: "check mask_key, " + catchUp, early: true}
	}
	tables, err := mysql.Tables(from)
	if err != nil {
		return err
	}
	routedTo := func(table cdc.TableName) cdc.TableName {
		door.Report(table, cdc.ReadProgress{})
		return s.lastFor
	}
	for name, known := range tables {
		if known.Schema == nil || routedTo(name) != s.table {
			continue
		}
		s.sources = append(s.sources, name)
		if _, err := door.Stage(ctx, rowWithoutNulls(name, known.Schema)); err != nil {
			return err
		}
	}
	if len(s.sources) == 0 {
		return &doubtError{cause: fmt.Sprintf("no table of the source feeds %s any more", s.table), lasting: true}
	}
	for reached, i := slices.Clone(s.sources), 0; i < len(reached); i++ {
		for _, parent := range tables[reached[i]].Parents {
			if tables[parent].Schema != nil {
				s.parents[parent] = routedTo(parent)
			}
			if !slices.Contains(reached, parent) {
				reached = append(reached, parent)
			}
		}
	}
	return nil
}

func rowWithoutNulls(table cdc.TableName, schema *cdc.Schema) *cdc.Batch {
	row := &cdc.Batch{Table: table, Schema: schema, After: cdc.Images{Origins: []cdc.Origin{{Rows: 1}}}}
	for _, column := range schema.Columns {
		builder := array.NewBuilder(memory.NewGoAllocator(), column.Type.Arrow())
		builder.AppendEmptyValue()
		row.After.Columns = append(row.After.Columns, builder.NewArray())
	}
	return row
}

func (s *surveyor) Request(cdc.Request) {}

func (s *surveyor) Decide(d cdc.Decision) { s.upset = s.upset || d.Table == s.table }

func (s *surveyor) Report(table cdc.TableName, _ cdc.ReadProgress) { s.lastFor = table }

func (s *surveyor) Stage(_ context.Context, row *cdc.Batch) (cdc.Chunk, error) {
	s.unsupplied[row.Shard] = map[int]bool{}
	for place, column := range row.Schema.Columns {
		if row.After.Columns[place].IsNull(0) {
			s.unsupplied[row.Shard][column.ID] = true
		}
	}
	return nil, nil
}
