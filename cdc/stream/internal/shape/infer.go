package shape

import (
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/internal/values"
	"github.com/weir/weir/cdc/stream/internal/doc"
)

// numberTypes are tried in order. Both decimals hold any long, and a double takes only what it prints with the same digits.
var numberTypes = []cdc.Type{
	{Kind: cdc.Int}, {Kind: cdc.Long},
	{Kind: cdc.Decimal, Precision: values.MaxPrecision, Scale: 9}, {Kind: cdc.Decimal, Precision: values.MaxPrecision, Scale: 18},
	{Kind: cdc.Double},
}

var kinds = map[doc.Kind]cdc.Kind{
	doc.Bool: cdc.Boolean, doc.Object: cdc.Struct, doc.Array: cdc.List, doc.Map: cdc.Map, doc.Int: cdc.Int, doc.Long: cdc.Long,
	doc.Date: cdc.Date, doc.Timestamp: cdc.Timestamp, doc.TimestampTZ: cdc.TimestampTZ, doc.Float: cdc.Float, doc.Double: cdc.Double,
	doc.Bytes: cdc.Binary,
}

// infer returns the type for a field's first value. A container's has no fields yet.
func infer(nodes []doc.Node, zone *time.Location) cdc.Type {
	n := &nodes[0]
	if kind, typed := kinds[n.Kind]; typed {
		return cdc.Type{Kind: kind}
	}
	candidates := numberTypes[1:]
	switch whole := !strings.ContainsAny(n.Text, ".eE"); {
	case n.Kind == doc.Number || n.Kind == doc.Decimal:
		if !whole || n.Kind == doc.Decimal {
			candidates = numberTypes[2:]
		}
	case startsAsDate(n.Text):
		candidates = []cdc.Type{{Kind: cdc.Date}, {Kind: cdc.TimestampTZ}}
	case isWordyTime(n.Text):
		return cdc.Type{Kind: cdc.TimestampTZ}
	case n.Kind == doc.String:
		candidates = nil
	case isTruth(n.Text):
		return cdc.Type{Kind: cdc.Boolean}
	case whole:
		// More digits than a long holds are more likely a code than an amount.
		candidates = numberTypes[1:2]
	case strings.Contains(n.Text, "."):
		candidates = numberTypes[2:]
	default:
		candidates = nil
	}
	if t, found := firstToHold(candidates, nodes, zone); found {
		return t
	}
	return cdc.Type{Kind: cdc.String}
}

func isWordyTime(text string) bool {
	_, err := parseWords(text, time.UTC)
	return err == nil
}

func firstToHold(candidates []cdc.Type, nodes []doc.Node, zone *time.Location) (cdc.Type, bool) {
	for _, t := range candidates {
		if (&field{Kind: t.Kind, Precision: t.Precision, Scale: t.Scale}).convert(nodes, false, zone, &scalar{}) {
			return t, true
		}
	}
	return cdc.Type{}, false
}

// promotion returns the type that an inferred one grows into for a value of the same sort, if there is one.
func promotion(from cdc.Type, nodes []doc.Node, zone *time.Location) (cdc.Type, bool) {
	var candidates []cdc.Type
	switch n, rung := &nodes[0], slices.Index(numberTypes, from); {
	case from.Kind == cdc.Long && n.Kind == doc.Cell && countDigits(n.Text) == len(n.Text):
		candidates = []cdc.Type{{Kind: cdc.String}} // The column was one of codes all along.
	case rung >= 0:
		candidates = numberTypes[rung+1:]
	case from.Kind == cdc.Float:
		candidates = []cdc.Type{{Kind: cdc.Double}}
	case from.Kind == cdc.Date:
		candidates = []cdc.Type{{Kind: cdc.TimestampTZ}}
	}
	return firstToHold(candidates, nodes, zone)
}

// holds reports whether a type has every value of another that is not nested.
func holds(wide, narrow cdc.Type) bool {
	whole := map[cdc.Kind]int{cdc.Int: 10, cdc.Long: 19, cdc.Decimal: narrow.Precision - narrow.Scale}
	if digits, exact := whole[narrow.Kind]; exact && wide.Kind == cdc.Decimal {
		return wide.Precision-wide.Scale >= digits && wide.Scale >= narrow.Scale
	}
	return narrow.WidensTo(wide) || narrow.Kind == cdc.Int && wide.Kind == cdc.Double
}

// describe names the sort of a value, for people.
func describe(n *doc.Node) string {
	switch n.Kind {
	case doc.Number, doc.Decimal:
		return "number"
	case doc.String, doc.Cell:
		return "string"
	default:
		return string(kinds[n.Kind])
	}
}
