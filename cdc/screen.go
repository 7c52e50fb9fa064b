package cdc

// Cover is how much of a column the rules hide. Each shows less than the one before.
type Cover int

// The covers.
const (
	Shown Cover = iota
	Hashed
	// Hidden is for a column that a rule excludes or makes null.
	Hidden
	// Unlisted is for one that a list of columns to keep lacks. Its name is not to be stored either.
	Unlisted
)

// Digested starts a string of a Hashed column whose rest is its hash already. No text starts so.
const Digested = "\xff"

// Screen is a [Sink] with rules about columns, which a source of records has to
// apply by itself to what does not pass as rows: dead letters, decisions and bookmarks.
type Screen interface {
	// Screens reports whether any rule conceals any column.
	Screens() bool
	// Cover also answers for a table or a column that is yet to be decided.
	Cover(table TableName, column string) Cover
	// Misses reports whether a rule conceals a column of a table that is none of these, and so may be misspelt.
	Misses(table TableName, columns []string) bool
	// Digest returns the hash that a Hashed column holds for a text, or "" without a key for it.
	Digest(text string) string
	// Into returns a table's name in the lake, before any step.
	Into(table TableName) TableName
}
