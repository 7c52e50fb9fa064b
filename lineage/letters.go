package lineage

import (
	"cmp"
	"slices"
	"strings"

	"github.com/weir/weir/cdc"
)

// maxLetterGroups bounds the groups of open dead letters. Further ones are counted as one.
const maxLetterGroups = 1024

// LetterGroup is the dead letters of one table that failed at one stage.
type LetterGroup struct {
	// Table is zero for those that were on their way to no known one.
	Table cdc.TableName `json:"table,omitzero"`
	Stage string        `json:"stage"`
}

// Compare orders groups by table, then by stage.
func (g LetterGroup) Compare(other LetterGroup) int {
	return cmp.Or(g.Table.Compare(other.Table), strings.Compare(g.Stage, other.Stage))
}

// LetterCount counts a group's dead letters.
type LetterCount struct {
	LetterGroup
	// Count is, in a checkpoint, those that it makes, and in [Incidents] those that are open.
	Count int64 `json:"count,omitempty"`
	// Settled counts the earlier ones that a checkpoint closes.
	Settled int64 `json:"settled,omitempty"`
	// Reason is that of the first.
	Reason string `json:"reason,omitempty"`
}

// Settlement is what a request to replay or discard dead letters has come to so far.
type Settlement struct {
	Request string `json:"request"`
	// Fates counts the letters by what became of them. Those that failed again or were left are still open.
	Fates map[cdc.Fate]int64 `json:"fates"`
	// Reasons counts those by why, for the first few reasons.
	Reasons map[string]int64 `json:"reasons,omitempty"`
}

// addLetters returns the open letters after a checkpoint's, sorted.
func addLetters(open, changes []LetterCount) []LetterCount {
	open = slices.Clone(open)
	find := func(group LetterGroup) (int, bool) {
		return slices.BinarySearchFunc(open, group, func(c LetterCount, g LetterGroup) int { return c.Compare(g) })
	}
	for _, change := range changes {
		place, found := find(change.LetterGroup)
		// Once some are counted together, a group that is not listed may be among them.
		rest := LetterGroup{Stage: "various stages"}
		if _, lumped := find(rest); !found && (lumped || len(open) >= maxLetterGroups) {
			change.LetterGroup = rest
			place, found = find(rest)
		}
		if !found {
			open = slices.Insert(open, place, LetterCount{LetterGroup: change.LetterGroup, Reason: clip(change.Reason)})
		}
		if open[place].Count += change.Count - change.Settled; open[place].Count <= 0 {
			open = slices.Delete(open, place, place+1)
		}
	}
	return open
}
