package yamlpatch

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// text is a file and the replacements of its lines, which count from 0 and come in order.
type text struct {
	lines   []string
	newline string
	out     []string
	// taken is the first line that out has not dealt with.
	taken int
	err   error
}

func newText(file string) *text {
	t := &text{lines: slices.Collect(strings.Lines(file)), newline: "\n"}
	if strings.HasSuffix(t.lines[0], "\r\n") {
		t.newline = "\r\n"
	}
	return t
}

func (t *text) String() string { return strings.Join(slices.Concat(t.out, t.lines[t.taken:]), "") }

// replace puts a node, or nothing, in place of some lines. Its first line follows a prefix, and the others line up with that.
func (t *text) replace(from, to int, prefix string, node *yaml.Node) {
	t.out, t.taken = append(t.out, t.lines[t.taken:max(from, t.taken)]...), max(to, t.taken)
	if node == nil {
		return
	}
	if n := len(t.out); n > 0 && !strings.HasSuffix(t.out[n-1], "\n") {
		t.out[n-1] += t.newline
	}
	var written strings.Builder
	encoder := yaml.NewEncoder(&written)
	encoder.SetIndent(2)
	t.err = cmp.Or(t.err, encoder.Encode(node), encoder.Close())
	for line := range strings.Lines(written.String()) {
		t.out = append(t.out, prefix+strings.TrimSuffix(line, "\n")+t.newline)
		prefix = strings.Repeat(" ", utf8.RuneCountInString(prefix))
	}
}

// endBefore returns the line after the last one before a limit that is neither blank nor a comment.
func (t *text) endBefore(limit int) int {
	for ; limit > 0; limit-- {
		if line := strings.TrimSpace(t.lines[limit-1]); line != "" && line[0] != '#' && line != "..." {
			break
		}
	}
	return limit
}

// before returns what a line has before a column.
func (t *text) before(line, column int) string {
	runes := []rune(t.lines[line])
	return string(runes[:min(column, len(runes))])
}

// columnOf returns that of a collection's keys or dashes. The node's own is that of its anchor, if it has one.
func (t *text) columnOf(node *yaml.Node) int {
	first := node.Content[0]
	if node.Kind == yaml.MappingNode {
		return first.Column - 1
	}
	if dash := strings.LastIndexByte(t.before(first.Line-1, first.Column-1), '-'); dash >= 0 {
		return dash
	}
	return node.Column - 1
}

// startsOf returns the lines of a collection's keys or dashes.
func (t *text) startsOf(node *yaml.Node, column int) (starts []int) {
	for i, child := range node.Content {
		line := child.Line - 1
		for node.Kind == yaml.SequenceNode && line > 0 && !strings.HasSuffix(t.before(line, column+1), "-") {
			line--
		}
		if node.Kind == yaml.SequenceNode || i%2 == 0 {
			starts = append(starts, line)
		}
	}
	return starts
}
