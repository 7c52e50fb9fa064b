package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/weir/weir/coordinator"
)

const recoverHelp = `Make this file's node the first of a new cluster, after most of the voters are lost for good.

Run it on one voter's machine, while that node is stopped. The new cluster takes the pipelines from
their last checkpoints, and the other nodes join it. It is refused while a peer has a leader.`

func (a *app) clusterRecoverCommand() *cobra.Command {
	return &cobra.Command{
		Use: "recover", Short: "Start a new cluster after the loss of a quorum", Long: recoverHelp, Args: noArguments,
		RunE: interruptible(func(ctx context.Context, _ []string) error {
			config, err := a.loadConfigForReading()
			if err != nil {
				return err
			}
			if err := coordinator.RecoverCluster(ctx, config); err != nil {
				return err
			}
			return a.print(map[string]string{"cluster": config.Cluster.Name, "node": config.Cluster.Node},
				printableLines("Node "+config.Cluster.Node+" is the first of a new cluster. Start it with `weir run`, and the others join it."))
		}),
	}
}
