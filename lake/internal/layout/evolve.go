package layout

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/weir/weir/cdc"
)

// Partition fields usually count from 1000, as Weir's columns do, and some
// engines put both in one schema. This is far above any column's id, and below those that Iceberg reserves.
const firstPartitionID = 2_000_000_000

// lastAdded stands for the spec or order that the same commit adds.
const lastAdded = -1

// Bound is a term with the field id of its column.
type Bound struct {
	Term
	Source int
}

// Partitions returns the updates that make these terms the table's partition spec.
// Earlier specs stay, since files and snapshots name them.
func Partitions(metadata table.Metadata, terms []Bound) []table.Update {
	var known, fields []iceberg.PartitionField
	specID, lastID := 0, firstPartitionID-1
	if last := metadata.LastPartitionSpecID(); last != nil {
		lastID = max(lastID, *last)
	}
	for _, spec := range metadata.PartitionSpecs() {
		specID = max(specID, spec.ID()+1)
		for _, f := range spec.Fields() {
			known = append(known, f)
		}
	}
	for _, term := range terms {
		if slices.ContainsFunc(fields, func(f iceberg.PartitionField) bool {
			return f.SourceID() == term.Source && redundant(f.Transform, term.Transform)
		}) {
			continue // A column's old name and its new one.
		}
		i := slices.IndexFunc(known, func(f iceberg.PartitionField) bool {
			return f.SourceID() == term.Source && f.Transform.Equals(term.Transform)
		})
		if i < 0 {
			i, lastID = len(known), lastID+1
			known = append(known, iceberg.PartitionField{SourceIDs: []int{term.Source}, FieldID: lastID, Name: fieldName(term, known), Transform: term.Transform})
		}
		fields = append(fields, known[i])
	}
	wanted := iceberg.NewPartitionSpecID(specID, fields...)
	for _, spec := range append([]iceberg.PartitionSpec{metadata.PartitionSpec()}, metadata.PartitionSpecs()...) {
		switch {
		case !spec.CompatibleWith(&wanted):
		case spec.ID() == metadata.DefaultPartitionSpec():
			return nil
		default:
			return []table.Update{table.NewSetDefaultSpecUpdate(spec.ID())}
		}
	}
	return []table.Update{table.NewAddPartitionSpecUpdate(&wanted, false), table.NewSetDefaultSpecUpdate(lastAdded)}
}

var notAvro = regexp.MustCompile(`\W+`)

// fieldName is valid in Avro, and is no column's name however those are renamed.
func fieldName(term Bound, known []iceberg.PartitionField) string {
	transform := strings.NewReplacer("identity", "", "[", "", "]", "").Replace(term.Transform.String())
	stem := strings.TrimSuffix(cdc.ReservedPrefix+"by_"+notAvro.ReplaceAllString(term.Column, "_")+"_"+transform, "_")
	name := stem
	for n := 2; slices.ContainsFunc(known, func(f iceberg.PartitionField) bool { return strings.EqualFold(f.Name, name) }); n++ {
		name = fmt.Sprint(stem, "_", n)
	}
	return name
}

// Order returns the updates that make these terms the table's sort order.
func Order(metadata table.Metadata, terms []Bound) (_ []table.Update, err error) {
	fields := make([]table.SortField, len(terms))
	for i, term := range terms {
		fields[i] = table.SortField{SourceIDs: []int{term.Source}, Transform: term.Transform, Direction: table.SortASC, NullOrder: table.NullsFirst}
		if term.Descending {
			fields[i].Direction = table.SortDESC
		}
		if term.NullsLast {
			fields[i].NullOrder = table.NullsLast
		}
	}
	orderID := table.InitialSortOrderID
	for i, order := range append([]table.SortOrder{metadata.SortOrder()}, metadata.SortOrders()...) {
		var has []table.SortField
		for _, f := range order.Fields() {
			has = append(has, f)
		}
		switch orderID = max(orderID, order.OrderID()+1); {
		case !slices.EqualFunc(has, fields, table.SortField.Equals):
		case i == 0:
			return nil, nil
		default:
			return []table.Update{table.NewSetDefaultSortOrderUpdate(order.OrderID())}, nil
		}
	}
	wanted := table.UnsortedSortOrder
	if len(fields) > 0 {
		wanted, err = table.NewSortOrder(orderID, fields)
	}
	return []table.Update{table.NewAddSortOrderUpdate(&wanted), table.NewSetDefaultSortOrderUpdate(lastAdded)}, err
}
