// Package csv cuts files of delimited text into records, and decodes those.
//
// A [File] gives each record a header: a line "sep=" with the delimiter, and then the line of
// names if the file has one. A [Decoder] also takes a plain line of names, or no header at all.
package csv

import (
	"fmt"
	"slices"

	"golang.org/x/text/encoding/htmlindex"

	"github.com/weir/weir/cdc"
)

// Config says what cannot be seen from the text. The zero value suits most files.
type Config struct {
	// Delimiter is one ASCII character. By default it is found among comma, semicolon and tab.
	Delimiter string `yaml:"delimiter,omitempty" json:"delimiter,omitempty"`
	// Columns names the cells of a topic's records, or of a file without a line of names.
	Columns []string `yaml:"columns,omitempty" json:"columns,omitempty"`
	// SkipLines is the number of lines at the top of each file that are not part of its table.
	SkipLines int `yaml:"skip_lines,omitempty" json:"skip_lines,omitempty"`
	// DecimalComma reads 1.234,5 as 1234.5, in every column.
	DecimalComma bool `yaml:"decimal_comma,omitempty" json:"decimal_comma,omitempty"`
	// Nulls are the spellings of null, beside the empty cell. In quotes they are text.
	Nulls []string `yaml:"nulls,omitempty" json:"nulls,omitempty"`
	// Encoding is a name such as windows-1252. By default it is UTF-8, or UTF-16 where a file shows that.
	Encoding string `yaml:"encoding,omitempty" json:"encoding,omitempty"`
}

// Validate says what is wrong with the settings.
func (c *Config) Validate() error {
	if c.Delimiter != "" && (len(c.Delimiter) != 1 || !canDelimit(c.Delimiter[0])) {
		return &cdc.Problem{Cause: fmt.Sprintf("csv.delimiter is %q", c.Delimiter), Remedy: `write one ASCII character that is neither a quote nor a line end, such as ";" or "\t"`}
	}
	for i, name := range c.Columns {
		if name == "" || slices.Contains(c.Columns[:i], name) {
			return &cdc.Problem{Cause: fmt.Sprintf("name %d of csv.columns is empty or repeated", i+1), Remedy: "give each column a name of its own"}
		}
	}
	if c.SkipLines < 0 {
		return &cdc.Problem{Cause: "csv.skip_lines is negative", Remedy: "write the number of lines above the table"}
	}
	if _, err := htmlindex.Get(c.Encoding); c.Encoding != "" && err != nil {
		return &cdc.Problem{Cause: fmt.Sprintf("csv.encoding %q is unknown", c.Encoding), Remedy: "write a name such as utf-8, utf-16le, windows-1252 or shift_jis"}
	}
	return nil
}

func canDelimit(c byte) bool { return c > 0 && c < 0x80 && c != '"' && c != '\r' && c != '\n' }

// delimiters returns those to choose from, the likeliest in a draw first: commas also turn up in numbers and prose.
func (c *Config) delimiters() string {
	if c.Delimiter != "" {
		return c.Delimiter
	}
	return "\t;,"
}
