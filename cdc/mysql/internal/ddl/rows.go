package ddl

import (
	"cmp"
	"slices"

	"github.com/weir/weir/cdc/mysql/internal/tabledef"
)

// judgeRows says what an alteration did to the rows that were there.
func (a *alteration) judgeRows(s Session, old, table *tabledef.Table, slots []slot) (fills []Fill, rewrites string) {
	rewrites = cmp.Or(a.rewrites, a.tableRewrites(old, table))
	rules := retyping{session: s, strict: s.strict(table.Engine) && !a.ignore}
	firstTimestamp := slices.IndexFunc(table.Columns, func(c tabledef.Column) bool { return c.Type == "timestamp" })
	for i, column := range table.Columns {
		var why string
		switch slot := slots[i]; {
		case slot.origin >= 0 && column.Generated != "":
			why = regenerates(old.Columns[slot.origin], column, old, table, slots)
		case slot.origin >= 0:
			why = rules.rewrites(old.Columns[slot.origin], column)
		case find(a.newDefaults, column.Name) != nil:
			why = "was added with two defaults"
		default:
			spec := slot.change.columnSpec
			if i == firstTimestamp && s.ImplicitTimestampDefaults && column.NotNull && spec.defaultValue.kind == literalAbsent {
				spec.defaultValue = literal{kind: literalExpression}
			}
			var text []byte
			if text, why = fill(column, spec, s); text != nil {
				fills = append(fills, Fill{Column: i, Text: text})
			}
		}
		if rewrites == "" && why != "" {
			rewrites = "column " + column.Name + " " + why
		}
	}
	return fills, rewrites
}

func (a *alteration) tableRewrites(old, table *tabledef.Table) string {
	switch {
	case a.ignore:
		return "ALTER IGNORE drops the rows that break a constraint"
	case old.Engine != table.Engine && (!storesRows(old.Engine) || !storesRows(table.Engine)):
		return "the table's engine changed to or from one that may not keep rows"
	case a.options.elsewhere && !storesRows(table.Engine):
		return "the table takes its rows from another place"
	}
	return ""
}

func storesRows(engine string) bool {
	return slices.Contains([]string{innoDB, "myisam", "aria", "memory", "archive", "rocksdb", "ndbcluster"}, engine)
}

// regenerates says why a generated column's values may differ. They are computed
// anew, so even a wider type, its own or an input's, can change them.
func regenerates(was, column tabledef.Column, old, table *tabledef.Table, slots []slot) string {
	if was.Generated != column.Generated {
		return "has a new expression"
	}
	if !sameType(was, column) || column.NotNull && !was.NotNull {
		return "is computed anew for another type"
	}
	for _, name := range namesIn(column.Generated) {
		before, after := old.ColumnIndex(name), table.ColumnIndex(name)
		if before < 0 || after < 0 {
			continue // A keyword or a function.
		}
		if slots[after].origin != before || !sameInput(old.Columns[before], table.Columns[after]) {
			return "is computed from a column that changed"
		}
	}
	return ""
}

func sameType(a, b tabledef.Column) bool {
	return a.Type == b.Type && a.Unsigned == b.Unsigned && a.Length == b.Length && a.Scale == b.Scale &&
		a.Charset == b.Charset && a.Collation == b.Collation && slices.Equal(a.Labels, b.Labels)
}

// sameInput reports whether an expression sees a kept value alike in both types.
func sameInput(a, b tabledef.Column) bool {
	if familyOf(a.Type) == familyOf(b.Type) && (isString(a) || isExactNumber(a)) {
		b.Type, b.Length = a.Type, a.Length
	}
	b.Labels = b.Labels[:min(len(a.Labels), len(b.Labels))]
	return sameType(a, b)
}
