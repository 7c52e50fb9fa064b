package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/weir/weir/coordinator"
)

const joinHelp = `Have a drained node take tasks again or, with --via, point a node at its cluster.

A node joins by itself through cluster.peers or cluster.dns. --via is for one that reaches none of
those: it goes to the file's node, or to --node, and names any member's cluster.advertise.`

func (a *app) clusterJoinCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "join NODE | --via PEER", Short: "End a node's drain, or point a node at its cluster", Long: joinHelp, Args: optionalArgument,
		Example: "  weir cluster join b\n  weir cluster join --via weir-1:7421",
	}
	via := command.Flags().String("via", "", "the `host:port` of a member")
	command.RunE = interruptible(func(ctx context.Context, args []string) error {
		if (*via == "") == (len(args) == 0) {
			return usageError{errors.New("give either a node's name or --via")}
		}
		return a.askCluster(ctx, func(remote *coordinator.Remote) (coordinator.ClusterStatus, string, error) {
			if *via != "" {
				cluster, err := remote.JoinVia(ctx, *via)
				return cluster, fmt.Sprintf("The node is asking %s to let it in; `weir cluster status` shows when it is.", *via), err
			}
			cluster, err := remote.Join(ctx, args[0])
			return cluster, fmt.Sprintf("Node %s may take tasks.", args[0]), err
		})
	})
	return command
}
