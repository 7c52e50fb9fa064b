package relay

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lineage"
)

func TestNothingThatContractsKeepBackIsDue(t *testing.T) {
	type step struct {
		change *lineage.Change
		state  lineage.TableState
		gone   bool
	}
	rows, breach := &lineage.Change{}, lineage.Review{ID: "r"}
	gated := func(change *lineage.Change, gate uint64) step {
		return step{change: change, state: lineage.TableState{Gate: gate}}
	}
	held := step{change: rows, state: lineage.TableState{Gate: 2, Breach: breach}}
	for name, c := range map[string]struct {
		steps []step
		want  [][]uint64
	}{
		"without a verdict": {[]step{gated(rows, 1), gated(rows, 1), gated(rows, 2)}, [][]uint64{{1}}},
		"approved":          {[]step{gated(rows, 0), held, gated(nil, 0)}, [][]uint64{{1}, {2}}},
		"fixed, not judged": {[]step{gated(rows, 0), held, gated(&lineage.Change{Restore: 1}, 3)}, [][]uint64{{1}}},
		"fixed":             {[]step{gated(rows, 0), held, gated(&lineage.Change{Restore: 1}, 3), gated(nil, 0)}, [][]uint64{{1}, {3}}},
		"read again":        {[]step{gated(rows, 0), held, gated(nil, 2), gated(&lineage.Change{Reset: true}, 0)}, [][]uint64{{1}, {4}}},
		"given up":          {[]step{gated(rows, 0), held, {gone: true}}, [][]uint64{{1}}},
		"held after a read": {[]step{gated(rows, 0), {change: rows, state: lineage.TableState{Barrier: 2}}, held}, [][]uint64{{1}}},
		"derived":           {[]step{gated(rows, 0), {change: rows, state: lineage.TableState{Upstream: lineage.Upstream{Gate: 2}}}}, [][]uint64{{1}}},
	} {
		b := &backlog{table: items}
		for i, s := range c.steps {
			at, schema := &lineage.Checkpoint{Number: uint64(i + 1), Tables: map[cdc.TableName]lineage.TableState{items: s.state}}, keyed
			if s.change != nil {
				at.Changes = map[cdc.TableName]lineage.Change{items: *s.change}
			}
			if s.gone {
				schema = nil
			}
			b.follow(at, keyed, schema)
		}
		assert.Equal(t, c.want, deliveries(*b), name)
	}
}
