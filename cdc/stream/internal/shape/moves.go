package shape

import (
	"slices"
	"strings"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/steps"
	"github.com/weir/weir/cdc/stream/internal/doc"
)

// A record may lack a field that it should have, if it has one that a step takes the value from. Such a field is its stand-in.

// Moves returns those of its options.
func (t *Table) Moves() []steps.Move { return t.options.Moves }

// columnPath is the dotted path by which steps know it.
func (f *field) columnPath() string {
	if f.parent.parent == nil {
		return f.Name
	}
	return f.parent.columnPath() + "." + f.Name
}

// byColumns returns the field that a dotted path of columns' names leads to, or nil.
func (f *field) byColumns(path string) *field {
	for name := range strings.SplitSeq(path, ".") {
		i := slices.IndexFunc(f.Fields, func(member *field) bool { return member.Name == name })
		if i < 0 || f.Kind != cdc.Struct {
			return nil
		}
		f = f.Fields[i]
	}
	return f
}

// standInsOf returns the paths in the records of those that the table has, for a field or for any within it.
func (t *Table) standInsOf(f *field) (paths []Path) {
	for _, path := range t.newPathsOf(f) {
		if fresh := t.Root.byColumns(path); fresh != nil && t.Cover(fresh.path()[0].Name) == cdc.Shown {
			paths = append(paths, fresh.path())
		}
	}
	return paths
}

func (t *Table) newPathsOf(f *field) (paths []string) {
	if len(t.options.Moves) == 0 || f.parent == nil || f.cover != cdc.Shown {
		return nil
	}
	own := f.columnPath()
	for _, move := range t.options.Moves {
		if slices.ContainsFunc(move.Old, func(old string) bool { return strings.HasPrefix(old+".", own+".") }) {
			paths = append(paths, move.New...)
		}
	}
	return paths
}

// movesOf names the stand-ins of a field, whether or not the table has them yet.
func (t *Table) movesOf(f *field) string { return strings.Join(t.newPathsOf(f), " ") }

// hasAny reports whether a row has a stand-in for a field. That of a required one may not be null.
func (f *field) hasAny(standIns []Path, row []doc.Node) bool {
	return slices.ContainsFunc(standIns, func(path Path) bool {
		at := doc.Doc{Nodes: row}
		for _, step := range path {
			at = at.Member(step.Name)
		}
		return len(at.Nodes) > 0 && (!f.required || !IsNull(&at.Nodes[0]))
	})
}

// judgeAbsent comes once the table has all of the record's fields.
func (e *exam) judgeAbsent() {
	for _, f := range e.absent {
		if f.Key > 0 || !f.hasAny(e.standInsOf(f), e.row) {
			e.fault(Missing, f, "")
		}
	}
	e.absent = nil
}

// keyFor returns the name of the key's field that a member of the records stands in for, or else the member's own.
func (t *Table) keyFor(name string) string {
	for _, move := range t.options.Moves {
		if key := t.Root.byColumns(move.Old[0]); key != nil && key.Key > 0 && len(move.Old)+len(move.New) == 2 && t.columnOf(name) == move.New[0] {
			return key.Source
		}
	}
	return name
}

func (t *Table) columnOf(name string) string {
	if f := t.Root.member(name); f != nil {
		return f.Name
	}
	return t.Root.freeName(name)
}

// WithKey returns a row with copies of the stand-ins of the key's fields that it lacks, in room if there are any. No step can make a key.
func (t *Table) WithKey(room *doc.Doc, row doc.Doc) doc.Doc {
	for _, move := range t.options.Moves {
		key := t.Root.byColumns(move.Old[0])
		if key == nil || key.Key == 0 || key.cover != cdc.Shown || len(move.Old)+len(move.New) > 2 || len(row.Member(key.Source).Nodes) > 0 {
			continue
		}
		if value := t.valueAt(row, move.New[0]); len(value.Nodes) == 1 {
			node := value.Nodes[0]
			node.Name = key.Source
			room.Nodes = append(append(room.Nodes[:0], row.Nodes...), node)
			room.Close(0)
			row = *room
		}
	}
	return row
}

// valueAt returns what a row has for a dotted path of columns, unless the rules conceal that.
func (t *Table) valueAt(row doc.Doc, path string) doc.Doc {
	top, rest, nested := strings.Cut(path, ".")
	for i := 1; i < len(row.Nodes); i += int(row.Nodes[i].Size) + 1 {
		if name := row.Nodes[i].Name; strings.HasPrefix(top, name) && t.columnOf(name) == top && t.Cover(name) == cdc.Shown && !t.Doubts(row, name) {
			value := row.Member(name)
			for _, name := range strings.Split(rest, ".") {
				if nested {
					value = value.Member(name)
				}
			}
			return value
		}
	}
	return doc.Doc{}
}

// Relax lets records lack any field, even the key's. The table is then good only to look at them.
func (t *Table) Relax() {
	t.Root.walk(func(f *field) { f.Optional, f.required, f.Key = true, false, 0 })
	t.AppendOnly = true
	t.rebuild()
}

// Lacking returns the columns of the faults, down to their last fields, if all are of fields that are missing.
func (t *Table) Lacking(drift *Drift) (paths []string, only bool) {
	for _, fault := range drift.Faults {
		path, _ := ParsePath(fault.Path)
		lost := t.Root.find(path)
		if fault.Kind != Missing || lost == nil || slices.ContainsFunc(path, func(s Step) bool { return s.Inside }) {
			return nil, false
		}
		paths = lost.appendNeeded(paths)
	}
	return paths, len(paths) > 0
}

func (f *field) appendNeeded(paths []string) []string {
	before := len(paths)
	for _, member := range f.Fields {
		if f.Kind == cdc.Struct && member.needed() {
			paths = member.appendNeeded(paths)
		}
	}
	if len(paths) == before {
		paths = append(paths, f.columnPath())
	}
	return paths
}
