package follow

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/mysql/internal/rows"
	"github.com/weir/weir/cdc/mysql/internal/tabledef"
)

// link is a foreign key with an action. InnoDB carries those out without logging the child's rows.
type link struct {
	child *table
	key   tabledef.ForeignKey
}

func (l link) cause() string {
	return fmt.Sprintf("a change to %s cascaded to it, which the binlog does not show", l.key.Parent)
}

// cascadingKeys goes by the last definition, even one that is in doubt.
func (t *table) cascadingKeys() []tabledef.ForeignKey {
	if t.Definition == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(t.Definition.ForeignKeys), func(key tabledef.ForeignKey) bool {
		return key.OnDelete == tabledef.Restrict && key.OnUpdate == tabledef.Restrict
	})
}

// linkTables also takes on, as silent, the parents that are not followed.
func (f *follower) linkTables() {
	if f.children != nil {
		return
	}
	children := map[cdc.TableName][]link{}
	for _, t := range f.sortedTables() {
		for _, key := range t.cascadingKeys() {
			children[key.Parent] = append(children[key.Parent], link{t, key})
			if f.tables[key.Parent] == nil && !f.Follows(key.Parent) {
				f.doubt(f.add(key.Parent), "its cascades reach a table that is followed")
			}
		}
	}
	f.children = children
}

func (f *follower) childrenOf(name cdc.TableName) []link {
	f.linkTables()
	return f.children[name]
}

// staleChildren is for when it is not known which of a table's rows changed. It
// leaves the table itself alone, and reports whether its cascades lead back to it.
func (f *follower) staleChildren(parent *table, cause string) (cyclic bool) {
	seen := map[*table]bool{parent: true}
	for queue := []*table{parent}; len(queue) > 0; queue = queue[1:] {
		for _, l := range f.childrenOf(queue[0].name) {
			if cyclic = cyclic || l.child == parent; !seen[l.child] {
				seen[l.child], queue = true, append(queue, l.child)
				f.stale(l.child, cause)
			}
		}
	}
	return cyclic
}

// unknownAncestor returns a table whose cascades can reach t, and whose own parents have yet to be found out.
func (f *follower) unknownAncestor(t *table) *table {
	line := []*table{t}
	for i := 0; i < len(line); i++ {
		for _, key := range line[i].cascadingKeys() {
			switch parent := f.tables[key.Parent]; {
			case parent == nil || slices.Contains(line, parent):
			case parent.Definition == nil && parent.read != nil:
				return parent
			default:
				line = append(line, parent)
			}
		}
	}
	return nil
}

func placesOf(definition *tabledef.Table, names []string) (places []int, ok bool) {
	for _, name := range names {
		places = append(places, definition.ColumnIndex(name))
	}
	return places, !slices.Contains(places, -1)
}

func pickColumns(all []arrow.Array, places []int) []arrow.Array {
	picked := make([]arrow.Array, len(places))
	for i, place := range places {
		picked[i] = all[place]
	}
	return picked
}

// parentChanged notes which rows of its children an update or a delete can have touched.
func (f *follower) parentChanged(m *mapped, event rows.Event) {
	f.txn.cascades++
	for _, l := range m.children {
		if event.Kind == rows.Delete && l.key.OnDelete == tabledef.Restrict || event.Kind == rows.Update && l.key.OnUpdate == tabledef.Restrict {
			continue
		}
		values, ok := m.referencedValues(l, event)
		if !ok {
			f.staleWithChildren(l.child, l.cause())
		} else if values != nil {
			f.cascade(l, values, event.Kind == rows.Update, f.txn.cascades, nil)
		}
	}
}

// referencedValues returns the old and new values of the parent's side of a link, if they changed.
func (m *mapped) referencedValues(l link, event rows.Event) (values []arrow.Array, ok bool) {
	if m.binding == nil {
		return nil, false
	}
	places, ok := placesOf(m.definition, l.key.ParentColumns)
	if !ok {
		return nil, false
	}
	if changes, err := m.binding.Changes(event, places); err != nil || !changes {
		return nil, err == nil
	}
	builder := rows.NewBuilder(m.layout)
	if err := builder.AppendKeys(m.binding, event, places); err != nil || builder.Len() == 0 {
		return nil, err == nil
	}
	return pickColumns(builder.Take().After.Columns, places), true
}

// cascade puts in doubt a child's rows that refer to some values. With moved,
// they may refer to others of those values now. It passes over the values in done.
func (f *follower) cascade(l link, values []arrow.Array, moved bool, origin uint64, done map[string]bool) {
	child := l.child
	f.txn.unlogged = true
	if child.read != nil {
		// Its rows are not all in the lake, so the cascade cannot be followed through them.
		if f.staleChildren(child, l.cause()) && child.read.Began && !child.read.Whole && child.read.Copy == nil {
			// Chunks of different times can hold a row but not the one that it was deleted with.
			f.stale(child, l.cause())
			child.read.Whole = true
		}
		if !child.read.Began {
			return
		}
	}
	if !f.canPatch(child) || f.lookback == nil {
		f.staleWithChildren(child, l.cause())
		return
	}
	places, ok := placesOf(child.Definition, l.key.Columns)
	// A row whose key holds the reference gets a new key, which only MySQL knows.
	rekeys := moved && slices.ContainsFunc(places, func(place int) bool { return slices.Contains(child.layout.Key(), place) })
	for row := 0; ok && row < values[0].Len(); row++ {
		folded, sure, null := foldRow(values, row)
		name := fmt.Sprint(child.name, l.key.Name, moved, folded)
		if ok = sure && comparesByValue(child.Definition, places); !ok || null || done[name] {
			continue
		}
		if done != nil {
			done[name] = true
		}
		d := child.doubt(l.cause())
		d.cascadedFrom(origin)
		d.refersTo(l.key, places, folded, moved)
		if rekeys {
			ok = d.lookups.add(child, places, values, row)
		}
	}
	if !ok || child.doubts != nil && child.doubts.size() > maxDoubts {
		f.staleWithChildren(child, l.cause())
	}
}

// comparesByValue is false for the columns that foldRow knows too little about.
func comparesByValue(definition *tabledef.Table, places []int) bool {
	return !slices.ContainsFunc(places, func(place int) bool {
		c := definition.Columns[place]
		return c.Labels != nil || c.Type == "float" || c.Type == "double" || strings.Contains(c.Collation, "roman")
	})
}

// foldRow spells a row so that those which any collation holds equal are spelled
// alike. It is not sure of text beyond printable ASCII, or of a null that may be a zero date.
func foldRow(columns []arrow.Array, row int) (folded string, sure, null bool) {
	sure = true
	for _, column := range columns {
		if column.IsNull(row) {
			temporal := column.DataType().ID() == arrow.DATE32 || column.DataType().ID() == arrow.TIMESTAMP
			return "", !temporal, !temporal
		}
		switch values := column.(type) {
		case *array.String:
			text := strings.TrimRight(values.Value(row), " ")
			sure = sure && !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
			folded += strings.ToLower(text) + "\x00"
		case *array.Binary:
			folded += strings.TrimRight(values.ValueString(row), "\x00") + "\x00"
		default:
			folded += column.ValueStr(row) + "\x00"
		}
	}
	return folded, sure, false
}
