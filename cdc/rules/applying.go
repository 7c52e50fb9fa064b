package rules

import "github.com/weir/weir/cdc"

// Applying returns a function that gives, in order, the places in Tables of the rules that match a
// lake table's name, or a source table that goes into it. The error is that of [Config.Validate].
func (c Config) Applying() (func(lakeTable cdc.TableName) []int, error) {
	set, err := c.compile()
	if err != nil {
		return nil, err
	}
	return set.Applying, nil
}
