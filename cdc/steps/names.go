package steps

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// slot is a column between two steps.
type slot struct {
	Column
	// named says that a step gave it its name. Otherwise it has the source's.
	named bool
}

func sameName(a, b string) bool { return strings.ToLower(a) == strings.ToLower(b) } //nolint:staticcheck // Engines lower names, and do not fold them.

// matches returns the places of the columns that a name may mean.
func (b *binder) matches(name string) (places []int) {
	id, pinned := b.pinned[name]
	pinned = pinned && b.input.Index(id) >= 0
	for _, test := range []func(slot) bool{
		func(s slot) bool { return s.named && s.Name == name },
		func(s slot) bool { return !s.named && (pinned && s.From == id || !pinned && s.Name == name) },
		func(s slot) bool { return (s.named || !pinned) && sameName(s.Name, name) },
	} {
		for i, s := range b.slots {
			if test(s) {
				places = append(places, i)
			}
		}
		if places != nil {
			break
		}
	}
	return places
}

// find returns the place of a column, and notes which of the input's it is.
func (b *binder) find(name string) (int, *Fault) {
	places := b.matches(name)
	switch {
	case len(places) > 1:
		return 0, faultf("", "spell it exactly", "%q may be %q or %q", name, b.slots[places[0]].Name, b.slots[places[1]].Name)
	case len(places) == 0 && len(b.slots) == 0:
		return 0, faultf("", "take it out", "there is no column %q", name)
	case len(places) == 0:
		edits := func(s slot) int { return levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(s.Name)) }
		nearest := slices.MinFunc(b.slots, func(x, y slot) int { return edits(x) - edits(y) })
		remedy := fmt.Sprintf("the nearest is %q", nearest.Name)
		for _, in := range b.input.Columns {
			if sameName(in.Name, name) {
				return 0, faultf("", remedy, "an earlier step has renamed or removed the column %q", name)
			}
		}
		return 0, &Fault{Cause: fmt.Sprintf("there is no column %q", name), Remedy: remedy, Absent: true}
	}
	if s := b.slots[places[0]]; !s.named {
		b.plan.Names[name] = s.From
	}
	return places[0], nil
}

// replaces reports whether computing a name replaces a column. It does not replace one that
// the steps know by another name, and that the source has renamed to this one.
func (b *binder) replaces(name string) bool {
	places := b.matches(name)
	if len(places) != 1 || b.slots[places[0]].named || b.pinned[name] == b.slots[places[0]].From {
		return places != nil
	}
	for other, id := range b.pinned {
		if id == b.slots[places[0]].From && !sameName(other, name) {
			return false
		}
	}
	return true
}

// collision finds two columns of one name. Until the last step, two of the source's may still be told apart.
func (b *binder) collision(step *Step, last bool) *Fault {
	seen := map[string]slot{}
	for _, s := range b.slots {
		other, taken := seen[strings.ToLower(s.Name)]
		if taken && (last || s.named || other.named) {
			var entry string
			for _, name := range step.columns() {
				if sameName(step.Rename[name], s.Name) || len(step.Compute) > 0 && sameName(name, s.Name) {
					entry = name
				}
			}
			return faultf(entry, "rename or drop one of them first", "there would be two columns named %q and %q", other.Name, s.Name)
		}
		seen[strings.ToLower(s.Name)] = s
	}
	return nil
}
