// Package odcs translates declared contracts to and from the Open Data Contract Standard 3.1.
//
// A rule is written in the standard's own terms where it has them, and else as a quality check of the engine
// "weir". The standard has no actions, so a rule's name and action are in the custom property "weir": of the
// quality check or the relationship; of the column, for its range; and of the document, under the same id, for a latency.
// Documents are handled as YAML nodes, so that numbers keep their digits.
package odcs

import (
	"errors"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	engine   = "weir"
	maxBytes = 16 << 20
	maxNodes = 1 << 20
	maxDepth = 100
)

func text(value string) *yaml.Node {
	node := &yaml.Node{}
	node.SetString(value)
	// Readers of YAML 1.1 take more plain words for booleans, numbers and times than this one does.
	switch strings.ToLower(value) {
	case "y", "n", "yes", "no", "on", "off":
		node.Style = yaml.DoubleQuotedStyle
	}
	if strings.ContainsAny(value, "\n:=<") {
		node.Style = yaml.DoubleQuotedStyle
	}
	return node
}

// plain is a number or a boolean.
func plain(value string) *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Value: value} }

func sequence(values []string, of func(string) *yaml.Node) *yaml.Node {
	node := &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle}
	for _, value := range values {
		node.Content = append(node.Content, of(value))
	}
	return node
}

// mapping makes one of keys and texts in turn, and leaves out those that are empty.
func mapping(pairs ...string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.MappingNode}
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			set(node, pairs[i], text(pairs[i+1]))
		}
	}
	return node
}

// get returns nil if node is nil, is no mapping, or lacks the key.
func get(node *yaml.Node, key string) *yaml.Node {
	for i := 0; node != nil && node.Kind == yaml.MappingNode && i < len(node.Content); i += 2 {
		if node.Content[i].Value == key {
			return node.Content[i+1]
		}
	}
	return nil
}

func set(node *yaml.Node, key string, value *yaml.Node) *yaml.Node {
	if old := get(node, key); old != nil {
		*old = *value
	} else {
		node.Content = append(node.Content, text(key), value)
	}
	return node
}

// push appends to the list under a key.
func push(node *yaml.Node, key string, item *yaml.Node) {
	if get(node, key) == nil {
		set(node, key, &yaml.Node{Kind: yaml.SequenceNode})
	}
	list := get(node, key)
	list.Content = append(list.Content, item)
}

func isNull(node *yaml.Node) bool { return node == nil || node.ShortTag() == "!!null" }

func isScalar(node *yaml.Node) bool { return !isNull(node) && node.Kind == yaml.ScalarNode }

// textOf is empty for all but a scalar.
func textOf(node *yaml.Node) string {
	if !isScalar(node) {
		return ""
	}
	return node.Value
}

func itemsOf(node *yaml.Node) []*yaml.Node {
	if node == nil || node.Kind != yaml.SequenceNode {
		return nil
	}
	return node.Content
}

// expand returns a copy without aliases, and refuses a key that occurs twice.
func expand(node *yaml.Node, depth int, budget *int) (_ *yaml.Node, err error) {
	if *budget--; *budget < 0 || depth > maxDepth {
		return nil, errors.New("it is too large or too deep")
	}
	if node.Kind == yaml.AliasNode {
		return expand(node.Alias, depth+1, budget)
	}
	out, seen := *node, map[string]bool{}
	out.Anchor, out.Content = "", make([]*yaml.Node, len(node.Content))
	for i, child := range node.Content {
		if out.Content[i], err = expand(child, depth+1, budget); err != nil {
			return nil, err
		}
		if key := out.Content[i].Value; node.Kind == yaml.MappingNode && i%2 == 0 {
			if seen[key] {
				return nil, fmt.Errorf("line %d repeats the key %.40q", child.Line, key)
			}
			seen[key] = true
		}
	}
	return &out, nil
}
