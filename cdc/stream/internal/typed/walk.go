package typed

import (
	"iter"

	"github.com/weir/weir/cdc/stream/internal/doc"
)

// Inner yields the members or elements of a value.
func Inner(value doc.Doc) iter.Seq[doc.Doc] {
	return func(yield func(doc.Doc) bool) {
		for i := 1; len(value.Nodes) > 0 && i <= int(value.Nodes[0].Size); i += int(value.Nodes[i].Size) + 1 {
			if !yield(doc.Doc{Nodes: value.Nodes[i : i+int(value.Nodes[i].Size)+1]}) {
				return
			}
		}
	}
}

// Top returns a value's own node, which is Null for an empty doc.
func Top(value doc.Doc) doc.Node {
	if len(value.Nodes) == 0 {
		return doc.Node{}
	}
	return value.Nodes[0]
}

// KeepLast drops the entries whose key comes again later from the Map that a doc ends with, and closes it.
// That is how Avro and Protobuf are read everywhere.
func KeepLast(d *doc.Doc, place int) {
	d.Close(place)
	if d.Nodes[place].Size < 2 {
		return
	}
	last, entries := map[string]int{}, 0
	for i := place + 1; i < len(d.Nodes); i += int(d.Nodes[i].Size) + 1 {
		last[d.Nodes[i].Name] = i
		entries++
	}
	if len(last) == entries {
		return
	}
	end := place + 1
	for i := end; i < len(d.Nodes); {
		next := i + int(d.Nodes[i].Size) + 1
		if last[d.Nodes[i].Name] == i {
			end += copy(d.Nodes[end:], d.Nodes[i:next])
		}
		i = next
	}
	d.Nodes = d.Nodes[:end]
	d.Close(place)
}
