package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/weir/weir/coordinator"
)

func (a *app) clusterCommand() *cobra.Command {
	command := &cobra.Command{Use: "cluster", Short: "See and change a cluster's nodes"}
	command.AddCommand(a.withNodeFlags(a.clusterStatusCommand(), a.clusterDrainCommand(), a.clusterJoinCommand(), a.clusterLeaveCommand())...)
	command.AddCommand(a.clusterCertsCommand(), a.clusterRecoverCommand())
	return command
}

// askCluster prints the cluster that a call returns, or else what that says in words.
func (a *app) askCluster(ctx context.Context, ask func(*coordinator.Remote) (coordinator.ClusterStatus, string, error)) error {
	remote, err := a.anyNode(ctx)
	if err != nil {
		return err
	}
	cluster, text, err := ask(remote)
	if err != nil {
		return err
	}
	return a.print(cluster, printableLines(text))
}
