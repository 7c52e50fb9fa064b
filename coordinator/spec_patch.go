package coordinator

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"

	"github.com/aymanbagabas/go-udiff"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator/internal/yamlpatch"
)

// PatchFile returns a unified diff that has a file say what a version does, and keeps its comments, its layout and its secrets.
// It is empty if the file says so already.
func PatchFile(path string, to Spec) (string, error) {
	draft, err := parseSent(to.YAML)
	if err != nil {
		return "", err
	}
	return patchFile(path, to.Pipeline, draft.spec)
}

// PatchFileWith is [PatchFile] for just a proposal's edit, whatever else sets the file apart from the running version.
func PatchFileWith(config *Config, pipeline string, proposal Proposal) (string, error) {
	inFile, err := config.withSteps(pipeline)
	if err != nil {
		return "", err
	}
	if versionOf(inFile.spec) == versionOf(json.RawMessage(proposal.Spec)) {
		return "", nil
	}
	spec, err := inFile.edited(proposal.Edit)
	if err != nil {
		return "", err
	}
	return patchFile(config.loader.path, pipeline, spec)
}

func patchFile(path, pipeline string, spec json.RawMessage) (string, error) {
	file, err := readConfigFile(path)
	if err != nil {
		return "", err
	}
	patched, err := withVersion(file, path, pipeline, spec)
	if err != nil {
		return "", err
	}
	name := filepath.Base(path)
	here, _ := os.Getwd() // Without one, the name has to do.
	absolute, _ := filepath.Abs(path)
	if relative, err := filepath.Rel(here, absolute); err == nil && filepath.IsLocal(relative) {
		name = filepath.ToSlash(relative)
	}
	return udiff.Unified("a/"+name, "b/"+name, string(file), patched), nil
}

// withVersion reads its result again, so that no patch has another meaning than it should.
func withVersion(file []byte, path, pipeline string, spec json.RawMessage) (string, error) {
	drafts, err := parseDrafts(file, &Config{}, path)
	if err != nil {
		return "", err
	}
	place := slices.IndexFunc(drafts, func(d Draft) bool { return d.Name == pipeline })
	if place < 0 {
		return "", &cdc.Problem{Cause: "the file has no pipeline " + pipeline, Remedy: "`weir pipeline show` prints it, to be put there", Permanent: true}
	}
	wanted := slices.Clone(drafts)
	wanted[place].spec = spec
	old, err := sectionOf(drafts)
	if err != nil {
		return "", err
	}
	next, err := sectionOf(wanted)
	if err != nil {
		return "", err
	}
	patched, err := yamlpatch.Apply(string(file), old, next, yamlOf(next, reflect.TypeFor[Config]()))
	if err == nil {
		drafts, err = parseDrafts([]byte(patched), &Config{}, path)
	}
	if err != nil || !slices.EqualFunc(drafts, wanted, func(a, b Draft) bool { return bytes.Equal(a.spec, b.spec) }) {
		return "", &cdc.Problem{
			Cause:  fmt.Sprintf("no patch of %s changes pipeline %s alone, which may share an anchor", path, pipeline),
			Remedy: "make the change by hand; `weir pipeline diff` shows it", Permanent: true,
		}
	}
	return patched, nil
}

func sectionOf(drafts []Draft) (map[string]any, error) {
	var pipelines []any
	for _, draft := range drafts {
		keys, err := writtenIn(draft.spec)
		if err != nil {
			return nil, err
		}
		pipelines = append(pipelines, keys)
	}
	return map[string]any{"pipelines": pipelines}, nil
}
