package lake

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/weir/weir/cdc"
)

// The ids of the columns that Weir adds, which are below cdc.FirstColumnID.
const (
	idPosition = iota + 1001
	idSourceTime
	idCheckpoint
	idVersion
	// The journal's before images also hold their retraction.
	idRetractionAt
	idRetractionUpdate
)

// originColumns say where each row came from.
func originColumns() []cdc.Column {
	return []cdc.Column{
		{ID: idPosition, Name: cdc.ReservedPrefix + "position", Type: cdc.Type{Kind: cdc.String}},
		{ID: idSourceTime, Name: cdc.ReservedPrefix + "source_time", Type: cdc.Type{Kind: cdc.TimestampTZ}},
		{ID: idCheckpoint, Name: cdc.ReservedPrefix + "checkpoint", Type: cdc.Type{Kind: cdc.Long}},
		{ID: idVersion, Name: cdc.ReservedPrefix + "version", Type: cdc.Type{Kind: cdc.String}},
	}
}

func icebergFields(columns []cdc.Column) []iceberg.NestedField {
	fields := make([]iceberg.NestedField, len(columns))
	for i, column := range columns {
		fields[i] = iceberg.NestedField{ID: column.ID, Name: column.Name, Type: icebergType(column.Type)}
		if column.Default != "" {
			_ = json.Unmarshal([]byte(column.Default), &fields[i].InitialDefault) // reshape has checked it.
		}
	}
	return fields
}

func icebergType(t cdc.Type) iceberg.Type {
	types := iceberg.PrimitiveTypes
	switch t.Kind {
	case cdc.Boolean:
		return types.Bool
	case cdc.Int:
		return types.Int32
	case cdc.Long:
		return types.Int64
	case cdc.Float:
		return types.Float32
	case cdc.Double:
		return types.Float64
	case cdc.Decimal:
		return iceberg.DecimalTypeOf(t.Precision, t.Scale)
	case cdc.Date:
		return types.Date
	case cdc.Timestamp:
		return types.Timestamp
	case cdc.TimestampTZ:
		return types.TimestampTz
	case cdc.String:
		return types.String
	case cdc.Binary:
		return types.Binary
	case cdc.Struct, cdc.List, cdc.Map:
		return nestedIcebergType(t)
	}
	return nil
}

// droppedPrefix starts the name of a dropped column that a partition spec keeps in the schema.
const droppedPrefix = cdc.ReservedPrefix + "dropped_"

func isRetained(column cdc.Column) bool { return strings.HasPrefix(column.Name, droppedPrefix) }

// columnsOf is the inverse of icebergFields. A type that Weir does not write has no kind.
func columnsOf(schema *iceberg.Schema) []cdc.Column { return columnsFor(schema.Fields()) }

func columnsFor(fields []iceberg.NestedField) []cdc.Column {
	columns := make([]cdc.Column, len(fields))
	for i, field := range fields {
		var t cdc.Type
		switch of := field.Type.(type) {
		case iceberg.DecimalType:
			t = cdc.Type{Kind: cdc.Decimal, Precision: of.Precision(), Scale: of.Scale()}
		case iceberg.NestedType:
			t = cdc.Type{Kind: cdc.Kind(of.Type()), Fields: cdc.FieldsOf(columnsFor(of.Fields())...)}
		default:
			t = cdc.Type{Kind: cdc.Kind(of.String())}
		}
		if icebergType(t) == nil {
			t = cdc.Type{}
		}
		columns[i] = cdc.Column{ID: field.ID, Name: field.Name, Type: t, Default: defaultOf(field)}
	}
	return columns
}

func defaultOf(field iceberg.NestedField) string {
	if field.InitialDefault == nil {
		return ""
	}
	text, _ := json.Marshal(field.InitialDefault) // It came from JSON.
	return string(text)
}

// adoptSchema returns the schema with these columns, and the updates that make it the table's.
func adoptSchema(metadata table.Metadata, columns []cdc.Column) (*iceberg.Schema, []table.Update) {
	fields, nextID := icebergFields(columns), 0
	wanted := iceberg.NewSchema(0, fields...)
	if current := metadata.CurrentSchema(); current.Equals(wanted) {
		return current, nil
	}
	for _, known := range metadata.Schemas() {
		if known.Equals(wanted) {
			return known, []table.Update{table.NewSetCurrentSchemaUpdate(known.ID)}
		}
		nextID = max(nextID, known.ID+1)
	}
	wanted = iceberg.NewSchema(nextID, fields...)
	updates := []table.Update{table.NewAddSchemaUpdate(wanted), table.NewSetCurrentSchemaUpdate(nextID)}
	if draft := metadata.CurrentSchema(); draft.NumFields() == 0 {
		updates = append(updates, table.NewRemoveSchemasUpdate([]int{draft.ID}))
	}
	return wanted, updates
}

func tableColumns(schema *cdc.Schema) []cdc.Column {
	return slices.Concat(schema.Columns, originColumns())
}
