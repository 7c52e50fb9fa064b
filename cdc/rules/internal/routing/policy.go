package routing

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/rules/internal/ruleset"
)

// show moves a target to its next union, and lets the policy say what the lake sees of that.
func (m *Machine) show(t *target, union shape, policy ruleset.Policy) halt {
	from, trusted := t.union, t.Trusted || !t.Settled
	t.union, t.Trusted = union, false
	switch {
	case policy == ruleset.Evolve:
		t.shown = follow(t.shown, t.shown, union)
	case from.equal(union):
	case trusted:
		if t.shown = follow(t.shown, from, union); t.Review != nil {
			t.Review.Before = follow(t.Review.Before, from, union)
		}
	case policy == ruleset.Review:
		if next := follow(t.shown, from, union); difference(t.shown, next) != "" {
			m.hold(t, next)
		}
	default:
		if change := difference(from, union); change != "" && !misfit(t.shown, union).stops() {
			m.emit(t, cdc.Decision{Kind: cdc.ChangeIgnored, Cause: change})
		}
	}
	if fault := misfit(t.shown, union); fault.stops() {
		return fault
	}
	t.shown.Key, t.shown.Partial, t.shown.AppendOnly, t.shown.Sparse = union.Key, union.Partial, union.AppendOnly, union.Sparse
	return halt{}
}

// follow applies to shown the change from one union to the next. What shown
// has ignored of earlier changes stays ignored, and no type narrows.
func follow(shown, from, to shape) shape {
	had, was, is := shown.byID(), from.byID(), to.byID()
	next := to
	next.Columns = nil
	for _, c := range to.Columns {
		old, wasShown := had[c.ID]
		previous, existed := was[c.ID]
		if existed && !wasShown && !slices.Contains(to.Key, c.ID) {
			continue
		}
		if wasShown {
			c.Type = wider(old.Type, c.Type)
			if _, taken := to.named(old.Name); existed && previous.Name == c.Name && !taken {
				c.Name = old.Name
			}
		}
		next.Columns = append(next.Columns, c)
	}
	behind := 0
	for _, c := range shown.Columns {
		_, existed := was[c.ID]
		_, exists := is[c.ID]
		if _, taken := next.named(c.Name); !existed && !exists && !taken {
			next.Columns, exists = insertAfter(next.Columns, behind, c), true
		}
		if exists {
			behind = c.ID
		}
	}
	return next
}

// misfit blocks a table whose rows cannot be told in the shape that is shown.
func misfit(shown, union shape) halt {
	const remedy = "undo the change in the source, or set on_schema_change: evolve for the table"
	has, is := shown.byID(), union.byID()
	if len(shown.Key) > 0 && len(union.Key) == 0 || slices.ContainsFunc(union.Key, func(id int) bool { _, ok := has[id]; return !ok }) {
		return blocked(fmt.Sprintf("the key goes from %s to %s, which cannot be ignored", shown.keyNames(), union.keyNames()), remedy)
	}
	filled := false
	for _, c := range shown.Columns {
		source, ok := is[c.ID]
		filled = filled || ok
		if !ok {
			// A column whose values were rewritten comes back under its name with another id.
			source, ok = union.named(c.Name)
			_, shownElsewhere := has[source.ID]
			ok = ok && !shownElsewhere
		}
		if ok && (!source.Type.WidensTo(c.Type) || source.Form != c.Form) {
			return blocked(fmt.Sprintf("column %s is now %s, and its values no longer fit the lake's %s", source.Name, source.describe(), c.describe()), remedy)
		}
	}
	if !filled {
		return blocked("none of the lake's columns is left in the source", remedy)
	}
	return halt{}
}

func (c column) describe() string {
	if c.Form == plain {
		return c.Type.String()
	}
	mask, _, _ := strings.Cut(string(c.Form), ":")
	return fmt.Sprintf("%s with the mask %s", c.Type, mask)
}
