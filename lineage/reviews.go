package lineage

import (
	"encoding/json"
	"fmt"

	"github.com/weir/weir/lake"
)

// ReviewDetails returns those of the head's open reviews by their ids, which the caller may change.
func (g *Log) ReviewDetails() (map[string]json.RawMessage, error) {
	details := map[string]json.RawMessage{}
	if g.head.Reviews == (lake.File{}) {
		return details, nil
	}
	content, err := g.lake.Get(g.head.Reviews)
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(content, &details); err != nil {
		return nil, fmt.Errorf("reading the reviews of checkpoint %d: %w", g.head.Number, err)
	}
	return details, nil
}
