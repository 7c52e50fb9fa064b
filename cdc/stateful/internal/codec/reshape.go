package codec

import (
	"encoding/json"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/internal/column"
)

// Column makes an array of boxed values that came from arrays of that type, and so fit it.
func Column(of arrow.DataType, boxed []any) arrow.Array {
	return column.Unbox(of, boxed, func(int, error) {})
}

// Reshaper returns what turns a boxed row of some columns into one of others, as Iceberg would read it: by ids, and with defaults.
func Reshaper(from, to []cdc.Column) func(row []any) []any {
	fields := make([]func([]any) any, len(to))
	for i, c := range to {
		place := slices.IndexFunc(from, func(old cdc.Column) bool { return old.ID == c.ID && old.Type.WidensTo(c.Type) })
		if place < 0 {
			absent := defaultOf(c)
			fields[i] = func([]any) any { return absent }
			continue
		}
		widen := widener(from[place].Type, c.Type)
		fields[i] = func(row []any) any { return widen(row[place]) }
	}
	return func(row []any) []any {
		made := make([]any, len(fields))
		for i, field := range fields {
			made[i] = field(row)
		}
		return made
	}
}

func widener(from, to cdc.Type) func(any) any {
	if from == to || !to.Nested() {
		return func(value any) any { return value }
	}
	reshape := Reshaper(from.Fields.All(), to.Fields.All())
	return func(value any) any {
		parts, present := value.([]any)
		if !present {
			return nil
		}
		if to.Kind == cdc.Struct {
			return reshape(parts)
		}
		made := make([]any, len(parts))
		for i, part := range parts {
			if to.Kind == cdc.Map {
				made[i] = reshape(part.([]any))
			} else {
				made[i] = reshape([]any{part})[0]
			}
		}
		return made
	}
}

func defaultOf(c cdc.Column) any {
	if c.Default == "" {
		return nil
	}
	text := c.Default
	_ = json.Unmarshal([]byte(c.Default), &text) // What is not in quotes is its own text.
	fill, err := column.Default(c.Type, text)
	if err != nil {
		return nil // cdc.DefaultOf makes no such default.
	}
	return column.Reader(fill(column.Nulls(c.Type.Arrow(), 1), func(int, error) {}))(0)
}
