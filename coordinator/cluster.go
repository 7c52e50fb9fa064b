package coordinator

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator/internal/api"
	"github.com/weir/weir/coordinator/internal/cluster"
	"github.com/weir/weir/lake"
	"github.com/weir/weir/lineage"
)

// leaderWait is how long a request waits for a leader.
const leaderWait = 10 * time.Second

func (n *node) clusterStatus() api.Cluster {
	state := n.view()
	shown := api.Cluster{ID: state.ID, Name: n.config.Cluster.Name, Nodes: []api.Member{}, Tasks: []api.Task{}}
	if shown.Leader = state.Nodes[n.member.Leader()].Name; state.Alone {
		shown.Leader = state.Nodes[n.member.Node()].Name
	}
	loads := state.Loads()
	for id, node := range state.Nodes {
		member := api.Member{ID: id, Name: node.Name, Address: node.Address, Role: workerRole, State: "up", Load: loads[id]}
		if node.Votes {
			member.Role = voterRole
		}
		switch _, owns := loads[id]; {
		case node.Down || node.Boot == "":
			member.State = "down"
		case node.Draining && owns:
			member.State = "draining"
		case node.Draining:
			member.State = "drained"
		}
		shown.Nodes = append(shown.Nodes, member)
	}
	for _, task := range state.Tasks {
		pipeline := state.Pipelines[task.Pipeline]
		shown.Tasks = append(shown.Tasks, api.Task{
			Pipeline: task.Pipeline, Task: task.Number, Node: state.Nodes[task.Node].Name, Standby: state.Nodes[task.Standby].Name, StandbyWarm: task.Warm,
			Assignment: task.Assignment, Epoch: task.Epoch, Moving: task.Moving != "", Version: pipeline.Version, Paused: pipeline.Paused, Load: task.Load,
		})
	}
	slices.SortFunc(shown.Nodes, func(a, b api.Member) int { return strings.Compare(a.Name, b.Name) })
	slices.SortFunc(shown.Tasks, func(a, b api.Task) int {
		return cmp.Or(strings.Compare(a.Pipeline, b.Pipeline), cmp.Compare(a.Task, b.Task))
	})
	return shown
}

func (n *node) pipelineNames() []string { return slices.Sorted(maps.Keys(n.view().Pipelines)) }

func (n *node) submit(ctx context.Context, event cluster.Event) error {
	if !n.joining.Load() {
		return &cdc.Problem{Cause: "the node is starting", Remedy: "ask again, or ask another node"}
	}
	ctx, cancel := context.WithTimeout(ctx, leaderWait)
	defer cancel()
	_, err := n.member.Submit(ctx, event)
	return err
}

func (n *node) drain(ctx context.Context, name, by string) error {
	return n.steerNode(ctx, name, by, cluster.Steered{Drain: true})
}

func (n *node) undrain(ctx context.Context, name, by string) error {
	return n.steerNode(ctx, name, by, cluster.Steered{})
}

func (n *node) leave(ctx context.Context, name, by string) error {
	return n.steerNode(ctx, name, by, cluster.Steered{Leave: true})
}

func (n *node) steerNode(ctx context.Context, name, by string, order cluster.Steered) error {
	var found bool
	if order.Node, found = n.view().NodeNamed(name); !found {
		return &cdc.Problem{Cause: fmt.Sprintf("the cluster has no node %q", name), Remedy: "`weir cluster status` lists them", Permanent: true}
	}
	return n.submit(ctx, cluster.Event{By: by, Steered: &order})
}

func (n *node) joinVia(address string) error {
	if _, loopback, _ := api.ParseAddress(address); !loopback && n.config.clustered() && n.config.Cluster.onOneMachine() {
		return &cdc.Problem{Cause: "this node's cluster port is on loopback, and the peer's is not", Remedy: "put the peer in cluster.peers, and see what `weir check` says", Permanent: true}
	}
	return n.member.JoinVia(address)
}

// RecoverCluster makes a stopped node the first of a new cluster, which takes the pipelines of the old one at
// once. The other nodes join it when they start or, if they run, by themselves. It refuses while a peer has a leader.
func RecoverCluster(ctx context.Context, config *Config) error {
	if !config.clustered() {
		return &cdc.Problem{Cause: "the file has no cluster section", Remedy: "a node that is alone needs only `weir run`, with --take-over if the old one has crashed", Permanent: true}
	}
	if config.Cluster.Role != voterRole {
		return &cdc.Problem{Cause: "this node is a worker", Remedy: "recover on one whose role is voter", Permanent: true}
	}
	options, err := config.memberOptions(slog.New(slog.DiscardHandler))
	if err != nil {
		return err
	}
	warehouse, err := lake.OpenExisting(ctx, config.Lake)
	if err != nil {
		return err
	}
	defer warehouse.Close()
	log, err := lineage.OpenCluster(ctx, warehouse, config.Cluster.Name)
	if err != nil {
		return err
	}
	lost := []string{log.Head().Owner.Cluster}
	sent, err := sentPipelines(warehouse, config.homeFolder())
	if err != nil {
		return err
	}
	for _, pipeline := range config.Pipelines {
		sent = append(sent, cluster.Definition{Name: pipeline.Name})
	}
	for _, pipeline := range sent {
		if log, err = lineage.Open(ctx, warehouse, pipeline.Name); err != nil {
			return err
		}
		lost = append(lost, log.Head().Owner.Cluster)
	}
	return cluster.Recover(ctx, options, lost)
}
