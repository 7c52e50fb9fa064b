package routing

import (
	"slices"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/rules/internal/ruleset"
)

// Exposed returns the targets of a cut's state whose events show more of a column than rules would.
func Exposed(rules *ruleset.Set, state []byte) (tables []cdc.TableName, err error) {
	m, err := load(rules, state, 0, 0)
	if err != nil {
		return nil, err
	}
	for _, t := range m.sortedTargets() {
		// A dropped shard keeps its last forms, which say nothing of the columns that the target has now.
		feeds := t.live()
		if len(feeds) == 0 {
			feeds = t.Feeds
		}
		if slices.ContainsFunc(feeds, m.exposes) {
			tables = append(tables, t.Name)
		}
	}
	return tables, nil
}

func (m *Machine) exposes(f *feed) bool {
	if f.Schema == nil {
		return false
	}
	// Its forms are new already, but the sink keeps the old schema until the read begins.
	if f.Void == causeRules && len(f.Forms) > 0 {
		return true
	}
	d := m.door(f)
	return slices.ContainsFunc(f.Schema.Columns, func(c cdc.Column) bool { return d.treatment(c.Name) > f.Forms[c.ID].treatment() })
}

func (f form) treatment() ruleset.Treatment {
	switch f {
	case plain:
		return ruleset.Plain
	case nulled:
		return ruleset.Nulled
	case excluded:
		return ruleset.Excluded
	default:
		return ruleset.Hashed
	}
}
