package keys

import "github.com/weir/weir/cdc"

// Sharing says what becomes of rows that have the same key.
type Sharing int

const (
	// Unique rows replace each other.
	Unique Sharing = iota
	// Copies are equal rows. A removal takes one of them.
	Copies
	// Grouped rows join each other. A removal takes all of them.
	Grouped
)

// SharingOf returns that of a schema's rows.
func SharingOf(schema *cdc.Schema) Sharing {
	switch {
	case len(schema.Key) == 0:
		return Copies
	case schema.Grouped:
		return Grouped
	}
	return Unique
}
