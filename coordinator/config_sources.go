package coordinator

import (
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/sources"
	"github.com/weir/weir/cdc/stream"
	"github.com/weir/weir/coordinator/internal/strictyaml"
)

const (
	// severalKind is the kind of a pipeline with `sources`.
	severalKind = "named sources"
	maxSources  = 16
)

// sourcesIn returns, by name, the keys of a pipeline that has just one of another's sources, as its
// `source`. They share their values with the other's. A plain `source` has the name "".
func sourcesIn(pipeline any) map[string]any {
	keys, _ := pipeline.(map[string]any)
	named, several := keys["sources"].(map[string]any)
	views := map[string]any{}
	for name, source := range named {
		views[name] = map[string]any{"source": source}
	}
	if !several || keys["source"] != nil {
		views[""] = map[string]any{"source": keys["source"]}
	}
	return views
}

// pathOfSource turns a path that starts with "source." into that of one of the sources.
func pathOfSource(name, path string) string {
	if name == "" {
		return path
	}
	return "sources." + name + strings.TrimPrefix(path, "source")
}

// withinSource is the inverse, and also returns that source's view. Any other path stays as it is.
func withinSource(pipeline any, path string) (view any, ownPath string) {
	rest, named := strings.CutPrefix(path, "sources.")
	if !named {
		return pipeline, path
	}
	name, rest, _ := strings.Cut(rest, ".")
	return sourcesIn(pipeline)[name], "source." + rest
}

// checkSourceNames comes before any use of a path, in which a name with a dot would hide a secret.
func checkSourceNames(pipeline strictyaml.Value) error {
	written := pipeline.Field("sources")
	named, _ := written.Written.(map[string]any)
	for _, name := range slices.Sorted(maps.Keys(named)) {
		if !pipelineName.MatchString(name) {
			return written.Field(name).Refuse("this cannot be a source's name", nameRule)
		}
	}
	return nil
}

// parts returns the pipeline once for each of its sources, with that as its Source, in the order of their names.
func (p Pipeline) parts() []Pipeline {
	if p.kind() != severalKind {
		return []Pipeline{p}
	}
	var all []Pipeline
	for _, name := range slices.Sorted(maps.Keys(sourcesIn(p.written.Written))) {
		part := p
		part.sourceName, part.Source, part.Sources = name, p.Sources[name], nil
		part.written = p.written.With("source", p.written.Field("sources").Field(name)).With("sources", strictyaml.Value{})
		all = append(all, part)
	}
	return all
}

// partsOf returns those of one kind.
func (p Pipeline) partsOf(kind string) []Pipeline {
	return slices.DeleteFunc(p.parts(), func(part Pipeline) bool { return part.kind() != kind })
}

func (l loader) settleSources(pipeline *Pipeline, written strictyaml.Value) error {
	named := written.Field("sources")
	switch {
	case named.Written == nil:
		return l.settleSource(pipeline, written.Field("source"))
	case written.Field("source").Written != nil:
		return named.Refuse("the pipeline has both source and sources", "give that one a name under sources too")
	case len(pipeline.Sources) == 0 || len(pipeline.Sources) > maxSources:
		return named.Refuse(fmt.Sprintf("the pipeline has %d sources", len(pipeline.Sources)), fmt.Sprintf("name from 1 to %d", maxSources))
	}
	if pushed := pipeline.partsOf(pushKind); len(pushed) > 1 {
		return pushed[1].written.Field("source").Refuse("source "+pushed[0].sourceName+" takes what is pushed to the pipeline already", "give that one more streams")
	}
	for _, part := range pipeline.parts() {
		if err := l.settleSource(&part, part.written.Field("source")); err != nil {
			return err
		}
		pipeline.Sources[part.sourceName] = part.Source
	}
	return nil
}

// withInlet returns the pipeline with an inlet for what is pushed to it.
func (p Pipeline) withInlet(inlet *stream.Inlet) Pipeline {
	p.Source.Stream, p.Sources = p.Source.Stream.WithInlet(inlet), maps.Clone(p.Sources)
	for name, source := range p.Sources {
		source.Stream = source.Stream.WithInlet(inlet)
		p.Sources[name] = source
	}
	return p
}

func (p Pipeline) namedSources(logger *slog.Logger) (cdc.Source, error) {
	named := map[string]sources.Named{}
	for _, part := range p.parts() {
		source, err := part.source(logger.With("source", part.sourceName))
		if err != nil {
			return nil, err
		}
		named[part.sourceName] = sources.Named{Source: source, Stream: part.isStream(), Waits: part.isStream() && !p.leavesLookupTo(part)}
	}
	return sources.New(named), nil
}
