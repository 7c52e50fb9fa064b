package lake

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strconv"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake/internal/catalog"
	"github.com/weir/weir/lake/internal/columnar"
	"github.com/weir/weir/lake/internal/filter"
	"github.com/weir/weir/lake/internal/layout"
	"github.com/weir/weir/lake/internal/snapshot"
)

// propertyLayout holds an appliedLayout, whose format is the table's.
const propertyLayout = "weir.layout"

// appliedLayout is what a table remembers of its layout.
type appliedLayout struct {
	// Sources holds the field id that each term's column had when the term was first applied.
	Sources map[string]int `json:"sources,omitempty"`
	// Properties names those that the layout set.
	Properties []string `json:"properties,omitempty"`
}

// shape is a table as a commit will leave it, but for the snapshot.
type shape struct {
	table.Metadata
	columns []cdc.Column
	updates []table.Update
}

// reshape gives a table a layout, and the columns of a step.
func reshape(ctx context.Context, base *catalog.Table, log string, next *step, y Layout) (*shape, error) {
	if err := checkNested(base.Name, next.last().Schema); err != nil {
		return nil, err
	}
	s, old := &shape{Metadata: base.Metadata, columns: tableColumns(next.last().Schema)}, base.Metadata
	b := binder{table: base, columns: s.columns, early: next.early, now: appliedLayout{Sources: map[string]int{}}}
	_ = json.Unmarshal([]byte(old.Properties()[propertyLayout]), &b.before) // Without it, names are looked up afresh.
	if old.Properties()[summaryLog] != log {
		b.before.Sources = nil // Another log gave out other ids.
	}
	partitions, err := b.bind(ctx, "partition_by", y.PartitionBy, layout.ParsePartition)
	if err != nil {
		return nil, err
	}
	sorting, err := b.bind(ctx, "sort_by", y.SortBy, layout.ParseSort)
	if err != nil {
		return nil, err
	}
	retained, err := retainedColumns(base, s.columns, next.restores(base))
	if err != nil {
		return nil, err
	}
	ordering, err := layout.Order(old, sorting)
	if err != nil {
		return nil, err
	}
	version := max(y.FormatVersion, snapshot.FormatVersion)
	for _, column := range s.columns {
		if column.Default != "" {
			version = snapshot.VectorVersion // It was given while the layout asked for that.
			if _, err := columnar.Missing(column, 1); err != nil {
				return nil, err
			}
		}
	}
	if old.Version() < version {
		s.updates = append(s.updates, table.NewUpgradeFormatVersionUpdate(version))
	}
	_, evolving := adoptSchema(old, slices.Concat(s.columns, retained))
	s.updates = slices.Concat(s.updates, evolving, layout.Partitions(old, partitions), ordering, b.properties(y))
	if len(s.updates) > 0 {
		if s.Metadata, err = table.UpdateTableMetadata(old, s.updates, ""); err != nil {
			return nil, fmt.Errorf("reshaping %s: %w", base.Name, err)
		}
	}
	return s, nil
}

type binder struct {
	table       *catalog.Table
	columns     []cdc.Column
	before, now appliedLayout
	// early leaves new terms to a later step, whose names they are written for.
	early bool
}

// bind follows a column by its id. A term that once applied and no longer can is left
// out, since the source's DDL must not stop the table. One that never did is refused.
func (b *binder) bind(ctx context.Context, setting string, texts []string, parse func(string) (layout.Term, error)) (bound []layout.Bound, err error) {
	for _, text := range texts {
		term, err := parse(text)
		if err != nil {
			return nil, err
		}
		key := setting + " " + text
		id, applied := b.before.Sources[key]
		if !applied && b.early {
			continue
		}
		i := slices.IndexFunc(b.columns, func(c cdc.Column) bool { return applied && c.ID == id })
		if i < 0 {
			i = slices.IndexFunc(b.columns, func(c cdc.Column) bool { return c.Name == term.Column })
		}
		switch {
		case i >= 0 && suits(setting, term, b.columns[i].Type):
			bound, id = append(bound, layout.Bound{Term: term, Source: b.columns[i].ID}), b.columns[i].ID
		case !applied:
			return nil, b.refuse(setting, text, term, i)
		case id != noField:
			id = noField
			slog.WarnContext(ctx, "a column of the table's layout was dropped or retyped, so its term is left out", "table", b.table.Name, setting, text)
		}
		b.now.Sources[key] = id
	}
	return bound, nil
}

