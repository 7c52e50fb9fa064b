// Package survey reads a whole sample of CSV or JSON into one batch. An object's members
// become columns with dotted names, and an array stays JSON text.
package survey

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/stream/internal/csv"
	"github.com/weir/weir/cdc/stream/internal/doc"
	"github.com/weir/weir/cdc/stream/internal/jsondoc"
	"github.com/weir/weir/cdc/stream/internal/record"
	"github.com/weir/weir/cdc/stream/internal/shape"
	"github.com/weir/weir/cdc/stream/internal/split"
	"github.com/weir/weir/cdc/stream/internal/text"
)

const (
	maxColumns = 2000
	maxCells   = 30_000_000
	remedy     = "give a file of CSV with a line of names, of JSON Lines, or of Parquet"
)

// column has a cell for each row up to its last value. An empty one is null.
type column struct {
	name  string
	cells []string
	// quoted says that JSON had a string here, which is then no number however it looks.
	quoted bool
}

type table struct {
	columns []*column
	byName  map[string]*column
	rows    int
}

// Read returns the rows, and notes on what it left out.
func Read(ctx context.Context, content []byte, maxRows int) (*cdc.Batch, []string, error) {
	next, decoder, header, err := open(content)
	if err != nil {
		return nil, nil, &cdc.Problem{Cause: err.Error(), Permanent: true}
	}
	t := table{byName: map[string]*column{}}
	var notes []string
	skipped, firstFault := 0, ""
	for ctx.Err() == nil {
		piece, err := next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			notes = append(notes, fmt.Sprintf("nothing after row %d is read: %v", t.rows, err))
			break
		}
		if t.rows == maxRows || t.rows*len(t.columns) > maxCells {
			notes = append(notes, fmt.Sprintf("only the first %d rows are read", t.rows))
			break
		}
		changes, err := decoder.Decode(ctx, &record.Record{Value: piece.Text, Header: header})
		if piece.Fault != "" {
			err = errors.New(piece.Fault)
		}
		if err != nil {
			if skipped++; skipped == 1 {
				firstFault = fmt.Sprintf("at line or value %d, %v", piece.Number, err)
			}
		} else if len(changes) > 0 && len(changes[0].Row.Nodes) > 0 {
			t.add("", changes[0].Row.Nodes)
			t.rows++
		}
	}
	switch {
	case ctx.Err() != nil:
		return nil, nil, ctx.Err()
	case skipped > t.rows:
		return nil, nil, &cdc.Problem{Cause: "most records cannot be read: " + firstFault, Remedy: remedy, Permanent: true}
	case len(t.columns) == 0:
		return nil, nil, &cdc.Problem{Cause: "it has no rows", Remedy: remedy, Permanent: true}
	case len(t.columns) > maxColumns:
		return nil, nil, &cdc.Problem{Cause: fmt.Sprintf("it has more than %d columns", maxColumns), Remedy: "leave some out", Permanent: true}
	case skipped > 0:
		notes = append(notes, fmt.Sprintf("%d of the records cannot be read and are left out; %s", skipped, firstFault))
	}
	batch := &cdc.Batch{Schema: &cdc.Schema{AppendOnly: true}}
	batch.After.Origins = []cdc.Origin{{Rows: t.rows}}
	for i, c := range t.columns {
		c.cells = append(c.cells, make([]string, t.rows-len(c.cells))...)
		kind, values, doubts := c.typed(bytes.HasPrefix(header, []byte("sep=;")))
		notes = append(notes, slices.DeleteFunc(doubts, func(note string) bool { return note == "" })...)
		batch.Schema.Columns = append(batch.Schema.Columns, cdc.Column{ID: cdc.FirstColumnID + i, Name: c.name, Type: cdc.Type{Kind: kind}})
		batch.After.Columns = append(batch.After.Columns, values)
	}
	return batch, notes, nil
}

func open(content []byte) (next split.Next, decoder doc.Decoder, header []byte, err error) {
	if content, err = transcode(content, ""); err == nil && !mostlyUTF8(content) {
		content, err = transcode(content, "windows-1252")
	}
	if err != nil {
		return nil, nil, nil, err
	}
	content = bytes.ToValidUTF8(content, []byte("\ufffd"))
	top := content[:min(len(content), 4096)]
	if bytes.IndexByte(top, 0) >= 0 {
		return nil, nil, nil, errors.New("it is not text; " + remedy)
	}
	if start := bytes.Join(bytes.Fields(top), nil); bytes.HasPrefix(bytes.TrimPrefix(start, []byte("[")), []byte("{")) {
		return split.JSON(bytes.NewReader(content)), jsondoc.NewDecoder(), nil, nil
	}
	var config csv.Config
	if names, _, _ := bytes.Cut(top, []byte("\n")); bytes.Contains(names, []byte("|")) && !bytes.ContainsAny(names, ",;\t") {
		config.Delimiter = "|"
	}
	file, err := csv.Open(bytes.NewReader(content), config)
	if err != nil {
		// The reader's remedies name settings, which a sample does not have.
		cause, _, _ := strings.Cut(err.Error(), "; ")
		return nil, nil, nil, errors.New(cause + "; give each column a name of its own in the first line")
	}
	return func() (split.Piece, error) {
		row, err := file.Next()
		return split.Piece{Text: row.Text, Number: row.Line, Fault: row.Fault}, err
	}, csv.NewDecoder(config), file.Header(), nil
}

func transcode(content []byte, encoding string) ([]byte, error) {
	from, err := text.UTF8(bytes.NewReader(content), encoding)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(from)
}

// mostlyUTF8 keeps one damaged letter from garbling all the others.
func mostlyUTF8(content []byte) bool {
	if utf8.Valid(content) {
		return true
	}
	balance := 0
	for _, r := range string(content) {
		if r == utf8.RuneError {
			balance--
		} else if r >= utf8.RuneSelf {
			balance++
		}
	}
	return balance > 0
}

func (t *table) add(prefix string, object []doc.Node) {
	for i := 1; i <= int(object[0].Size); i += int(object[i].Size) + 1 {
		node := &object[i]
		if node.Kind == doc.Object {
			t.add(prefix+node.Name+".", object[i:])
			continue
		}
		c := t.byName[prefix+node.Name]
		if c == nil {
			if len(t.columns) > maxColumns {
				return
			}
			c = &column{name: strings.Clone(prefix + node.Name)}
			t.byName[c.name], t.columns = c, append(t.columns, c)
		}
		if !shape.IsNull(node) && len(c.cells) <= t.rows {
			c.cells = append(c.cells, make([]string, t.rows+1-len(c.cells))...)
			c.cells[t.rows] = strings.Clone(shape.Text(object[i:]))
			c.quoted = c.quoted || node.Kind == doc.String
		}
	}
}
