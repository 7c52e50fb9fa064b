package rules

import "github.com/weir/weir/cdc/rules/internal/ruleset"

// Config is a pipeline's rules. The zero value mirrors every table as it is.
type Config struct {
	// MaskKey is the secret of the hash mask, of at least 16 bytes. Only its
	// fingerprint is stored. Changing it has the hashed tables read again.
	MaskKey string `yaml:"mask_key"`
	// Tables all apply where they match. A later rule adds to the lists of an
	// earlier one, and overrides the rest.
	Tables []Rule `yaml:"tables"`
}

// Rule says how some source tables reach the lake. Columns are named by
// patterns, without regard to case.
type Rule struct {
	// Match is a database.table pattern.
	Match string `yaml:"match"`
	// Columns are the only ones to keep. The default is all.
	Columns []string `yaml:"columns"`
	// ExcludeColumns are left out.
	ExcludeColumns []string `yaml:"exclude_columns"`
	// Mask gives "hash" or "null" for some columns.
	Mask map[string]string `yaml:"mask"`
	// Into is the lake's table, or namespace.* to keep each table's name.
	Into string `yaml:"into"`
	// Mode is "mirror", the default, "soft-delete" or "history".
	Mode string `yaml:"mode"`
	// OnSchemaChange is "evolve", the default, "review" or "ignore".
	OnSchemaChange string `yaml:"on_schema_change"`
}

// Validate returns a [cdc.Problem] for the first fault that shows without a source.
func (c Config) Validate() error {
	_, err := c.compile()
	return err
}

func (c Config) compile() (*ruleset.Set, error) {
	specs := make([]ruleset.Spec, len(c.Tables))
	for i, rule := range c.Tables {
		specs[i] = ruleset.Spec(rule)
	}
	return ruleset.Compile(specs, c.MaskKey)
}
