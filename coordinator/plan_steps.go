package coordinator

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/mysql"
	"github.com/weir/weir/cdc/steps"
)

// underSteps adds to a plan what it costs the tables that have steps.
func (p Pipeline) underSteps(ctx context.Context, planned []mysql.Impact) ([]mysql.Impact, error) {
	if !p.hasSteps() && !p.hasRules() && !p.quarantinesImpossible() {
		return planned, nil
	}
	schemas, err := mysql.Schemas(ctx, p.Source.MySQL)
	if err != nil {
		return nil, err
	}
	// If the rules do not fit, the plan says what may happen, and `weir check` says why.
	schemas, _ = p.keylessRules().Schemas(ctx, schemas)
	return p.planSteps(planned, schemas)
}

// planSteps takes the tables' schemas before the migration, after the rules.
func (p Pipeline) planSteps(planned []mysql.Impact, schemas map[cdc.TableName]*cdc.Schema) ([]mysql.Impact, error) {
	program, err := p.program()
	if err != nil {
		return nil, err
	}
	uses := map[cdc.TableName]*stepUse{}
	// A rename's rows come from another table of its line.
	steppedLines := map[int]bool{}
	for i, impact := range planned {
		treatment, err := p.keylessRules().Treatment(impact.Table)
		if err != nil {
			return nil, err
		}
		list := program.Steps(treatment.Into)
		if len(list) == 0 && (program.Contracts == nil || program.Contracts.Screens(treatment.Into) == "") {
			continue
		}
		if uses[impact.Table] == nil {
			uses[impact.Table] = useOf(list, schemas[treatment.Into])
		}
		if steppedLines[impact.Line] = true; treatment.OnSchemaChange != "ignore" {
			uses[impact.Table].follow(&planned[i])
		}
	}
	for i, impact := range planned {
		if impact.Cost == mysql.CostRewrite && steppedLines[impact.Line] {
			planned[i].Cost, planned[i].Cause = mysql.CostReread, impact.Cause+", and the lake holds only what steps made of its rows"
		}
	}
	return planned, nil
}

// stepUse is the columns that a table's steps name, through a migration.
type stepUse struct {
	// columns is nil if they are not known.
	columns map[string]bool
	// misfit is what becomes of the table when its steps do not fit.
	misfit string
	// pauses says that dropping one of them is sure to do that.
	pauses bool
}

func useOf(list []steps.Step, schema *cdc.Schema) *stepUse {
	use := &stepUse{misfit: "the table pauses"}
	if schema == nil {
		return use
	}
	if schema.AppendOnly {
		use.misfit = "its changes become dead letters"
	}
	// Steps that have followed a rename no longer bind by name.
	if plan, err := steps.Bind(list, schema, nil); err == nil {
		// A merged table keeps a column that one shard drops.
		use.columns, use.pauses = map[string]bool{}, !schema.AppendOnly && schema.Index(cdc.ShardColumn) < 0
		for _, id := range plan.Names {
			if place := schema.Index(id); place >= 0 {
				use.columns[schema.Columns[place].Name] = true
			}
		}
	}
	return use
}

// follow reads an impact's changes, in the planner's words.
func (u *stepUse) follow(impact *mysql.Impact) {
	changes := impact.Changes
	about := func(column, verb string) (rest string, found bool) {
		for _, change := range changes {
			if rest, found = strings.CutPrefix(change, "column "+column+" "+verb); found {
				break
			}
		}
		return rest, found
	}
	warn := func(condition string) {
		impact.Changes = append(slices.Clip(impact.Changes), fmt.Sprintf("%s if its steps %s", u.misfit, condition))
	}
	if u.columns == nil {
		if impact.Retypes || slices.ContainsFunc(changes, func(change string) bool { return strings.HasSuffix(change, " is dropped") }) {
			warn("use a column that is dropped, or do not take a new type")
		}
		return
	}
	after := map[string]bool{}
	for _, column := range slices.Sorted(maps.Keys(u.columns)) {
		if _, dropped := about(column, "is dropped"); dropped && u.pauses {
			impact.Cost, impact.Cause = mysql.CostPause, fmt.Sprintf("its steps use column %s", column)
			continue
		} else if dropped {
			warn("are left without column " + column)
		}
		if name, renamed := about(column, "is renamed to "); renamed {
			column = name
		}
		if _, retyped := about(column, "goes from "); retyped {
			warn("do not take the new type of column " + column)
		}
		after[column] = true
	}
	u.columns = after
}
