package worker

import (
	"slices"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/transform"
)

// streams reports whether one of the lake's tables has only its changes to go by, since no source can read it again.
func (c *committer) streams(table cdc.TableName) bool {
	if _, derived := c.log.Head().Derivation.Record.Tables[table]; derived {
		return true
	}
	program := c.worker.Steps
	if program.Stream || !program.Several {
		return program.Stream
	}
	rebuild, err := transform.NewRebuild(program, c.bookmark.Steps)
	if err != nil {
		return true // No source runs from that state.
	}
	for _, input := range rebuild.Tables() {
		if slices.Contains(input.Into, table) {
			return program.Streams(input.Schema)
		}
	}
	return c.tables.schemas[table] != nil
}
