package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/coordinator"
)

const drainHelp = `Move a node's tasks to the others, and wait until it has none.

Each task's next owner warms up first, and the node commits before it lets go. The node keeps its
vote, and gets no task until "weir cluster join NODE". A task that no other node can run stays.`

func (a *app) clusterDrainCommand() *cobra.Command {
	command := &cobra.Command{Use: "drain NODE", Short: "Move a node's tasks to the others", Long: drainHelp, Args: oneArgument("node's name")}
	timeout := command.Flags().Duration("timeout", 0, "how `long` to wait before failing; the drain goes on (default: no limit)")
	command.RunE = interruptible(func(ctx context.Context, args []string) error {
		return a.askCluster(ctx, func(remote *coordinator.Remote) (coordinator.ClusterStatus, string, error) {
			cluster, err := a.drain(ctx, remote, args[0], *timeout)
			return cluster, fmt.Sprintf("Node %s has no task, and gets none until `weir cluster join %s`.", args[0], args[0]), err
		})
	})
	return command
}

func (a *app) drain(ctx context.Context, remote *coordinator.Remote, node string, timeout time.Duration) (coordinator.ClusterStatus, error) {
	if cluster, err := remote.Drain(ctx, node); err != nil {
		return cluster, err
	}
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	return remote.AwaitDrained(ctx, node, func(left int) {
		fmt.Fprintf(a.stderr, "Waiting for %s to leave node %s.\n", counted(int64(left), "task"), printable(node))
	})
}
