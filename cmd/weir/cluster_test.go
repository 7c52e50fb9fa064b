package main

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weir/weir/coordinator"
)

func TestAClusterInWords(t *testing.T) {
	var cluster coordinator.ClusterStatus
	require.Contains(t, formatCluster(cluster), "in no cluster yet")
	require.NoError(t, json.Unmarshal([]byte(`{"id": "7d", "name": "prod", "nodes": [
		{"name": "a", "address": "a:7421", "role": "voter", "state": "draining", "load": 1200},
		{"name": "b\u001b", "address": "b:7421", "role": "worker", "state": "up"}
	], "tasks": [
		{"pipeline": "events", "task": 1, "node": "a", "standby": "b", "moving": true, "version": "3fa9", "load": 1200},
		{"pipeline": "shop", "node": "a", "standby": "b", "standby_warm": true, "paused": true, "version": "81c0"},
		{"pipeline": "spare"}
	]}`), &cluster))
	require.Equal(t, `Cluster:  prod 7d
Leader:   none answers, so no task can move, and this may be out of date

NODE   ADDRESS  ROLE    STATE     TASKS  ROWS/S
a      a:7421   voter   draining  2      1,200
b\x1b  b:7421   worker  up        0      0

PIPELINE  TASK  NODE  STANDBY      VERSION  ROWS/S  NOTE
events    1     a     b (warming)  3fa9     1,200   moving to its standby
shop      0     a     b            81c0     0       paused
spare     0     -     -            -        0       no node can run it
`, formatCluster(cluster))
}

func TestARevivedPipelineIsSaidToBeBack(t *testing.T) {
	require.Equal(t, "Pipeline shop is back, at version 3fa9.\nNo node runs the pipeline, so it carries on at the next `weir run`.\n",
		formatSwitch(coordinator.Switch{Pipeline: "shop", From: "3fa9", To: "3fa9", Revived: true}, ""))
}

func TestWrongCommandLinesAboutNodes(t *testing.T) {
	t.Setenv("WEIR_NODE", "")
	for line, want := range map[string]string{
		"cluster drain":            "the node's name is missing",
		"cluster join":             "either a node's name or --via",
		"cluster join a --via b:1": "either a node's name or --via",
		"cluster certs":            "the nodes' names are missing",
		"cluster certs a --days 0": "--days must be",
		"pipeline remove":          "the pipeline's name is missing",
		"pipeline apply --base=":   "--base is empty",
		"status --ca ca.pem":       "need --node",
		"table list --node x":      "unknown flag",
		"pipeline apply --preview --node http://localhost": "--preview reads the lake",
	} {
		code, _, stderr := commandLine(t, strings.Fields(line)...)
		require.Contains(t, stderr, want)
		require.Equal(t, exitUsage, code, line)
	}
}
