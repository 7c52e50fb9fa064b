package shape

import (
	"slices"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/stream/internal/doc"
)

// A new field is in doubt if it comes without a concealed one, or with the same value: it may be that one
// renamed. It has no column, and its values are left out, until a record or an option says otherwise.

// Doubted returns the names of the fields that are in doubt. The caller does not change the slice.
func (t *Table) Doubted() []string { return t.doubted }

// Doubts reports whether a member of a row is in doubt, or would be if the row were taken.
func (t *Table) Doubts(row doc.Doc, name string) bool {
	return slices.Contains(t.doubted, name) || !t.Has(name) && len(t.suspects(row.Nodes, name)) > 0
}

// suspects returns the concealed fields that a new member of a row may stand for.
func (t *Table) suspects(row []doc.Node, name string) (sources []string) {
	if t.Root.Seen == 0 || t.Cover(name) != cdc.Shown {
		return nil
	}
	for _, f := range t.Root.Fields {
		if f.ID == 0 || f.Retired || f.cover != cdc.Hashed && f.cover != cdc.Hidden {
			continue
		}
		if own, other := memberOf(row, name), memberOf(row, append([]string{f.Source}, f.Aliases...)...); other == nil || hasValue(own) && Text(own) == Text(other) {
			sources = append(sources, f.Source)
		}
	}
	return sources
}

func memberOf(row []doc.Node, names ...string) []doc.Node {
	for i := 1; i < len(row); i += int(row[i].Size) + 1 {
		if slices.Contains(names, row[i].Name) {
			return row[i:]
		}
	}
	return nil
}

func hasValue(member []doc.Node) bool { return member != nil && !IsNull(&member[0]) }

// reconsider ends the doubts about the fields that a row has beside their suspects, with other values.
func (t *Table) reconsider(row []doc.Node) {
	for _, name := range t.doubted {
		own := memberOf(row, name)
		if !hasValue(own) {
			continue
		}
		f := t.Root.member(name)
		before := len(f.Suspects)
		f.Suspects = slices.DeleteFunc(f.Suspects, func(source string) bool {
			other := memberOf(row, source)
			return hasValue(other) && Text(own) != Text(other)
		})
		if len(f.Suspects) < before {
			_ = t.conceal(f) // Only a field with an id is refused.
			clear(t.accepted)
			t.rebuild()
		}
	}
}

// dropAnsweredDoubts forgets the fields in doubt that the options name, which then add them as any other.
func (t *Table) dropAnsweredDoubts() {
	paths := slices.Concat(t.options.Required, t.options.Optional)
	for _, pin := range t.options.Pins {
		paths = append(paths, pin.Path)
	}
	for _, rename := range t.options.Renames {
		if paths = append(paths, rename.From); len(rename.From) == 1 {
			paths = append(paths, Path{{Name: rename.To}})
		}
	}
	t.Root.Fields = slices.DeleteFunc(t.Root.Fields, func(f *field) bool {
		return len(f.Suspects) > 0 && slices.ContainsFunc(paths, func(p Path) bool { return p[0].Name == f.Source })
	})
}

// stillDoubts forgets the suspects that the rules no longer conceal, and all of a field that they conceal itself.
func (t *Table) stillDoubts(f *field) bool {
	f.Suspects = slices.DeleteFunc(f.Suspects, func(source string) bool {
		cover := t.screen(source)
		if suspect := t.Root.member(source); suspect != nil {
			cover = max(cover, t.screen(suspect.Name))
		}
		return cover == cdc.Shown || f.cover != cdc.Shown
	})
	return len(f.Suspects) > 0
}
