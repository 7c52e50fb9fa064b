package coordinator

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const sharedLake = "lake: {warehouse: s3://bucket/lake, catalog: postgres://weir@catalog/iceberg}\n"

func TestAClusterSectionHasDefaultsAndNeedsNoPipeline(t *testing.T) {
	config, err := LoadConfig(writeConfig(t, t.TempDir(), "lake: {warehouse: lake}\ncluster: {listen: 127.0.0.1:7421}\n"))
	require.NoError(t, err)
	const address = "127.0.0.1:7421"
	require.Equal(t, ClusterConfig{Name: "weir", Node: address, Listen: address, Advertise: address, Voters: 3, Role: "voter", FailoverAfter: 4 * time.Second}, config.Cluster)
	require.ErrorContains(t, Run(t.Context(), config, RunOptions{UntilCaughtUp: true}), "does not end by itself")
}

func TestMistakesInAClusterSectionAreNamed(t *testing.T) {
	const local, spread = "lake: {warehouse: lake}\n", "cluster: {listen: ':7421', advertise: 'a:7421', certs: certs}"
	for text, want := range map[string]string{
		local + "cluster: {peers: [a:7421]}":                                   ":2: cluster.listen is missing",
		local + "cluster: {listen: 127.0.0.1:7420}":                            "is also the API's address",
		local + "cluster: {listen: 127.0.0.1:0}":                               "is not a host and a port",
		local + "cluster: {listen: 0.0.0.0:7421}":                              "no address that another node could call",
		local + "cluster: {listen: 127.0.0.1:7421, peers: ['http://a:7421']}":  "without a scheme",
		local + "cluster: {listen: 127.0.0.1:7421, dns: weir}":                 "is not a host and a port",
		local + "cluster: {listen: 127.0.0.1:7421, voters: 2}":                 "cannot have 2 voters",
		local + "cluster: {listen: 127.0.0.1:7421, role: leader}":              `no role "leader"`,
		local + "cluster: {listen: 127.0.0.1:7421, node: a b}":                 "cannot be a node's name",
		local + "cluster: {listen: 127.0.0.1:7421, name: ../a}":                "cannot be a cluster's name",
		local + "cluster: {listen: 127.0.0.1:7421, failover_after: 10ms}":      "not between 1s and 10m",
		sharedLake + "cluster: {listen: 127.0.0.1:7421, peers: [weir-2:7421]}": "need certificates",
		local + spread: "cannot share a SQLite catalog",
		"lake: {warehouse: lake, catalog: postgres://weir@catalog/iceberg}\n" + spread: "cannot share a folder",
	} {
		_, err := LoadConfig(writeConfig(t, t.TempDir(), text))
		require.ErrorContains(t, err, want, text)
	}
}
