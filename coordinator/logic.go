package coordinator

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/mysql"
	"github.com/weir/weir/cdc/rules"
	"github.com/weir/weir/cdc/steps"
	"github.com/weir/weir/cdc/stream"
	"github.com/weir/weir/cdc/transform"
	"github.com/weir/weir/coordinator/internal/strictyaml"
	"github.com/weir/weir/coordinator/internal/worker"
	"github.com/weir/weir/lake"
	"github.com/weir/weir/lineage"
)

// logic returns what a worker runs of a pipeline that was loaded with its source.
func (p Pipeline) logic(logger *slog.Logger) (worker.Logic, error) {
	logic, err := p.logicWithoutSource()
	if err != nil {
		return logic, err
	}
	source, err := p.source(logger)
	if err != nil {
		return logic, err
	}
	ruled, err := rules.Wrap(source, p.rules())
	logic.Source = transform.Wrap(ruled, logic.Steps)
	return logic, err
}

func (p Pipeline) source(logger *slog.Logger) (cdc.Source, error) {
	if p.kind() == severalKind {
		return p.namedSources(logger)
	}
	if p.isStream() {
		config, err := p.streamConfig()
		if err != nil {
			return nil, err
		}
		return stream.New(p.Name, config, logger)
	}
	return mysql.New(p.Source.MySQL, logger)
}

func (p Pipeline) logicWithoutSource() (logic worker.Logic, err error) {
	logic = worker.Logic{CommitInterval: p.CommitInterval, TakeoverAfter: p.TakeoverAfter, Maintenance: p.Maintenance.forWorker(), Breaker: p.DeadLetters.breaker()}
	logic.Exposed, logic.Tasks, logic.Rules = p.keylessRules().Exposed, p.Tasks, p.writtenRules()
	logic.Derives = p.Derive
	if logic.Settings, err = p.settings(); err != nil {
		return logic, err
	}
	logic.Steps, err = p.program()
	return logic, err
}

// keylessRules are the rules for uses that hash nothing, and so need no secret.
func (p Pipeline) keylessRules() rules.Config {
	config := p.rules()
	config.MaskKey = strings.Repeat("-", 32)
	return config
}

func (p Pipeline) applying() (func(cdc.TableName) []int, error) { return p.keylessRules().Applying() }

func (p Pipeline) hasSteps() bool {
	return slices.ContainsFunc(p.Tables, func(rule TableRule) bool { return len(rule.Steps) > 0 })
}

// program gives each table the steps of all the rules that apply to it, in order.
func (p Pipeline) program() (transform.Program, error) {
	applying, err := p.applying()
	if err != nil || !p.hasSteps() && !p.hasRules() && !p.quarantinesImpossible() {
		return transform.Program{Stream: p.isStream(), Several: p.kind() == severalKind, Unbound: p.unbound()}, err
	}
	var declared transform.Contracts
	if p.hasRules() || p.quarantinesImpossible() {
		declared = p.declared(applying)
	}
	return transform.Program{
		Stream: p.isStream(), Several: p.kind() == severalKind, Unbound: p.unbound(), Contracts: declared,
		Steps: func(table cdc.TableName) (all []steps.Step) {
			for _, place := range applying(table) {
				all = append(all, p.Tables[place].Steps...)
			}
			return all
		},
		Locate: func(table cdc.TableName, fault *steps.Fault) string {
			step := fault.Step
			for _, place := range applying(table) {
				if step < len(p.Tables[place].Steps) && p.file != "" {
					return fmt.Sprintf("%s:%d", p.file, placeOf(p.written.Field("tables").Item(place), step, fault).Line)
				}
				step -= len(p.Tables[place].Steps)
			}
			return ""
		},
	}, nil
}

// placeOf finds a fault in one of a rule's steps, as closely as it can.
func placeOf(rule strictyaml.Value, step int, fault *steps.Fault) strictyaml.Value {
	value := rule.Field("steps").Item(step).Field(fault.Key)
	items, isList := value.Written.([]any)
	if !isList {
		return value.Field(fault.Entry)
	}
	i := slices.Index(items, any(fault.Entry))
	if number, err := strconv.Atoi(fault.Entry); i < 0 && err == nil {
		i = number
	}
	if i < 0 || i >= len(items) {
		return value
	}
	return value.Item(i)
}

// rulesLoader reads other versions with their rules and steps, and with their sources if the file was.
func (c *Config) rulesLoader() loader {
	l := c.loader
	l.withRules = true
	return l
}

// running returns the version of one of the file's pipelines that its log is at, or the file's if it has never run.
func (c *Config) running(ctx context.Context, warehouse *lake.Lake, inFile Pipeline) (Pipeline, error) {
	log, err := lineage.Open(ctx, warehouse, inFile.Name)
	if err != nil {
		return Pipeline{}, err
	}
	if log.Head().Number > 0 && c.loader.withSources {
		return c.versionAtHead(warehouse, log, inFile.Name) // One that was sent to the API is held to the offer here too.
	}
	spec := []byte(inFile.spec)
	if log.Head().Number > 0 {
		if spec, err = warehouse.Get(log.Head().Spec); err != nil {
			return Pipeline{}, err
		}
	}
	return c.rulesLoader().otherVersion(inFile, spec)
}

// withoutSource returns a stored version with its rules and steps. One that cannot be read here
// is the zero value, which is unlike any other.
func (c *Config) withoutSource(warehouse *lake.Lake, inFile Pipeline, stored lake.File) (Pipeline, error) {
	spec, err := warehouse.Get(stored)
	if err != nil {
		return Pipeline{}, err
	}
	l := c.rulesLoader()
	l.withSources = false
	version, _ := l.otherVersion(inFile, spec)
	return version, nil
}
