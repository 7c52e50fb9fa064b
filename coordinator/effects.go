package coordinator

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"

	"github.com/weir/weir/cdc"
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
	// unfit says which of its declared rules do not fit what the steps make.
	unfit error
}

// effects type-checks a version that is to follow the running one. It asks the source only if
// the version changes what the steps are given, and then knows of no obstacles.
func (p Pipeline) effects(ctx context.Context, warehouse *lake.Lake, head *lineage.Checkpoint, running Pipeline) (effects []effect, _ error) {
	if (p.hasSteps() || p.hasRules()) && p.live() && !p.sameInputAs(running) {
		schemas, err := p.sourceSchemas(ctx)
		if err != nil {
			return nil, err
		}
		if effects, err = p.effectsOnSource(ctx, schemas); err != nil || !p.hasStream() {
			return effects, err
		}
	}
	rebuild, err := p.rebuildAt(warehouse, head)
	if err != nil {
		return nil, err
	}
	asked := effects
	for _, table := range rebuild.Tables() {
		if len(asked) > 0 && (!p.streams(table.Schema) || slices.ContainsFunc(asked, func(e effect) bool { return e.Name == table.Name })) {
			continue
		}
		obstacle, fault := rebuild.Resume(table.Name, table.Schema)
		if p.streams(table.Schema) && !p.sameInputAs(running) {
			fault = nil // Only the next records show what the steps are given, and the trial judges that.
		}
		effects = append(effects, effect{Table: table, obstacle: obstacle, fault: fault})
	}
	if p.isStream() && !p.sameInputAs(running) {
		return effects, nil
	}
	return p.fitRules(rebuild, effects)
}

func (p Pipeline) streams(input *cdc.Schema) bool {
	return transform.Program{Stream: p.isStream(), Several: p.kind() == severalKind}.Streams(input)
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

// exposedAt returns the tables whose events, as of a checkpoint, hold values that any of some versions conceals.
func exposedAt(warehouse *lake.Lake, at *lineage.Checkpoint, versions ...Pipeline) (all []cdc.TableName, err error) {
	if at.SourceState == (lake.File{}) {
		return nil, nil
	}
	state, err := warehouse.Get(at.SourceState)
	for i := 0; i < len(versions) && err == nil; i++ {
		var tables []cdc.TableName
		tables, err = versions[i].keylessRules().Exposed(cdc.Bookmark{State: state})
		all = append(all, tables...)
	}
	return all, err
}

func (p Pipeline) sameInputAs(other Pipeline) bool {
	shaping := func(of Pipeline) (all []any) {
		for _, rule := range of.Tables {
			if rule.Columns != nil || rule.ExcludeColumns != nil || rule.Mask != nil || rule.Into != "" || rule.Mode != "" {
				all = append(all, rule.Rule)
			}
		}
		for _, key := range []string{"tables", "servers", "streams", "format", "envelope", "envelope_options", "csv"} {
			for _, part := range of.parts() {
				all = append(all, part.written.Field("source").Field(key).Written)
			}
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
	return p.fitRules(rebuild, effects)
}

func faultsOf(effects []effect) error {
	var faults []error
	for _, effect := range effects {
		faults = append(faults, effect.fault)
	}
	return errors.Join(faults...)
}

// newFaults leaves out the tables whose steps are the running version's. The source has paused
// those, which must not stand in the way of every other change.
func (p Pipeline) newFaults(effects []effect, running Pipeline) error {
	if err := p.newlyUnfit(effects, running); err != nil {
		return err
	}
	next, err := p.program()
	before, _ := running.program() // One that cannot be read has no steps.
	if err != nil || next.Steps == nil || before.Steps == nil || !p.sameInputAs(running) {
		return cmp.Or(err, faultsOf(effects))
	}
	return faultsOf(slices.DeleteFunc(slices.Clone(effects), func(e effect) bool { return reflect.DeepEqual(next.Steps(e.Name), before.Steps(e.Name)) }))
}

// checkAtStart refuses a changed file whose steps do not fit. A source that cannot be asked is left to the run.
func (c *Config) checkAtStart(ctx context.Context, warehouse *lake.Lake, inFile Pipeline, head *lineage.Checkpoint) error {
	if err := inFile.keepsState(ctx, warehouse, head); err != nil || !inFile.hasSteps() && !inFile.hasRules() && len(inFile.Derive) == 0 {
		return err
	}
	running, err := c.withoutSource(warehouse, inFile, head.Spec)
	if err != nil {
		return err
	}
	effects, _ := inFile.effects(ctx, warehouse, head, running)
	return cmp.Or(inFile.newFaults(effects, running), inFile.newMisfit(warehouse, head, running))
}
