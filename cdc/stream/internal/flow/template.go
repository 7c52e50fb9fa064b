package flow

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/internal/pattern"
	"github.com/weir/weir/cdc/stream/internal/doc"
	"github.com/weir/weir/cdc/stream/internal/shape"
)

// template makes a table's namespace and name. It is empty where the defaults apply.
type template [2][]piece

// piece is a text, a variable such as $stream, or a field.
type piece struct {
	text, variable string
	field          shape.Path
}

var pieces = regexp.MustCompile(`\{[^{}]+\}|[\pL\pN_-]+|(?s:.)`)

func parseTemplate(text string) (t template, _ error) {
	side := 0
	for _, word := range pieces.FindAllString(text, -1) {
		inner, braced := strings.CutSuffix(strings.TrimPrefix(word, "{"), "}")
		switch {
		case word == "." && side == 0:
			side = 1
		case braced && slices.Contains([]string{"$stream", "$database", "$table"}, inner):
			t[side] = append(t[side], piece{variable: inner})
		case braced && inner != "":
			path, err := shape.ParsePath(inner)
			if err != nil || slices.Contains(path, shape.Step{Inside: true}) {
				return t, errors.New("braces hold the path of a single value, $stream, $database or $table")
			}
			t[side] = append(t[side], piece{field: path})
		case strings.ContainsFunc(word, func(r rune) bool { return !isSafe(r) && r != '-' }):
			return t, errors.New("a name has only letters, digits, _ and -")
		default:
			t[side] = append(t[side], piece{text: word})
		}
	}
	if text != "" && (t[0] == nil || t[1] == nil) {
		return t, errors.New("it needs a namespace and a name")
	}
	if len(t[0]) == 1 && pattern.Reserved(strings.ToLower(t[0][0].text)) {
		return t, errors.New("that namespace is reserved")
	}
	return t, nil
}

func (t template) fields() (paths []shape.Path) {
	for _, p := range slices.Concat(t[0], t[1]) {
		if p.field != nil {
			paths = append(paths, p.field)
		}
	}
	return paths
}

// fits reports whether it could have made a name.
func (t template) fits(name cdc.TableName) bool {
	for side, part := range []string{name.Namespace, name.Name} {
		expression := "^"
		for _, p := range t[side] {
			if expression += regexp.QuoteMeta(p.text); p.text == "" {
				expression += ".+"
			}
		}
		if t[side] != nil && !regexp.MustCompile(expression+"$").MatchString(part) {
			return false
		}
	}
	return true
}

// fill returns the name for a change, or else what that lacks.
func (t template) fill(stream string, change *doc.Change) (name cdc.TableName, lacks string) {
	var parts [2]string
	for side := range t {
		for _, p := range t[side] {
			text := p.text
			switch {
			case p.variable == "$stream":
				text = safeName(strings.ToLower(stream))
			case p.variable == "$database":
				text = safeName(change.Table.Namespace)
			case p.variable == "$table":
				text = safeName(change.Table.Name)
			case p.field != nil:
				if text = safeName(strings.ToLower(routingValue(change, p.field))); text == "" {
					return name, p.field.String()
				}
			}
			if text == "" {
				return name, p.variable
			}
			parts[side] += text
		}
	}
	return unreserved(parts[0], parts[1]), ""
}

// routingValue looks in the record's key too, which is all that a tombstone has.
func routingValue(change *doc.Change, path shape.Path) string {
	for _, value := range []doc.Doc{change.Row, change.Key} {
		for _, step := range path {
			value = value.Member(step.Name)
		}
		if len(value.Nodes) == 1 && !slices.Contains([]doc.Kind{doc.Null, doc.Object, doc.Array, doc.Map}, value.Nodes[0].Kind) {
			return shape.Text(value.Nodes)
		}
	}
	return ""
}

func unreserved(namespace, name string) cdc.TableName {
	if pattern.Reserved(strings.ToLower(namespace)) {
		namespace += "_"
	}
	return cdc.TableName{Namespace: namespace, Name: name}
}

func isSafe(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) }

// maxNameBytes leaves room in a folder's name.
const maxNameBytes = 100

// safeName turns all but letters and digits into _. A long name is cut, and ends in a hash of the whole.
func safeName(text string) string {
	name := strings.Map(func(r rune) rune {
		if isSafe(r) {
			return r
		}
		return '_'
	}, text)
	if len(name) > maxNameBytes {
		return strings.ToValidUTF8(name[:maxNameBytes-9], "") + "_" + digestOf(name)
	}
	return name
}
