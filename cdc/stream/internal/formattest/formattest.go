// Package formattest checks what decoders give.
package formattest

import (
	"errors"
	"slices"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/internal/values"
	"github.com/weir/weir/cdc/stream/internal/doc"
	"github.com/weir/weir/cdc/stream/internal/typed"
)

// JSON spells a doc. An empty one is the empty text.
func JSON(d doc.Doc) string {
	if len(d.Nodes) == 0 {
		return ""
	}
	return string(typed.AppendJSON(nil, d.Nodes))
}

// Bad returns the *doc.Bad that an error has to be.
func Bad(t testing.TB, err error) *doc.Bad {
	t.Helper()
	bad, ok := errors.AsType[*doc.Bad](err)
	require.True(t, ok, "not a dead letter: %v", err)
	return bad
}

var held = map[cdc.Kind]doc.Kind{
	cdc.Boolean: doc.Bool, cdc.Int: doc.Int, cdc.Long: doc.Long, cdc.Float: doc.Float, cdc.Double: doc.Double, cdc.Decimal: doc.Decimal,
	cdc.Date: doc.Date, cdc.Timestamp: doc.Timestamp, cdc.TimestampTZ: doc.TimestampTZ, cdc.String: doc.String, cdc.Binary: doc.Bytes,
	cdc.Struct: doc.Object, cdc.List: doc.Array, cdc.Map: doc.Map,
}

// Sound fails unless a doc keeps the rules of docs and, if a type is declared, each value is null or of exactly its type.
func Sound(t testing.TB, d doc.Doc, declared *cdc.Type) {
	t.Helper()
	if len(d.Nodes) == 0 {
		return
	}
	top := d.Nodes[0]
	require.Len(t, d.Nodes, int(top.Size)+1)
	require.True(t, utf8.ValidString(top.Name) && (top.Kind == doc.Bytes || utf8.ValidString(top.Text)))
	var fields []cdc.Column
	if declared != nil && top.Kind != doc.Null {
		require.NotNil(t, declared.Arrow(), "the lake cannot hold %s", declared)
		require.Equal(t, held[declared.Kind], top.Kind, "%s of the type %s", top.Name, declared)
		if fields = declared.Fields.All(); top.Kind == doc.Decimal {
			_, err := values.ParseDecimal(top.Text, declared.Precision, declared.Scale)
			require.NoError(t, err)
		}
	}
	seen := map[string]bool{}
	for inner := range typed.Inner(d) {
		name := inner.Nodes[0].Name
		require.Contains(t, []doc.Kind{doc.Object, doc.Array, doc.Map}, top.Kind)
		require.False(t, seen[name] && top.Kind != doc.Array, "%q comes twice", name)
		seen[name] = true
		i := len(fields) - 1
		if top.Kind == doc.Object {
			i = slices.IndexFunc(fields, func(c cdc.Column) bool { return c.Name == name })
		}
		if i < 0 {
			Sound(t, inner, nil)
		} else {
			Sound(t, inner, &fields[i].Type)
		}
	}
}
