package odcs

import (
	"errors"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/steps"
	"github.com/weir/weir/contracts/internal/declared"
)

const head = "apiVersion: v3.1.0\nkind: DataContract\n"

var orders = cdc.TableName{Namespace: "shop", Name: "orders"}

func schemaOf(t testing.TB, columns ...string) *cdc.Schema {
	schema := &cdc.Schema{Key: []int{cdc.FirstColumnID}}
	for i, column := range columns {
		name, spelled, _ := strings.Cut(column, "=")
		of, err := steps.ParseType(spelled)
		require.NoError(t, err)
		schema.Columns = append(schema.Columns, cdc.Column{ID: cdc.FirstColumnID + i, Name: name, Type: of})
	}
	return schema
}

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func randomRule(random *rand.Rand, schema *cdc.Schema) (rule declared.Rule) {
	column := func() string { return oneOf(random, schema.Columns...).Name }
	value := func() string {
		return oneOf(random, "0", "-0.10", "12345678901234567890123.45", "1e3", "007", "2026-01-02", "true", "no", "null", "~", "a: b", " é ", "#", "<<")
	}
	switch random.IntN(8) {
	case 0:
		rule.Required = column()
	case 1:
		rule.Range = oneOf(random, &declared.Range{Min: value()}, &declared.Range{Above: value(), Max: value()}, &declared.Range{Below: value()})
		rule.Range.Column = column()
	case 2:
		rule.Set = &declared.Set{Column: column(), Values: []string{value(), oneOf(random, "", "\n a\n", "\tb", value())}}
	case 3:
		rule.Pattern = &declared.Pattern{Column: column(), Matches: oneOf(random, `^\d+$`, "['\"]\n", value())}
	case 4:
		rule.Unique = []string{column(), column()}[:1+random.IntN(2)]
	case 5:
		n := 1 + random.IntN(2)
		rule.Reference = &declared.Reference{Columns: []string{column(), column()}[:n], To: []string{column(), column()}[:n],
			Table: oneOf(random, "shop.orders", "shop.customers", "crm.customers", "crm.orders", "shop.`a.b`")}
	case 6:
		rule.Freshness = &declared.Freshness{Column: oneOf(random, "", column()),
			Within: oneOf(random, time.Millisecond, time.Second, time.Minute, time.Hour) * time.Duration(1+random.IntN(48))}
	default:
		rule.Check = oneOf(random, "id > 0", "\n  id > 0 && // why\n\tnote != ': '\n", "true")
	}
	rule.Name = oneOf(random, "", value())
	if rule.Action = oneOf(random, "", declared.Warn, declared.Quarantine, declared.Hold); rule.Freshness != nil && rule.Action == declared.Quarantine {
		rule.Action = ""
	}
	return rule
}

func eachExport(t *testing.T, seeds uint64, visit func(config declared.Config, table cdc.TableName, document []byte)) {
	schema := schemaOf(t, "id=long", "total=decimal(30,2)", "note=string", "a.b, c=double", "on=boolean", "day=date",
		"orders=timestamptz", "raw=binary", "tags=list<int>", "attrs=map<string, int>")
	for seed := range seeds {
		random := rand.New(rand.NewPCG(seed, 0))
		var config declared.Config
		for range random.IntN(14) {
			config.Rules = append(config.Rules, randomRule(random, schema))
		}
		table := oneOf(random, orders, orders, cdc.TableName{Namespace: "my shop", Name: "order.lines"})
		document, err := Export(config, table, schema, "1.0")
		require.NoError(t, err, "seed %d", seed)
		visit(config, table, document)
	}
}

func TestRoundTrip(t *testing.T) {
	eachExport(t, 500, func(config declared.Config, table cdc.TableName, document []byte) {
		back, omissions, err := Import(document, table)
		require.NoError(t, err)
		require.ElementsMatch(t, config.Rules, back.Rules, "%s", document)
		for _, omission := range omissions {
			require.Equal(t, strings.HasSuffix(omission.Path, ".primaryKey"), omission.Promise, "%v in\n%s", omission, document)
		}
	})
}

func TestPublishedSchema(t *testing.T) {
	path := os.Getenv("WEIR_ODCS_SCHEMA")
	if path == "" {
		const missing = "$WEIR_ODCS_SCHEMA names no schema: run `. .ci/tools.sh; use_odcs_schema`"
		require.NotEqual(t, "true", os.Getenv("CI"), missing)
		t.Skip("SKIPPED: " + missing)
	}
	schema, err := jsonschema.NewCompiler().Compile(path)
	require.NoError(t, err)
	validate := func(document []byte) error {
		var tree any
		require.NoError(t, yaml.Unmarshal(document, &tree))
		return schema.Validate(tree)
	}
	eachExport(t, 100, func(_ declared.Config, _ cdc.TableName, document []byte) {
		require.NoError(t, validate(document), "%s", document)
		require.Error(t, validate([]byte(strings.Replace(string(document), "primaryKey:", "primary:", 1))))
	})
	require.NoError(t, validate(foreign(t)))
}

