package coordinator

import (
	"cmp"
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/rules"
	"github.com/weir/weir/cdc/steps"
	"github.com/weir/weir/coordinator/internal/strictyaml"
	"github.com/weir/weir/coordinator/internal/worker"
	"github.com/weir/weir/lake"
)

// TableRule is one entry of a pipeline's `tables`. The source sees only its Rule, so a change
// of the rest has nothing read again.
type TableRule struct {
	rules.Rule  `yaml:",inline"`
	lake.Layout `yaml:",inline"`
	// PublishInterval has the table published at most so often. The default is every commit. A
	// longer one gives fewer snapshots and delete files, and a table that is less fresh.
	PublishInterval time.Duration `yaml:"publish_interval"`
	// Steps transform the rows, after the steps of earlier rules.
	Steps []steps.Step `yaml:"steps"`
	// Contract judges the rows that the steps have made.
	Contract TableContract `yaml:"contract"`
}

func (p Pipeline) rules() rules.Config {
	config := rules.Config{MaskKey: p.MaskKey}
	for _, rule := range p.Tables {
		config.Tables = append(config.Tables, rule.Rule)
	}
	return config
}

func checkStorage(pipeline *Pipeline, written strictyaml.Value) error {
	for i, rule := range pipeline.Tables {
		if err := rule.Validate(); err != nil {
			return refuse(written.Item(i), err)
		}
		if fault, bad := errors.AsType[*steps.Fault](steps.Validate(rule.Steps)); bad {
			return placeOf(written.Item(i), fault.Step, fault).Refuse(fault.Cause, fault.Remedy)
		}
	}
	if err := pipeline.checkMoves(written); err != nil {
		return err
	}
	return pipeline.checkDeclared(written)
}

// settings returns how each of the lake's tables is stored. A later rule overrides an earlier one, key by key.
func (p Pipeline) settings() (func(cdc.TableName) worker.TableSettings, error) {
	applying, err := p.applying()
	if err != nil {
		return nil, err
	}
	var known sync.Map
	return func(table cdc.TableName) worker.TableSettings {
		if settings, found := known.Load(table); found {
			return settings.(worker.TableSettings)
		}
		settings := worker.TableSettings{Learning: p.learningOf(table, applying(table))}
		for _, place := range applying(table) {
			p.Tables[place].override(&settings)
		}
		known.Store(table, settings)
		return settings
	}, nil
}

func (r TableRule) override(settings *worker.TableSettings) {
	layout := &settings.Layout
	// An empty list that is written out undoes an earlier rule's.
	if r.PartitionBy != nil {
		layout.PartitionBy = r.PartitionBy
	}
	if r.SortBy != nil {
		layout.SortBy = r.SortBy
	}
	if layout.Properties == nil && len(r.Properties) > 0 {
		layout.Properties = map[string]string{}
	}
	maps.Copy(layout.Properties, r.Properties)
	layout.TargetFileSize, layout.FormatVersion = cmp.Or(r.TargetFileSize, layout.TargetFileSize), cmp.Or(r.FormatVersion, layout.FormatVersion)
	settings.PublishInterval = cmp.Or(r.PublishInterval, settings.PublishInterval)
}
