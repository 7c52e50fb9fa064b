package routing

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/rules/internal/ruleset"
)

const remedyAgree = "bring the shards to one definition, or narrow the rule's match; the table is then read again"

// uniter binds the columns of a target's feeds to columns of the lake.
type uniter struct {
	t       *target
	members []*feed
	// groups has, for each member and each of its columns, the lake's column, or nil if it is excluded.
	groups [][]*group
	all    []*group
	byID   map[int]*group
	byName map[string][]*group
}

// group is a column of the lake with the source columns that fill it.
type group struct {
	// column has the id 0 until a new group is numbered.
	column
	names    []string
	first    *feed
	sourceID int
}

// unite finds the union of a target's members without changing anything. Columns
// follow their ids while that gives a sound table, and else go by name alone, so
// that shards which agree always unite.
func unite(t *target, members []*feed) (union shape, bound [][]int, fault halt) {
	for _, byID := range []bool{true, false} {
		u := &uniter{t: t, members: members, groups: make([][]*group, len(members)), byID: map[int]*group{}, byName: map[string][]*group{}}
		if union, bound, fault = u.unite(byID); !fault.stops() {
			break
		}
	}
	return union, bound, fault
}

func (u *uniter) unite(byID bool) (union shape, bound [][]int, fault halt) {
	shown, known := u.t.shown.byID(), u.t.union.byID()
	for i, f := range u.members {
		if u.groups[i] = make([]*group, len(f.Bound)); byID {
			u.keepBindings(i, shown, known)
		}
	}
	for i := range u.members {
		if fault := u.bindByName(i, shown, known); fault.stops() {
			return shape{}, nil, fault
		}
	}
	u.number()
	if !u.name(known) || u.crossed() {
		return shape{}, nil, blocked("the shards give one name to different columns", remedyAgree)
	}
	union.AppendOnly = true
	placed := map[*group]bool{nil: true}
	for i, f := range u.members {
		ids, previous := make([]int, len(f.Bound)), 0
		for place, g := range u.groups[i] {
			if !placed[g] {
				placed[g], union.Columns = true, insertAfter(union.Columns, previous, g.column)
			}
			if g != nil {
				ids[place], previous = g.ID, g.ID
			}
		}
		bound = append(bound, ids)
		union.Partial, union.AppendOnly = union.Partial || f.Schema.Partial, union.AppendOnly && f.Schema.AppendOnly
		union.Sparse = union.Sparse || f.Schema.Sparse
	}
	union.Key, fault = u.key(bound)
	return union, bound, fault
}

// number gives new columns the source's ids where the table never had them, so
// that a table which no rule touches needs no translation.
func (u *uniter) number() {
	next, first := u.t.NextID, cdc.FirstColumnID
	if u.t.ofRecords() {
		first = firstOwnID
	}
	for _, g := range slices.SortedStableFunc(slices.Values(u.all), func(a, b *group) int { return cmp.Compare(a.sourceID, b.sourceID) }) {
		if g.ID == 0 {
			if g.ID = g.sourceID; g.ID < next {
				g.ID = max(next, first)
			}
			next = g.ID + 1
		}
	}
}

// name lets a column keep its name while a shard has it, unless another column has no other.
func (u *uniter) name(known map[int]column) bool {
	taken := map[string]bool{}
	for _, g := range slices.SortedStableFunc(slices.Values(u.all), func(a, b *group) int { return cmp.Compare(len(a.names), len(b.names)) }) {
		names := g.names
		if had := known[g.ID].Name; slices.Contains(names, had) {
			names = slices.Concat([]string{had}, names)
		}
		i := slices.IndexFunc(names, func(name string) bool { return !taken[strings.ToLower(name)] })
		if i < 0 {
			return false
		}
		g.Name, taken[strings.ToLower(names[i])] = names[i], true
	}
	return true
}

// crossed reports whether the shards have the same names, and yet do not mean the same by them.
func (u *uniter) crossed() bool {
	if len(u.members) == 1 || !slices.ContainsFunc(slices.Collect(maps.Values(u.byName)), func(groups []*group) bool { return len(groups) > 1 }) {
		return false
	}
	return !slices.ContainsFunc(u.groups, func(groups []*group) bool {
		return len(slices.DeleteFunc(slices.Clone(groups), func(g *group) bool { return g == nil })) != len(u.byName)
	})
}

func (u *uniter) key(bound [][]int) (key []int, fault halt) {
	if u.t.Mode == ruleset.History {
		return nil, halt{}
	}
	for i, f := range u.members {
		var own []int
		for _, id := range f.Schema.Key {
			own = append(own, bound[i][f.Schema.Index(id)])
		}
		switch first := u.members[0]; {
		case len(own) == 0 && !u.t.plainMirror():
			return nil, blocked(fmt.Sprintf("%s has no key, which soft-delete and the merging of shards need", f.Name), "give it a primary key, or use mode: history")
		case i == 0:
			key = own
		case !sameSet(key, own):
			return nil, blocked(fmt.Sprintf("the key is %s in %s and %s in %s", first.shape().keyNames(), first.Name, f.shape().keyNames(), f.Name), remedyAgree)
		}
	}
	if u.t.Merged && sameSet(key, u.t.shown.Key) {
		return u.t.shown.Key, halt{}
	}
	return key, halt{}
}

func sameSet(a, b []int) bool {
	return len(a) == len(b) && !slices.ContainsFunc(a, func(id int) bool { return !slices.Contains(b, id) })
}
