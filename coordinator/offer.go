package coordinator

import (
	"encoding/json"
	"slices"
)

// sentVersion reads a spec that came through the API.
func (c *Config) sentVersion(name string, spec json.RawMessage) (Pipeline, error) {
	var own Pipeline
	if i := slices.IndexFunc(c.Pipelines, func(p Pipeline) bool { return p.Name == name }); i >= 0 {
		own = c.Pipelines[i]
	}
	return c.loader.otherVersion(own, spec)
}
