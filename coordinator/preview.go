package coordinator

import (
	"context"
	"errors"
	"reflect"
	"slices"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/rules"
	"github.com/weir/weir/cdc/stateful"
	"github.com/weir/weir/cdc/steps"
	"github.com/weir/weir/cdc/transform"
	"github.com/weir/weir/coordinator/internal/dryrun"
)

// Preview is what an apply would do.
type Preview struct {
	SpecDiff
	// Tables are those that the version treats otherwise, sorted.
	Tables []TablePreview `json:"tables"`
	// State says what the version would do with each piece of the stateful steps' state, without a reprocessing.
	State []stateful.Carry `json:"state,omitempty"`
}

// TablePreview is one table of a [Preview], by its name before the steps.
type TablePreview struct {
	Table   cdc.TableName  `json:"table"`
	Columns []ColumnChange `json:"columns,omitempty"`
	// WasInto and Into are the lake's tables that it fills, if those change.
	WasInto []cdc.TableName `json:"was_into,omitempty"`
	Into    []cdc.TableName `json:"into,omitempty"`
	// Reread says why it would be read again.
	Reread string `json:"reread,omitempty"`
	// Sample says where the rows that were compared come from: the "journal", or the "table".
	Sample string          `json:"sample,omitempty"`
	Rows   *RowDifferences `json:"rows,omitempty"`
	// Note says why no rows were compared.
	Note string `json:"note,omitempty"`
}

type (
	// ColumnChange is one difference between two schemas.
	ColumnChange = dryrun.ColumnChange
	// RowDifferences counts rows by how a version would treat them, beside the one that runs.
	RowDifferences = dryrun.Differences
	// RowExample is one of those rows.
	RowExample = dryrun.Example
	// RowFate is what one version makes of it.
	RowFate = dryrun.Fate
)

// PreviewApply checks the file's version as [Apply] does, and runs it beside the running one over each
// table's last inserts and updates. It writes nothing, and needs the source's secrets only if it has to ask it.
func PreviewApply(ctx context.Context, config *Config, pipeline string, events int) (Preview, error) {
	r, err := openRecord(ctx, config, pipeline)
	if err != nil {
		return Preview{}, err
	}
	defer r.close()
	p := previewer{record: r, events: events}
	preview := Preview{Tables: []TablePreview{}}
	if preview.SpecDiff, err = r.diff("", InFile); err != nil {
		return preview, err
	}
	effects, err := p.prepare(ctx)
	if err != nil {
		return preview, err
	}
	if preview.State, err = p.next.carries(ctx, r.lake, r.log.Head()); err != nil {
		return preview, err
	}
	for _, effect := range effects {
		table, differs, err := p.table(effect)
		if err != nil {
			return preview, err
		}
		if differs {
			preview.Tables = append(preview.Tables, table)
		}
	}
	for name := range p.followed {
		if !slices.ContainsFunc(effects, func(e effect) bool { return e.Name == name }) {
			preview.Tables = append(preview.Tables, TablePreview{Table: name, Note: "it would no longer be followed, and keep the rows that it has"})
		}
	}
	slices.SortFunc(preview.Tables, func(a, b TablePreview) int { return a.Table.Compare(b.Table) })
	return preview, p.compareRows(ctx, preview.Tables)
}

// contender is one of the two versions.
type contender struct {
	Pipeline
	rebuild  *transform.Rebuild
	applying func(cdc.TableName) []int
}

// treatment returns the rules that shape what a table's steps are given, and those steps.
func (c contender) treatment(table cdc.TableName) (shaping []rules.Rule, all []steps.Step) {
	for _, place := range c.applying(table) {
		rule := c.Tables[place]
		if all = append(all, rule.Steps...); rule.Columns != nil || rule.ExcludeColumns != nil || rule.Mask != nil || rule.Into != "" || rule.Mode != "" {
			shaping = append(shaping, rule.Rule)
		}
	}
	return shaping, all
}

func (c contender) screens(table cdc.TableName) string {
	return c.declared(c.applying).Screens(table)
}

