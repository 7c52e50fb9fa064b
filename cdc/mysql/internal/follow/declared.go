package follow

import (
	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/mysql/internal/rows"
)

// Declared returns the columns of each followed table whose definition a bookmark has.
func Declared(from cdc.Bookmark) (map[cdc.TableName][]cdc.Declared, error) {
	var s state
	err := decode(from.State, &s)
	tables := map[cdc.TableName][]cdc.Declared{}
	for name, t := range s.Tables {
		if t.Definition == nil || t.Silent {
			continue
		}
		layout, unfit := rows.NewLayout(t.Definition)
		for i := 0; unfit == nil && i < len(t.Definition.Columns); i++ {
			c := t.Definition.Columns[i]
			tables[name] = append(tables[name], cdc.Declared{
				Column: cdc.Column{Name: c.Name, Type: layout.Fields()[i].Type},
				Type:   c.Type, Unsigned: c.Unsigned, NotNull: c.NotNull, Length: c.Length, Scale: c.Scale, Labels: c.Labels,
			})
		}
	}
	return tables, err
}
