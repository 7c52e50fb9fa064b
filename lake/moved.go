package lake

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"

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

// firstEntry names the only files that a ledger which was never committed can leave.
var firstEntry = regexp.MustCompile(`^\d+-1-`)

// checkVacant keeps a new ledger out of another's folder, as when the catalog was lost or
// exchanged. Its pipeline would remove all that the other's has written as orphans.
func (g *Ledger) checkVacant(ctx context.Context) error {
	if g.Last() > 0 {
		return nil
	}
	folder := g.table.Metadata.Location()
	names, err := g.lake.store.List(folder + "/data")
	if err != nil || len(slices.DeleteFunc(names, firstEntry.MatchString)) == 0 {
		return err
	}
	now, err := g.lake.Ledger(ctx, g.table.Name)
	if err != nil {
		return err
	} else if now.Last() > 0 {
		return fmt.Errorf("%w: %s", ErrConflict, g.table.Name)
	}
	return &cdc.Problem{
		Cause: fmt.Sprintf("the warehouse holds a log, in %s, that this catalog does not have", folder),
		Remedy: "correct lake.catalog and its name, restore the catalog, or choose another warehouse; " +
			"or delete that folder to start afresh, and Weir removes the old tables' files", Permanent: true,
	}
}
