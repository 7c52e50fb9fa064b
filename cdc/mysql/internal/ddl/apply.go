package ddl

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/cdc/mysql/internal/tabledef"
)

// A slot is a column of the altered table.
type slot struct {
	name string
	// origin is its place in the old table, or -1.
	origin int
	// change is nil if the statement does not define it.
	change *columnChange
}

func (a *alteration) effect(s Session, c Catalog) Effect {
	effect, err := a.apply(s, c)
	if err != nil {
		return opaque(a.table, err)
	}
	return effect
}

func (a *alteration) apply(s Session, c Catalog) (Effect, error) {
	old := c.Table(a.table)
	if old == nil {
		return Effect{}, errNoDefinition
	}
	if old.SystemVersioned || a.options.versioned {
		return Effect{}, errVersioned
	}
	if err := a.checkSize(); err != nil {
		return Effect{}, err
	}
	table := &tabledef.Table{Engine: cmp.Or(a.options.engine, old.Engine)}
	conversion, err := a.applyCharset(table, old, s, c)
	if err != nil {
		return Effect{}, err
	}
	slots, err := a.arrange(old)
	if err != nil {
		return Effect{}, err
	}
	effect := Effect{Kind: Alter, Table: a.table, Definition: table}
	for _, slot := range slots {
		var column tabledef.Column
		if slot.change == nil {
			column, err = convertColumn(old.Columns[slot.origin], conversion)
		} else {
			column, err = slot.change.settle(s, table, conversion)
		}
		if err != nil {
			return Effect{}, err
		}
		column.Name = slot.name
		table.Columns, effect.Origin = append(table.Columns, column), append(effect.Origin, slot.origin)
	}
	a.settlePeriod(table)
	if err := a.applyKeys(effect, old, s, c); err != nil {
		return Effect{}, err
	}
	effect.Fills, effect.Rewrites = a.judgeRows(s, old, table, slots)
	effect.OnlyValues = a.rewrites == "" && a.tableRewrites(old, table) == ""
	for i, slot := range slots {
		// MariaDB lets the inputs of a generated column be renamed.
		if column := &table.Columns[i]; slot.change == nil && column.Generated != "" && s.MariaDB {
			column.Generated = followInputs(column.Generated, old, effect)
		}
	}
	return effect, nil
}

// applyCharset sets the table's defaults, and returns what CONVERT TO converts to.
func (a *alteration) applyCharset(table, old *tabledef.Table, s Session, c Catalog) (conversion encoding, err error) {
	database := inherited(c.DatabaseCharset(a.table.Namespace))
	current := encoding{old.Charset, old.Collation}
	if a.conversion != (encoding{}) {
		if conversion.charset, conversion.collation = a.conversion.resolve(s, database); conversion.charset == "" {
			return conversion, errors.New("the database's character set is not known")
		}
		if current = conversion; !s.MariaDB && !s.reaches(80000) && a.options.encoding.charset != conversion.charset {
			a.options.encoding = encoding{} // MySQL 5.7 lets the conversion win.
		}
	}
	if a.options.encoding.charset == "default" {
		current = database
	}
	table.Charset, table.Collation = a.options.encoding.resolve(s, current)
	return conversion, nil
}

// arrange orders the new columns as the server does. Drops, changes and renames
// all name old columns; then additions and moves follow in the statement's
// order, and AFTER names a new column.
func (a *alteration) arrange(old *tabledef.Table) ([]slot, error) {
	slots := make([]slot, len(old.Columns))
	for i, column := range old.Columns {
		slots[i] = slot{name: column.Name, origin: i}
	}
	untouched := func(name string) int {
		return slices.IndexFunc(slots, func(s slot) bool {
			return s.change == nil && strings.EqualFold(old.Columns[s.origin].Name, name)
		})
	}
	for _, r := range slices.Concat(a.dropColumns, a.renameColumns) {
		switch i := untouched(r.name); {
		case i < 0 && !r.ifExists:
			return nil, unknownColumn(r.name)
		case i < 0:
		case r.newName == "":
			slots = slices.Delete(slots, i, i+1)
		default:
			slots[i].name = r.newName
		}
	}
	var pending []*columnChange
	for n := range a.columns {
		change := &a.columns[n]
		if change.replaces == "" {
			pending = append(pending, change)
		} else if i := untouched(change.replaces); i >= 0 {
			slots[i].name, slots[i].change = change.Name, change
			pending = append(pending, change)
		} else if !change.conditional || old.ColumnIndex(change.replaces) >= 0 {
			return nil, unknownColumn(change.replaces)
		}
	}
	for _, change := range pending {
		var err error
		if slots, err = place(slots, change, old); err != nil {
			return nil, err
		}
	}
	return slots, checkNames(slots)
}

func place(slots []slot, change *columnChange, old *tabledef.Table) ([]slot, error) {
	placed, at := slot{name: change.Name, origin: -1, change: change}, len(slots)
	if change.replaces != "" {
		at = slices.IndexFunc(slots, func(s slot) bool { return s.change == change })
		placed = slots[at]
		slots = slices.Delete(slots, at, at+1)
	} else if change.conditional && (old.ColumnIndex(change.Name) >= 0 || findSlot(slots, change.Name) >= 0) {
		return slots, nil
	}
	switch {
	case change.first:
		at = 0
	case change.after != "":
		if at = findSlot(slots, change.after) + 1; at == 0 {
			return nil, unknownColumn(change.after)
		}
	}
	return slices.Insert(slots, at, placed), nil
}

func findSlot(slots []slot, name string) int {
	return slices.IndexFunc(slots, func(s slot) bool { return strings.EqualFold(s.name, name) })
}

// checkNames catches a result that the server would have refused, which shows
// that the old definition was wrong.
func checkNames(slots []slot) error {
	seen := make(map[string]bool, len(slots))
	for _, s := range slots {
		name := strings.ToLower(s.name)
		if seen[name] {
			return fmt.Errorf("column %s was thought to exist already", s.name)
		}
		seen[name] = true
	}
	if len(slots) == 0 {
		return errors.New("no known column is left")
	}
	return nil
}

func unknownColumn(name string) error { return fmt.Errorf("column %s is not known", name) }
