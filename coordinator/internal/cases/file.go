// Package cases runs a pipeline's steps against the samples of a test file, as docs/testing-pipelines.md describes it.
//
// Its errors quote values, since a test file holds no secret and none of the source's rows.
package cases

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/steps"
	"github.com/weir/weir/coordinator/internal/strictyaml"
)

// File is a test file.
type File struct {
	// Pipeline is empty if it names none.
	Pipeline string
	Cases    []Case
}

// Case is one table's input, and what is to become of it.
type Case struct {
	name   string
	at     place
	table  cdc.TableName
	schema *cdc.Schema
	fields map[string]strictyaml.Node
}

// place is a line of a file.
type place struct {
	file string
	line int
}

func (p place) String() string { return fmt.Sprintf("%s:%d", p.file, p.line) }

func (p place) refuse(cause, remedy string) error {
	return &cdc.Problem{Cause: p.String() + ": " + cause, Remedy: remedy, Permanent: true}
}

// inFile gives a fault in a file's YAML the file's name.
func inFile(path string, err error) error {
	if fault, ok := errors.AsType[*strictyaml.Error](err); ok {
		return place{path, fault.Line}.refuse(fault.Cause, fault.Remedy)
	}
	return err
}

func readFile(path string, limit int64) (data []byte, err error) {
	file, err := os.Open(path)
	if err == nil {
		defer file.Close()
		data, err = io.ReadAll(io.LimitReader(file, limit+1))
	}
	if err != nil {
		return nil, &cdc.Problem{Cause: "cannot " + err.Error(), Remedy: "name a readable file; in a test file, a path starts at that file's folder", Permanent: true, Err: err}
	}
	return data, nil
}

// Load reads a test file. Its samples are read when a case is run.
func Load(path string) (File, error) {
	data, err := readFile(path, strictyaml.MaxBytes)
	if err != nil {
		return File{}, err
	}
	file, err := parse(path, data)
	return file, inFile(path, err)
}

func parse(path string, data []byte) (file File, err error) {
	root, err := strictyaml.Parse(data)
	if err != nil {
		return file, err
	}
	fields, err := root.Fields("pipeline", "cases")
	if err != nil {
		return file, err
	}
	if file.Pipeline, err = fields["pipeline"].Text(); err != nil {
		return file, err
	}
	items, err := fields["cases"].Items()
	if err == nil && len(items) == 0 {
		err = fields["cases"].Refuse("there are no cases", "list at least one under cases")
	}
	file.Cases = make([]Case, len(items))
	for i := 0; i < len(items) && err == nil; i++ {
		file.Cases[i], err = parseCase(place{path, items[i].Line}, items[i])
	}
	return file, err
}

func parseCase(at place, node strictyaml.Node) (c Case, err error) {
	c.at, node.Key = at, "a case"
	if c.fields, err = node.Fields("name", "table", "columns", "key", "rows", "events", "expect", "dead_letters"); err != nil {
		return c, err
	}
	for _, needed := range [][2]string{{"table", "shop.orders"}, {"columns", "{id: long, note: string}"}, {"expect", "{shop.orders: []}"}} {
		if !c.fields[needed[0]].Given() {
			return c, node.Refuse("the case has no "+needed[0], fmt.Sprintf("add a line such as \"%s: %s\"", needed[0], needed[1]))
		}
	}
	if !c.fields["rows"].Given() && !c.fields["events"].Given() {
		return c, node.Refuse("the case has no input", "add rows, events, or both")
	}
	name, nameErr := c.fields["name"].Text()
	table, tableErr := c.fields["table"].Text()
	if err := cmp.Or(nameErr, tableErr); err != nil {
		return c, err
	}
	if c.table, err = cdc.ParseTableName(table); err != nil {
		return c, c.fields["table"].Refuse(err.Error(), "")
	}
	c.name = cmp.Or(name, table)
	c.schema, err = parseSchema(c.fields["columns"], c.fields["key"])
	return c, err
}

func parseSchema(columns, key strictyaml.Node) (*cdc.Schema, error) {
	entries, err := columns.Entries()
	if err == nil && len(entries) == 0 {
		err = columns.Refuse("there are no columns", "give each with its type, such as {id: long}")
	}
	if err != nil {
		return nil, err
	}
	schema := &cdc.Schema{}
	for i, entry := range entries {
		text, err := entry.Text()
		column := cdc.Column{ID: cdc.FirstColumnID + i, Name: entry.Key}
		if err == nil {
			column.Type, err = steps.ParseType(text)
		}
		if err != nil {
			return nil, entry.Refuse(fmt.Sprintf("the type of %s cannot be read", entry.Key), `write one such as long, string or "decimal(10,2)"; inside {braces}, one with a comma needs the quotes`)
		}
		schema.Columns = append(schema.Columns, column)
	}
	items := []strictyaml.Node{key}
	if !key.IsText() {
		if items, err = key.Items(); err != nil {
			return nil, err
		}
	}
	for _, item := range items {
		name, err := item.Text()
		if err != nil {
			return nil, err
		}
		i := columnOf(schema, name)
		if i < 0 || slices.Contains(schema.Key, schema.Columns[i].ID) {
			return nil, item.Refuse(fmt.Sprintf("the key names %q, which is no column, or names it twice", name), nearestColumn(schema, name))
		}
		schema.Key = append(schema.Key, schema.Columns[i].ID)
	}
	return schema, nil
}

// columnOf returns the place of the column of a name, or else of one that differs only in case, or -1.
func columnOf(schema *cdc.Schema, name string) int {
	if i := slices.IndexFunc(schema.Columns, func(c cdc.Column) bool { return c.Name == name }); i >= 0 {
		return i
	}
	return slices.IndexFunc(schema.Columns, func(c cdc.Column) bool { return strings.EqualFold(c.Name, name) })
}

func nearestColumn(schema *cdc.Schema, name string) string {
	const longestCompared = 100
	name = name[:min(len(name), longestCompared)]
	return "the nearest is " + slices.MinFunc(schema.Columns, func(a, b cdc.Column) int {
		return levenshtein.ComputeDistance(name, a.Name) - levenshtein.ComputeDistance(name, b.Name)
	}).Name
}
