package coordinator

import (
	"context"
	"errors"
	"fmt"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/contracts"
)

// ExportContract returns a table's columns and its rules in the file, in the Open Data Contract Standard.
// The contract's version is that of the file's pipeline. It only reads the lake.
func ExportContract(ctx context.Context, config *Config, pipeline string, table cdc.TableName) ([]byte, error) {
	r, err := openRecord(ctx, config, pipeline)
	if err != nil {
		return nil, err
	}
	defer r.close()
	version, err := r.steps(InFile)
	if err != nil {
		return nil, err
	}
	applying, err := version.applying()
	if err != nil {
		return nil, err
	}
	rebuild, err := version.rebuildAt(r.lake, r.log.Head())
	if err != nil {
		return nil, err
	}
	if input, found := rebuild.Filling(table); found {
		if err := rebuild.Restart(input.Name, input.Schema); err != nil {
			return nil, err
		}
	}
	schemas := madeBy(rebuild)
	if schemas[table] == nil {
		var known []string
		for name := range schemas {
			known = append(known, name.String())
		}
		return nil, &cdc.Problem{
			Cause: fmt.Sprintf("the pipeline fills no table %s", table), Remedy: nearestOr(table.String(), known, "`weir run` has not found any table yet"), Permanent: true,
		}
	}
	contract := version.contractOf(table, applying)
	document, err := contracts.ExportODCS(contract.Config, table, schemas[table], versionOf(version.spec))
	if fault, unfit := errors.AsType[*contracts.Fault](err); unfit {
		return nil, &cdc.Problem{Cause: fmt.Sprintf("%s: rule %d does not fit %s: %s", contract.Locate(fault), fault.Rule+1, table, fault.Cause), Remedy: fault.Remedy, Permanent: true}
	}
	return document, err
}
