package follow

import (
	"cmp"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/mysql/internal/ddl"
	"github.com/weir/weir/cdc/mysql/internal/tabledef"
)

// fate is what one statement made of one name. A statement is applied as a
// whole, since a swap of names has no state in between.
type fate struct {
	gone bool
	// from is the table whose rows it has. Without one it is empty.
	from cdc.TableName
	// definition is nil if it is not known.
	definition *tabledef.Table
	// origin and fills are set if it was altered, as in [ddl.Effect].
	origin []int
	fills  []ddl.Fill
	// doubt says why its rows are not those of from.
	doubt string
	// onlyValues says that the doubt is of no account if it had no rows.
	onlyValues bool
	created    bool
	// unlessPresent says that it was created only if it was not there.
	unlessPresent bool
}

type fates map[cdc.TableName]fate

// fatesOf nets out a statement's effects. It changes nothing.
func (c *catalog) fatesOf(effects []ddl.Effect) fates {
	all := fates{}
	current := func(name cdc.TableName) fate {
		if so, ok := all[name]; ok {
			return so
		}
		return fate{from: name, definition: c.Table(name)}
	}
	for _, e := range effects {
		was := current(e.Table)
		if e.Kind == ddl.Rename || e.Kind == ddl.Alter {
			for name := range c.tables {
				if child := current(name); name != e.Table && child.definition != nil {
					if followed := ddl.FollowParent(child.definition, was.definition, e); followed != child.definition {
						child.definition = followed
						all[name] = child
					}
				}
			}
		}
		c.net(all, e, was)
	}
	return all
}

func (c *catalog) net(all fates, e ddl.Effect, was fate) {
	switch e.Kind {
	case ddl.Create:
		if !e.IfNotExists || c.tables[e.Table] == nil {
			all[e.Table] = fate{definition: e.Definition, created: true, unlessPresent: e.IfNotExists}
		}
	case ddl.Truncate:
		all[e.Table] = fate{definition: was.definition}
	case ddl.Drop:
		all[e.Table] = fate{gone: true}
	case ddl.DropDatabase:
		for name := range c.tables {
			if name.Namespace == e.Table.Namespace {
				all[name] = fate{gone: true}
			}
		}
	case ddl.Rename:
		was.gone, was.definition = false, e.Definition
		all[e.Table] = fate{gone: true}
		all[e.To] = was
	case ddl.Alter:
		if was.origin != nil {
			was.doubt = "one statement altered it twice"
		}
		was.onlyValues = e.OnlyValues && was.doubt == ""
		was.definition, was.origin, was.fills, was.doubt = e.Definition, e.Origin, e.Fills, cmp.Or(was.doubt, e.Rewrites)
		all[e.Table] = was
	case ddl.SetDatabaseCharset:
	default:
		all[e.Table] = fate{from: was.from, doubt: "a statement on it was not understood: " + e.Rewrites}
	}
}
