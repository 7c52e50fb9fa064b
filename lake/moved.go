package lake

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake/internal/store"
)

// checkHome refuses a warehouse that was copied or moved. Iceberg's metadata holds
// absolute paths, so a copy would go on writing into the original.
func (l *Lake) checkHome(ledgerLocation string) error {
	if !l.store.Local() || store.Remote(ledgerLocation) || l.catalog.ChoosesLocations() {
		return nil
	}
	home, here := filepath.Dir(filepath.Dir(store.Path(ledgerLocation))), store.Path(l.store.Location(""))
	first, firstErr := os.Stat(home)
	second, secondErr := os.Stat(here)
	if home == here || firstErr == nil && secondErr == nil && os.SameFile(first, second) {
		return nil
	}
	return &cdc.Problem{
		Cause:  fmt.Sprintf("the lake in %s was made in %s, and its tables point there", here, home),
		Remedy: "put or mount it at that path, or start with an empty warehouse", Permanent: true,
	}
}
