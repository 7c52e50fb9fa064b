package coordinator

import (
	"encoding/json"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/weir/weir/cdc/stream"
	"github.com/weir/weir/coordinator/internal/strictyaml"
)

// settleFiles lends files the lake's credentials, and keeps Weir from ingesting what it writes.
func (l loader) settleFiles(source *stream.Config, written strictyaml.Value) error {
	if source.Files == nil {
		return nil
	}
	folder := strings.TrimSuffix(source.Files.Path, "/") + "/"
	for _, own := range []string{l.lake.Warehouse, l.dataDir} {
		local := !source.Files.Remote() && !strings.Contains(own, "://")
		if strings.HasPrefix(own+"/", folder) || local && folderHolds(folder, own) {
			return written.Field("files").Field("path").Refuse("this holds Weir's own files, in "+own, "give the files a folder of their own")
		}
	}
	*source = source.WithBuckets(l.lake.Objects())
	return nil
}

var onlySchemeAndReferences = regexp.MustCompile(`^([A-Za-z]+ )?(` + variableReference + `)+$`)

// holdsSecret reports whether what is written at one of secretKeys is more than the names of variables.
func holdsSecret(written any) bool {
	values, isMap := written.(map[string]any)
	for _, value := range values {
		if text, _ := value.(string); !onlySchemeAndReferences.MatchString(text) {
			return true
		}
	}
	text, _ := written.(string)
	return !isMap && written != nil && !onlyReferences.MatchString(text)
}

// polledHost returns the scheme and host that a pipeline's keys have it poll, or all that is written if that does not show.
func polledHost(pipeline any) string {
	holder, key := holderOf(pipeline, "source.poll.url")
	written, _ := holder[key].(string)
	if address, err := url.Parse(written); err == nil && address.Host != "" {
		return address.Scheme + "://" + address.Host
	}
	return written
}

// servePush passes a request on to the pipeline that it names.
func (n *node) servePush(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("pipeline")
	n.mu.Lock()
	tasks := n.tasks
	n.mu.Unlock()
	inlet := new(stream.Inlet) // It is closed, as one is while the node starts.
	if i := slices.IndexFunc(tasks, func(t *task) bool { return t.name == name }); i >= 0 {
		inlet = &tasks[i].inlet
	}
	if slices.ContainsFunc(n.config.Pipelines, func(p Pipeline) bool { return p.Name == name && p.Source.Stream.Push != nil }) {
		inlet.Serve(w, r, r.PathValue("stream"))
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(http.StatusNotFound)
	_ = json.NewEncoder(w).Encode(map[string]string{"cause": "this node has no such pipeline whose source is push", "remedy": "check the name in the URL"}) // It fails only if the caller has left.
}
