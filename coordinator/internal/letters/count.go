package letters

import (
	"maps"
	"slices"
	"strings"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lineage"
)

// Counts has the letters that are made and settled, by group.
type Counts map[lineage.LetterGroup]lineage.LetterCount

// Count returns the letters that a batch makes. It is nil for a batch of any other table.
func Count(batch *cdc.Batch) Counts {
	if batch.Table.Namespace != lineage.Namespace || batch.After.Len() == 0 {
		return nil
	}
	light, counts := &cdc.Batch{Schema: only("table_name", "stage", "reason", "outcome")}, Counts{}
	for _, column := range light.Schema.Columns {
		light.After.Columns = append(light.After.Columns, batch.After.Columns[batch.Schema.Index(column.ID)])
	}
	for _, letter := range cdc.ReadDeadLetters(light) {
		if letter.Outcome == "" {
			counts.add(lineage.LetterCount{LetterGroup: Row{DeadLetter: letter}.Group(), Count: 1, Reason: letter.Reason})
		}
	}
	return counts
}

func (c Counts) add(more lineage.LetterCount) {
	count, known := c[more.LetterGroup]
	if !known {
		// The texts would keep their whole batch in memory.
		count.LetterGroup = lineage.LetterGroup{
			Table: cdc.TableName{Namespace: strings.Clone(more.Table.Namespace), Name: strings.Clone(more.Table.Name)}, Stage: strings.Clone(more.Stage),
		}
	}
	if count.Reason == "" {
		count.Reason = strings.Clone(more.Reason)
	}
	count.Count, count.Settled = count.Count+more.Count, count.Settled+more.Settled
	c[count.LetterGroup] = count
}

// Add takes others in.
func (c Counts) Add(more Counts) {
	for _, count := range more {
		c.add(count)
	}
}

// Sorted returns them as a checkpoint has them.
func (c Counts) Sorted() []lineage.LetterCount {
	return slices.SortedFunc(maps.Values(c), func(a, b lineage.LetterCount) int { return a.Compare(b.LetterGroup) })
}

// Settle counts an entry's rows as settled, and returns the row that says so.
func (c Counts) Settle(entry Entry, fate cdc.Fate, why string) cdc.DeadLetter {
	for _, group := range entry.Groups {
		c.add(lineage.LetterCount{LetterGroup: group, Settled: 1})
	}
	return cdc.DeadLetter{ID: entry.ID, Table: entry.Table, Stage: entry.Stage, Outcome: fate, Reason: why, Position: entry.Position, UnixMicros: entry.UnixMicros}
}
