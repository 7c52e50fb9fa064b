package lake

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/uuid"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake/internal/store"
)

// Check tests that the warehouse can be written and its catalog read. It leaves nothing behind.
func Check(ctx context.Context, config Config) []cdc.Finding {
	if err := config.Validate(); err != nil {
		return []cdc.Finding{finding("warehouse", "", err)}
	}
	warehouse := finding("warehouse", config.Warehouse+" can be written", probeFolder(config.Warehouse))
	if warehouse.Verdict == cdc.Failed {
		return []cdc.Finding{warehouse}
	}
	detail, err := probeCatalog(ctx, config)
	return []cdc.Finding{warehouse, finding("catalog", detail, err)}
}

// probeFolder writes a file in the folder, or in the one where it would be created.
func probeFolder(folder string) error {
	nearest, err := filepath.Abs(folder)
	if err != nil {
		return err
	}
	for _, err := os.Stat(nearest); errors.Is(err, fs.ErrNotExist); _, err = os.Stat(nearest) {
		nearest = filepath.Dir(nearest)
	}
	files := store.New(nearest, nil)
	probe := files.Location(".weir-check-" + uuid.NewString())
	if err := files.WriteFile(probe, make([]byte, 64<<10)); err != nil {
		return err
	}
	return files.Remove(probe)
}

func probeCatalog(ctx context.Context, config Config) (string, error) {
	lake, err := OpenExisting(ctx, config)
	if errors.Is(err, ErrNoLake) {
		return "the first run creates it", nil
	} else if err != nil {
		return "", err
	}
	tables, err := lake.Tables(ctx)
	return fmt.Sprintf("it lists %d tables", len(tables)), errors.Join(err, lake.Close())
}

func finding(check, detail string, err error) cdc.Finding {
	if err == nil {
		return cdc.Finding{Check: check, Verdict: cdc.Passed, Detail: detail}
	}
	if problem, ok := errors.AsType[*cdc.Problem](err); ok {
		return cdc.Finding{Check: check, Verdict: cdc.Failed, Detail: problem.Cause, Remedy: problem.Remedy}
	}
	return cdc.Finding{Check: check, Verdict: cdc.Failed, Detail: err.Error(), Remedy: "check the warehouse's disk"}
}
