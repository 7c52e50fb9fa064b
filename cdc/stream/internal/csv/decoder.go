package csv

import (
	"bytes"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/weir/weir/cdc/stream/internal/doc"
	"github.com/weir/weir/cdc/stream/internal/record"
	"github.com/weir/weir/cdc/stream/internal/text"
)

// Decoder reads records of one row each.
type Decoder struct {
	config Config
	// names and delimiters are what header says, or else the config.
	header     []byte
	names      []string
	delimiters string

	cells   []cell
	changes [1]doc.Change
}

// NewDecoder takes a valid config.
func NewDecoder(config Config) *Decoder {
	return &Decoder{config: config, names: config.Columns, delimiters: config.delimiters()}
}

// Decode implements [doc.Decoder]. A blank record, and one that repeats the names, hold no change.
func (d *Decoder) Decode(_ context.Context, r *record.Record) ([]doc.Change, error) {
	change := &d.changes[0]
	if err := text.Begin(change, r); err != nil {
		return nil, err
	}
	if r.Value == nil {
		return d.changes[:], nil
	}
	if err := d.useHeader(r.Header); err != nil {
		return nil, err
	}
	value := r.Value
	if r.Header == nil {
		value = text.Transcode(value, d.config.Encoding)
	}
	if !utf8.Valid(value) {
		return nil, &doc.Bad{Reason: notUTF8}
	}
	line := strings.TrimRight(strings.TrimPrefix(string(value), "\ufeff"), "\r\n")
	if line == "" {
		return nil, nil
	}
	if err := d.split(line); err != nil {
		return nil, err
	}
	if len(d.names) > 1 && slices.EqualFunc(d.cells[:len(d.names)], d.names, func(c cell, name string) bool { return strings.TrimSpace(c.text) == name }) {
		return nil, nil
	}
	row := change.Row.Add(doc.Node{Kind: doc.Object})
	for i, name := range d.names {
		node := doc.Node{Kind: doc.Cell, Name: name, Text: d.cells[i].text}
		if !d.cells[i].quoted && (node.Text == "" || slices.Contains(d.config.Nulls, node.Text)) {
			node.Kind, node.Text = doc.Null, ""
		} else if d.config.DecimalComma {
			node.Text = withPoint(node.Text)
		}
		change.Row.Add(node)
	}
	change.Row.Close(row)
	return d.changes[:], nil
}

func (d *Decoder) useHeader(header []byte) (err error) {
	if !bytes.Equal(header, d.header) {
		names, delimiters, line := d.config.Columns, d.config.delimiters(), header
		if first, rest, _ := bytes.Cut(header, []byte("\n")); len(first) > 0 {
			if delimiter, ok := declaredDelimiter(first); ok {
				delimiters, line = string(delimiter), rest
			}
		}
		if line = bytes.TrimRight(bytes.TrimPrefix(line, []byte("\ufeff")), "\r\n"); len(line) > 0 && names == nil {
			delimiter := slices.MaxFunc([]byte(delimiters), func(a, b byte) int { return bytes.Count(line, []byte{a}) - bytes.Count(line, []byte{b}) })
			if names, err = namesOf(string(line), delimiter); err != nil {
				return err
			}
			delimiters = string(delimiter)
		}
		d.header, d.names, d.delimiters = slices.Clone(header), names, delimiters
	}
	if len(d.names) == 0 {
		return &doc.Bad{Reason: "the record comes without a line of names; list them in csv.columns"}
	}
	return nil
}

// split takes the first delimiter that gives a cell for each name. Empty cells past the last name are no data.
func (d *Decoder) split(line string) (err error) {
	found := 0
	for i := range len(d.delimiters) {
		if d.cells, err = split(d.cells[:0], line, d.delimiters[i]); err == nil {
			if len(d.cells) >= len(d.names) && width(d.cells) <= len(d.names) {
				return nil
			}
			found = max(found, len(d.cells))
		}
	}
	if err != nil && found < 2 {
		return &doc.Bad{Reason: err.Error()}
	}
	return &doc.Bad{Reason: fmt.Sprintf("the record has %d cells for %d names", found, len(d.names))}
}

// Three groups without a comma could be an IP address, and stay text.
var commaNumber = regexp.MustCompile(`^[-+]?(\d+,\d+([eE][-+]?\d+)?|[1-9]\d{0,2}((\.\d{3})+,\d+|(\.\d{3}){1,2}))$`)

func withPoint(cell string) string {
	if !strings.ContainsAny(cell, ".,") || !commaNumber.MatchString(cell) {
		return cell
	}
	return strings.Replace(strings.ReplaceAll(cell, ".", ""), ",", ".", 1)
}
