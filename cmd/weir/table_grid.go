package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/dustin/go-humanize/english"
	"golang.org/x/term"
	"golang.org/x/text/width"

	"github.com/weir/weir/lake"
)

const (
	// Columns are sized to fit this much of the output, so that the rest can stream.
	gridSampleBytes = 1 << 20
	// A wider cell is shown whole, but does not widen its column.
	gridMaxWidth = 60
)

// grid lines up rows for a person to read.
type grid struct {
	numeric []bool
	widths  []int
	// held are the rows that wait for the widths to be settled, after the heading.
	held      [][]string
	heldBytes int
	count     int
}

func newGrid(schema *arrow.Schema) *grid {
	g := &grid{widths: make([]int, schema.NumFields())}
	var heading []string
	for _, field := range schema.Fields() {
		id := field.Type.ID()
		g.numeric = append(g.numeric, arrow.IsInteger(id) || arrow.IsFloating(id) || arrow.IsDecimal(id))
		heading = append(heading, printable(field.Name))
	}
	g.hold(heading)
	return g
}

func writeGridRows(out *bufio.Writer, rows *lake.Rows) error {
	g := newGrid(rows.Schema)
	if err := eachRow(rows, func(columns []arrow.Array, row int) error { return g.add(out, gridCells(columns, row)) }); err != nil {
		return err
	}
	return g.finish(out)
}

// gridCells quotes text that could be taken for a null, or whose ends cannot be seen.
func gridCells(columns []arrow.Array, row int) []string {
	shown := make([]string, len(columns))
	for i, cells := range columns {
		if shown[i] = "NULL"; cells.IsNull(row) {
			continue
		}
		text := printable(cellText(cells, row))
		if text == "" || text == "NULL" || text[0] == '"' || text != strings.TrimSpace(text) {
			text = `"` + text + `"`
		}
		shown[i] = text
	}
	return shown
}

func (g *grid) add(out io.Writer, cells []string) error {
	if g.count++; g.held == nil {
		return g.writeLine(out, cells)
	}
	if g.hold(cells); g.heldBytes < gridSampleBytes {
		return nil
	}
	return g.release(out)
}

func (g *grid) finish(out io.Writer) error {
	if err := g.release(out); err != nil {
		return err
	}
	_, err := fmt.Fprintf(out, "(%s)\n", english.Plural(g.count, "row", ""))
	return err
}

func (g *grid) hold(cells []string) {
	g.held = append(g.held, cells)
	for i, cell := range cells {
		g.heldBytes += len(cell) + 1
		g.widths[i] = max(g.widths[i], min(displayWidth(cell), gridMaxWidth))
	}
}

func (g *grid) release(out io.Writer) error {
	if g.held == nil {
		return nil
	}
	rule := make([]string, len(g.widths))
	for i, width := range g.widths {
		rule[i] = strings.Repeat("─", width)
	}
	lines := slices.Insert(g.held, 1, rule)
	g.held = nil
	for _, cells := range lines {
		if err := g.writeLine(out, cells); err != nil {
			return err
		}
	}
	return nil
}

func (g *grid) writeLine(out io.Writer, cells []string) error {
	padded := make([]string, len(cells))
	for i, cell := range cells {
		padding := strings.Repeat(" ", max(g.widths[i]-displayWidth(cell), 0))
		if padded[i] = cell + padding; g.numeric[i] {
			padded[i] = padding + cell
		}
	}
	_, err := fmt.Fprintln(out, strings.TrimRight(strings.Join(padded, "  "), " "))
	return err
}

// displayWidth counts the columns of a terminal that text takes up.
func displayWidth(text string) int {
	total := 0
	for _, r := range text {
		switch kind := width.LookupRune(r).Kind(); {
		case unicode.In(r, unicode.Mn, unicode.Me, unicode.Cf):
		case kind == width.EastAsianWide || kind == width.EastAsianFullwidth:
			total += 2
		default:
			total++
		}
	}
	return total
}

// onTerminal reports whether a standard stream is a terminal.
func onTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
