package routing

import (
	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/rules/internal/ruleset"
)

// PassesUnchanged reports whether any column that a table gains reaches the lake as it is.
// A table can inherit masks by a rename, so a rule about the columns of any table counts.
func (m *Machine) PassesUnchanged(table cdc.TableName) bool {
	plain := ruleset.Route{Table: table, Mode: ruleset.Mirror, Policy: ruleset.Evolve}
	f := m.feeds[table]
	return f != nil && f.route == plain && f.mirrored() && f.target.Review == nil && !m.rules.NamesColumns()
}
