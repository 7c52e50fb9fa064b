package pattern

import (
	"regexp"
	"strings"
)

// Column is a pattern of column names, with the wildcards of a [Pattern]. Case does not matter.
type Column struct {
	Text string
	name *regexp.Regexp
}

// CompileColumn reads a pattern of column names. Any text is one.
func CompileColumn(text string) Column {
	return Column{text, regexp.MustCompile("(?i)" + wildcard(strings.ToValidUTF8(text, "?")).String())}
}

// Match reports whether the pattern matches a column's name.
func (c Column) Match(name string) bool { return c.name.MatchString(name) }
