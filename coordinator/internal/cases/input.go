package cases

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator/internal/dryrun"
)

// image is a row's cells.
type image = []string

// source plays a database, which gives each change the whole row before and after.
type source struct {
	*typed
	schema *cdc.Schema
	// held are its rows, by their keys.
	held          map[string][]image
	before, after []image
	retractions   []cdc.Retraction
}

// input returns a case's rows as inserts, and then its events.
func (c Case) input(ctx context.Context) (*cdc.Batch, error) {
	samples, err := c.samples(c.fields["rows"])
	if err != nil {
		return nil, err
	}
	events, err := c.samples(c.fields["events"])
	if err != nil {
		return nil, err
	}
	ops := slices.Repeat([]string{"insert"}, len(samples))
	for _, event := range events {
		op, err := c.cutOp(&event)
		if err != nil {
			return nil, err
		}
		samples, ops = append(samples, event), append(ops, op)
	}
	s := source{schema: c.schema, held: map[string][]image{}}
	if s.typed, err = typeSamples(ctx, c.schema, samples); err == nil {
		err = cmp.Or(s.unknown, s.misfit)
	}
	for i := 0; i < len(samples) && err == nil; i++ {
		err = s.change(ops[i], i, samples[i].at)
	}
	if err != nil {
		return nil, err
	}
	batch := &cdc.Batch{Table: c.table, Schema: c.schema, Retractions: s.retractions}
	if batch.After, err = s.images(ctx, s.after); err == nil {
		batch.Before, err = s.images(ctx, s.before)
	}
	return batch, err
}

// cutOp takes an event's op out of its cells.
func (c Case) cutOp(event *sample) (string, error) {
	name := "op"
	if columnOf(c.schema, name) >= 0 {
		name = cdc.ReservedPrefix + name
	}
	remedy := fmt.Sprintf("give each event an %s of insert, update or delete", name)
	i := slices.IndexFunc(event.cells, func(c cell) bool { return strings.EqualFold(c.column, name) })
	if i < 0 {
		return "", event.at.refuse("the event has no "+name, remedy)
	}
	op := strings.ToLower(strings.Trim(strings.TrimSpace(event.cells[i].text), `"`))
	if !slices.Contains([]string{"insert", "update", "delete"}, op) {
		return "", event.at.refuse(fmt.Sprintf("there is no %s %q", name, op), remedy)
	}
	event.cells = slices.Delete(event.cells, i, i+1)
	return op, nil
}

func (s *source) change(op string, sample int, at place) error {
	keyed, places := len(s.schema.Key) > 0, dryrun.KeyPlaces(s.schema)
	key := string(dryrun.Object(s.schema, s.rows[sample], places))
	held, row := s.held[key], s.rows[sample]
	switch {
	case keyed && slices.ContainsFunc(places, func(place int) bool { return s.rows[sample][place] == dryrun.Null }):
		return at.refuse("the row's key is "+key, "give each of the key's columns a value")
	case op == "insert" && keyed && len(held) > 0:
		return at.refuse("there is a row "+key+" already", "give it another key, or make it an event whose op is update")
	case op == "insert":
		s.held[key], s.after = append(held, row), append(s.after, row)
		return nil
	case op == "update" && !keyed:
		return at.refuse("an update needs a key to find its row by", "give the case a key, or write a delete and an insert")
	case len(held) == 0:
		return at.refuse(fmt.Sprintf("there is no row %s to %s", key, op), "insert it first")
	}
	s.before, s.held[key] = append(s.before, held[0]), held[1:]
	s.retractions = append(s.retractions, cdc.Retraction{At: int32(len(s.after)), Update: op == "update"})
	if op == "update" {
		for column, given := range s.given[sample] {
			if !given {
				row[column] = held[0][column]
			}
		}
		s.held[key], s.after = []image{row}, append(s.after, row)
	}
	return nil
}

func (s *source) images(ctx context.Context, rows []image) (images cdc.Images, err error) {
	if len(rows) == 0 {
		return images, nil
	}
	for i, column := range s.schema.Columns {
		result, err := parseColumn(ctx, rows, i, column.Type)
		if err == nil && len(result.Failures) > 0 {
			err = fmt.Errorf("a value of %s cannot be read back: %s", column.Name, result.Failures[0].Reason)
		}
		if err != nil {
			return images, err
		}
		images.Columns = append(images.Columns, result.Columns[0])
	}
	images.Origins = []cdc.Origin{{Rows: len(rows)}}
	return images, nil
}
