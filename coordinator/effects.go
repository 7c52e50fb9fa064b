package coordinator

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/mysql"
	"github.com/weir/weir/cdc/transform"
	"github.com/weir/weir/lake"
	"github.com/weir/weir/lineage"
)

// effect is what a version's steps do with one table.
type effect struct {
	transform.Table
	// obstacle says why the table has to be made again, and fault why the steps do not fit it.
	obstacle string
	fault    error
}

// effects type-checks a version that is to follow the running one. It asks the source only if
// the version changes what the steps are given, and then knows of no obstacles.
func (p Pipeline) effects(ctx context.Context, warehouse *lake.Lake, head *lineage.Checkpoint, running Pipeline) ([]effect, error) {
	if p.hasSteps() && p.live() && !p.sameInputAs(running) {
		schemas, err := mysql.Schemas(ctx, p.Source.MySQL)
		if err != nil {
			return nil, err
		}
		return p.effectsOnSource(ctx, schemas)
	}
	rebuild, err := p.rebuildAt(warehouse, head)
	if err != nil {
		return nil, err
	}
	var effects []effect
	for _, table := range rebuild.Tables() {
		obstacle, fault := rebuild.Resume(table.Name, table.Schema)
		if p.isStream() && !p.sameInputAs(running) {
			fault = nil // Only the next records show what the steps are given, and the trial judges that.
		}
		effects = append(effects, effect{table, obstacle, fault})
	}
	return effects, nil
}

// rebuildAt returns the pipeline's steps, about to take over at a checkpoint.
func (p Pipeline) rebuildAt(warehouse *lake.Lake, at *lineage.Checkpoint) (*transform.Rebuild, error) {
	program, err := p.program()
	var state []byte
	if err == nil && at.StepsState != (lake.File{}) {
		state, err = warehouse.Get(at.StepsState)
	}
	if err != nil {
		return nil, err
	}
	return transform.NewRebuild(program, state)
}

func (p Pipeline) sameInputAs(other Pipeline) bool {
	shaping := func(of Pipeline) (all []any) {
		for _, rule := range of.Tables {
			if rule.Columns != nil || rule.ExcludeColumns != nil || rule.Mask != nil || rule.Into != "" || rule.Mode != "" {
				all = append(all, rule.Rule)
			}
		}
		for _, key := range []string{"tables", "servers", "streams", "format", "envelope", "envelope_options", "csv"} {
			all = append(all, of.written.Field("source").Field(key).Written)
		}
		return all
	}
	return reflect.DeepEqual(shaping(p), shaping(other))
}

func (p Pipeline) effectsOnSource(ctx context.Context, schemas map[cdc.TableName]*cdc.Schema) (effects []effect, err error) {
	if schemas, err = p.keylessRules().Schemas(ctx, schemas); err != nil {
		return nil, err
	}
	rebuild, err := p.rebuildAt(nil, &lineage.Checkpoint{})
	if err != nil {
		return nil, err
	}
	for _, name := range slices.SortedFunc(maps.Keys(schemas), cdc.TableName.Compare) {
		effects = append(effects, effect{Table: transform.Table{Name: name, Schema: schemas[name]}, fault: rebuild.Restart(name, schemas[name])})
	}
	return effects, nil
}

func faultsOf(effects []effect) error {
	var faults []error
	for _, effect := range effects {
		faults = append(faults, effect.fault)
	}
	return errors.Join(faults...)
}
