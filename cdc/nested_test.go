package cdc_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
)

func field(id int, name string, kind cdc.Kind, inner ...cdc.Column) cdc.Column {
	return cdc.Column{ID: id, Name: name, Type: cdc.Type{Kind: kind, Fields: cdc.FieldsOf(inner...)}}
}

func TestANestedTypeEqualsItselfAfterJSON(t *testing.T) {
	c := field(1, "<é\"", cdc.Int)
	for depth := range 40 { // This ends only if the cost does not double with each level.
		c = field(2+depth, "s", cdc.Struct, c, field(100+depth, "b", cdc.Boolean))
	}
	encoded, err := json.MarshalIndent(c, "", " ")
	require.NoError(t, err)
	var decoded cdc.Column
	require.NoError(t, json.Unmarshal(encoded, &decoded))
	assert.Equal(t, c, decoded)
	assert.Len(t, decoded.Type.Inner(), 80)

	plain, err := json.Marshal(field(1, "a", cdc.Int))
	require.NoError(t, err)
	assert.JSONEq(t, `{"id": 1, "name": "a", "type": {"kind": "int"}}`, string(plain))
}

func TestANestedTypeWidensByIDs(t *testing.T) {
	a, b, long := field(1, "a", cdc.Int), field(2, "b", cdc.String), field(1, "b", cdc.Long)
	of := func(kind cdc.Kind, inner ...cdc.Column) cdc.Column { return field(9, "c", kind, inner...) }
	for name, c := range map[string]struct {
		from, to cdc.Column
		widens   bool
	}{
		"renamed and widened":    {of(cdc.Struct, a), of(cdc.Struct, long), true},
		"narrowed":               {of(cdc.Struct, long), of(cdc.Struct, a), false},
		"moved":                  {of(cdc.Struct, a, b), of(cdc.Struct, b, a), true},
		"added in an element":    {of(cdc.List, of(cdc.Struct, a)), of(cdc.List, of(cdc.Struct, a, b)), true},
		"dropped in a value":     {of(cdc.Map, b, of(cdc.Struct, a, field(3, "x", cdc.Int))), of(cdc.Map, b, of(cdc.Struct, a)), true},
		"another element":        {of(cdc.List, a), of(cdc.List, field(3, "a", cdc.Int)), false},
		"key and value swapped":  {of(cdc.Map, a, b), of(cdc.Map, b, a), false},
		"a wider key":            {of(cdc.Map, a, b), of(cdc.Map, long, b), true},
		"a field gone from keys": {of(cdc.Map, of(cdc.Struct, a, field(3, "x", cdc.Int)), b), of(cdc.Map, of(cdc.Struct, a), b), false},
		"another kind":           {of(cdc.Struct, a), of(cdc.List, a), false},
		"a plain one":            {a, of(cdc.Struct, a), false},
	} {
		assert.Equal(t, c.widens, c.from.Type.WidensTo(c.to.Type), name)
	}
}

func TestOnlyAWellFormedNestedTypeHasAnArrowType(t *testing.T) {
	key, element := field(1, "key", cdc.String), field(2, "element", cdc.Int)
	whole := field(5, "s", cdc.Struct, field(4, "m", cdc.Map, key, field(3, "value", cdc.List, element))).Type
	assert.Equal(t, "struct<m: map<string, list<int>>>", whole.String())
	assert.NotNil(t, whole.Arrow())
	for _, c := range []cdc.Column{field(3, "", cdc.Struct), field(3, "", cdc.List, key, element), field(3, "", cdc.Map, key), field(3, "", cdc.List, field(1, "", "uuid"))} {
		assert.Nil(t, c.Type.Arrow(), c.Type)
	}
}
