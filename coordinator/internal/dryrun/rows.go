// Package dryrun runs a version's steps over the journal and changes no pipeline: it compares
// what two versions make of the same events, and replays a stretch into scratch tables.
package dryrun

import (
	"encoding/json"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/steps"
	"github.com/weir/weir/cdc/transform"
)

// Null is the cell without a value.
const Null = "null"

// Cells returns a function that spells a column's values as JSON, each in one way and with exact numbers.
func Cells(values arrow.Array) func(row int) string {
	record := steps.Records([]string{""}, []arrow.Array{values})
	return func(row int) string { return strings.TrimSuffix(strings.TrimPrefix(record(row), `{"":`), "}") }
}

// Rows returns the [Cells] of some images, row by row. A column that is not there is null.
func Rows(images cdc.Images) [][]string {
	rows := make([][]string, images.Len())
	for _, values := range images.Columns {
		cell := func(int) string { return Null }
		if values != nil {
			cell = Cells(values)
		}
		for i := range rows {
			rows[i] = append(rows[i], cell(i))
		}
	}
	return rows
}

// Object returns the cells at some places of a row as a JSON object.
func Object(schema *cdc.Schema, row []string, places []int) json.RawMessage {
	members := make([]string, len(places))
	for i, place := range places {
		name, _ := json.Marshal(schema.Columns[place].Name) // Every string can be encoded.
		members[i] = string(name) + ":" + row[place]
	}
	return json.RawMessage("{" + strings.Join(members, ",") + "}")
}

// KeyPlaces returns the places of the columns that identify a row, which are all of them without a key.
func KeyPlaces(schema *cdc.Schema) (places []int) {
	for _, id := range schema.Key {
		places = append(places, schema.Index(id))
	}
	for place := 0; len(schema.Key) == 0 && place < len(schema.Columns); place++ {
		places = append(places, place)
	}
	return places
}

// Start has a rebuild begin a table afresh, and returns what it makes of it. The error says that its steps do not fit.
func Start(rebuild *transform.Rebuild, name cdc.TableName, schema *cdc.Schema) (made transform.Table, err error) {
	if err := rebuild.Restart(name, schema); err != nil {
		return made, err
	}
	for _, table := range rebuild.Tables() {
		if table.Name == name {
			made = table
		}
	}
	return made, nil
}
