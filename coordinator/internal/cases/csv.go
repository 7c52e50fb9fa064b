package cases

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/weir/weir/coordinator/internal/dryrun"
)

const separators = ",;\t|"

// parseCSV reads an empty cell as null, and "" as empty text. It passes over lines that hold no value.
func parseCSV(path, text string) (rows []sample, err error) {
	lines := strings.Split(text, "\n")
	if strings.HasPrefix(lines[0], "sep=") { // Excel's hint.
		lines[0] = ""
	}
	reader := csv.NewReader(strings.NewReader(strings.Join(lines, "\n")))
	first := lines[max(slices.IndexFunc(lines, func(line string) bool { return strings.Trim(line, separators+` "`) != "" }), 0)]
	reader.Comma, reader.FieldsPerRecord = separatorOf(first), -1
	// The header shows whether a space belongs to the separator, and whether quotes are put around everything.
	separator := string(reader.Comma)
	reader.TrimLeadingSpace = reader.Comma != '\t' && strings.Contains(first, separator) && strings.Count(first, separator) == strings.Count(first, separator+" ")
	quotesAll := strings.Count(first, `"`) == 2*(strings.Count(first, separator)+1)
	var header []string
	for {
		record, err := reader.Read()
		if errors.Is(err, io.EOF) && header == nil {
			return nil, place{path, 1}.refuse("the file is empty", "start it with a line that names the columns")
		} else if errors.Is(err, io.EOF) {
			return withDoubts(rows, quotesAll), nil
		} else if fault, ok := errors.AsType[*csv.ParseError](err); ok {
			return nil, place{path, fault.StartLine}.refuse(fault.Err.Error(), `put "quotes" around the whole cell, with no space before them, and double each quote inside it`)
		} else if err != nil {
			return nil, err
		}
		row := sample{at: place{file: path}}
		row.at.line, _ = reader.FieldPos(0)
		if strings.TrimSpace(strings.Join(record, "")) == "" {
			continue
		}
		if header == nil {
			if header, err = headerOf(row.at, record); err != nil {
				return nil, err
			}
			continue
		}
		for i := range max(len(record), len(header)) {
			named := i < len(header) && header[i] != ""
			switch {
			case named && i >= len(record), !named && i < len(record) && strings.TrimSpace(record[i]) != "":
				return nil, row.at.refuse(
					fmt.Sprintf("the line's %d cells do not fit the names in the header", len(record)),
					fmt.Sprintf("start the file with the header, give each column one cell, and put \"quotes\" around a cell that holds %q", reader.Comma))
			case !named:
			case record[i] == "" && !quotedAt(lines, reader, i):
				row.cells = append(row.cells, cell{column: header[i], text: dryrun.Null})
			default:
				row.cells = append(row.cells, cell{column: header[i], text: record[i], plain: true})
			}
		}
		rows = append(rows, row)
	}
}

// withDoubts marks each "" of a file that quotes everything, unless it also shows another way to write null.
func withDoubts(rows []sample, quotesAll bool) []sample {
	hasNull := func(row sample) bool { return slices.ContainsFunc(row.cells, func(c cell) bool { return !c.plain }) }
	if !quotesAll || slices.ContainsFunc(rows, hasNull) {
		return rows
	}
	for _, row := range rows {
		for i := range row.cells {
			row.cells[i].doubtful = row.cells[i].text == ""
		}
	}
	return rows
}

// separatorOf returns the one that the header has most of.
func separatorOf(header string) rune {
	return slices.MaxFunc([]rune(separators), func(a, b rune) int { return strings.Count(header, string(a)) - strings.Count(header, string(b)) })
}

func headerOf(at place, names []string) ([]string, error) {
	seen := map[string]bool{}
	for i := range names {
		if names[i] = strings.TrimSpace(names[i]); names[i] != "" && seen[names[i]] {
			return nil, at.refuse(fmt.Sprintf("the header has %q twice", names[i]), "start the file with a line that names each column once")
		}
		seen[names[i]] = true
	}
	return names, nil
}

func quotedAt(lines []string, reader *csv.Reader, field int) bool {
	line, column := reader.FieldPos(field)
	return column <= len(lines[line-1]) && lines[line-1][column-1] == '"'
}
