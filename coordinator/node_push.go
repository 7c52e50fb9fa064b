package coordinator

import (
	"encoding/json"
	"net/http"
	"net/http/httputil"
	"slices"
	"time"
)

// relayedPushWait covers a push's upload and the commit that answers it.
const relayedPushWait = 10 * time.Minute

// servePush passes a request on to the pipeline that it names, on whichever node.
func (n *node) servePush(w http.ResponseWriter, r *http.Request) {
	state := n.view()
	task := state.Tasks[r.PathValue("pipeline")]
	if task.Node == "" || task.Node == n.member.Node() || !n.joining.Load() {
		n.takePush(w, r)
		return
	}
	control, deadline := http.NewResponseController(w), time.Now().Add(relayedPushWait)
	_, _ = control.SetReadDeadline(deadline), control.SetWriteDeadline(deadline) // Otherwise the server's own hold.
	(&httputil.ReverseProxy{
		Rewrite: func(*httputil.ProxyRequest) {}, Transport: n.member.Transport(state.Nodes[task.Node]),
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) {
			refusePush(w, http.StatusServiceUnavailable, "the pipeline's owner does not answer", "send it again, with the same Idempotency-Key")
		},
	}).ServeHTTP(w, r)
}

// takePush never passes a request on, so that two nodes with different views cannot send it round.
func (n *node) takePush(w http.ResponseWriter, r *http.Request) {
	name, tasks := r.PathValue("pipeline"), n.ownTasks()
	var running *Pipeline
	i := slices.IndexFunc(tasks, func(t *task) bool { return t.name == name })
	if i >= 0 {
		running = tasks[i].running.Load()
	}
	_, known := n.view().Pipelines[name]
	switch {
	case running != nil && len(running.partsOf(pushKind)) > 0:
		tasks[i].inlet.Serve(w, r, r.PathValue("stream"))
	case running == nil && (known || n.ownStatus().Node.Cluster == ""):
		refusePush(w, http.StatusServiceUnavailable, "the pipeline is starting or moving", "send it again, with the same Idempotency-Key")
	default:
		refusePush(w, http.StatusNotFound, "there is no such pipeline whose source is push", "check the name in the URL")
	}
}

func refusePush(w http.ResponseWriter, status int, cause, remedy string) {
	if w.Header().Set("Content-Type", "application/json"); status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "1")
	}
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(map[string]string{"cause": cause, "remedy": remedy}) // It fails only if the caller has left.
}
