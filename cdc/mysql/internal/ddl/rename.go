package ddl

import (
	"slices"
	"strings"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/mysql/internal/tabledef"
)

func (p *parser) renameTables(c Catalog) Statement {
	// A missing table would leave the one under the new name as it was.
	conditional := p.accept("IF EXISTS")
	type arrival struct {
		table *tabledef.Table
		// step counts the effects that the definition has seen.
		step int
	}
	moved := map[cdc.TableName]arrival{}
	var effects []Effect
	for more := true; more; more = p.accept(",") {
		from := p.tableName()
		p.skipWait()
		p.expect("TO")
		to := p.tableName()
		table, since := c.Table(from), 0
		if last, ok := moved[from]; ok {
			table, since = last.table, last.step
		}
		if table != nil && len(table.ForeignKeys) > 0 {
			for _, earlier := range effects[since:] {
				table = FollowParent(table, nil, earlier)
			}
		}
		if conditional && table == nil {
			effects = append(effects, opaque(from, errNoDefinition), opaque(to, errNoDefinition))
			moved[to] = arrival{}
			continue
		}
		effect := renamed(table, from, to)
		effects = append(effects, effect)
		moved[from], moved[to] = arrival{}, arrival{effect.Definition, len(effects)}
	}
	p.expectEnd()
	return schema(effects...)
}

// renamed moves a table, which may be nil, and the foreign keys named after it.
func renamed(table *tabledef.Table, from, to cdc.TableName) Effect {
	effect := Effect{Kind: Rename, Table: from, To: to}
	if table == nil {
		return effect
	}
	moved := *table
	moved.ForeignKeys = slices.Clone(table.ForeignKeys)
	for i := range moved.ForeignKeys {
		key := &moved.ForeignKeys[i]
		if suffix, ok := strings.CutPrefix(key.Name, from.Name+foreignKeyInfix); ok {
			key.Name = to.Name + foreignKeyInfix + suffix
		}
	}
	sortForeignKeys(moved.ForeignKeys)
	effect.Definition = FollowParent(&moved, nil, effect)
	return effect
}

// FollowParent returns a child table's definition after an effect on another
// table: foreign keys follow a parent that is renamed, or whose columns are.
// The parent's definition is the one before the effect, and may be nil. If
// nothing changes, the result is child itself.
func FollowParent(child, parent *tabledef.Table, e Effect) *tabledef.Table {
	result := child
	for i, key := range child.ForeignKeys {
		if key.Parent != e.Table {
			continue
		}
		switch {
		case e.Kind == Rename:
			key.Parent = e.To
		case e.Kind == Alter && parent != nil:
			key.ParentColumns = followColumns(key.ParentColumns, parent, e)
		}
		if old := child.ForeignKeys[i]; key.Parent == old.Parent && slices.Equal(key.ParentColumns, old.ParentColumns) {
			continue
		}
		if result == child {
			result = new(*child)
			result.ForeignKeys = slices.Clone(child.ForeignKeys)
		}
		result.ForeignKeys[i] = key
	}
	return result
}

// followInputs returns a spelled expression with the names that its columns have after an Alter.
func followInputs(expression string, old *tabledef.Table, e Effect) string {
	tokens := tokensOf(expression)
	for i, t := range tokens {
		isCall := i+1 < len(tokens) && tokens[i+1].is("(")
		if (t.kind == tokenWord || t.kind == tokenName) && !isCall {
			tokens[i] = token{tokenName, followColumns([]string{t.text}, old, e)[0]}
		}
	}
	return spell(tokens)
}

// followColumns returns the names that columns of old have after an Alter.
func followColumns(names []string, old *tabledef.Table, e Effect) []string {
	names = slices.Clone(names)
	for i, name := range names {
		if before := old.ColumnIndex(name); before >= 0 {
			if after := slices.Index(e.Origin, before); after >= 0 {
				names[i] = e.Definition.Columns[after].Name
			}
		}
	}
	return names
}
