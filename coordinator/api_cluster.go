package coordinator

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"slices"

	"github.com/weir/weir/coordinator/internal/api"
)

func (s service) getCluster(*http.Request, api.None) (api.Cluster, error) {
	return s.clusterStatus(), nil
}

func (s service) postJoinVia(_ *http.Request, in joinRequest) (api.Cluster, error) {
	if host, port, err := net.SplitHostPort(in.Via); err != nil || host == "" || port == "" {
		return api.Cluster{}, api.Refuse(http.StatusBadRequest, "via is not a host and a port", "give a member's cluster.advertise, such as weir-1:7421")
	}
	return s.afterChange(s.joinVia(in.Via))
}

// aboutNode serves a change to the node in the path.
func (s service) aboutNode(change func(n *node, ctx context.Context, name, by string) error) api.Handler {
	return started(s, func(r *http.Request, _ api.None) (api.Cluster, error) {
		name := r.PathValue("node")
		// Without a leader, this node may not have heard of it yet.
		if cluster := s.clusterStatus(); cluster.Leader != "" && !hasNode(cluster, name) {
			return api.Cluster{}, api.Refuse(http.StatusNotFound, fmt.Sprintf("the cluster has no node %.100q", name), "`weir cluster status` lists them")
		}
		return s.afterChange(change(s.node, r.Context(), name, api.Asker(r.Context())))
	})
}

func (s service) afterChange(err error) (api.Cluster, error) {
	if isLasting(err) {
		err = api.WithStatus(http.StatusConflict, err)
	}
	return s.clusterStatus(), err
}

func hasNode(cluster api.Cluster, name string) bool {
	return slices.ContainsFunc(cluster.Nodes, func(n api.Member) bool { return n.Name == name })
}
