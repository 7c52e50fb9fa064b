package transform

import (
	"slices"
	"strings"

	"github.com/weir/weir/cdc"
)

// successors keeps steps from following a stream's column into retirement. When price gets a type that its old
// values cannot be given, their column becomes price_long, or price_long_2, and is null from then on.
func successors(names map[string]int, input *cdc.Schema) map[string]int {
	next := make(map[string]int, len(names))
	for name, id := range names {
		next[name] = id
		place := input.Index(id)
		if place < 0 || strings.EqualFold(input.Columns[place].Name, name) {
			continue
		}
		held := input.Columns[place]
		end := strings.LastIndex(held.Name, "_"+string(held.Type.Kind))
		if i := slices.IndexFunc(input.Columns, func(c cdc.Column) bool { return end > 0 && c.Name == held.Name[:end] }); i >= 0 {
			next[name] = input.Columns[i].ID
		}
	}
	return next
}
