// Package jsonschema validates JSON against its writer's schema, and takes the types of columns from that.
// A schema can refer only to those that the registry lists for it: nothing is fetched, and no file is read.
package jsonschema

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/weir/weir/cdc/stream/internal/doc"
	"github.com/weir/weir/cdc/stream/internal/jsondoc"
	"github.com/weir/weir/cdc/stream/internal/registry"
)

const rootURL = "registry:///schema"

var errUnlisted = errors.New("it is not among the schema's references in the registry")

// Format returns the format.
func Format() registry.Format { return registry.Format{Kind: sr.TypeJSON, Compile: compile} }

// sources is the only loader of schemas.
type sources struct {
	references []registry.Reference
	// loaded keeps what the library does not: the order of properties, and Kafka Connect's keywords.
	loaded map[string]doc.Doc
}

func (s *sources) Load(address string) (any, error) {
	// A relative name has been resolved against some $id, so the longest that the address ends with is meant.
	var found *registry.Reference
	for i, reference := range s.references {
		name := strings.TrimLeft(strings.TrimSuffix(reference.Name, "#"), "./")
		if (address == name || strings.HasSuffix(address, "/"+name)) && (found == nil || len(reference.Name) > len(found.Name)) {
			found = &s.references[i]
		}
	}
	if found == nil {
		return nil, errUnlisted
	}
	var parsed doc.Doc
	if err := jsondoc.Parse(&parsed, []byte(found.Text)); err != nil {
		return nil, fmt.Errorf("%s is not valid JSON", found.Name)
	}
	s.loaded[address] = parsed
	return generic(parsed.Nodes)
}

// written returns a schema as it is written, or an empty doc.
func (s *sources) written(schema *jsonschema.Schema) doc.Doc {
	address, pointer, _ := strings.Cut(schema.Location, "#")
	at := s.loaded[address]
	for _, step := range strings.Split(pointer, "/")[1:] {
		step, _ = url.PathUnescape(step)
		at = child(at, strings.ReplaceAll(strings.ReplaceAll(step, "~1", "/"), "~0", "~"))
	}
	return at
}

func compile(source *registry.Source) (registry.Reader, error) {
	loader := &sources{append([]registry.Reference{{Name: rootURL, Text: source.Text}}, source.References...), map[string]doc.Doc{}}
	r := &reader{}
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(jsonschema.Draft7) // As in Confluent's registry.
	compiler.UseLoader(loader)
	compiler.UseRegexpEngine(pattern)
	compiler.AssertVocabs()
	compiler.RegisterVocabulary(&jsonschema.Vocabulary{URL: "registry:///steps", Compile: func(*jsonschema.CompilerContext, map[string]any) (jsonschema.SchemaExt, error) {
		return &r.steps, nil
	}})
	var err error
	if r.validator, err = compiler.Compile(rootURL); err != nil {
		return nil, errors.New(strings.Join(strings.Fields(err.Error()), " "))
	}
	r.root, err = (&describer{sources: loader, open: map[*jsonschema.Schema]bool{}}).root(r.validator)
	return r, err
}

// pattern lets everything pass what RE2 cannot express, such as a lookahead, rather than refuse the whole schema.
func pattern(text string) (jsonschema.Regexp, error) {
	if compiled, err := regexp.Compile(text); err == nil {
		return compiled, nil
	}
	return regexp.MustCompile(""), nil
}
