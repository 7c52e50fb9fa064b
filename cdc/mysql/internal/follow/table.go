package follow

import (
	"maps"
	"slices"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/mysql/internal/binlog"
	"github.com/weir/weir/cdc/mysql/internal/rows"
	"github.com/weir/weir/cdc/mysql/internal/tabledef"
)

// table is what is known of one table. Its exported fields are in the bookmark's state.
type table struct {
	Definition *tabledef.Table `json:"definition,omitempty"`
	// Doubted says that Definition, if there is one, may be out of date.
	Doubted bool `json:"doubted,omitempty"`
	// Schema is the last that the sink was given, and LastID the highest id ever in it.
	Schema *cdc.Schema `json:"schema,omitempty"`
	LastID int         `json:"last_id"`
	// Flowing says that Schema is Definition's, so that events can be delivered.
	Flowing bool `json:"flowing,omitempty"`
	// Unused says that it has had no row since it was created or truncated, as a migration tool's shadow table has not.
	Unused bool `json:"unused,omitempty"`
	// Silent marks a table that is not followed, but whose cascades reach one that is.
	Silent bool `json:"silent,omitempty"`

	name cdc.TableName
	// layout is nil unless the definition is sure and can be copied.
	layout *rows.Layout
	buffer *rows.Builder
	// dirty says that the next cut has rows of it.
	dirty bool
	// touchedIn is the serial number of the last transaction that changed it.
	touchedIn uint64

	// read is set while the table is stale.
	read *read
	// doubts are rows to read again. Having been read, they are as of the mark ahead.
	doubts *doubts
	ahead  binlog.Mark
	// withheld says that the sink holds the table stale on account of those rows.
	withheld bool
	// incomplete says that partial images gave rows values that the lake may never see.
	incomplete bool
}

func (t *table) keyed() bool { return t.layout != nil && len(t.layout.Key()) > 0 }

// use notes that the table may have rows.
func (t *table) use(c *catalog) {
	if t.Unused {
		t.Unused, c.encoded = false, nil
	}
}

// catalog is the schema history at the present point of the binlog.
type catalog struct {
	tables map[cdc.TableName]*table
	// collations has the default of each database that is followed.
	collations map[string]string
	// retiredID is the highest id of any table that is gone. A table that is created
	// starts above it, in case the lake has its namesake.
	retiredID int
	// patterns are those under which the server's tables were last listed.
	patterns string

	// generation rises with each change, which voids what was derived before.
	generation uint64
	encoded    []byte
	children   map[cdc.TableName][]link
}

func newCatalog() catalog {
	return catalog{tables: map[cdc.TableName]*table{}, collations: map[string]string{}, retiredID: cdc.FirstColumnID - 1, generation: 1}
}

// Table implements ddl.Catalog.
func (c *catalog) Table(name cdc.TableName) *tabledef.Table {
	if t := c.tables[name]; t != nil && !t.Doubted {
		return t.Definition
	}
	return nil
}

// DatabaseCharset implements ddl.Catalog.
func (c *catalog) DatabaseCharset(database string) string { return c.collations[database] }

func (c *catalog) sortedTables() []*table {
	return slices.SortedFunc(maps.Values(c.tables), func(a, b *table) int { return a.name.Compare(b.name) })
}

func (f *follower) catalogChanged() {
	f.generation++
	f.encoded, f.children, f.unscheduled = nil, nil, true
}

func (f *follower) add(name cdc.TableName) *table {
	t := &table{name: name, LastID: f.retiredID, Doubted: true, Silent: !f.Follows(name)}
	f.tables[name] = t
	f.catalogChanged()
	return t
}

func (f *follower) remove(t *table) {
	f.makeLive(t)
	f.retiredID = max(f.retiredID, t.LastID)
	delete(f.tables, t.name)
	f.catalogChanged()
}

// drop needs the table to have no rows in the next cut.
func (f *follower) drop(t *table, cause string) {
	if f.remove(t); !t.Silent {
		f.decide(cdc.Decision{Kind: cdc.TableDropped, Table: t.name, Cause: cause})
	}
}

// define gives a table a definition that is sure, and its layout if it has one.
// The table flows again only once it has been given a schema.
func (f *follower) define(t *table, definition *tabledef.Table, layout *rows.Layout) error {
	err := f.flush(t)
	t.Definition, t.layout, t.buffer, t.Doubted, t.Flowing = definition, layout, nil, false, false
	f.catalogChanged()
	return err
}

// giveSchema needs the table to have no rows in the next cut.
func (f *follower) giveSchema(t *table, kind cdc.DecisionKind, schema *cdc.Schema, cause string) {
	t.Schema, t.Flowing = schema, true
	for _, column := range schema.Columns {
		t.LastID = max(t.LastID, column.ID)
	}
	f.catalogChanged()
	f.decide(cdc.Decision{Kind: kind, Table: t.name, Cause: cause, Schema: schema})
}

// schemaFor keeps a field's id where was gives it a column that Iceberg can widen.
func (t *table) schemaFor(layout *rows.Layout, was func(place int) *cdc.Column) *cdc.Schema {
	schema, lastID := &cdc.Schema{}, t.LastID
	for place, field := range layout.Fields() {
		column := cdc.Column{Name: field.Name, Type: field.Type}
		if old := was(place); old != nil && old.Type.WidensTo(field.Type) {
			column.ID, column.Default = old.ID, old.Default
		} else {
			lastID++
			column.ID = lastID
		}
		schema.Columns = append(schema.Columns, column)
	}
	for _, place := range layout.Key() {
		schema.Key = append(schema.Key, schema.Columns[place].ID)
	}
	return schema
}

// schemaByName is for a table whose rows are all replaced.
func (t *table) schemaByName(layout *rows.Layout) *cdc.Schema {
	byName := map[string]*cdc.Column{}
	if t.Schema != nil {
		for i, column := range t.Schema.Columns {
			byName[column.Name] = &t.Schema.Columns[i]
		}
	}
	return t.schemaFor(layout, func(place int) *cdc.Column { return byName[layout.Fields()[place].Name] })
}

// conceals reports whether the sink hides any of these columns, or without any, any at all.
func (f *follower) conceals(t *table, places ...int) bool {
	if f.door == nil {
		return false
	}
	if t.Schema == nil || !t.Flowing {
		return true
	}
	for place, column := range t.Schema.Columns {
		if (len(places) == 0 || slices.Contains(places, place)) && f.door.Conceals(t.name, column) {
			return true
		}
	}
	return false
}
