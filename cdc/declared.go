package cdc

// Declared is how a database declares a column, which says more than its type in the lake.
type Declared struct {
	// Column has the name and the type that the source delivers.
	Column Column
	// Type is spelled as in MySQL's information_schema: "tinyint", "datetime", "enum".
	Type     string
	Unsigned bool
	NotNull  bool
	// Length is the bits of a bit or the precision of a decimal, and Scale the digits after the point of a number or a time.
	Length, Scale int
	// Labels are the members of an enum or set.
	Labels []string
	// Changed says that rules or steps come after the source, so that only a key's values are sure to fit the declaration.
	Changed bool
}
