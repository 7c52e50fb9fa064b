package coordinator

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator/internal/strictyaml"
)

// withSteps reads one of the file's pipelines again, with its rules and steps, and without its secrets.
func (c *Config) withSteps(name string) (Pipeline, error) {
	l := c.rulesLoader()
	l.withSources = false
	config, err := l.load(l.path)
	if err != nil {
		return Pipeline{}, err
	}
	return config.chooseOne(name)
}

// chooseOne returns the pipeline of a name or, with "", the only one.
func (c *Config) chooseOne(name string) (Pipeline, error) {
	chosen, err := c.choose(name)
	if err != nil {
		return Pipeline{}, err
	}
	if len(chosen) > 1 {
		return Pipeline{}, &cdc.Problem{Cause: "the file has several pipelines", Remedy: "name one, such as " + chosen[0].Name, Permanent: true}
	}
	return chosen[0], nil
}

// specAsYAML returns a file's `pipelines` section that has the spec's version.
func specAsYAML(spec json.RawMessage) (string, error) {
	keys, err := writtenIn(spec)
	if err != nil {
		return "", err
	}
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := encoder.Encode(yamlOf(map[string]any{"pipelines": []any{keys}}, reflect.TypeFor[Config]())); err != nil {
		return "", err
	}
	err = encoder.Close()
	return text.String(), err
}

// yamlOf puts keys in the order of the fields that they fill, which is that of the documentation.
func yamlOf(written any, fills reflect.Type) *yaml.Node {
	if fills.Kind() == reflect.Pointer {
		fills = fills.Elem()
	}
	inner := fills
	if kind := fills.Kind(); kind == reflect.Slice || kind == reflect.Map {
		inner = fills.Elem()
	}
	switch written := written.(type) {
	case map[string]any:
		node, left := &yaml.Node{Kind: yaml.MappingNode}, maps.Clone(written)
		add := func(key string, fills reflect.Type) {
			if value, found := left[key]; found {
				node.Content = append(node.Content, yamlOf(key, fills), yamlOf(value, fills))
				delete(left, key)
			}
		}
		if fills.Kind() == reflect.Struct {
			for key, field := range strictyaml.Fields(fills) {
				add(key, field)
			}
		}
		for _, key := range slices.Sorted(maps.Keys(left)) {
			add(key, inner)
		}
		return node
	case []any:
		node := &yaml.Node{Kind: yaml.SequenceNode}
		for _, item := range written {
			node.Content = append(node.Content, yamlOf(item, inner))
		}
		return node
	case string:
		node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: written}
		if strings.ContainsFunc(written, func(r rune) bool {
			return r != '\n' && unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control)
		}) {
			node.Style = yaml.DoubleQuotedStyle // Only there may they be escaped for a terminal.
		}
		return node
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Value: fmt.Sprint(written)}
}
