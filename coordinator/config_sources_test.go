package coordinator

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
)

const (
	namedMySQL = `db: {mysql: "mysql://u:s3cret@db", tables: ["a.*"]}`
	namedKafka = `bus: {kafka: {brokers: ["k:9092"], topics: [t], tls: {}, sasl: {mechanism: plain, user: u, password: s3cret}}}`
	twoSources = "sources: {" + namedMySQL + ", " + namedKafka + "}"
	oneDerive  = `derive: [{into: a.d, from: shop.t, steps: [{lookup: {table: a.l, where: "x == '${X}'"}}]}]`
)

func TestMistakesInSourcesAndDeriveHaveTheirLine(t *testing.T) {
	const top, pushed = "lake: {warehouse: /lake}\npipelines:\n- name: shop\n", "  sources:\n    a: {push: {}}\n"
	for text, want := range map[string]string{
		"  source: {push: {}}\n" + pushed:                                "5: the pipeline has both source and sources",
		"  sources: {}":                                                  "4: the pipeline has 0 sources",
		pushed + "    b.c: {files: {path: /in}}":                         "6: this cannot be a source's name",
		pushed + "    b: {push: {}}":                                     "6: source a takes what is pushed",
		pushed + "    b:\n      files: {path: /in}\n      chunk_rows: 1": "8: chunk_rows is for MySQL",
		pushed + "  tasks: 2":                                            "6: named sources share one task",
		pushed + "  dead_letters: {topic: t}":                            "6: dead letters are copied to the cluster",
		pushed + "  derive:\n  - into: a.d\n    from: a.t\n    steps:\n    - window:\n        by: [k]\n        session: {gap: 1s, while: '1 +'}": "12: ",
		pushed + "  derive: [{into: a.d, from: a.t}]\n  tables:\n  - {match: a.d, exclude_columns: [c]}":                                         "8: a.d is derived, so a rule can only say how it is stored",
		"  source: {kafka: {" + anyTopics + "}}\n  derive: [{into: a.d, from: a.t}]\n  tasks: 2":                                                 "6: a derived table needs all the records in one task",
	} {
		_, err := parseFile(top + text)
		require.ErrorContains(t, err, want, text)
	}
}

func TestNamedSourcesKeepTheirSecretsOutOfTheSpec(t *testing.T) {
	config := offering(t, twoSources+", "+oneDerive, nil)
	own := config.Pipelines[0]
	require.NotContains(t, string(own.spec), "s3cret")
	require.True(t, own.private())
	require.Equal(t, "x == '${X}'", own.Derive[0].Steps[0].Lookup.Where)

	other, err := config.loader.otherVersion(own, []byte(strings.Replace(string(own.spec), "a.*", "b.*", 1)))
	require.NoError(t, err)
	require.Equal(t, "mysql://u:s3cret@db", other.Sources["db"].MySQL.URL)
	require.Equal(t, "s3cret", other.Sources["bus"].Stream.Kafka.SASL.Password)
	_, err = other.logic(slog.New(slog.DiscardHandler))
	require.NoError(t, err)

	forReading, err := loader{folder: "/srv"}.parse([]byte("lake: {warehouse: lake}\npipelines: [{name: shop, " + strings.Replace(twoSources, "s3cret", "${UNSET}", 1) + "}]"))
	require.NoError(t, err)
	require.False(t, forReading.Pipelines[0].isStream())
}

func TestASentPipelinesNamedSourcesAreHeldToTheOffer(t *testing.T) {
	config := offering(t, twoSources, nil)
	for sent, want := range map[string]string{
		"sources: {" + namedMySQL + "}":                                             "a MySQL password is written out",
		"sources: {" + namedKafka + "}":                                             "sources.bus.kafka.sasl.password is written out",
		"sources: {a." + namedKafka + "}":                                           "this cannot be a source's name",
		`sources: {db: {mysql: "mysql://u:${OTHER}@db", tables: ["a.*"]}}`:          "the variable OTHER, which this node does not offer",
		`sources: {db: {mysql: "mysql://u@db", password_file: x, tables: ["a.*"]}}`: "a path, which this node does not offer",
		`sources: {in: {files: {path: private}}}`:                                   "a path, which this node does not offer",
	} {
		_, err := config.receive(sent)
		require.ErrorContains(t, err, want, sent)
	}

	bare := strings.NewReplacer(":s3cret", "", ", password: s3cret", "").Replace(twoSources) + ", " + oneDerive
	lent, err := config.receive(bare)
	require.NoError(t, err)
	require.Equal(t, "mysql://u:s3cret@db", lent.Sources["db"].MySQL.URL)
	require.Equal(t, "s3cret", lent.Sources["bus"].Stream.Kafka.SASL.Password)
	moved, err := config.receive(strings.Replace(bare, `tables: ["a.*"]`, `failover: ["elsewhere:3306"], tables: ["a.*"]`, 1))
	require.NoError(t, err)
	require.Equal(t, "mysql://u@db", moved.Sources["db"].MySQL.URL)
	_, err = config.receive(strings.Replace(bare, "k:9092", "elsewhere:9092", 1))
	require.ErrorContains(t, err, "password")
}

func TestOnlyAStreamThatFillsALookupTableIsNotKeptWaiting(t *testing.T) {
	const named, wild = `bus: {kafka: {` + anyTopics + `}, streams: [{match: t, into: a.l}]}`, `bus: {kafka: {brokers: ["k:9092"], topics: ["*"]}, streams: [{match: "*", into: "a.{$stream}"}]}`
	for sources, want := range map[string]bool{namedKafka + ", " + namedMySQL: false, named + ", " + namedMySQL: true, wild + ", " + namedMySQL: false, wild: true} {
		p := offering(t, "sources: {"+sources+"}, "+oneDerive, nil).Pipelines[0]
		require.Equal(t, want, p.leavesLookupTo(p.parts()[0]), sources)
	}
}

func TestCheckFindsADerivesTables(t *testing.T) {
	p := offering(t, twoSources+", "+oneDerive, nil).Pipelines[0]
	streamed := p.parts()[0].streamedTables(nil)
	for table, want := range map[string]string{"l": "a source fills each table", "other": "a.d is made of a.l, which no source fills", "d": "a.d is derived, but a source fills it"} {
		schemas := map[cdc.TableName]*cdc.Schema{{Namespace: "a", Name: table}: {Columns: []cdc.Column{{ID: cdc.FirstColumnID, Name: "id", Type: cdc.Type{Kind: cdc.Long}}}, Key: []int{cdc.FirstColumnID}}}
		require.Contains(t, p.checkDerived(t.Context(), schemas, streamed)[0].Detail, want)
	}
}
