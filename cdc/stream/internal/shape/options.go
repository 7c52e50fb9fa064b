package shape

import (
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/internal/values"
	"github.com/weir/weir/cdc/steps"
)

// Compatibility says which changes of type a table follows. Under each, fields may be added, and optional ones may go.
type Compatibility string

// The policies.
const (
	// Backward lets a type widen, and refuses a writer's schema that narrows the first one.
	Backward Compatibility = "backward"
	// Forward lets a writer's schema narrow a type, and none widen.
	Forward Compatibility = "forward"
	// Full lets neither happen.
	Full Compatibility = "full"
)

// Options is what the user says of a table's records.
type Options struct {
	// Renames and Pins have shorter paths before longer ones.
	Renames            []Rename
	Pins               []Pin
	Required, Optional []Path
	// Zone is that of the times which name none.
	Zone          *time.Location
	Compatibility Compatibility
	// MaxColumns bounds the fields at all depths.
	MaxColumns int
	// Evidence is how many records have to have a field for it to be always there.
	Evidence int
	// Moves are those that the table's steps put right.
	Moves []steps.Move
}

// Rename gives a field a new name, and lets the old one fill it too.
type Rename struct {
	From Path
	To   string
}

// Pin declares a field's type, and perhaps how it spells times.
type Pin struct {
	Path   Path
	Type   cdc.Type
	Format *values.TimeFormat
}

func (t *Table) refuse(remedy, format string, args ...any) error {
	return &cdc.Problem{Cause: fmt.Sprintf("in %s, ", t.name) + fmt.Sprintf(format, args...), Remedy: remedy, Permanent: true}
}

// applyOptions changes nothing the second time.
func (t *Table) applyOptions() error {
	t.dropAnsweredDoubts()
	earlier := map[*field][]string{}
	t.Root.walk(func(f *field) { earlier[f], f.Aliases = f.Aliases, nil })
	for _, rename := range t.options.Renames {
		if err := t.rename(rename); err != nil {
			return err
		}
	}
	t.Root.walk(func(f *field) { t.keepAliases(f, earlier[f]) })
	for _, pin := range t.options.Pins {
		if err := t.at(pin.Path, func(f *field) { pinTo(f, pin.Type); f.format = pin.Format }); err != nil {
			return err
		}
	}
	for i, path := range slices.Concat(t.options.Required, t.options.Optional) {
		required := i < len(t.options.Required)
		if err := t.at(path, func(f *field) { f.required, f.Optional = required, f.Optional || !required }); err != nil {
			return err
		}
	}
	for _, f := range t.Root.Fields {
		if f.Key > 0 && (f.nested() || len(f.formers) > 0 && f.Kind != cdc.String) {
			return t.refuse("declare it as string, or send the records into a new table", "%s is in the key, and cannot become a %s", f.Name, f.Kind)
		}
		f.required = f.required || f.Key > 0
		if err := t.conceal(f); err != nil {
			return err
		}
	}
	return nil
}

// at changes the field at a path, which it adds if need be. Inside a concealed column there are none.
func (t *Table) at(path Path, change func(*field)) error {
	f := t.Root
	for i, step := range path {
		if i == 1 && t.screen(f.Name) != cdc.Shown {
			return nil
		}
		if f.Kind == "" {
			f.pinned = true
			f.become(cdc.Type{Kind: map[bool]cdc.Kind{true: cdc.List, false: cdc.Struct}[step.Inside]})
		}
		next := f.find(path[i : i+1])
		if next == nil && (step.Inside || f.Kind != cdc.Struct) {
			return t.refuse("correct the path, or declare the type of "+path[:i].String()+" under columns", "%s does not lead into the %s %s", path, f.Kind, path[:i])
		}
		if next == nil {
			next = f.add(step.Name, f.Seen > 0)
		}
		f = next
	}
	if len(path) == 1 && t.screen(f.Name) != cdc.Shown {
		// Its type is that of every concealed column, whatever is declared.
		kept := *f.clone()
		change(f)
		kept.required, kept.Optional = f.required, f.Optional
		*f = kept
		return nil
	}
	change(f)
	return nil
}

func (t *Table) rename(r Rename) error {
	within, from := r.From[:len(r.From)-1], r.From[len(r.From)-1].Name
	if len(within) == 0 && t.screen(from) != cdc.Shown && t.screen(r.To) < t.screen(from) {
		return t.refuse("give the new name the same rule under tables", "%s is concealed, and would be shown as %s", from, r.To)
	}
	if parent := t.Root.find(within); parent != nil && parent.Kind == cdc.Struct {
		if old := parent.member(from); old != nil && parent.member(r.To) == nil {
			old.Name = ""
			old.Source, old.Name = r.To, parent.freeName(r.To)
		} else if old != nil && old.Key == 0 {
			old.Retired = true
			parent.member(r.To).Optional = parent.member(r.To).Optional && old.Optional
		}
	}
	to := append(slices.Clone(within), Step{Name: r.To})
	err := t.at(to, func(*field) {})
	if f := t.Root.find(to); f != nil {
		f.Aliases = append(f.Aliases, from)
	}
	return err
}

// keepAliases lets old names fill a field under a version without their rename, as after a rollback.
// Not so one that is to be a column of its own, or is concealed more than the field.
func (t *Table) keepAliases(f *field, names []string) {
	for _, name := range names {
		path := append(f.parent.path(), Step{Name: name})
		apart := slices.ContainsFunc(t.options.Optional, func(p Path) bool { return slices.Equal(p, path) })
		if !apart && f.parent.member(name) == nil && (f.parent != t.Root || t.screen(name) <= t.screen(f.Name)) {
			f.Aliases = append(f.Aliases, name)
		}
	}
}

func pinTo(f *field, to cdc.Type) {
	if f.Kind != to.Kind || !to.Nested() {
		retype(f, to, func(*field) {})
	}
	f.pinned, f.Loose = true, true
	for i, column := range to.Fields.All() {
		if to.Kind != cdc.Struct {
			pinTo(f.Fields[i], column.Type)
		} else if member := f.member(column.Name); member != nil {
			pinTo(member, column.Type)
		} else {
			pinTo(f.add(column.Name, f.Seen > 0), column.Type)
		}
	}
}

// retype gives a field another type. Unless Iceberg can widen to that, its column is replaced
// by one with another id. edit is called before a field changes.
func retype(f *field, to cdc.Type, edit func(*field)) {
	if owner := f.owner(); owner.ID != 0 && (f.nested() || !f.columnType().WidensTo(to)) {
		former := owner.clone()
		owner.walk(func(f *field) { edit(f); f.ID = 0 })
		owner.formers = append(owner.formers, former)
	}
	edit(f)
	f.become(to)
}

// conceal makes a column that the rules conceal a string, so that nothing is learned or told of what is in it.
func (t *Table) conceal(f *field) error {
	own := t.screen(f.Name)
	if f.cover = max(own, t.screen(f.Source)); t.stillDoubts(f) {
		f.cover = cdc.Hidden
		return nil
	}
	if f.cover == cdc.Shown || f.Retired {
		return nil
	}
	if f.Kind != cdc.String {
		if f.Key > 0 && f.ID != 0 {
			return t.refuse("send the records into a new table", "%s is in the key, and cannot be concealed now that the table has rows", f.Name)
		}
		f.ID = 0
		f.become(cdc.Type{Kind: cdc.String})
	}
	f.Loose, f.withheld, f.formers = true, own < f.cover, nil
	return nil
}
