package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/weir/weir/coordinator"
)

const leaveHelp = `Take a node out of the cluster, whether it runs or is gone for good.

Its tasks and its vote go to others. If it runs, it exits; started again, it joins as a new node.`

func (a *app) clusterLeaveCommand() *cobra.Command {
	return &cobra.Command{
		Use: "leave NODE", Short: "Take a node out of the cluster", Long: leaveHelp, Args: oneArgument("node's name"),
		RunE: interruptible(func(ctx context.Context, args []string) error {
			return a.askCluster(ctx, func(remote *coordinator.Remote) (coordinator.ClusterStatus, string, error) {
				cluster, err := remote.Leave(ctx, args[0])
				return cluster, fmt.Sprintf("Node %s is leaving; `weir cluster status` lists it until its tasks have moved.", args[0]), err
			})
		}),
	}
}
