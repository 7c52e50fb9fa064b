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

func findForeignKey(keys []tabledef.ForeignKey, name string) int {
	return slices.IndexFunc(keys, func(key tabledef.ForeignKey) bool { return strings.EqualFold(key.Name, name) })
}
