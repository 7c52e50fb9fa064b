package ddl_test

import (
	"cmp"
	"encoding/json"
	"maps"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/mysql/internal/ddl"
	"github.com/weir/weir/cdc/mysql/internal/tabledef"
)

// A catalog knows only what effects have told it.
type catalog struct {
	tables    map[cdc.TableName]*tabledef.Table
	databases map[string]string
}

func newCatalog() *catalog {
	return &catalog{tables: map[cdc.TableName]*tabledef.Table{}, databases: map[string]string{}}
}

func (c *catalog) Table(name cdc.TableName) *tabledef.Table { return c.tables[name] }
func (c *catalog) DatabaseCharset(database string) string   { return c.databases[database] }

func (c *catalog) apply(e ddl.Effect) {
	old := c.tables[e.Table]
	for name, child := range c.tables {
		c.tables[name] = ddl.FollowParent(child, old, e)
	}
	switch e.Kind {
	case ddl.Create, ddl.Alter:
		if !e.IfNotExists || old == nil {
			c.tables[e.Table] = e.Definition
		}
	case ddl.Rename:
		if delete(c.tables, e.Table); e.Definition != nil {
			c.tables[e.To] = e.Definition
		}
	case ddl.Drop, ddl.Opaque:
		delete(c.tables, e.Table)
	case ddl.DropDatabase:
		delete(c.databases, e.Table.Namespace)
		maps.DeleteFunc(c.tables, func(name cdc.TableName, _ *tabledef.Table) bool { return name.Namespace == e.Table.Namespace })
	case ddl.SetDatabaseCharset:
		if !e.IfNotExists || c.databases[e.Table.Namespace] == "" {
			c.databases[e.Table.Namespace] = cmp.Or(e.Collation, e.Charset)
		}
	case ddl.Truncate:
	}
}

func (c *catalog) encode(t *testing.T) string {
	text, err := json.Marshal(c.tables)
	require.NoError(t, err)
	return string(text)
}
