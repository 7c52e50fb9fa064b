package rules

import "github.com/weir/weir/cdc"

// Edit returns the bookmark of a wrapped source, with a change to that of the source within.
func Edit(outer cdc.Bookmark, change func(inner cdc.Bookmark) (cdc.Bookmark, error)) (cdc.Bookmark, error) {
	inner, tables, sequence, err := unwrap(outer)
	if err == nil {
		inner, err = change(inner)
	}
	if err != nil {
		return outer, err
	}
	edited := new(envelope).wrap(inner, tables, sequence)
	edited.Steps = outer.Steps
	return edited, nil
}
