package rows

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/mysql/internal/tabledef"
)

// The roles of the fields that accompany a column.
const (
	// RoleSRID holds the SRID of a spatial value.
	RoleSRID = "srid"
	// RoleKey is null unless the type mapping blurs the value of a key column.
	// Then it spells the value exactly: a date in digits, text in hexadecimal,
	// an enum or set by its number.
	RoleKey = "key"
)

// Field is one array of a batch.
type Field struct {
	Name string
	Type cdc.Type
	// Source is the place of the column in the definition.
	Source int
	// Role is empty for the column itself.
	Role string
}

// Layout maps a table's columns to fields.
type Layout struct {
	columns []column
	fields  []Field
	key     []int
	// numbered lists the enum and set columns whose number is selected too.
	numbered []int
	// expressions counts the index parts that the server keeps in hidden columns.
	expressions int
	// hashes counts the unique indexes that MariaDB keeps in hidden columns.
	hashes int
	// rowBytes is what a row takes in a builder, apart from its strings.
	rowBytes int
}

// NewLayout returns a [cdc.Problem] if the table cannot be copied.
func NewLayout(def *tabledef.Table) (*Layout, error) {
	if len(def.Columns) == 0 {
		return nil, &cdc.Problem{Cause: "the table shows no columns", Remedy: "grant SELECT on the whole table"}
	}
	if def.SystemVersioned {
		return nil, &cdc.Problem{
			Cause:     "the table has system versioning, so the binlog shows its history as if it were rows",
			Remedy:    "leave the table out of source.tables, or run ALTER TABLE … DROP SYSTEM VERSIONING",
			Permanent: true,
		}
	}
	l := &Layout{columns: make([]column, len(def.Columns))}
	for i := range def.Columns {
		name := def.Columns[i].Name
		if strings.HasPrefix(strings.ToLower(name), cdc.ReservedPrefix) {
			return nil, &cdc.Problem{
				Cause:     fmt.Sprintf("column %q starts with %s, which is kept for Weir's own columns", name, cdc.ReservedPrefix),
				Remedy:    "rename the column, or leave the table out of source.tables",
				Permanent: true,
			}
		}
		var err error
		if l.columns[i], err = newColumn(&def.Columns[i], i); err != nil {
			return nil, err
		}
		l.fields = append(l.fields, Field{Name: name, Type: l.columns[i].lake, Source: i})
	}
	for i := range l.columns {
		if l.columns[i].class == classSpatial {
			l.addCompanion(i, RoleSRID, cdc.Long)
		}
	}
	if err := l.addKey(def.Key()); err != nil {
		return nil, err
	}
	l.noteIndexes(def)
	for _, field := range l.fields {
		l.rowBytes += storageOf(field.Type.Kind).bytes()
	}
	return l, nil
}

func (l *Layout) addKey(places []int) error {
	for _, i := range places {
		if i < 0 {
			return fmt.Errorf("%w: the key names a column that is not there", ErrMismatch)
		}
		l.key = append(l.key, i)
		if c := &l.columns[i]; c.blurs() {
			l.addCompanion(i, RoleKey, cdc.String)
			l.key = append(l.key, c.companion)
			if c.class == classEnum || c.class == classSet {
				l.numbered = append(l.numbered, i)
			}
		}
	}
	return nil
}

// noteIndexes records which hidden columns the indexes may have, and whether the key's is in order.
func (l *Layout) noteIndexes(def *tabledef.Table) {
	key := def.KeyIndex()
	for i := range def.Indexes {
		index := &def.Indexes[i]
		if index.Hashed {
			l.hashes++
		}
		for _, part := range index.Parts {
			if part.Column == "" {
				l.expressions++
			} else if index == key {
				l.columns[def.ColumnIndex(part.Column)].unordered = index.Hashed || part.Prefix > 0
			}
		}
	}
}

func (l *Layout) addCompanion(source int, role string, kind cdc.Kind) {
	c := &l.columns[source]
	c.companion = len(l.fields)
	l.fields = append(l.fields, Field{cdc.ReservedPrefix + role + "_" + c.def.Name, cdc.Type{Kind: kind}, source, role})
}

// has reports whether all are places in the definition.
func (l *Layout) has(columns ...int) bool {
	return !slices.ContainsFunc(columns, func(i int) bool { return i < 0 || i >= len(l.columns) })
}

// Fields returns the source's columns in order, then their companions. The
// caller must not change it.
func (l *Layout) Fields() []Field { return l.fields }

// Key returns the places of the fields that identify a row, or nil if only the
// whole row does. The caller must not change it.
func (l *Layout) Key() []int { return l.key }

// SelectList returns the expressions whose rows [Builder.AppendText] reads. The
// session must have character_set_results = NULL, time_zone = '+00:00' and
// sql_mode = 'ALLOW_INVALID_DATES'.
func (l *Layout) SelectList() string {
	var list []string
	for i := range l.columns {
		expression := l.columns[i].quoted()
		if class := l.columns[i].class; class == classFloat || class == classDouble {
			// The column itself is shown rounded, and a sum would lose the sign of -0.
			expression += "*1e0"
		}
		list = append(list, expression)
	}
	for _, i := range l.numbered {
		list = append(list, "CAST("+l.columns[i].quoted()+" AS UNSIGNED)")
	}
	return strings.Join(list, ", ")
}
