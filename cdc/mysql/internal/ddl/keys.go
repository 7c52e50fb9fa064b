package ddl

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/cdc/mysql/internal/tabledef"
)

// settleIndexes does what the server does with a table's list of indexes: it
// spells their columns, drops needless implicit ones and names the nameless.
func settleIndexes(t *tabledef.Table, s Session) error {
	var kept []tabledef.Index
	for _, index := range t.Indexes {
		index.Parts = slices.Clone(index.Parts)
		for i, part := range index.Parts {
			if part.Column == "" {
				continue
			}
			place := t.ColumnIndex(part.Column)
			if place < 0 {
				return fmt.Errorf("an index is on column %s, which is not known", part.Column)
			}
			column := t.Columns[place]
			if !isString(column) || column.Length > 0 && part.Prefix >= column.Length {
				part.Prefix = 0
			}
			index.Parts[i] = tabledef.IndexPart{Column: column.Name, Prefix: part.Prefix}
		}
		index.Hashed = s.MariaDB && index.Unique && index.Name != tabledef.PrimaryIndex && (index.Hashed || tooLong(index, t))
		kept = addIndex(kept, index)
	}
	taken := map[string]bool{"primary": true}
	for i := range kept {
		index := &kept[i]
		if index.Name == "" {
			base := index.Parts[0].Column
			if slices.Contains(index.Parts, tabledef.IndexPart{}) {
				base = "functional_index"
			}
			index.Name = base
			for n := 2; taken[strings.ToLower(index.Name)]; n++ {
				index.Name = base + "_" + strconv.Itoa(n)
			}
		}
		taken[strings.ToLower(index.Name)] = true
	}
	t.Indexes = kept
	return nil
}

// tooLong reports whether the engine cannot hold an index's whole values.
func tooLong(index tabledef.Index, t *tabledef.Table) bool {
	const usualNumberBytes = 4
	bytes := 0
	for _, part := range index.Parts {
		var column tabledef.Column
		if part.Column != "" {
			column = t.Columns[t.ColumnIndex(part.Column)]
		}
		if _, most := bytesPerChar(column.Charset); isString(column) {
			bytes += most * cmp.Or(part.Prefix, column.Length, min(largeCapacity(column.Type), 1)*math.MaxUint16)
		} else {
			bytes += usualNumberBytes
		}
	}
	return bytes > cmp.Or(map[string]int{"myisam": 1000}[t.Engine], 3072)
}

func addIndex(indexes []tabledef.Index, added tabledef.Index) []tabledef.Index {
	for i, earlier := range indexes {
		if replaces(added, earlier) {
			return append(slices.Delete(indexes, i, i+1), added)
		}
		if replaces(earlier, added) {
			return indexes
		}
	}
	return append(indexes, added)
}

func replaces(index, other tabledef.Index) bool {
	return other.Implicit && len(other.Parts) <= len(index.Parts) && slices.Equal(other.Parts, index.Parts[:len(other.Parts)])
}

// sortIndexes puts unique indexes in the server's order, which decides the key
// of a table that has no primary one. It makes the primary key's columns NOT NULL
// on the way, so that, as on the server, only later indexes rank by that.
func sortIndexes(t *tabledef.Table) {
	ranks := make(map[string]int, len(t.Indexes))
	for _, index := range t.Indexes {
		if index.Name != tabledef.PrimaryIndex {
			ranks[index.Name] = rank(index, t)
			continue
		}
		for _, part := range index.Parts {
			if part.Column != "" {
				t.Columns[t.ColumnIndex(part.Column)].NotNull = true
			}
		}
	}
	slices.SortStableFunc(t.Indexes, func(a, b tabledef.Index) int { return ranks[a.Name] - ranks[b.Name] })
}

// rank places an index after the primary key, which has rank 0.
func rank(index tabledef.Index, t *tabledef.Table) int {
	const prefixed, nullable, hashed, notUnique = 1 << 0, 1 << 1, 1 << 2, 1 << 3
	if !index.Unique {
		return 1 + notUnique
	}
	flaws := 0
	if index.Hashed {
		flaws = hashed
	}
	for _, part := range index.Parts {
		if part.Prefix > 0 {
			flaws |= prefixed
		}
		if part.Column == "" || !t.Columns[t.ColumnIndex(part.Column)].NotNull {
			flaws |= nullable
		}
	}
	return 1 + flaws
}

func findIndex(indexes []tabledef.Index, name string) int {
	return slices.IndexFunc(indexes, func(index tabledef.Index) bool { return strings.EqualFold(index.Name, name) })
}
