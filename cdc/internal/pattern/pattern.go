// Package pattern decides which tables a pipeline follows.
package pattern

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/weir/weir/cdc"
)

// Set is a list of database.table patterns.
type Set []Pattern

// Pattern is one database.table pattern. In either part * matches any run of
// characters and ? matches one. Case matters.
type Pattern struct {
	Text            string
	database, table *regexp.Regexp
}

// Compile reads patterns.
func Compile(patterns []string) (Set, error) {
	set := make(Set, len(patterns))
	for i, text := range patterns {
		name, err := cdc.ParseTableName(strings.ToValidUTF8(text, "?"))
		if err != nil {
			return nil, &cdc.Problem{
				Cause:     fmt.Sprintf("%q is not a table pattern", text),
				Remedy:    "write database.table, such as shop.orders or shop.*, with backticks around a name that holds a dot",
				Permanent: true,
			}
		}
		if Reserved(name.Namespace) {
			return nil, &cdc.Problem{
				Cause:     fmt.Sprintf("the database %s cannot be mirrored, since it is the server's own or shares its name with Weir's namespace", name.Namespace),
				Remedy:    fmt.Sprintf("remove %q from tables", text),
				Permanent: true,
			}
		}
		set[i] = Pattern{text, wildcard(name.Namespace), wildcard(name.Name)}
	}
	return set, nil
}

func wildcard(part string) *regexp.Regexp {
	return regexp.MustCompile("(?s)^" + strings.NewReplacer(`\*`, ".*", `\?`, ".").Replace(regexp.QuoteMeta(part)) + "$")
}

// Reserved reports whether no pattern ever matches in this database.
func Reserved(database string) bool {
	return System(database) || database == "weir"
}

// System reports whether a database is the server's own.
func System(database string) bool {
	switch strings.ToLower(database) {
	case "mysql", "sys", "information_schema", "performance_schema":
		return true
	}
	return false
}

// Match reports whether the pattern matches a table.
func (p Pattern) Match(table cdc.TableName) bool {
	return !Reserved(table.Namespace) && p.database.MatchString(table.Namespace) && p.table.MatchString(table.Name)
}

// Match reports whether any pattern matches a table.
func (s Set) Match(table cdc.TableName) bool {
	return slices.ContainsFunc(s, func(p Pattern) bool { return p.Match(table) })
}

// MatchDatabase reports whether any pattern can match a table in this database.
func (s Set) MatchDatabase(database string) bool {
	return !Reserved(database) && slices.ContainsFunc(s, func(p Pattern) bool { return p.database.MatchString(database) })
}

// Literal reports whether a pattern's text has no wildcard.
func Literal(text string) bool { return !strings.ContainsAny(text, "*?") }

// Overlap reports whether any text matches both of two patterns.
func Overlap(a, b string) bool {
	x, y := []rune(a), []rune(b)
	// rest[j] says that what is left of x overlaps y[j:].
	rest := make([]bool, len(y)+1)
	for i := len(x); i >= 0; i-- {
		after := slices.Clone(rest)
		for j := len(y); j >= 0; j-- {
			switch inX, inY := i < len(x), j < len(y); {
			case inX && x[i] == '*' || inY && y[j] == '*':
				rest[j] = inX && after[j] || inY && rest[j+1]
			case inX && inY:
				rest[j] = (x[i] == y[j] || x[i] == '?' || y[j] == '?') && after[j+1]
			default:
				rest[j] = !inX && !inY
			}
		}
	}
	return rest[0]
}
