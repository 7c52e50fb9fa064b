package lake

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake/internal/catalog"
	"github.com/weir/weir/lake/internal/store"
)

// Check tests that the warehouse's files can be written, read, copied, listed and deleted,
// and that the catalog refuses a stale commit. It removes its files and its table. In
// a catalog on a server it leaves what the first run would create: the namespace
// weir, and a SQL catalog's own two tables.
func Check(ctx context.Context, config Config) []cdc.Finding {
	if err := config.Validate(); err != nil {
		return []cdc.Finding{finding("warehouse", "", err)}
	}
	id := strings.ReplaceAll(uuid.NewString(), "-", "")
	// What does not exist yet is tried out beside where it will be.
	trial := config
	if config.Local() {
		scratch, err := scratchNear(config.Warehouse, id)
		if err != nil {
			return []cdc.Finding{finding("warehouse", "", err)}
		}
		defer os.RemoveAll(scratch)
		trial.Warehouse = scratch
	}
	warehouse := finding("warehouse", config.Warehouse+" can be written, read and listed", probeStore(trial, ".weir-check-"+id))
	if warehouse.Verdict == cdc.Failed {
		return []cdc.Finding{warehouse}
	}
	if config.Catalog.Embedded() {
		trial.Catalog.URL = cmp.Or(config.Catalog.URL, filepath.Join(config.Warehouse, catalog.FileName))
		if _, err := os.Stat(trial.Catalog.URL); errors.Is(err, fs.ErrNotExist) {
			scratch, err := scratchNear(filepath.Dir(trial.Catalog.URL), id)
			if err != nil {
				return []cdc.Finding{warehouse, finding("catalog", "", err)}
			}
			defer os.RemoveAll(scratch)
			trial.Catalog.URL = filepath.Join(scratch, catalog.FileName)
		}
	}
	tables, err := probeCatalog(ctx, trial, cdc.TableName{Namespace: "weir", Name: "check_" + id})
	return []cdc.Finding{warehouse, finding("catalog", fmt.Sprintf("it lists %d tables, and refuses a stale commit", tables), err)}
}

// scratchNear makes a folder in another, or in the one where that would be created.
func scratchNear(folder, id string) (string, error) {
	nearest, err := filepath.Abs(folder)
	if err != nil {
		return "", err
	}
	for _, err := os.Stat(nearest); errors.Is(err, fs.ErrNotExist); _, err = os.Stat(nearest) {
		nearest = filepath.Dir(nearest)
	}
	scratch := filepath.Join(nearest, ".weir-check-"+id)
	return scratch, store.Explain(store.MakeFolder(scratch), nearest)
}

func probeStore(config Config, folder string) error {
	files := store.NewWith(config.Warehouse, config.storeProperties(), config.Intercept)
	first, second, content := files.Location(folder+"/first"), files.Location(folder+"/second"), bytes.Repeat([]byte(folder), 1<<10)
	wrong := func(fault string) error {
		return &cdc.Problem{Cause: "the warehouse " + fault, Remedy: "use a store whose reads and listings show each write at once"}
	}
	if err := files.WriteFile(first, content); err != nil {
		return err
	}
	copyErr := files.Copy(first, second)
	read, readErr := files.ReadFile(second)
	listed, listErr := files.List(files.Location(folder))
	if err := cmp.Or(copyErr, readErr, listErr, files.Remove(first), files.Remove(second)); err != nil {
		return err
	}
	switch _, err := files.ReadFile(second); {
	case !bytes.Equal(read, content):
		return wrong("gives back other bytes than were written")
	case !slices.Equal(listed, []string{"first", "second"}):
		return wrong("does not list what was written")
	case err == nil:
		return wrong("still has a file that was deleted")
	case !errors.Is(err, fs.ErrNotExist):
		return err
	}
	return nil
}

func probeCatalog(ctx context.Context, config Config, scratch cdc.TableName) (tables int, err error) {
	lake, err := Open(ctx, config)
	if err != nil {
		return 0, err
	}
	defer lake.Close()
	names, err := lake.Tables(ctx)
	if err != nil {
		return 0, err
	}
	ledger, err := lake.Ledger(ctx, scratch)
	if err != nil {
		return 0, err
	}
	return len(names), cmp.Or(probeFence(ctx, ledger), lake.dropScratch(context.WithoutCancel(ctx), ledger.table))
}

// dropScratch deletes files only in a folder that is named for the table, and so is its alone.
func (l *Lake) dropScratch(ctx context.Context, t *catalog.Table) error {
	folder := t.Metadata.Location()
	var files []string
	var err error
	if strings.Contains(folder, t.Name.Name) || strings.Contains(folder, t.Metadata.TableUUID().String()) {
		err = l.store.Walk(ctx, folder, func(location string, _ int64, _ time.Time) error {
			files = append(files, location)
			return nil
		})
	}
	if err = cmp.Or(l.catalog.Drop(ctx, t.Name), err); err == nil {
		for _, location := range files {
			_ = l.store.Remove(location) // Vended credentials may end with the table.
		}
	}
	return err
}

// probeFence commits twice on each of two versions: no table, and a table.
func probeFence(ctx context.Context, ledger *Ledger) error {
	for number := uint64(1); number <= 2; number++ {
		entry := Entry{Number: number, Time: time.Now(), Hash: "-", Body: "{}"}
		next, err := ledger.Append(ctx, entry)
		if err != nil {
			return err
		}
		if _, err := ledger.Append(ctx, entry); err == nil {
			return &cdc.Problem{Cause: "the catalog accepted a commit on a version that it had replaced, so changes could be lost or doubled", Remedy: "use another catalog"}
		} else if !errors.Is(err, ErrConflict) {
			return err
		}
		ledger = next
	}
	return nil
}

func finding(check, detail string, err error) cdc.Finding {
	if err == nil {
		return cdc.Finding{Check: check, Verdict: cdc.Passed, Detail: detail}
	}
	if problem, ok := errors.AsType[*cdc.Problem](err); ok {
		return cdc.Finding{Check: check, Verdict: cdc.Failed, Detail: problem.Cause, Remedy: problem.Remedy}
	}
	return cdc.Finding{Check: check, Verdict: cdc.Failed, Detail: err.Error(), Remedy: "check the warehouse's disk or store"}
}
