package coordinator

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/weir/weir/coordinator/internal/api"
	"github.com/weir/weir/lineage"
)

// InFile stands, in place of a version, for the pipeline as the configuration file has it.
const InFile = "file"

// Spec is one version of a pipeline.
type Spec struct {
	Pipeline string `json:"pipeline"`
	Version  string `json:"version"`
	// YAML is a file's `pipelines` section. It has no password and no mask key that were written out.
	YAML string `json:"yaml"`
}

// SpecDiff is how two versions of a pipeline differ.
type SpecDiff struct {
	Pipeline string `json:"pipeline"`
	From     string `json:"from"`
	To       string `json:"to"`
	// Diff is unified, and empty if they are the same.
	Diff string `json:"diff"`
}

// ShowSpec returns a version of a pipeline. It only reads the lake. Here and elsewhere, a version
// is the start of its id, [InFile], or "" for the one that runs.
func ShowSpec(ctx context.Context, config *Config, pipeline, version string) (Spec, error) {
	r, err := openRecord(ctx, config, pipeline)
	if err != nil {
		return Spec{}, err
	}
	defer r.close()
	return r.show(version)
}

// DiffSpecs compares two versions of a pipeline. It only reads the lake.
func DiffSpecs(ctx context.Context, config *Config, pipeline, from, to string) (SpecDiff, error) {
	r, err := openRecord(ctx, config, pipeline)
	if err != nil {
		return SpecDiff{}, err
	}
	defer r.close()
	return r.diff(from, to)
}

func (r *record) diff(from, to string) (SpecDiff, error) {
	return diffSpecs(from, to, r.log.Head().Version, r.config.loader.path, r.show)
}

func diffSpecs(from, to, running, file string, show func(version string) (Spec, error)) (SpecDiff, error) {
	old, err := show(from)
	if err != nil {
		return SpecDiff{}, err
	}
	next, err := show(to)
	label := func(spec Spec, asked string) string {
		switch {
		case asked == InFile:
			return fmt.Sprintf("%s (%s)", spec.Version, file)
		case spec.Version == running:
			return spec.Version + " (running)"
		}
		return spec.Version
	}
	return SpecDiff{old.Pipeline, old.Version, next.Version, udiff.Unified(label(old, from), label(next, to), old.YAML, next.YAML)}, err
}

func (r *record) show(version string) (Spec, error) {
	spec, err := r.spec(version)
	if err != nil {
		return Spec{}, err
	}
	text, err := specAsYAML(spec)
	return Spec{r.inFile.Name, versionOf(spec), text}, err
}

func (r *record) spec(version string) (json.RawMessage, error) {
	switch version {
	case InFile:
		return r.inFile.spec, r.needInFile()
	case "":
		return r.lake.Get(r.log.Head().Spec)
	}
	found, err := findVersion(r.register, version)
	if err != nil {
		return nil, err
	}
	return r.lake.Get(found.Spec)
}

// steps returns a version with its rules and steps, and without its secrets.
func (r *record) steps(version string) (Pipeline, error) {
	if version == InFile {
		return r.config.withSteps(r.inFile.Name)
	}
	spec, err := r.spec(version)
	if err != nil {
		return Pipeline{}, err
	}
	l := r.config.rulesLoader()
	l.withSources = false
	return l.otherVersion(r.inFile, spec)
}

func findVersion(register lineage.Register, prefix string) (found lineage.Version, err error) {
	var ids []string
	for _, version := range register.Versions {
		if strings.HasPrefix(version.ID, strings.ToLower(prefix)) && !slices.Contains(ids, version.ID) {
			found, ids = version, append(ids, version.ID)
		}
	}
	switch len(ids) {
	case 0:
		err = api.Refuse(http.StatusNotFound, fmt.Sprintf("there is no version %.100q", prefix), "`weir pipeline history` lists them")
	case 1:
	default:
		err = api.Refuse(http.StatusBadRequest, fmt.Sprintf("the versions %s and %s both start with %q", ids[0], ids[1], prefix), "give more of it")
	}
	return found, err
}
