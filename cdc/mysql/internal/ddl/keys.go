package ddl

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/mysql/internal/tabledef"
)

// foreignKeyInfix joins a table's name and a number in the name of a foreign key.
const foreignKeyInfix = "_ibfk_"

// settleIndexes does what the server does with a table's list of indexes: it
// spells their columns, drops needless implicit ones and names the nameless.
func settleIndexes(t *tabledef.Table) error {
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
	const prefixed, nullable, notUnique = 1 << 0, 1 << 1, 1 << 2
	if !index.Unique {
		return 1 + notUnique
	}
	flaws := 0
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

// addForeignKeys names the new keys, counting on from the earlier ones, and
// orders all by name. An engine without foreign keys ignores them.
func addForeignKeys(t *tabledef.Table, name cdc.TableName, added []foreignKeySpec, earlier []tabledef.ForeignKey, c Catalog) error {
	if t.Engine != innoDB && t.Engine != "ndbcluster" {
		return nil
	}
	last := 0
	for _, key := range earlier {
		if suffix, ok := strings.CutPrefix(key.Name, name.Name+foreignKeyInfix); ok {
			n, _ := strconv.Atoi(suffix) // Anything but a number does not count.
			last = max(last, n)
		}
	}
	for _, spec := range added {
		key := spec.ForeignKey
		if key.Name == "" {
			last++
			key.Name = name.Name + foreignKeyInfix + strconv.Itoa(last)
		}
		parent := t
		if key.Parent != name {
			parent = c.Table(key.Parent)
		}
		if key.ParentColumns == nil {
			if parent == nil || parent.KeyIndex() == nil {
				return fmt.Errorf("the columns that foreign key %s refers to are not known", key.Name)
			}
			for _, part := range parent.KeyIndex().Parts {
				key.ParentColumns = append(key.ParentColumns, part.Column)
			}
		}
		key.Columns, key.ParentColumns = spellColumns(key.Columns, t), spellColumns(key.ParentColumns, parent)
		t.ForeignKeys = append(t.ForeignKeys, key)
	}
	sortForeignKeys(t.ForeignKeys)
	return nil
}

func sortForeignKeys(keys []tabledef.ForeignKey) {
	slices.SortFunc(keys, func(a, b tabledef.ForeignKey) int { return cmp.Compare(a.Name, b.Name) })
}

// spellColumns gives names the case that they have in a table, which may be nil.
func spellColumns(names []string, t *tabledef.Table) []string {
	if t == nil {
		return names
	}
	spelled := slices.Clone(names)
	for i, name := range names {
		if place := t.ColumnIndex(name); place >= 0 {
			spelled[i] = t.Columns[place].Name
		}
	}
	return spelled
}

func findIndex(indexes []tabledef.Index, name string) int {
	return slices.IndexFunc(indexes, func(index tabledef.Index) bool { return strings.EqualFold(index.Name, name) })
}

func findForeignKey(keys []tabledef.ForeignKey, name string) int {
	return slices.IndexFunc(keys, func(key tabledef.ForeignKey) bool { return strings.EqualFold(key.Name, name) })
}
