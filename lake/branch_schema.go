package lake

import (
	"fmt"
	"slices"

	"github.com/apache/iceberg-go/table"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake/internal/catalog"
	"github.com/weir/weir/lake/internal/snapshot"
)

// SchemaError says that a branch cannot show a change without harm to main, since the two share a current schema.
type SchemaError struct {
	// Checkpoint is that of the change. Those before it can be shown.
	Checkpoint uint64
	Cause      string
}

func (s *SchemaError) Error() string { return s.Cause }

// branchShape gives a branch's snapshot a schema of its own, which does not become the current one.
// Some engines read a branch with the one and some with the other, so its files have to suit both.
func branchShape(t *catalog.Table, s *step) (*shape, error) {
	for i, change := range s.changes {
		if i > 0 && change.Schema == s.changes[i-1].Schema {
			continue
		}
		if cause := misfit(t.Metadata, tableColumns(change.Schema)); cause != "" {
			return nil, &SchemaError{change.Checkpoint, cause}
		}
	}
	if err := checkNested(t.Name, s.last().Schema); err != nil {
		return nil, err
	}
	next := &shape{Metadata: t.Metadata, columns: tableColumns(s.last().Schema)}
	retained, err := retainedColumns(t, next.columns, false)
	if err != nil {
		return nil, err
	}
	_, updates := adoptSchema(t.Metadata, slices.Concat(next.columns, retained))
	if len(updates) > 0 {
		if next.Metadata, err = table.UpdateTableMetadata(t.Metadata, updates, ""); err != nil {
			return nil, fmt.Errorf("shaping the branch of %s: %w", t.Name, err)
		}
	}
	next.updates = slices.DeleteFunc(updates, func(u table.Update) bool { return u.Action() != table.UpdateAddSchema })
	return next, nil
}

// misfit says why files with some columns cannot be in a table as it is, or nothing if they can.
func misfit(metadata table.Metadata, columns []cdc.Column) string {
	for _, column := range columns {
		if column.Default != "" && metadata.Version() < snapshot.VectorVersion {
			return fmt.Sprintf("the column %s has a default, which needs Iceberg format v%d", column.Name, snapshot.VectorVersion)
		}
	}
	for _, old := range columnsOf(metadata.CurrentSchema()) {
		switch i := slices.IndexFunc(columns, func(c cdc.Column) bool { return c.ID == old.ID }); {
		case i < 0 && !isRetained(old) && laysOut(metadata, old.ID):
			return fmt.Sprintf("the column %s is dropped, which the table is partitioned or sorted by", old.Name)
		case i < 0 || columns[i].Type == old.Type:
		case !columns[i].Type.WidensTo(old.Type) || laysOut(metadata, old.ID):
			return fmt.Sprintf("the column %s changes from %s to %s", old.Name, old.Type, columns[i].Type)
		}
	}
	return ""
}

// laysOut reports whether a table's partitions or order go by a column.
func laysOut(metadata table.Metadata, id int) bool {
	for _, field := range metadata.SortOrder().Fields() {
		if field.SourceID() == id {
			return true
		}
	}
	spec := metadata.PartitionSpec()
	return len(spec.FieldsBySourceID(id)) > 0
}
