package lake

import (
	"fmt"
	"strings"

	"github.com/weir/weir/cdc"
)

// Config is the `lake` section of the configuration.
type Config struct {
	// Warehouse is the folder that holds the tables and the catalog.
	Warehouse string `yaml:"warehouse" json:"warehouse"`
	// Intercept, if set, wraps every storage and catalog operation, to trace,
	// throttle or fail it. It calls do at most once, and may be called concurrently.
	Intercept func(operation, target string, do func() error) error `yaml:"-" json:"-"`
}

// Validate reports what is wrong with the section, without touching the disk.
func (c Config) Validate() error {
	problem := func(cause, remedy string) error { return &cdc.Problem{Cause: cause, Remedy: remedy, Permanent: true} }
	if c.Warehouse == "" {
		return problem("the lake has no warehouse", "add `warehouse: ./lake` under `lake`")
	}
	if scheme, _, found := strings.Cut(c.Warehouse, "://"); found {
		return problem(fmt.Sprintf("a warehouse at %s:// is not supported", scheme), "name a local folder, such as ./lake")
	}
	// Iceberg stores paths as URIs, and engines disagree on these characters.
	if i := strings.IndexFunc(c.Warehouse, func(r rune) bool { return r < ' ' || strings.ContainsRune("%?#", r) }); i >= 0 {
		return problem(fmt.Sprintf("the warehouse's path holds %q, which other engines misread", c.Warehouse[i]), "choose a folder without it")
	}
	return nil
}