func suits(setting string, term layout.Term, t cdc.Type) bool {
	inexact := t.Kind == cdc.Float || t.Kind == cdc.Double
	return !t.Nested() && term.Transform.CanTransform(icebergType(t)) && (!inexact || setting == "sort_by")
}

func (b *binder) refuse(setting, text string, term layout.Term, place int) error {
	cause := fmt.Sprintf("%s of %s has %q, but ", setting, b.table.Name, text)
	if place >= 0 {
		return badLayout(cause+"that does not suit a column of type "+b.columns[place].Type.String(), "choose another transform or column")
	}
	var names []string
	for _, column := range b.columns {
		names = append(names, column.Name)
	}
	return badLayout(cause+"the table has no such column", "correct or remove the term; the nearest column is "+filter.Nearest(term.Column, names))
}

// properties returns the updates that set the layout's properties, and undo those that it no longer has.
func (b *binder) properties(y Layout) (updates []table.Update) {
	wanted, had := iceberg.Properties{}, b.table.Metadata.Properties()
	if maps.Copy(wanted, y.Properties); y.TargetFileSize != "" {
		size, _ := y.targetBytes()
		wanted[table.WriteTargetFileSizeBytesKey] = strconv.FormatInt(size, 10)
	}
	b.now.Properties = slices.Sorted(maps.Keys(wanted))
	if record, _ := json.Marshal(b.now); string(record) != "{}" || had[propertyLayout] != "" {
		wanted[propertyLayout] = string(record)
	}
	var unset []string
	for _, key := range b.before.Properties {
		switch usual, isOwn := housekeeping()[key]; {
		case slices.Contains(b.now.Properties, key):
		case isOwn:
			wanted[key] = usual
		default:
			unset = append(unset, key)
		}
	}
	maps.DeleteFunc(wanted, func(key, value string) bool {
		old, present := had[key]
		return present && old == value
	})
	if len(unset) > 0 {
		updates = append(updates, table.NewRemovePropertiesUpdate(unset))
	}
	if len(wanted) > 0 {
		updates = append(updates, table.NewSetPropertiesUpdate(wanted))
	}
	return updates
}

// retainedColumns returns the dropped columns that a partition spec names. Engines
// check even old specs against the current schema, so those stay in it, hidden.
func retainedColumns(t *catalog.Table, columns []cdc.Column, restoring bool) (retained []cdc.Column, err error) {
	specs := t.Metadata.PartitionSpecs()
	if !slices.ContainsFunc(specs, func(spec iceberg.PartitionSpec) bool { return spec.NumFields() > 0 }) {
		return nil, nil
	}
	for _, old := range columnsOf(t.Metadata.CurrentSchema()) {
		i := slices.IndexFunc(columns, func(c cdc.Column) bool { return c.ID == old.ID })
		if restoring {
			old.Type = restoredType(t.Metadata, old)
		}
		switch {
		case !slices.ContainsFunc(specs, func(spec iceberg.PartitionSpec) bool { return len(spec.FieldsBySourceID(old.ID)) > 0 }):
		case i < 0:
			retained = append(retained, cdc.Column{ID: old.ID, Name: droppedPrefix + strconv.Itoa(old.ID), Type: old.Type})
		case (restoring || isRetained(old)) && columns[i].Type.WidensTo(old.Type):
			// The files with the wider type were left behind by a restore, which alone brings an id back.
		case !old.Type.WidensTo(columns[i].Type):
			return nil, badLayout(fmt.Sprintf("%s is or was partitioned by %s, whose type changed from %s to %s", t.Name, old.Name, old.Type, columns[i].Type),
				"drop the table from the lake, and Weir reads it again")
		}
	}
	slices.SortFunc(retained, func(a, b cdc.Column) int { return a.ID - b.ID })
	return retained, nil
}