type previewer struct {
	*record
	events      int
	old, next   contender
	askedSource bool
	// exposed are the tables whose journal holds values that either version conceals.
	exposed []cdc.TableName
	// followed has the tables as the running version has made them.
	followed    map[cdc.TableName]transform.Table
	comparisons map[cdc.TableName]*dryrun.Comparison
}

func (p *previewer) contender(version string) (c contender, err error) {
	if c.Pipeline, err = p.steps(version); err != nil {
		return c, err
	}
	if c.applying, err = c.Pipeline.applying(); err != nil {
		return c, err
	}
	c.rebuild, err = c.rebuildAt(p.lake, p.log.Head())
	return c, err
}

func (p *previewer) prepare(ctx context.Context) (effects []effect, err error) {
	if p.old, err = p.contender(""); err != nil {
		return nil, err
	}
	if p.next, err = p.contender(InFile); err != nil {
		return nil, err
	}
	if p.exposed, err = exposedAt(p.lake, p.log.Head(), p.old.Pipeline, p.next.Pipeline); err != nil {
		return nil, err
	}
	p.followed, p.comparisons = map[cdc.TableName]transform.Table{}, map[cdc.TableName]*dryrun.Comparison{}
	for _, table := range p.old.rebuild.Tables() {
		p.followed[table.Name] = table
	}
	checked := p.next.Pipeline
	if (checked.hasSteps() || checked.hasRules()) && !checked.isStream() && !checked.sameInputAs(p.old.Pipeline) {
		l := p.config.loader
		l.withSources = true
		config, err := l.load(l.path)
		if err == nil {
			checked, err = config.chooseOne(checked.Name)
		}
		if err != nil {
			return nil, err
		}
		p.askedSource = checked.live()
	}
	if effects, err = checked.effects(ctx, p.lake, p.log.Head(), p.old.Pipeline); err != nil {
		return nil, err
	}
	return effects, errors.Join(faultsOf(effects), checked.newlyUnfit(effects, p.old.Pipeline), checked.newMisfit(p.lake, p.log.Head(), p.old.Pipeline))
}

// table previews all but the rows, and sets up their comparison if the journal is fit for one.
func (p *previewer) table(e effect) (_ TablePreview, differs bool, err error) {
	preview := TablePreview{Table: e.Name}
	now, known := p.followed[e.Name]
	oldRules, oldSteps := p.old.treatment(e.Name)
	nextRules, nextSteps := p.next.treatment(e.Name)
	otherRules := !reflect.DeepEqual(oldRules, nextRules)
	switch {
	case !known:
		preview.Reread, preview.Note = "it is new", "the journal has no events of it"
	case otherRules:
		preview.Note = "its rules change, so the journal does not hold what its steps would be given; the rules may also have it read again"
		if !p.askedSource {
			return preview, true, nil
		}
	case reflect.DeepEqual(oldSteps, nextSteps) && p.old.screens(e.Name) == p.next.screens(e.Name):
		return preview, false, nil
	default:
		if preview.Reread, err = p.next.rebuild.Resume(e.Name, now.Schema); err != nil {
			return preview, false, err
		}
		if e.Schema = now.Schema; slices.Contains(p.exposed, e.Name) {
			preview.Note = "the journal holds values that its rules conceal, until it has been read again"
		}
	}
	next, err := dryrun.Start(p.next.rebuild, e.Name, e.Schema)
	if err != nil {
		return preview, false, err
	}
	if !slices.Equal(now.Into, next.Into) {
		preview.WasInto, preview.Into = now.Into, next.Into
	}
	if now.Made == nil {
		now.Made = &cdc.Schema{}
	}
	if preview.Columns = dryrun.CompareColumns(now.Made, next.Made, !otherRules); preview.Note != "" {
		return preview, true, nil
	}
	if old, unfit := dryrun.Start(p.old.rebuild, e.Name, now.Schema); unfit == nil {
		p.comparisons[e.Name] = dryrun.Compare(p.old.rebuild, p.next.rebuild, old.Made, next.Made)
	} else {
		preview.Note = "the steps that run do not fit it: " + unfit.Error()
	}
	return preview, true, nil
}
