package strictyaml

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

const maxNesting = 64

// Node is a part of a file that holds data of any shape, and so is read piece by piece. The zero value is absent.
type Node struct {
	// Key and Line are those of its key, or of the list that it is in and its own.
	Key  string
	Line int

	decoder *decoder
	node    *yaml.Node
}

// Parse returns a file's root.
func Parse(data []byte) (Node, error) {
	root, err := parse(data)
	if err != nil {
		return Node{}, err
	}
	return Node{"the file", root.Line, &decoder{}, root}, nil
}

// Given reports whether the node is there.
func (n Node) Given() bool { return n.node != nil }

// IsText reports whether the node is a single value.
func (n Node) IsText() bool { return n.Given() && n.node.Kind == yaml.ScalarNode && !isNull(n.node) }

// Refuse returns an error at the node's line.
func (n Node) Refuse(cause, remedy string) error { return &Error{n.Line, cause, remedy} }

// Text returns a single value as it is written, or "" if it is absent.
func (n Node) Text() (string, error) {
	switch {
	case !n.Given():
		return "", nil
	case !n.IsText():
		return "", n.Refuse(n.Key+" must be a single value", "write it after the colon, in quotes if it holds [ { , or a colon and a space")
	}
	return n.node.Value, nil
}

// Items returns those of a list, or none if it is absent.
func (n Node) Items() (items []Node, err error) {
	if !n.Given() {
		return nil, nil
	}
	if n.node.Kind != yaml.SequenceNode {
		return nil, n.Refuse(n.Key+" must be a list", `start each item on a line of its own with "- ", or write [] for none`)
	}
	for _, child := range n.node.Content {
		item := Node{n.Key, child.Line, n.decoder, nil}
		if item.node, err = n.decoder.visit(child); err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, nil
}

// Entries returns a mapping's values in order, or none if it is absent. If any keys are given, it refuses all others.
func (n Node) Entries(known ...string) (values []Node, err error) {
	if !n.Given() {
		return nil, nil
	}
	if n.node.Kind != yaml.MappingNode {
		return nil, n.Refuse(n.Key+" must hold keys", `write "key: value" lines, or {key: value, ...}`)
	}
	entries, err := n.decoder.entries(n.node, 0)
	if err != nil {
		return nil, err
	}
	seen := map[string]bool{}
	for _, e := range entries {
		if known != nil && !slices.Contains(known, e.key.Value) {
			return nil, unknownKey(e, n.node, known)
		}
		value := Node{e.key.Value, e.key.Line, n.decoder, nil}
		if value.node, err = n.decoder.visit(e.value); err != nil {
			return nil, err
		}
		if !seen[value.Key] {
			seen[value.Key], values = true, append(values, value)
		}
	}
	return values, nil
}

// Fields is Entries by key.
func (n Node) Fields(known ...string) (map[string]Node, error) {
	values, err := n.Entries(known...)
	fields := map[string]Node{}
	for _, key := range known {
		fields[key] = Node{Key: key, Line: n.Line}
	}
	for _, value := range values {
		fields[value.Key] = value
	}
	return fields, err
}

// JSON returns a node that is there, with each number's digits as they are written.
func (n Node) JSON() (string, error) { return n.json(0) }

func (n Node) json(depth int) (_ string, err error) {
	var children []Node
	switch {
	case depth > maxNesting:
		return "", n.Refuse(fmt.Sprintf("the value is nested more than %d deep, or holds itself", maxNesting), "write a simpler one")
	case isNull(n.node):
		return "null", nil
	case n.IsText() && slices.Contains([]string{"!!int", "!!float", "!!bool"}, n.node.Tag) && json.Valid([]byte(n.node.Value)):
		return n.node.Value, nil
	case n.IsText():
		return Quote(n.node.Value), nil
	case n.node.Kind == yaml.SequenceNode:
		children, err = n.Items()
	default:
		children, err = n.Entries()
	}
	parts := make([]string, len(children))
	for i := 0; i < len(children) && err == nil; i++ {
		if parts[i], err = children[i].json(depth + 1); n.node.Kind == yaml.MappingNode {
			parts[i] = Quote(children[i].Key) + ":" + parts[i]
		}
	}
	if n.node.Kind == yaml.SequenceNode {
		return "[" + strings.Join(parts, ",") + "]", err
	}
	return "{" + strings.Join(parts, ",") + "}", err
}

// Quote returns text as a JSON string, with no more escapes than that takes.
func Quote(text string) string {
	var quoted strings.Builder
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // Every string can be encoded.
	return strings.TrimSuffix(quoted.String(), "\n")
}
