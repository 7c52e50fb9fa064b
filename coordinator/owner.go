package coordinator

import (
	"context"
	"fmt"
	"slices"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/rules"
	"github.com/weir/weir/cdc/sources"
	"github.com/weir/weir/cdc/transform"
	"github.com/weir/weir/lake"
	"github.com/weir/weir/lineage"
)

// ownerOf returns the part of a pipeline with named sources that fills a table, which is named as before its steps,
// and a bookmark of the rules as if that were the only source. It reports false if none fills it.
func (p Pipeline) ownerOf(at cdc.Bookmark, table cdc.TableName) (part Pipeline, own cdc.Bookmark, found bool, err error) {
	var name string
	own, err = rules.Edit(at, func(inner cdc.Bookmark) (_ cdc.Bookmark, err error) {
		name, inner, err = sources.Owner(inner, table)
		return inner, err
	})
	parts := p.parts()
	if i := slices.IndexFunc(parts, func(part Pipeline) bool { return part.sourceName == name }); i >= 0 && err == nil {
		return parts[i], own, true, nil
	}
	return part, own, false, err
}

// needTableOfMySQL is needMySQL for one of the lake's tables.
func (c *Config) needTableOfMySQL(ctx context.Context, warehouse *lake.Lake, pipeline string, table cdc.TableName, lacks, remedy string) (refusal, err error) {
	inFile, _ := c.own(pipeline)
	log, err := lineage.Open(ctx, warehouse, pipeline)
	if err != nil {
		return nil, err
	}
	head, running := log.Head(), inFile
	if head.Spec != (lake.File{}) {
		if running, err = c.withoutSource(warehouse, inFile, head.Spec); err != nil {
			return nil, err
		}
	}
	if running.derives(table) {
		return &cdc.Problem{Cause: fmt.Sprintf("%s is derived, and so has %s", table, lacks), Remedy: "name a table that it is made of; `weir pipeline apply --reprocess` makes it again", Permanent: true}, nil
	}
	if running.kind() != severalKind || head.SourceState == (lake.File{}) {
		return c.needMySQL(pipeline, lacks, remedy), nil
	}
	rebuild, err := running.rebuildAt(warehouse, head)
	if err != nil {
		return nil, err
	}
	inputs, input := rebuild.Tables(), table
	if i := slices.IndexFunc(inputs, func(t transform.Table) bool { return slices.Contains(t.Into, table) }); i >= 0 {
		input = inputs[i].Name
	}
	state, err := warehouse.Get(head.SourceState)
	if err != nil {
		return nil, err
	}
	part, _, found, err := running.ownerOf(cdc.Bookmark{State: state}, input)
	if found && part.isStream() {
		return &cdc.Problem{Cause: fmt.Sprintf("%s comes from source %s, a stream (%s), which has %s", table, part.sourceName, part.kind(), lacks), Remedy: remedy, Permanent: true}, nil
	}
	return nil, err
}
