package rules

import "github.com/weir/weir/cdc"

// Treatment is what the rules do with one source table.
type Treatment struct {
	// Into is its name in the lake.
	Into cdc.TableName
	// OnSchemaChange is "evolve", "review" or "ignore".
	OnSchemaChange string
	// Verbatim says that the lake's table holds the source's rows and no others,
	// so that it can be rewritten without reading the source.
	Verbatim bool
}

// Treatment returns the treatment of a source table, or the error of [Config.Validate].
func (c Config) Treatment(table cdc.TableName) (Treatment, error) {
	set, err := c.compile()
	if err != nil {
		return Treatment{}, err
	}
	route := set.Route(table)
	return Treatment{route.Table, string(route.Policy), !route.Merged && route.Mode == "mirror" && len(set.Concealment(table)) == 0}, nil
}

// Conceals reports whether a rule of any table hides a column of this name. Rules that are not valid hide none.
func (c Config) Conceals(column string) bool {
	set, err := c.compile()
	return err == nil && set.Conceals(column)
}
