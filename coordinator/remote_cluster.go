package coordinator

import (
	"context"
	"fmt"
	"net/http"
	"net/url"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator/internal/api"
)

// ClusterStatus describes a cluster's nodes and tasks, as one of the nodes knows them.
type ClusterStatus = api.Cluster

// Cluster returns the node's view of its cluster.
func (r *Remote) Cluster(ctx context.Context) (ClusterStatus, error) {
	return call[ClusterStatus](ctx, r, http.MethodGet, "/v1/cluster", nil)
}

func (r *Remote) changeNode(ctx context.Context, node, verb string) (ClusterStatus, error) {
	return call[ClusterStatus](ctx, r, http.MethodPost, "/v1/cluster/nodes/"+url.PathEscape(node)+"/"+verb, api.None{})
}

// Drain begins to move a node's tasks to others. It gets none until [Remote.Join].
func (r *Remote) Drain(ctx context.Context, node string) (ClusterStatus, error) {
	return r.changeNode(ctx, node, "drain")
}

// AwaitDrained returns once a node has no task. It tells progress how many are left whenever that changes.
func (r *Remote) AwaitDrained(ctx context.Context, node string, progress func(left int)) (ClusterStatus, error) {
	for told := 0; ; {
		cluster, err := r.Cluster(ctx)
		if err != nil && ctx.Err() == nil {
			return cluster, fmt.Errorf("the drain goes on, but %w", err)
		}
		left := 0
		for _, task := range cluster.Tasks {
			if task.Node == node {
				left++
			}
		}
		if cluster.ID != "" && left == 0 { // A node that is in no cluster knows of no task.
			return cluster, nil
		}
		if cluster.ID != "" && left != told {
			progress(left)
			told = left
		}
		if !pause(ctx, remotePoll) {
			return cluster, &cdc.Problem{Cause: "stopped waiting, and the drain goes on", Remedy: "`weir cluster status` shows it, and `weir cluster join " + node + "` ends it", Err: ctx.Err()}
		}
	}
}

// Join has a drained node take tasks again.
func (r *Remote) Join(ctx context.Context, node string) (ClusterStatus, error) {
	return r.changeNode(ctx, node, "join")
}

// JoinVia has the node that is called join the cluster of the member at an advertised address.
func (r *Remote) JoinVia(ctx context.Context, peer string) (ClusterStatus, error) {
	return call[ClusterStatus](ctx, r, http.MethodPost, "/v1/cluster/join", joinRequest{peer})
}

// Leave takes a node out of the cluster.
func (r *Remote) Leave(ctx context.Context, node string) (ClusterStatus, error) {
	return r.changeNode(ctx, node, "leave")
}
