package coordinator

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/contracts"
	"github.com/weir/weir/coordinator/internal/judge"
	"github.com/weir/weir/coordinator/internal/mailbox"
	"github.com/weir/weir/lake"
	"github.com/weir/weir/lineage"
)

// readAttempts rides out a node that replaces a baseline while it is being read.
const readAttempts = 3

// TableContracts is what a table is judged by.
type TableContracts struct {
	Table cdc.TableName `json:"table"`
	// Rules are the declared ones.
	Rules []contracts.Rule `json:"rules"`
	// Learns says that it has a learned contract, and Enforced that a critical finding of that holds it.
	Learns   bool `json:"learns"`
	Enforced bool `json:"enforced"`
	// Baseline is as the node last saved it, and nil before that.
	Baseline *Baseline `json:"baseline,omitempty"`
	// Incidents are its open ones about contracts and holds.
	Incidents []lineage.Incident `json:"incidents"`
}

// What has been learned of a table, and what can be done to it.
type (
	// Baseline is a table's learned contract.
	Baseline = judge.Baseline
	// BaselineVersion is one of its versions.
	BaselineVersion = judge.Version
	// BaselineOrder is an action of accept, rollback, pin, unpin or relearn, with the version for a rollback or a pin.
	BaselineOrder = judge.Order
)

// ShowContracts returns those of one of a pipeline's tables or, with the zero name, of each. It needs no node.
func ShowContracts(ctx context.Context, config *Config, pipeline string, table cdc.TableName) (shown []TableContracts, err error) {
	r, err := openRecordOf(ctx, config, pipeline, table)
	if err != nil {
		return nil, err
	}
	defer r.close()
	for range readAttempts {
		if shown, err = r.contracts(table); !errors.Is(err, lake.ErrDamaged) || r.reload(ctx) != nil {
			break
		}
	}
	return shown, err
}

// openRecordOf finds the pipeline by its table, unless that is the zero name.
func openRecordOf(ctx context.Context, config *Config, pipeline string, table cdc.TableName) (*record, error) {
	if table != (cdc.TableName{}) {
		warehouse, pipelines, err := observeLake(ctx, config, pipeline)
		if err != nil {
			return nil, err
		}
		defer warehouse.Close()
		owner, err := pipelineOf(pipelines, table)
		if err != nil {
			return nil, err
		}
		pipeline = owner.Name
	}
	return openRecord(ctx, config, pipeline)
}

func (r *record) contracts(only cdc.TableName) ([]TableContracts, error) {
	head := r.log.Head()
	schemas, err := lineage.NewJournal(r.log).Schemas(head)
	if err != nil {
		return nil, err
	}
	schemas = maps.Clone(schemas)
	maps.DeleteFunc(schemas, func(table cdc.TableName, _ *cdc.Schema) bool {
		return table.Namespace == lineage.Namespace || only != (cdc.TableName{}) && table != only
	})
	version, err1 := r.config.withoutSource(r.lake, r.inFile, head.Spec)
	applying, err2 := version.applying()
	baselines, err3 := judge.Baselines(r.lake, head.Baselines, schemas)
	incidents, err4 := r.log.Incidents()
	if err := errors.Join(err1, err2, err3, err4); err != nil {
		return nil, err
	}
	shown := []TableContracts{}
	for _, table := range slices.SortedFunc(maps.Keys(schemas), cdc.TableName.Compare) {
		learning := version.learningOf(table, applying(table))
		one := TableContracts{Table: table, Rules: []contracts.Rule{}, Learns: learning.On, Enforced: learning.Enforce, Baseline: baselines[table], Incidents: []lineage.Incident{}}
		for _, place := range applying(table) {
			one.Rules = append(one.Rules, version.Tables[place].Contract.Rules...)
		}
		for _, incident := range incidents.Open {
			if incident.Table == table && (incident.Kind == lineage.Contract || incident.Kind == lineage.TableHeld) {
				one.Incidents = append(one.Incidents, incident)
			}
		}
		shown = append(shown, one)
	}
	if len(shown) == 0 && only != (cdc.TableName{}) {
		return nil, &cdc.Problem{Cause: fmt.Sprintf("%s has no contract", only), Remedy: "name a table that has been read from the source", Permanent: true}
	}
	return shown, nil
}

// SteerBaseline changes a table's baseline while its pipeline runs, or without a node. It returns the decisions that this led to.
func SteerBaseline(ctx context.Context, config *Config, pipeline string, table cdc.TableName, order BaselineOrder, message string) ([]cdc.Decision, error) {
	r, err := openRecordOf(ctx, config, pipeline, table)
	if err != nil {
		return nil, err
	}
	defer r.close()
	at, err := r.ask(ctx, cdc.Steer, message, mailbox.Order{Table: table, Baseline: &order})
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(slices.Clone(at.Decisions), func(d cdc.Decision) bool { return d.Table != table }), nil
}
