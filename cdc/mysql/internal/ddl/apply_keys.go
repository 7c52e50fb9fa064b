package ddl

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/cdc/mysql/internal/tabledef"
)

// applyKeys gives e.Definition, which has its columns, its indexes and foreign keys.
func (a *alteration) applyKeys(e Effect, old *tabledef.Table, s Session, c Catalog) error {
	table := e.Definition
	if err := a.checkKeyNames(old); err != nil {
		return err
	}
	for _, index := range old.Indexes {
		if find(a.dropIndexes, index.Name) != nil || index.Unique && a.dropsConstraint(index.Name, old) {
			continue
		}
		if r := find(a.renameIndexes, index.Name); r != nil {
			index.Name, index.Implicit = r.newName, false
		}
		readded := func(part tabledef.IndexPart) bool {
			return find(a.dropColumns, part.Column) != nil && table.ColumnIndex(part.Column) >= 0
		}
		if s.MariaDB && index.Unique && slices.ContainsFunc(index.Parts, readded) {
			return fmt.Errorf("a column of index %s was dropped and added again", index.Name)
		}
		// Only an index that is too long stays hashed.
		index.Hashed = false
		if index.Parts = followParts(index.Parts, old, e); len(index.Parts) > 0 {
			table.Indexes = append(table.Indexes, index)
		}
	}
	for _, spec := range a.indexes {
		if !spec.ifNotExists || findIndex(table.Indexes, cmp.Or(spec.Name, spec.Parts[0].Column)) < 0 {
			table.Indexes = append(table.Indexes, spec.Index)
		}
	}
	if err := settleIndexes(table, s); err != nil {
		return err
	}
	unsorted := slices.Clone(table.Indexes)
	if sortIndexes(table); s.MariaDB && len(a.indexes) == 0 && a.keepsKey(old, table) {
		table.Indexes = unsorted // MariaDB sorts only when it must.
	}

	for _, key := range old.ForeignKeys {
		if find(a.dropForeignKeys, key.Name) != nil || find(a.dropConstraints, key.Name) != nil {
			continue
		}
		key.Columns = followColumns(key.Columns, old, e)
		if key.Parent == a.table {
			key.ParentColumns = followColumns(key.ParentColumns, old, e)
		}
		table.ForeignKeys = append(table.ForeignKeys, key)
	}
	added := slices.DeleteFunc(slices.Clone(a.foreignKeys), func(spec foreignKeySpec) bool {
		return spec.ifNotExists && findForeignKey(table.ForeignKeys, spec.Name) >= 0
	})
	return addForeignKeys(table, a.table, added, old.ForeignKeys, c)
}

// keepsKey reports whether the index that identified rows, if any did, was dropped
// or still does with all its parts.
func (a *alteration) keepsKey(old, table *tabledef.Table) bool {
	was := old.KeyIndex()
	if was == nil {
		return true
	}
	name := was.Name
	if r := find(a.renameIndexes, name); r != nil {
		name = r.newName
	}
	i := findIndex(table.Indexes, name)
	return i < 0 || len(table.Indexes[i].Parts) == len(was.Parts) && !slices.ContainsFunc(table.Indexes[i].Parts, func(part tabledef.IndexPart) bool {
		return part.Column == "" || !table.Columns[table.ColumnIndex(part.Column)].NotNull
	})
}

// dropsConstraint reports whether DROP CONSTRAINT means a unique index. Where a
// foreign key has the same name, MySQL refuses and MariaDB takes the foreign key.
func (a *alteration) dropsConstraint(name string, old *tabledef.Table) bool {
	return find(a.dropConstraints, name) != nil && findForeignKey(old.ForeignKeys, name) < 0
}

// checkKeyNames fails if an unknown name may belong to a key that matters.
func (a *alteration) checkKeyNames(old *tabledef.Table) error {
	hasUnique := slices.ContainsFunc(old.Indexes, func(index tabledef.Index) bool {
		return index.Unique && index.Name != tabledef.PrimaryIndex
	})
	for _, r := range slices.Concat(a.dropIndexes, a.renameIndexes) {
		if hasUnique && !r.ifExists && findIndex(old.Indexes, r.name) < 0 {
			return fmt.Errorf("index %s is not known", r.name)
		}
	}
	for _, r := range a.dropForeignKeys {
		if len(old.ForeignKeys) > 0 && !r.ifExists && findForeignKey(old.ForeignKeys, r.name) < 0 {
			return fmt.Errorf("foreign key %s is not known", r.name)
		}
	}
	return nil
}

// followParts carries an index over to the new columns. It keeps a column that
// is dropped and added again in one statement, as the server does.
func followParts(parts []tabledef.IndexPart, old *tabledef.Table, e Effect) []tabledef.IndexPart {
	var followed []tabledef.IndexPart
	for _, part := range parts {
		before := old.ColumnIndex(part.Column)
		if before < 0 {
			followed = append(followed, part)
			continue
		}
		for i, column := range e.Definition.Columns {
			readded := e.Origin[i] < 0 && strings.EqualFold(column.Name, part.Column)
			if e.Origin[i] != before && !readded {
				continue
			}
			if was := old.Columns[before]; readded && part.Prefix == 0 && isString(was) {
				part.Prefix = was.Length
			}
			followed = append(followed, tabledef.IndexPart{Column: column.Name, Prefix: part.Prefix})
			break
		}
	}
	return followed
}

func find(references []reference, name string) *reference {
	for i := range references {
		if strings.EqualFold(references[i].name, name) {
			return &references[i]
		}
	}
	return nil
}
