package coordinator

import (
	"context"
	"slices"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/mysql"
)

// PlanOptions say which migration to plan.
type PlanOptions struct {
	// Pipeline is the only one to plan for. The default is all that follow a server.
	Pipeline string
	// Database is the script's default one.
	Database string
	Script   string
}

// Impact is what one statement would do to one table of one pipeline, after its rules.
type Impact struct {
	Pipeline string `json:"pipeline"`
	mysql.Impact
	// Into is the table's name in the lake.
	Into cdc.TableName `json:"into"`
}

// Plan says what a migration would do to the lake. It runs none of it.
func Plan(ctx context.Context, config *Config, options PlanOptions) ([]Impact, error) {
	pipelines, err := config.choose(options.Pipeline)
	if err != nil {
		return nil, err
	}
	if live := slices.DeleteFunc(slices.Clone(pipelines), func(p Pipeline) bool { return !p.live() }); len(live) > 0 {
		pipelines = live
	}
	if err := config.needMySQL(pipelines[0].Name, "no tables that a migration could change", "choose a pipeline that follows MySQL"); err != nil {
		return nil, err
	}
	impacts := []Impact{}
	var parts []Pipeline
	for _, pipeline := range pipelines {
		if parts = append(parts, pipeline.liveParts()...); !pipeline.live() {
			parts = append(parts, pipeline.partsOf(mysqlKind)...) // They say why they cannot be asked.
		}
	}
	for _, pipeline := range parts {
		planned, err := mysql.Plan(ctx, pipeline.Source.MySQL, options.Database, options.Script)
		if err != nil {
			return nil, err
		}
		if planned, err = pipeline.underSteps(ctx, planned); err != nil {
			return nil, err
		}
		for _, impact := range planned {
			ruled, err := pipeline.underRules(impact)
			if err != nil {
				return nil, err
			}
			impacts = append(impacts, ruled)
		}
	}
	return impacts, nil
}

func (p Pipeline) underRules(impact mysql.Impact) (Impact, error) {
	treatment, err := p.rules().Treatment(impact.Table)
	if impact.Cost == mysql.CostRewrite && !treatment.Verbatim {
		impact.Cost, impact.Cause = mysql.CostReread, impact.Cause+", and under its rules the lake does not hold its rows as they are"
	}
	switch {
	case impact.Cost == mysql.CostReread && impact.Rows > p.Source.MySQL.Reread.Budget():
		impact.Cost, impact.Cause = mysql.CostPause, impact.Cause+", and a re-read of that size waits for `weir review`"
	case !impact.Reshapes || impact.Cost == mysql.CostPause:
	case treatment.OnSchemaChange == "review":
		impact.Cost, impact.Cause = mysql.CostPause, "its on_schema_change is review"
	case treatment.OnSchemaChange == "ignore" && impact.Retypes:
		impact.Cost, impact.Cause = mysql.CostPause, "its on_schema_change is ignore, and this cannot be ignored"
	case treatment.OnSchemaChange == "ignore":
		impact.Changes = append(impact.Changes, "under on_schema_change: ignore, none of that shows in the lake")
	}
	return Impact{p.Name, impact, treatment.Into}, err
}
