package strictyaml

import (
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

// Expand rewrites the text of one value before it is given its type. The path is the keys that
// lead to it, joined by dots. An *Error that it returns is given the value's line.
type Expand func(path, text string) (string, error)

// Skip is returned by an [Expand] to leave a value unset.
var Skip = errors.New("skip this value") //nolint:errname,revive,staticcheck // A signal like fs.SkipDir.

// Aliases can make a small file huge, so every visit to a node is paid for.
const (
	budgetBytes   = 16 * MaxBytes
	nodeCostBytes = 16
)

type decoder struct {
	expand     Expand
	spentBytes int
}

// Decode fills the struct that target points to. Its fields are named by yaml tags, and are
// strings, ints, durations, or slices, structs, pointers and maps by string of these.
func Decode(data []byte, target any, expand Expand) (Value, error) {
	root, err := parse(data)
	if err != nil {
		return Value{}, err
	}
	d := &decoder{expand: expand}
	return d.decode(root, reflect.ValueOf(target).Elem(), place{line: root.Line})
}

// place is where in the file the decoder is.
type place struct {
	path string
	line int
}

func (p place) below(key string, line int) place {
	return place{strings.TrimPrefix(p.path+"."+key, "."), line}
}

func (p place) key() string {
	if p.path == "" {
		return "the file"
	}
	return p.path[strings.LastIndexByte(p.path, '.')+1:]
}

func (p place) refuse(predicate, remedy string) error {
	return &Error{p.line, p.key() + " " + predicate, remedy}
}

func (d *decoder) visit(node *yaml.Node) (*yaml.Node, error) {
	line := node.Line
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if d.spentBytes += nodeCostBytes + len(node.Value); d.spentBytes > budgetBytes {
		return nil, &Error{line, "aliases make the file larger than 16 MiB", "use fewer of them"}
	}
	return node, nil
}

func (d *decoder) decode(node *yaml.Node, target reflect.Value, at place) (Value, error) {
	node, err := d.visit(node)
	switch {
	case err != nil:
		return Value{}, err
	case node.Style&yaml.TaggedStyle != 0 && node.Tag != "!!str":
		return Value{}, at.refuse("starts with !, which makes a YAML tag", "put quotes around the value, or use ${NAME} for an environment variable")
	case isNull(node) && target.Kind() == reflect.Pointer && target.Type().Elem().Kind() == reflect.Struct:
		return Value{}, at.refuse("has no value", "indent its keys under it, write {} if it needs none, or delete the line")
	case isNull(node):
		return Value{}, at.refuse("has no value", "give it one, indenting what belongs to it, or delete the line")
	case target.Kind() == reflect.Pointer:
		target.Set(reflect.New(target.Type().Elem()))
		return d.decode(node, target.Elem(), at)
	case target.Kind() == reflect.Struct:
		return d.decodeStruct(node, target, at)
	case target.Kind() == reflect.Map:
		return d.decodeMap(node, target, at)
	case target.Kind() == reflect.Slice:
		return d.decodeList(node, target, at)
	}
	return d.decodeScalar(node, target, at)
}

func (d *decoder) decodeList(node *yaml.Node, target reflect.Value, at place) (Value, error) {
	if node.Kind != yaml.SequenceNode {
		return Value{}, at.refuse("must be a list", `start each item on a line of its own with "- "`)
	}
	target.Set(reflect.MakeSlice(target.Type(), len(node.Content), len(node.Content)))
	items, written := make([]Value, len(node.Content)), make([]any, len(node.Content))
	for i, child := range node.Content {
		item, err := d.decode(child, target.Index(i), place{at.path, child.Line})
		if err != nil {
			return Value{}, err
		}
		items[i], written[i] = item, item.Written
	}
	return Value{Line: at.line, Written: written, items: items}, nil
}

func (d *decoder) decodeScalar(node *yaml.Node, target reflect.Value, at place) (Value, error) {
	if node.Kind != yaml.ScalarNode {
		return Value{}, at.refuse("must be a single value", "write it after the colon, in quotes if it holds [ { or a colon and a space")
	}
	if strings.IndexAny(node.Value, "“”‘’„«") == 0 {
		return Value{}, at.refuse("is in typographic quotes", `use plain ones: " or '`)
	}
	value := Value{Line: at.line, Written: node.Value}
	text, err := d.expand(at.path, node.Value)
	var fault *Error
	switch {
	case errors.Is(err, Skip):
		// It is spelled as if it had been read, unless only its expansion would do for its type.
		if canonical, err := setScalar(reflect.New(target.Type()).Elem(), node.Value, at); err == nil {
			value.Written = canonical
		}
		return value, nil
	case errors.As(err, &fault):
		return Value{}, &Error{at.line, fault.Cause, fault.Remedy}
	case err != nil:
		return Value{}, err
	case strings.TrimSpace(text) == "":
		return Value{}, at.refuse("is empty", "give it a value, or delete it")
	}
	canonical, err := setScalar(target, text, at)
	if text == node.Value {
		value.Written = canonical
	}
	return value, err
}

func setScalar(target reflect.Value, text string, at place) (canonical any, err error) {
	switch {
	case target.Type() == reflect.TypeFor[time.Duration]():
		duration, err := parseDuration(strings.TrimSpace(text), at)
		target.SetInt(int64(duration))
		return duration.String(), err
	case target.CanInt():
		// Always decimal: nobody means eight by 010.
		number, err := strconv.ParseInt(strings.ReplaceAll(strings.TrimSpace(text), "_", ""), 10, target.Type().Bits())
		if errors.Is(err, strconv.ErrRange) {
			return nil, at.refuse("is too large", "write a smaller number")
		} else if err != nil {
			return nil, at.refuse("must be a whole number", "write digits only, such as 1000")
		}
		target.SetInt(number)
		return number, nil
	case target.Kind() == reflect.Bool:
		if text = strings.TrimSpace(text); text != "true" && text != "false" {
			return nil, at.refuse("must be true or false", "write one of those two words")
		}
		target.SetBool(text == "true")
		return target.Bool(), nil
	case target.Kind() == reflect.String:
		target.SetString(text)
		return text, nil
	}
	return nil, fmt.Errorf("strictyaml cannot fill %s, which is a %s", at.path, target.Type())
}

func parseDuration(text string, at place) (time.Duration, error) {
	const remedy = "write a number and one of the units ms, s, m and h, such as 5s or 1h30m"
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		return 0, at.refuse("has no unit", remedy)
	}
	duration, err := time.ParseDuration(text)
	switch {
	case err != nil:
		return 0, at.refuse("is not a duration", remedy)
	case duration <= 0:
		return 0, at.refuse("must be above zero", remedy)
	}
	return duration, nil
}
