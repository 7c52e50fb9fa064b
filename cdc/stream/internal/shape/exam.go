package shape

import (
	"slices"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/stream/internal/doc"
)

// maxDepth is how deep types nest. What lies deeper is kept as JSON text.
const maxDepth = 15

// exam changes a table's fields to fit one record, and notes where it may not. It can be undone.
type exam struct {
	*Table
	row      []doc.Node
	declared *cdc.Type
	loose    bool

	// saved has the fields as they were, and visited the structs that the record has.
	saved   map[*field]field
	visited map[*field]bool
	// reshaped says that a field was added or has another type.
	reshaped bool

	drift          Drift
	added, missing int
	// lacking counts the nulls that the row would have.
	lacking int
	// absent has the fields that are missing unless they have a stand-in.
	absent []*field
}

func (e *exam) edit(f *field) {
	if _, known := e.saved[f]; !known {
		e.saved[f] = *f
	}
}

func (e *exam) undo() {
	for f, was := range e.saved {
		*f = was
	}
}

func (e *exam) fault(kind FaultKind, f *field, found string) {
	fault := Fault{Kind: kind, Path: f.path().String()}
	if e.drift.add(fault, found, f) && kind == Missing {
		e.missing += f.paths()
		e.drift.LostConcealed = e.drift.LostConcealed || f.cover != cdc.Shown
	}
}

// grow adds a member to a struct, unless the table is as wide as it may be.
func (e *exam) grow(parent *field, name string) *field {
	if e.added++; e.width+e.added > e.options.MaxColumns {
		// The struct to blame is one that the table has: a new one's name may itself be data.
		for parent.parent != nil && parent.ID == 0 {
			parent = parent.parent
		}
		e.fault(TooWide, parent, "")
		return nil
	}
	var suspects []string
	if e.edit(parent); parent == e.Root {
		suspects = e.suspects(e.row, name)
	}
	f := parent.add(name, parent.Seen > 0 || e.visited[parent])
	if e.reshaped, f.Suspects = true, suspects; parent == e.Root {
		_ = e.conceal(f) // Only a field with an id is refused.
	}
	if len(e.drift.Added) < maxNamed && (f.cover == cdc.Shown || len(suspects) > 0) {
		e.drift.Added = append(e.drift.Added, f.path())
	}
	return f
}

func (e *exam) object(f *field, nodes []doc.Node, depth int) {
	present := map[*field]int{}
	for i := 1; i <= int(nodes[0].Size); i += int(nodes[i].Size) + 1 {
		member := f.member(nodes[i].Name)
		if member == nil {
			if f == e.Root && e.isUnlisted(nodes[i].Name) {
				continue
			}
			if member = e.grow(f, nodes[i].Name); member == nil {
				return
			}
		}
		if first := present[member]; first == 0 {
			present[member] = i
			e.value(member, nodes[i:], depth+1)
		} else if Text(nodes[first:]) != Text(nodes[i:]) {
			e.fault(Ambiguous, member, "")
		}
	}
	e.visited[f] = true
	for _, member := range f.Fields {
		if present[member] == 0 {
			e.lacking += member.cells()
		}
		switch {
		case present[member] > 0 || !member.needed():
		case !member.required && (f.Seen < e.options.Evidence || !member.solid() || declares(e.declared, member.path())):
			e.edit(member)
			member.Optional = true
		case len(e.options.Moves) > 0 && len(e.absent) < maxFaults:
			e.absent = append(e.absent, member)
		default:
			e.fault(Missing, member, "")
		}
	}
}

func (e *exam) value(f *field, nodes []doc.Node, depth int) {
	n := &nodes[0]
	if IsNull(n) || len(f.Suspects) > 0 {
		if e.lacking += f.cells(); f.required {
			e.fault(Missing, f, "")
		}
		return
	}
	fits := f.Kind == cdc.List && n.Kind == doc.Array || (f.Kind == cdc.Struct || f.Kind == cdc.Map) && isObject(n)
	if !fits && !f.pinned && !f.solid() {
		e.learn(f, nodes, depth)
		fits = f.nested()
	}
	switch {
	case f.Key > 0 && f.nested():
		e.fault(Unfit, f, describe(n))
	case fits && f.Kind == cdc.Struct:
		e.object(f, nodes, depth)
	case fits:
		for i := 1; i <= int(n.Size); i += int(nodes[i].Size) + 1 {
			if key := []doc.Node{{Kind: doc.String, Text: nodes[i].Name}}; f.Kind == cdc.Map && !f.Fields[0].convert(key, true, e.options.Zone, &scalar{}) {
				e.fault(Retyped, f, "map with other keys")
			}
			e.value(f.inner(), nodes[i:], depth+1)
		}
	case !f.convert(nodes, e.loose, e.options.Zone, &scalar{}) && !e.promote(f, nodes):
		e.fault(Retyped, f, describe(n))
	}
}

// learn gives a field the type of its first value.
func (e *exam) learn(f *field, nodes []doc.Node, depth int) {
	e.edit(f)
	t := infer(nodes, e.options.Zone)
	if t.Nested() && depth > maxDepth {
		t = cdc.Type{Kind: cdc.String}
	}
	f.become(t)
	// So deep a value, or so long a number, is kept as it is spelled.
	f.Loose = t.Kind == cdc.String && !slices.Contains([]doc.Kind{doc.String, doc.Cell}, nodes[0].Kind)
	e.reshaped = true
}

func (e *exam) promote(f *field, nodes []doc.Node) bool {
	// Under any policy, a type that was guessed from few records may still change.
	learning := f.owner().parent.Seen < e.options.Evidence
	if f.Loose || f.Key > 0 || f.nested() || e.options.Compatibility != Backward && !learning {
		return false
	}
	to, found := promotion(f.columnType(), nodes, e.options.Zone)
	if found {
		retype(f, to, e.edit)
		e.reshaped = true
	}
	return found
}
