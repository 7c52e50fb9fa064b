package lake

import (
	"fmt"
	"slices"

	"github.com/apache/iceberg-go"

	"github.com/weir/weir/cdc"
)

const (
	// maxNesting bounds the structs, lists and maps around a value, well within the 64 levels of Arrow's streams.
	maxNesting = 30
	// maxMapNesting bounds the maps among them, since each doubles what it costs Arrow to make an array.
	maxMapNesting = 8
)

// nestedIcebergType is nil unless the type is well formed.
func nestedIcebergType(t cdc.Type) iceberg.Type {
	fields := icebergFields(t.Fields.All())
	switch {
	case slices.ContainsFunc(fields, func(field iceberg.NestedField) bool { return field.Type == nil }):
	case t.Kind == cdc.Struct && len(fields) > 0:
		return &iceberg.StructType{FieldList: fields}
	case t.Kind == cdc.List && len(fields) == 1:
		return &iceberg.ListType{ElementID: fields[0].ID, Element: fields[0].Type}
	case t.Kind == cdc.Map && len(fields) == 2:
		return &iceberg.MapType{KeyID: fields[0].ID, KeyType: fields[0].Type, ValueID: fields[1].ID, ValueType: fields[1].Type}
	}
	return nil
}

// checkNested refuses the nested columns that engines could not read, or the index not follow.
func checkNested(table cdc.TableName, schema *cdc.Schema) error {
	if !slices.ContainsFunc(schema.Columns, func(c cdc.Column) bool { return c.Type.Nested() }) {
		return nil
	}
	for _, column := range schema.Columns {
		if column.Type.Nested() && slices.Contains(schema.Key, column.ID) {
			return badLayout(fmt.Sprintf("the key of %s has the column %s, which is a %s", table, column.Name, column.Type.Kind),
				"choose a key of plain columns; a field can be copied into one")
		}
	}
	return fieldCheck{table, map[int]bool{}, map[string]bool{}}.all(tableColumns(schema), "", 0, 0)
}

// fieldCheck holds the ids and full names that have been seen.
type fieldCheck struct {
	table cdc.TableName
	ids   map[int]bool
	names map[string]bool
}

func (c fieldCheck) all(fields []cdc.Column, prefix string, depth, maps int) error {
	const leaveOut = "leave it out, or keep it as JSON text"
	for _, field := range fields {
		name, t, inner := prefix+field.Name, field.Type, field.Type.Fields.All()
		innerMaps := maps
		refuse := func(fault, remedy string) error {
			return badLayout(fmt.Sprintf("the field %s of %s %s", name, c.table, fault), remedy)
		}
		switch {
		case field.ID < 1 || c.ids[field.ID]:
			return refuse("has no id of its own", leaveOut)
		case field.Name == "" || c.names[name]:
			return refuse("has no name of its own", "rename it: engines know a field by its path, joined with dots")
		case field.Default != "" && (depth > 0 || t.Nested()):
			return refuse("has a default, which only a plain column can", "add it without one")
		case t.Nested() && depth == maxNesting:
			return refuse(fmt.Sprintf("is nested more than %d deep", maxNesting), leaveOut)
		case t.Kind == cdc.Map && maps == maxMapNesting:
			return refuse(fmt.Sprintf("is a map inside %d others", maxMapNesting), leaveOut)
		case t.Kind == cdc.List && len(inner) == 1:
			inner[0].Name = "element"
		case t.Kind == cdc.Map && len(inner) == 2:
			inner[0].Name, inner[1].Name, innerMaps = "key", "value", maps+1
		case t.Kind == cdc.Struct && len(inner) > 0:
		case t.Arrow() == nil:
			return refuse(fmt.Sprintf("has the type %s, which cannot be stored", t), leaveOut)
		}
		c.ids[field.ID], c.names[name] = true, true
		if err := c.all(inner, name+".", depth+1, innerMaps); err != nil {
			return err
		}
	}
	return nil
}

// withoutDropped takes the ids from the fields that a schema lacks, so that no old file supplies them.
func withoutDropped(t cdc.Type, had *iceberg.Schema) cdc.Type {
	fields := t.Fields.All()
	for i, field := range fields {
		if _, found := had.FindFieldByID(field.ID); found {
			fields[i].Type = withoutDropped(field.Type, had)
		} else {
			fields[i].ID = noField
		}
	}
	t.Fields = cdc.FieldsOf(fields...)
	return t
}