func TestExportSpeaksTheStandard(t *testing.T) {
	var config declared.Config
	require.NoError(t, yaml.Unmarshal([]byte(`rules:
- {required: ID}
- {range: {column: id, above: 0}, action: hold}
- {set: {column: note, values: [no, 1]}, action: quarantine}
- {reference: {columns: [id], table: crm.people, to: [key]}}
- {freshness: {within: 90m}}
- {check: id < 10}`), &config))
	document, err := Export(config, orders, schemaOf(t, "id=long", "note=string"), "")
	require.NoError(t, err)
	want, err := os.ReadFile("testdata/exported.yaml")
	require.NoError(t, err)
	assert.Equal(t, string(want), string(document))
}

func foreign(t testing.TB) []byte {
	document, err := os.ReadFile("testdata/foreign.yaml")
	require.NoError(t, err)
	return document
}

func TestImportSaysWhatItLeavesOut(t *testing.T) {
	config, omissions, err := Import(foreign(t), orders)
	require.NoError(t, err)
	var want declared.Config
	require.NoError(t, yaml.Unmarshal([]byte(`rules:
- {unique: [id, buyer]}
- {check: total > 0, action: hold}
- {reference: {columns: [id, buyer], table: shop.invoices, to: [number, buyer]}}
- {required: id}
- {required: buyer, name: has a buyer}
- {reference: {columns: [buyer], table: crm.people, to: [id]}}
- {check: 'row["total"] % 0.05 == 0'}
- {range: {column: total, min: 0.10, below: 12345678901234567890.12}}
- {set: {column: code, values: [a, 1]}}
- {required: code}
- {check: '!(string(row["code"]) in ["N/A"])'}
- {check: 'size(row["code"]) <= 8'}
- {freshness: {column: placed, within: 90m}}`), &want))
	assert.Equal(t, want, config)

	var promises, others []string
	for _, omission := range omissions {
		if path := strings.TrimPrefix(omission.Path, "schema[0]."); omission.Promise {
			promises = append(promises, path)
		} else {
			others = append(others, path)
		}
	}
	assert.Equal(t, strings.Fields(`relationships[1] quality[0] quality[2] quality[3] quality[5] properties[0].primaryKey
		properties[1].quality[0] properties[3].logicalTypeOptions.pattern properties[3].logicalTypeOptions.format
		properties[3].quality[0].arguments.ignoreCase properties[4].properties properties[5].logicalTypeOptions.minimum
		properties[5].logicalTypeOptions.defaultTimezone slaProperties[1] slaProperties[3]`), promises)
	assert.Subset(t, others, []string{"status", "schema[1]", "slaProperties[2]", "properties[1].quality[1].severity"})
	assert.Equal(t, Omission{"slaProperties[3]", 49, "of the service levels, Weir checks only latency", true}, omissions[len(omissions)-1])

	_, err = declared.Compile(config, orders, map[cdc.TableName]*cdc.Schema{
		orders:                                schemaOf(t, "id=long", "buyer=int", "total=decimal(30,2)", "code=string", "placed=timestamp"),
		{Namespace: "shop", Name: "invoices"}: schemaOf(t, "number=long", "buyer=long"),
		{Namespace: "crm", Name: "people"}:    schemaOf(t, "id=long"),
	}, nil)
	assert.NoError(t, err)
}

func TestExclusiveBounds(t *testing.T) {
	for options, want := range map[string][]declared.Range{
		"minimum: 1, exclusiveMinimum: true, maximum: 2, exclusiveMaximum: false": {{Column: "x", Above: "1", Max: "2"}},
		"minimum: 1, exclusiveMinimum: 2":                                         {{Column: "x", Min: "1"}, {Column: "x", Above: "2"}},
	} {
		config, _, err := Import([]byte(head+"schema: [{name: t, properties: [{name: x, logicalTypeOptions: {"+options+"}}]}]"), orders)
		require.NoError(t, err)
		var got []declared.Range
		for _, rule := range config.Rules {
			got = append(got, *rule.Range)
		}
		assert.Equal(t, want, got)
	}
}

func TestUnreadableDocuments(t *testing.T) {
	for document, cause := range map[string]string{
		"":                                       "empty",
		"[":                                      "line 1",
		"[1]":                                    "kind",
		"kind: DataContract\napiVersion: v2.2.0": "v2.2.0",
		head + "---\n" + head:                    "more follows",
		head:                                     "no table",
		head + "kind: again":                     "repeats",
		head + "tags: &a [*a]":                   "too deep",
		head + "schema: [{name: a}, {name: b}]":  "none of the contract's 2 objects",
	} {
		_, _, err := Import([]byte(document), orders)
		problem, ok := errors.AsType[*cdc.Problem](err)
		require.True(t, ok, document)
		assert.Contains(t, problem.Cause, cause)
	}
}

func FuzzImport(f *testing.F) {
	f.Add(foreign(f))
	f.Add([]byte(head + "schema: [{name: t, properties: [&p {name: x, unique: true, quality: [{metric: nullValues, mustBe: 0}]}, *p]}]"))
	f.Fuzz(func(t *testing.T, document []byte) {
		if config, _, err := Import(document, orders); err == nil {
			require.NoError(t, config.Validate())
		}
	})
}
