package coordinator

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator/internal/api"
	"github.com/weir/weir/coordinator/internal/strictyaml"
)

// Draft is a pipeline as it is written, for a node to make sense of.
type Draft struct {
	// Name is the pipeline's.
	Name string

	path string
	spec json.RawMessage
	// secret says which secret is written out, if one is. The spec does not have it.
	secret error
}

// ReadDraft returns one pipeline of a file, which may have nothing but `pipelines`. It
// looks at no variable. The name may be empty if there is only one.
func ReadDraft(path, name string) (Draft, error) {
	data, err := readConfigFile(path)
	if err != nil {
		return Draft{}, err
	}
	var config Config
	drafts, err := parseDrafts(data, &config, path)
	if err != nil {
		return Draft{}, err
	}
	for i, draft := range drafts {
		config.Pipelines[i].Name = draft.Name
	}
	chosen, err := config.chooseOne(name)
	if err != nil {
		return Draft{}, err
	}
	return drafts[slices.IndexFunc(drafts, func(d Draft) bool { return d.Name == chosen.Name })], nil
}

// parseSent reads the text that a caller of the API has sent.
func parseSent(text string) (Draft, error) {
	var section struct {
		Pipelines []Pipeline `yaml:"pipelines"`
	}
	drafts, err := parseDrafts([]byte(text), &section, "yaml")
	switch {
	case err != nil:
		return Draft{}, api.WithStatus(http.StatusBadRequest, err)
	case len(drafts) != 1:
		return Draft{}, api.Refuse(http.StatusBadRequest, fmt.Sprintf("yaml has %d pipelines", len(drafts)), "send `pipelines:` with the one that the URL names")
	}
	return drafts[0], api.WithStatus(http.StatusBadRequest, drafts[0].secret)
}

func parseDrafts(data []byte, into any, path string) (drafts []Draft, err error) {
	file, err := strictyaml.Decode(data, into, func(string, string) (string, error) { return "", strictyaml.Skip })
	items, _ := file.Field("pipelines").Written.([]any)
	for i := 0; i < len(items) && err == nil; i++ {
		written := file.Field("pipelines").Item(i)
		draft := Draft{path: path, secret: refuseSecrets(written.Written)}
		draft.Name, _ = written.Field("name").Written.(string)
		switch {
		case !pipelineName.MatchString(draft.Name):
			err = written.Field("name").Refuse("the pipeline has no usable name", nameRule)
		case slices.ContainsFunc(drafts, func(d Draft) bool { return d.Name == draft.Name }):
			err = written.Field("name").Refuse(fmt.Sprintf("another pipeline is also named %q", draft.Name), "give each its own name")
		default:
			draft.spec, err = specOf(written)
		}
		drafts = append(drafts, draft)
	}
	if fault, ok := errors.AsType[*strictyaml.Error](err); ok {
		return nil, &cdc.Problem{Cause: fmt.Sprintf("%s:%d: %s", path, fault.Line, fault.Cause), Remedy: fault.Remedy, Permanent: true}
	}
	return drafts, err
}

func (d Draft) show() (Spec, error) {
	text, err := specAsYAML(d.spec)
	return Spec{d.Name, versionOf(d.spec), text}, err
}
