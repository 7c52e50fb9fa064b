package coordinator

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOutputsAreCheckedWhereTheyAreWritten(t *testing.T) {
	const brokers = "kafka: {brokers: [k:9092]}"
	for written, fault := range map[string]string{
		"[{}]":                                           "names no brokers",
		"[{" + brokers + ", format: avro}]":              "write json or debezium",
		"[{" + brokers + ", topic: '{$tabel}'}]":         "cannot name a topic",
		"[{" + brokers + ", tables: [orders]}]":          "not a table pattern",
		"[{" + brokers + ", debezium: {schemas: true}}]": "add `format: debezium`",
		"[{" + brokers + "}, {" + brokers + "}]":         "also named kafka",
		"[{kafka: {brokers: [k:9092], sasl: {mechanism: plain, user: u, password: s3cret}}}]": "password is written out",
	} {
		_, err := parseFile(sampleFile + "    outputs: " + written)
		require.ErrorContains(t, err, fault, written)
		assert.NotContains(t, err.Error(), "s3cret")
	}
	_, err := parseFile("lake: {warehouse: lake}\npipelines: [{name: a, tasks: 2, source: {kafka: {" + anyTopics + "}}, outputs: [{" + brokers + "}]}]")
	require.ErrorContains(t, err, "remove `tasks` or `outputs`")

	file := sampleFile + `    outputs: [{kafka: {brokers: [k:9092], tls: {ca: ca.pem}, sasl: {mechanism: plain, user: u, password: "${PASSWORD}"}}, format: debezium}]`
	pipeline := mustParse(t, file).Pipelines[0]
	assert.Equal(t, "/srv/weir/ca.pem", pipeline.Outputs[0].Kafka.TLS.CA)
	assert.Equal(t, "shop.{$database}.{$table}", pipeline.Outputs[0].Topic)
	assert.NotContains(t, string(pipeline.spec), "hunter2")
	read, err := loader{folder: "/srv/weir", lookup: func(string) (string, bool) { return "", false }}.parse([]byte(file))
	require.NoError(t, err)
	assert.Equal(t, pipeline.spec, read.Pipelines[0].spec)
}

func TestASentPipelineSendsRowsOnlyWhereTheNodeOffers(t *testing.T) {
	const own = plainPush + `, outputs: [{kafka: {brokers: [k:9092], sasl: {mechanism: plain, user: u, password: "${OWN}"}}, tables: [a.b], partitions: 1}]`
	config := offering(t, own, nil)
	for edit, fault := range map[[2]string]string{
		{"partitions: 1", "partitions: 2"}:                          "",
		{"k:9092", "other:9092"}:                                    "brokers are written out",
		{"a.b", "'a.*'"}:                                            "brokers are written out",
		{"k:9092", `"${OFFERED}"`}:                                  "the variable OWN",
		{"partitions: 1", `topic: "${OWN}"`}:                        "the variable OWN",
		{`password: "${OWN}"`, "password_file: /srv/not-offered"}:   "uses a path",
		{`password: "${OWN}"`, "password_file: offered/a-password"}: "",
	} {
		if _, err := config.receive(strings.Replace(own, edit[0], edit[1], 1)); fault == "" {
			assert.NoError(t, err, edit)
		} else {
			assert.ErrorContains(t, err, fault, edit)
		}
	}
}
