package routing

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/rules/internal/ruleset"
)

func (u *uniter) keepBindings(member int, shown, known map[int]column) {
	f := u.members[member]
	for place, id := range f.Bound {
		c := f.column(place)
		had, ok := shown[id]
		if !ok {
			// A column that was left out takes the place of one that was dropped, when it gets its name.
			if vacant, ok := u.t.shown.named(c.Name); ok && vacant.canHold(c) && !slices.Contains(f.Bound, vacant.ID) {
				continue
			}
			had, ok = known[id]
		}
		if ok && had.canHold(c) {
			u.add(member, place, u.group(id, f, c))
		}
	}
}

func (u *uniter) bindByName(member int, shown, known map[int]column) halt {
	f := u.members[member]
	free := func(g *group) bool { return g == nil || !slices.Contains(u.groups[member], g) }
	for place := range f.Bound {
		c := f.column(place)
		if u.groups[member][place] != nil || c.Form == excluded {
			continue
		}
		namesakes := u.byName[strings.ToLower(c.Name)]
		if i := slices.IndexFunc(namesakes, free); i >= 0 {
			if !namesakes[i].canHold(c) {
				return conflict(namesakes[i], f, c)
			}
			u.add(member, place, namesakes[i])
			continue
		}
		u.add(member, place, u.group(u.predecessor(f, c, shown, known, free), f, c))
	}
	return halt{}
}

// predecessor returns the id that a column's name had before its table was rebuilt, or 0.
func (u *uniter) predecessor(f *feed, c column, shown, known map[int]column, free func(*group) bool) int {
	// A mirror of one table takes the source's word that this is another column.
	// Where rows or columns outlive the source's, they go on being filled.
	if u.t.plainMirror() && f.route.Policy == ruleset.Evolve {
		return 0
	}
	inSource, _ := u.t.union.named(c.Name)
	inLake, _ := u.t.shown.named(c.Name)
	candidates := []column{shown[inSource.ID], inLake, inSource}
	if now, exists := known[inLake.ID]; exists && slices.ContainsFunc(f.Schema.Columns, func(own cdc.Column) bool { return strings.EqualFold(own.Name, now.Name) }) {
		candidates[1] = column{} // Its name in the source decides who has it.
	}
	for _, old := range candidates {
		_, current := known[old.ID]
		replaced := current && f.added[c.ID] && f.route.Policy != ruleset.Ignore
		if old.ID != 0 && old.canHold(c) && free(u.byID[old.ID]) && !replaced {
			return old.ID
		}
	}
	return 0
}

func conflict(g *group, f *feed, c column) halt {
	if g.Form != c.Form {
		return blocked(fmt.Sprintf("column %s is not masked alike in %s and %s", c.Name, g.first.Name, f.Name), "give all shards the same masks")
	}
	return blocked(fmt.Sprintf("column %s is %s in %s and %s in %s", c.Name, g.Type, g.first.Name, c.Type, f.Name), remedyAgree)
}

// group returns the group of an id of the lake, or a new one for 0.
func (u *uniter) group(id int, f *feed, c column) *group {
	g := u.byID[id]
	if g == nil {
		g = &group{column: c, first: f, sourceID: c.ID}
		if g.ID, u.all = id, append(u.all, g); id != 0 {
			u.byID[id] = g
		}
	}
	return g
}

func (u *uniter) add(member, place int, g *group) {
	c := u.members[member].column(place)
	u.groups[member][place], g.Type = g, wider(g.Type, c.Type)
	if !slices.Contains(g.names, c.Name) {
		name := strings.ToLower(c.Name)
		g.names, u.byName[name] = append(g.names, c.Name), union(u.byName[name], g)
	}
}
