package filter

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/apache/iceberg-go"

	"github.com/weir/weir/cdc"
)

// Column finds a column by its whole name, in which a dot means nothing. As in
// MySQL case does not matter, though an exact match comes first.
func Column(schema *iceberg.Schema, name string) (iceberg.NestedField, error) {
	fields := schema.Fields()
	names := make([]string, len(fields))
	for i, field := range fields {
		if field.Name == name {
			return field, nil
		}
		names[i] = field.Name
	}
	for _, field := range fields {
		if strings.EqualFold(field.Name, strings.TrimSpace(name)) {
			return field, nil
		}
	}
	return iceberg.NestedField{}, &cdc.Problem{
		Cause:     fmt.Sprintf("the table has no column %.100q", name),
		Remedy:    fmt.Sprintf("the nearest is %q", Nearest(name, names)),
		Permanent: true,
	}
}

// Nearest returns the candidate that is the fewest edits away from name, or "" if there is none.
func Nearest(name string, candidates []string) string {
	const longestName = 256 // Far above MySQL's limit; it bounds the work.
	name = strings.ToLower(name[:min(len(name), longestName)])
	nearest, least := "", 0
	for i, candidate := range candidates {
		if edits := levenshtein.ComputeDistance(name, strings.ToLower(candidate)); i == 0 || edits < least {
			nearest, least = candidate, edits
		}
	}
	return nearest
}
