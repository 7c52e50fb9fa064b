package rules

import (
	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/rules/internal/routing"
)

// Exposed returns the lake tables whose events, as of a bookmark of [Wrap], hold values that these
// rules conceal. Nothing new may be made of those events. Which MaskKey the rules have does not matter.
func (c Config) Exposed(at cdc.Bookmark) ([]cdc.TableName, error) {
	set, err := c.compile()
	if err != nil {
		return nil, err
	}
	_, state, _, err := unwrap(at)
	if err != nil {
		return nil, err
	}
	tables, err := routing.Exposed(set, state)
	if err != nil {
		return nil, unreadable(err)
	}
	return tables, nil
}
