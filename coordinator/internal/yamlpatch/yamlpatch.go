// Package yamlpatch changes values in a YAML file, and leaves its other lines as they are.
//
// Values are maps by string, slices and scalars. What a file has and the old value lacks, such as a secret, stays.
package yamlpatch

import (
	"cmp"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Apply returns a file whose value is next in place of old. spelled is next as it should be written.
func Apply(file string, old, next any, spelled *yaml.Node) (string, error) {
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(file), &document); err != nil {
		return "", err
	}
	if len(document.Content) != 1 {
		return "", errors.New("the file is empty")
	}
	t := newText(file)
	root, change := document.Content[0], change{old, next, spelled}
	if !t.within(root, change, len(t.lines)) {
		t.replace(root.Line-1, t.endBefore(len(t.lines)), "", change.into(root))
	}
	return t.String(), t.err
}

// change is what becomes of one value.
type change struct {
	old, next any
	spelled   *yaml.Node
}

func (c change) none() bool { return reflect.DeepEqual(c.old, c.next) }

// part is one entry or item of a collection. A new one has no place, and a removed one no spelling.
type part struct {
	change
	key   *yaml.Node
	place int
}

// parts lines a collection up with its change. It reports false if they are not of one kind.
func (c change) parts(node *yaml.Node) ([]part, bool) {
	oldMap, wasMap := c.old.(map[string]any)
	nextMap, isMap := c.next.(map[string]any)
	oldList, _ := c.old.([]any)
	nextList, isList := c.next.([]any)
	switch {
	case node.Kind == yaml.MappingNode && wasMap && isMap:
		return entries(node, oldMap, nextMap, c.spelled), true
	case node.Kind == yaml.SequenceNode && isList && len(oldList) == len(node.Content):
		return items(oldList, nextList, c.spelled), true
	}
	return nil, false
}

func entries(node *yaml.Node, old, next map[string]any, spelled *yaml.Node) (parts []part) {
	spellings := map[string]*yaml.Node{}
	for pair := range slices.Chunk(spelled.Content, 2) {
		spellings[pair[0].Value] = pair[1]
	}
	fresh := maps.Clone(spellings)
	for place := 0; place < len(node.Content); place += 2 {
		key := node.Content[place]
		parts = append(parts, part{change{old[key.Value], next[key.Value], spellings[key.Value]}, key, place})
		delete(fresh, key.Value)
	}
	for pair := range slices.Chunk(spelled.Content, 2) {
		if key := pair[0].Value; fresh[key] != nil && !reflect.DeepEqual(old[key], next[key]) {
			parts = append(parts, part{change{nil, next[key], pair[1]}, pair[0], -1})
		}
	}
	return parts
}

// items pairs old and new ones so that as much as possible stays.
func items(old, next []any, spelled *yaml.Node) (parts []part) {
	kept := make([][]int, len(old)+1)
	for i := len(old); i >= 0; i-- {
		kept[i] = make([]int, len(next)+1)
		for j := len(next) - 1; j >= 0 && i < len(old); j-- {
			kept[i][j] = max(kept[i+1][j], kept[i][j+1], kept[i+1][j+1]+likeness(old[i], next[j]))
		}
	}
	for i, j := 0, 0; i < len(old) || j < len(next); {
		switch {
		case i < len(old) && j < len(next) && likeness(old[i], next[j]) > 0 && kept[i][j] == kept[i+1][j+1]+likeness(old[i], next[j]):
			parts, i, j = append(parts, part{change{old[i], next[j], spelled.Content[j]}, nil, i}), i+1, j+1
		case i < len(old) && kept[i][j] == kept[i+1][j]:
			parts, i = append(parts, part{change{old: old[i]}, nil, i}), i+1
		default:
			parts, j = append(parts, part{change{nil, next[j], spelled.Content[j]}, nil, -1}), j+1
		}
	}
	return parts
}

func likeness(a, b any) (like int) {
	if reflect.DeepEqual(a, b) {
		like++
	}
	first, _ := a.(map[string]any)
	second, _ := b.(map[string]any)
	for key, value := range first {
		if reflect.DeepEqual(value, second[key]) {
			like++
		}
	}
	return like
}

// into returns a node with the change, which keeps its style and the comments within it.
func (c change) into(node *yaml.Node) *yaml.Node {
	if c.none() {
		return node
	}
	parts, same := c.parts(node)
	if !same {
		c.spelled.LineComment = node.LineComment
		return c.spelled
	}
	changed := *node
	changed.Content = nil
	for _, p := range parts {
		if p.spelled == nil && !p.none() {
			continue
		}
		value := p.spelled
		if p.place >= 0 {
			value = p.into(p.valueIn(node))
		}
		if p.key != nil {
			changed.Content = append(changed.Content, p.key)
		}
		changed.Content = append(changed.Content, value)
	}
	return &changed
}

func (p part) valueIn(collection *yaml.Node) *yaml.Node {
	if p.key != nil {
		return collection.Content[p.place+1]
	}
	return collection.Content[p.place]
}

// alone returns a collection of just this part.
func (p part) alone(value *yaml.Node) *yaml.Node {
	bare := *value
	bare.HeadComment, bare.FootComment = "", "" // They are outside the lines that it replaces.
	if p.key == nil {
		return &yaml.Node{Kind: yaml.SequenceNode, Content: []*yaml.Node{&bare}}
	}
	key := *p.key
	key.HeadComment, key.FootComment = "", ""
	return &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{&key, &bare}}
}

// within changes a collection in block style, which ends before a line. It reports false for any other
// node, and for one whose change does not leave its first line's start as it is.
func (t *text) within(node *yaml.Node, c change, limit int) bool {
	if c.none() {
		return true
	}
	parts, same := c.parts(node)
	if !same || node.Style&yaml.FlowStyle != 0 || len(c.spelled.Content) == 0 {
		return false
	}
	column := t.columnOf(node)
	indent, starts := strings.Repeat(" ", column), t.startsOf(node, column)
	if first := parts[0]; t.before(starts[0], column) != indent && (first.place < 0 || first.spelled == nil && !first.none()) {
		return false
	}
	at, done := starts[0], 0
	for _, p := range parts {
		if p.place < 0 {
			t.replace(at, at, indent, p.alone(p.spelled))
			continue
		}
		start, next := starts[done], limit
		if done++; done < len(starts) {
			next = starts[done]
		}
		switch at = t.endBefore(next); {
		case p.none():
		case p.spelled == nil:
			t.replace(start, at, "", nil)
		case !t.within(p.valueIn(node), p.change, next):
			t.replace(start, at, cmp.Or(t.before(start, column), indent), p.alone(p.into(p.valueIn(node))))
		}
	}
	return true
}
