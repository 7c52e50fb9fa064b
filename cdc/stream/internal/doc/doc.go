// Package doc is what every format decodes to: a tree of values, laid out flat in a buffer that is used again and again.
package doc

// Kind says what a node holds, and where.
type Kind uint8

// The kinds of a format without a schema.
const (
	Null Kind = iota
	// Bool is 0 or 1 in Int.
	Bool
	// Number is in Text, as JSON spells it.
	Number
	// String is valid UTF-8 in Text.
	String
	// Cell is in Text, of a format that cannot tell text from numbers, such as CSV.
	Cell
	// Object is followed by its members, each with a Name. No two have the same.
	Object
	// Array is followed by its elements.
	Array
)

// The kinds that a writer's schema adds.
const (
	// Int, Long, Date (days), Timestamp and TimestampTZ (microseconds) are in Int.
	Int Kind = Array + 1 + iota
	Long
	Date
	Timestamp
	TimestampTZ
	// Float and Double are in Int, as the bits of a float64.
	Float
	Double
	// Decimal is in Text, as plain digits.
	Decimal
	// Bytes is in Text.
	Bytes
	// Map is followed by its values, each with its key as Name.
	Map
)

// Node is one value. Its strings may point into the record, and are valid until the next is decoded.
type Node struct {
	Kind Kind
	// Size counts the nodes below it, so that its next sibling is Size+1 further on.
	Size int32
	Name string
	Text string
	Int  int64
}

// Doc is a value and all below it, in preorder. The zero value is empty.
type Doc struct {
	Nodes []Node
	// Spelled holds the strings that are not in the record as they are, such as those with escapes.
	Spelled []byte
}

// Reset empties it, and keeps its room.
func (d *Doc) Reset() { d.Nodes, d.Spelled = d.Nodes[:0], d.Spelled[:0] }

// Add appends a node and returns its place. After a container's children, that place is passed to Close.
func (d *Doc) Add(node Node) int {
	d.Nodes = append(d.Nodes, node)
	return len(d.Nodes) - 1
}

// Close ends the container at a place.
func (d *Doc) Close(place int) { d.Nodes[place].Size = int32(len(d.Nodes) - place - 1) }

// Member returns the value of a name in the object that a doc is, or an empty doc.
func (d Doc) Member(name string) Doc {
	for i := 1; len(d.Nodes) > 0 && d.Nodes[0].Kind == Object && i <= int(d.Nodes[0].Size); i += int(d.Nodes[i].Size) + 1 {
		if d.Nodes[i].Name == name {
			return Doc{Nodes: d.Nodes[i : i+int(d.Nodes[i].Size)+1]}
		}
	}
	return Doc{}
}
