package ruleset

import (
	"cmp"
	"fmt"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/internal/pattern"
)

// Mode says what a lake table keeps of its source's changes.
type Mode string

// The modes.
const (
	Mirror     Mode = "mirror"
	SoftDelete Mode = "soft-delete"
	History    Mode = "history"
)

// Policy says what a change of schema does to a lake table.
type Policy string

// The policies.
const (
	Evolve Policy = "evolve"
	Review Policy = "review"
	Ignore Policy = "ignore"
)

// sameName in the place of a table's name keeps it.
const sameName = "*"

// Route says where a source table goes, and how.
type Route struct {
	Table cdc.TableName
	// Merged says that the source table is one shard of Table.
	Merged bool
	Mode   Mode
	Policy Policy
}

// Route returns the route of a source table.
func (s *Set) Route(table cdc.TableName) Route {
	route, shadow := Route{Table: table, Mode: Mirror, Policy: Evolve}, len(Bases(table)) > 0
	named := Evolve
	for _, r := range s.rules {
		if !r.match.Match(table) {
			continue
		}
		if r.into != (cdc.TableName{}) {
			if route.Table, route.Merged = r.into, r.merges; r.into.Name == sameName {
				route.Table.Name = table.Name
			}
		}
		route.Mode, route.Policy = cmp.Or(r.mode, route.Mode), cmp.Or(r.policy, route.Policy)
		if pattern.Literal(r.match.Text) {
			named = cmp.Or(r.policy, named)
		}
	}
	// A migration is judged at its cut-over, and not once more in its scaffolding.
	if shadow && !route.Merged {
		route.Policy = named
	}
	return route
}

// findMerges goes by the rules and not by the tables that exist, so that a
// table's key does not change when its second shard appears.
func (s *Set) findMerges() {
	first, merged := map[cdc.TableName]string{}, map[cdc.TableName]bool{}
	for _, r := range s.rules {
		first[r.into] = cmp.Or(first[r.into], r.match.Text)
		merged[r.into] = merged[r.into] || first[r.into] != r.match.Text || !pattern.Literal(r.match.Text)
	}
	for _, r := range s.rules {
		r.merges = merged[r.into] && r.into.Name != sameName
	}
}

func (s *Set) checkCollisions() error {
	sources := map[cdc.TableName]cdc.TableName{}
	for _, r := range s.rules {
		table, err := cdc.ParseTableName(r.match.Text)
		if err != nil || !pattern.Literal(r.match.Text) || !r.treatsSource() {
			continue
		}
		route := s.Route(table)
		if other, taken := sources[route.Table]; taken && other != table && (!route.Merged || !s.Route(other).Merged) {
			return Collision(other, table, route.Table)
		}
		sources[route.Table] = table
	}
	return nil
}

// treatsSource is false for a rule with only steps, a contract or a layout, whose match may be a lake table's name.
func (r *rule) treatsSource() bool {
	return r.into != (cdc.TableName{}) || r.mode != "" || r.policy != "" || len(r.kept)+len(r.excluded)+len(r.null)+len(r.hashed) > 0
}

// Collision is the fault of two tables that have one name in the lake and are not its shards.
func Collision(one, other, lake cdc.TableName) *cdc.Problem {
	return refuse(fmt.Sprintf("%s and %s would both become %s", one, other, lake),
		fmt.Sprintf("give one of them another name with into, or merge them by giving both into: %s", lake))
}
