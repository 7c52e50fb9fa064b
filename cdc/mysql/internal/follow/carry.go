package follow

import (
	"fmt"
	"slices"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/mysql/internal/ddl"
	"github.com/weir/weir/cdc/mysql/internal/rows"
)

// carried says where old rows get one field of a new layout from.
type carried struct {
	// From is the place of the old field, or -1.
	From int `json:"from"`
	// Fill is the constant of an added column, if Filled.
	Fill   []byte `json:"fill,omitempty"`
	Filled bool   `json:"filled,omitempty"`
	// initial is the cdc.Column.Default that stands in for a fill.
	initial string
}

// carry maps a table's rows to a new layout, or says why the lake's copy of them is not enough.
func carry(source *table, so fate, layout *rows.Layout) (fields []carried, why string) {
	old := source.layout.Fields()
	for _, field := range layout.Fields() {
		column, origin := so.definition.Columns[field.Source], field.Source
		if so.origin != nil {
			origin = so.origin[field.Source]
		}
		if origin < 0 {
			added := carried{From: -1}
			if i := slices.IndexFunc(so.fills, func(fill ddl.Fill) bool { return fill.Column == field.Source }); i >= 0 {
				added.Fill, added.Filled = so.fills[i].Text, true
			}
			fields = append(fields, added)
			continue
		}
		was := source.Definition.Columns[origin]
		from := slices.IndexFunc(old, func(f rows.Field) bool { return f.Source == origin && f.Role == field.Role })
		switch {
		case from < 0, field.Role == rows.RoleKey && (was.Type != column.Type || was.Scale != column.Scale || was.Charset != column.Charset || !slices.Equal(was.Labels, column.Labels)):
			return nil, fmt.Sprintf("the lake does not hold column %s exactly enough for the new key", column.Name)
		case !old[from].Type.WidensTo(field.Type) && (!exactNumber(old[from].Type) || !exactNumber(field.Type)):
			return nil, fmt.Sprintf("column %s changed from %s to %s", column.Name, old[from].Type, field.Type)
		}
		fields = append(fields, carried{From: from})
	}
	return fields, ""
}

func exactNumber(t cdc.Type) bool {
	return t.Kind == cdc.Int || t.Kind == cdc.Long || t.Kind == cdc.Decimal
}

// rewriteCause says why the lake's files cannot be read under the new layout as they are, if they cannot.
func rewriteCause(source *table, fields []carried, layout *rows.Layout) string {
	for place, field := range layout.Fields() {
		switch c := fields[place]; {
		case c.Filled:
			return fmt.Sprintf("column %s was added with a value for old rows", field.Name)
		case c.From >= 0 && !source.Schema.Columns[c.From].Type.WidensTo(field.Type):
			return fmt.Sprintf("column %s changed from %s to %s", field.Name, source.Schema.Columns[c.From].Type, field.Type)
		}
	}
	return ""
}
