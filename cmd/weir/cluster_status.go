package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/weir/weir/coordinator"
)

func (a *app) clusterStatusCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "status",
		Short: "Show the nodes, and which runs each task",
		Args:  noArguments,
		RunE: func(command *cobra.Command, _ []string) error {
			return a.askCluster(command.Context(), func(remote *coordinator.Remote) (coordinator.ClusterStatus, string, error) {
				cluster, err := remote.Cluster(command.Context())
				return cluster, formatCluster(cluster), err
			})
		},
	}
}

func formatCluster(cluster coordinator.ClusterStatus) string {
	if cluster.ID == "" {
		return "The node is in no cluster yet. Its log says what it waits for.\n"
	}
	sections := []string{alignColumns([][]string{
		{"Cluster:", strings.TrimSpace(cluster.Name + " " + cluster.ID)},
		{"Leader:", cmp.Or(cluster.Leader, "none answers, so no task can move, and this may be out of date")},
	})}
	owned := map[string]int{}
	tasks := [][]string{{"PIPELINE", "TASK", "NODE", "STANDBY", "VERSION", "ROWS/S", "NOTE"}}
	for _, task := range cluster.Tasks {
		owned[task.Node]++
		standby, note := cmp.Or(task.Standby, "-"), "-"
		if task.Standby != "" && !task.StandbyWarm {
			standby += " (warming)"
		}
		switch {
		case task.Node == "":
			note = "no node can run it"
		case task.Moving:
			note = "moving to its standby"
		case task.Paused:
			note = "paused"
		}
		tasks = append(tasks, []string{task.Pipeline, fmt.Sprint(task.Task), cmp.Or(task.Node, "-"), standby, cmp.Or(task.Version, "-"), humanize.Comma(task.Load), note})
	}
	nodes := [][]string{{"NODE", "ADDRESS", "ROLE", "STATE", "TASKS", "ROWS/S"}}
	for _, node := range cluster.Nodes {
		nodes = append(nodes, []string{node.Name, cmp.Or(node.Address, "-"), node.Role, node.State, fmt.Sprint(owned[node.Name]), humanize.Comma(node.Load)})
	}
	if sections = append(sections, alignColumns(nodes)); len(tasks) > 1 {
		sections = append(sections, alignColumns(tasks))
	}
	return strings.Join(sections, "\n")
}
