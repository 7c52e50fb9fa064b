package lineage

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestACopyOfAFileLeadsOnlyWithAVersionThatHasNotTakenOverSinceItWasSeen(t *testing.T) {
	register := Register{
		Versions: []Version{{ID: "v1", Checkpoint: 1}, {ID: "v2", Checkpoint: 10}, {ID: "v3", Checkpoint: 20}},
		Files:    map[string]FileVersion{"a": {"v2", 10}, "b": {"v1", 2}},
	}
	for file, leading := range map[string]map[string]bool{
		"a":   {"v1": true, "v4": true},
		"b":   {"v4": true},
		"new": {"v4": true},
	} {
		for _, version := range []string{"v1", "v2", "v3", "v4"} {
			require.Equal(t, leading[version], register.FileLeads(file, version), "%s with %s", file, version)
		}
	}
}
