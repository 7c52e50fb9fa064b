package coordinator

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/weir/weir/coordinator/internal/cluster"
	"github.com/weir/weir/coordinator/internal/worker"
)

const (
	peerStatusWait     = time.Second
	maxPeerStatusBytes = 64 << 20
)

// peerRoutes are for the other nodes, which have checked their callers.
func (n *node) peerRoutes() http.Handler {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /status", func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(n.ownStatus().Pipelines) // It fails only if the caller has left.
	})
	routes.HandleFunc("POST /v1/pipelines/{pipeline}/streams/{stream}", n.takePush)
	return routes
}

// ownStatus has the tasks of this node, and asks nobody.
func (n *node) ownStatus() Status {
	n.mu.Lock()
	about, tasks := n.about, n.tasks
	n.mu.Unlock()

	status := Status{Warehouse: n.config.Lake.Warehouse, Node: &about, Pipelines: []PipelineStatus{}}
	if about.Cluster == "" {
		for _, pipeline := range n.config.Pipelines {
			status.Pipelines = append(status.Pipelines, bareStatus(pipeline.Name, worker.Starting))
		}
		tasks = nil
	}
	for _, t := range tasks {
		own := n.verified.show(t.status())
		own.Owner = n.config.Cluster.Node
		status.Pipelines = append(status.Pipelines, own)
	}
	sortByTask(status.Pipelines)
	return status
}

// status has every task of the cluster, as its owner sees it.
func (n *node) status() Status {
	status := n.ownStatus()
	if status.Node.Cluster == "" || !n.config.clustered() {
		return status
	}
	state := n.view()
	told := n.askOwners(state)
	told[n.member.Node()], status.Pipelines = status.Pipelines, []PipelineStatus{}
	for _, task := range state.Tasks {
		shown := bareStatus(task.Pipeline, worker.Starting)
		owners, answered := told[task.Node]
		switch i := slices.IndexFunc(owners, func(p PipelineStatus) bool { return p.Name == task.Pipeline && p.Task == task.Number }); {
		case i >= 0:
			shown = owners[i]
		case task.Node == "":
			shown.State, shown.Problem = worker.Stopped, "no node that can run it is up; start one whose file has it"
		case !answered:
			shown.State, shown.Problem = worker.Unknown, "its owner does not answer this node; `weir cluster status` shows whether it is down"
		}
		shown.Task, shown.Owner, shown.Version = task.Number, state.Nodes[task.Node].Name, cmp.Or(shown.Version, state.Pipelines[task.Pipeline].Version)
		status.Pipelines = append(status.Pipelines, shown)
	}
	sortByTask(status.Pipelines)
	return status
}

func (n *node) askOwners(state cluster.State) map[string][]PipelineStatus {
	ctx, cancel := context.WithTimeout(context.Background(), peerStatusWait)
	defer cancel()
	var mu sync.Mutex
	var asking sync.WaitGroup
	told := map[string][]PipelineStatus{}
	for id := range state.Loads() {
		if owner, known := state.Nodes[id]; known && id != n.member.Node() {
			asking.Go(func() {
				if tasks, err := askOwner(ctx, n.member.Transport(owner)); err == nil {
					mu.Lock()
					defer mu.Unlock()
					told[id] = tasks
				}
			})
		}
	}
	asking.Wait()
	return told
}

func askOwner(ctx context.Context, owner http.RoundTripper) (tasks []PipelineStatus, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "/status", nil)
	if err != nil {
		return nil, err
	}
	response, err := owner.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	err = json.NewDecoder(io.LimitReader(response.Body, maxPeerStatusBytes)).Decode(&tasks)
	return tasks, err
}

func sortByTask(all []PipelineStatus) {
	slices.SortFunc(all, func(a, b PipelineStatus) int {
		return cmp.Or(strings.Compare(a.Name, b.Name), cmp.Compare(a.Task, b.Task))
	})
}

func (n *node) loads() map[string]int64 {
	loads := map[string]int64{}
	for _, t := range n.ownTasks() {
		loads[t.assigned.Key()] = t.meter.rate(time.Now(), t.status().Totals)
	}
	return loads
}
