package coordinator

import (
	"fmt"
	"net/http"

	"github.com/weir/weir/coordinator/internal/api"
)

// routes is all that the API serves.
func (s service) routes() []api.Route {
	route := func(name, pattern string, access api.Access, handler api.Handler, summary string) api.Route {
		return api.Route{Name: name, Pattern: pattern, Access: access, Handler: handler, Summary: summary}
	}
	plain := func(media string, serve http.HandlerFunc) api.Handler { return api.Plain(media, serve) }
	return []api.Route{
		route("getHealth", "GET /healthz", api.Probe, plain("text/plain", serveHealth), "200 while the process serves"),
		route("getReadiness", "GET /readyz", api.Probe, plain("text/plain", s.serveReadiness), "200 once the node has started, and 503 before that and while it stops"),
		route("getMetrics", "GET /metrics", api.Read, plain("text/plain", s.serveMetrics), "Prometheus metrics"),
		route("getCatalog", "/iceberg/", api.Read, api.Plain("application/json", http.StripPrefix("/iceberg", http.HandlerFunc(s.serveCatalog))),
			"The embedded catalog over Iceberg's REST protocol, read-only"),
		route("getDocument", "GET /v1/openapi.json", api.Read, api.JSON(s.getDocument), "This document"),
		route("getStatus", "GET /v1/status", api.Read, api.JSON(s.getStatus), "The state of the pipelines and their tables"),

		route("getCluster", "GET /v1/cluster", api.Read, started(s, s.getCluster), "The nodes and their tasks, as this node knows them"),
		route("joinCluster", "POST /v1/cluster/join", api.Admin, started(s, s.postJoinVia), "Have this node join the cluster of a peer"),
		route("drainNode", "POST /v1/cluster/nodes/{node}/drain", api.Admin, s.aboutNode((*node).drain), "Begin to move a node's tasks to others, and give it no more"),
		route("joinNode", "POST /v1/cluster/nodes/{node}/join", api.Admin, s.aboutNode((*node).undrain), "Have a drained node take tasks again"),
		route("leaveNode", "POST /v1/cluster/nodes/{node}/leave", api.Admin, s.aboutNode((*node).leave), "Take a node out of the cluster"),

		route("listPipelines", "GET /v1/pipelines", api.Read, started(s, s.getPipelines), "The pipelines, by name"),
		route("getPipeline", "GET /v1/pipelines/{pipeline}", api.Read, started(s, s.getPipeline), "A pipeline's version and pause, from the head of its log"),
		route("applyPipeline", "PUT /v1/pipelines/{pipeline}", api.Admin, started(s, s.putPipeline), "Create a pipeline, or have a version of it take over"),
		route("removePipeline", "DELETE /v1/pipelines/{pipeline}", api.Admin, started(s, s.deletePipeline), "End a pipeline, and keep its tables and its log"),
		route("getHistory", "GET /v1/pipelines/{pipeline}/history", api.Read, started(s, s.getHistory), "Each time that a version took over, oldest first"),
		route("getSpec", "GET /v1/pipelines/{pipeline}/spec", api.Read, started(s, s.getSpec), "A version of a pipeline as YAML"),
		route("pausePipeline", "POST /v1/pipelines/{pipeline}/pause", api.Admin, started(s, s.postPause), "Stop reading the source"),
		route("resumePipeline", "POST /v1/pipelines/{pipeline}/resume", api.Admin, started(s, s.postResume), "End a pause"),
		route("rollBackPipeline", "POST /v1/pipelines/{pipeline}/rollback", api.Admin, started(s, s.postRollBack), "Undo the last apply that still stands"),
		route("seekPipeline", "POST /v1/pipelines/{pipeline}/seek", api.Admin, started(s, s.postSeek), "Have a Kafka pipeline go on from other offsets"),
		route("listReviews", "GET /v1/pipelines/{pipeline}/reviews", api.Read, started(s, s.getReviews), "The open reviews, oldest first"),
		route("getReview", "GET /v1/pipelines/{pipeline}/reviews/{review}", api.Admin, started(s, s.getReview), "A review with its evidence, its proposal and some held rows"),
		route("approveReview", "POST /v1/pipelines/{pipeline}/reviews/{review}/approve", api.Admin, started(s, s.postApprove), "Let what waits go ahead, or fix it"),
		route("rejectReview", "POST /v1/pipelines/{pipeline}/reviews/{review}/reject", api.Admin, started(s, s.postReject), "Refuse what waits"),
		route("pushRecords", "POST /v1/pipelines/{pipeline}/streams/{stream}", api.Push, plain("application/json", s.servePush),
			"Push JSON records to a pipeline, and wait for their commit"),
	}
}

func serveHealth(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") }

func (s service) serveReadiness(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	ready := s.about.Ready
	s.mu.Unlock()
	if !ready {
		http.Error(w, "not ready", http.StatusServiceUnavailable)
		return
	}
	serveHealth(w, r)
}

func (s service) serveMetrics(w http.ResponseWriter, r *http.Request) {
	if s.options.Metrics == nil {
		api.WriteError(w, api.Refuse(http.StatusNotFound, "this node has no metrics", "run it with `weir run`"))
		return
	}
	s.options.Metrics.ServeHTTP(w, r)
}

func (s service) getDocument(*http.Request, api.None) (map[string]any, error) {
	return api.Document(s.routes()), nil
}

func (s service) getStatus(*http.Request, api.None) (Status, error) { return s.status(), nil }
