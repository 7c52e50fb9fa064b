package strictyaml

import (
	"fmt"
	"iter"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"go.yaml.in/yaml/v3"
)

const maxMergeDepth = 16

// A key that does not look like one may be a value with a colon missing, and is not quoted.
var quotableKey = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_-]{0,39}$`)

type entry struct{ key, value *yaml.Node }

func (d *decoder) decodeStruct(node *yaml.Node, target reflect.Value, at place) (Value, error) {
	known, indexes := keysOf(target.Type())
	// A struct's first field may stand for all of it.
	if node.Kind == yaml.ScalarNode && strings.HasSuffix(target.Type().Field(0).Tag.Get("yaml"), ",shorthand") {
		return d.decode(node, target.Field(0), at)
	}
	if node.Kind != yaml.MappingNode {
		return Value{}, at.refuse("must hold keys", `write "key: value" lines, with keys from `+strings.Join(known, ", "))
	}
	entries, err := d.entries(node, 0)
	if err != nil {
		return Value{}, err
	}
	fields, written := map[string]Value{}, map[string]any{}
	for _, e := range entries {
		key := e.key.Value
		index, ok := indexes[key]
		if !ok {
			return Value{}, unknownKey(e, node, known)
		}
		if _, overridden := fields[key]; overridden {
			continue
		}
		field, err := d.decode(e.value, target.FieldByIndex(index), at.below(key, e.key.Line))
		if err != nil {
			return Value{}, err
		}
		fields[key], written[key] = field, field.Written
	}
	return Value{Line: at.line, Written: written, fields: fields}, nil
}

// decodeMap takes keys of the writer's choice. Among their values, the word null is text.
func (d *decoder) decodeMap(node *yaml.Node, target reflect.Value, at place) (Value, error) {
	if node.Kind != yaml.MappingNode {
		return Value{}, at.refuse("must hold keys", `write "key: value" lines`)
	}
	entries, err := d.entries(node, 0)
	if err != nil {
		return Value{}, err
	}
	target.Set(reflect.MakeMap(target.Type()))
	fields, written := map[string]Value{}, map[string]any{}
	for _, e := range entries {
		key, value := e.key.Value, e.value
		if e.key.Kind != yaml.ScalarNode {
			return Value{}, place{at.path, e.key.Line}.refuse("has a key that is not text", "put quotes around it")
		}
		if _, overridden := fields[key]; overridden {
			continue
		}
		if node.Style&yaml.FlowStyle != 0 && isNull(value) && value.Value == "" {
			return Value{}, place{at.path, e.key.Line}.refuse("has a key without a value", "inside { }, put quotes around a value that holds a comma")
		}
		if isNull(value) && value.Value == "null" {
			value = &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: value.Value, Line: value.Line}
		}
		element := reflect.New(target.Type().Elem()).Elem()
		field, err := d.decode(value, element, place{at.path, e.key.Line})
		if err != nil {
			return Value{}, err
		}
		target.SetMapIndex(reflect.ValueOf(key), element)
		fields[key], written[key] = field, field.Written
	}
	return Value{Line: at.line, Written: written, fields: fields}, nil
}

// entries lists a mapping's own entries and then those that it merges in with <<, so that the
// first entry of each key is the one that counts.
func (d *decoder) entries(mapping *yaml.Node, depth int) ([]entry, error) {
	var own, merged []entry
	firstLines := map[string]int{}
	for pair := range slices.Chunk(mapping.Content, 2) {
		key, err := d.visit(pair[0])
		if err != nil {
			return nil, err
		}
		e := entry{key, pair[1]}
		if first, ok := firstLines[key.Value]; ok {
			return nil, &Error{key.Line, fmt.Sprintf("key%s is given twice, first on line %d", e.quotedKey(mapping), first), "keep one of the two"}
		}
		firstLines[key.Value] = key.Line
		if key.Tag != "!!merge" {
			own = append(own, e)
		} else if merged, err = d.merged(e, depth+1); err != nil {
			return nil, err
		}
	}
	return append(own, merged...), nil
}

func (d *decoder) merged(merge entry, depth int) ([]entry, error) {
	if depth > maxMergeDepth {
		return nil, &Error{merge.key.Line, fmt.Sprintf("merges with << are more than %d deep, or circular", maxMergeDepth), "write the keys out"}
	}
	sources := []*yaml.Node{merge.value}
	if merge.value.Kind == yaml.SequenceNode {
		sources = merge.value.Content
	}
	var all []entry
	for _, source := range sources {
		source, err := d.visit(source)
		if err != nil {
			return nil, err
		}
		if source.Kind != yaml.MappingNode {
			return nil, &Error{merge.key.Line, "<< must name a group of keys", "write <<: *name, where &name marks the keys"}
		}
		entries, err := d.entries(source, depth)
		if err != nil {
			return nil, err
		}
		all = append(all, entries...)
	}
	return all, nil
}

// quotedKey is the key with a space before it, or nothing if the key may be part of a value, as
// is what follows a comma inside {braces}.
func (e entry) quotedKey(mapping *yaml.Node) string {
	if !quotableKey.MatchString(e.key.Value) || mapping.Style&yaml.FlowStyle != 0 && isNull(e.value) {
		return ""
	}
	return fmt.Sprintf(" %q", e.key.Value)
}

func unknownKey(e entry, mapping *yaml.Node, known []string) error {
	typed := strings.ToLower(e.key.Value[:min(len(e.key.Value), 64)])
	// A key cut short, such as "readers", is nearer than its count of edits says.
	distance := func(key string) int {
		if len(typed) >= 3 && strings.Contains(key, typed) {
			return 1
		}
		return levenshtein.ComputeDistance(typed, key)
	}
	nearest := slices.MinFunc(known, func(a, b string) int { return distance(a) - distance(b) })
	remedy := fmt.Sprintf("the nearest known key is %q", nearest)
	if distance(nearest) > 2 {
		remedy += ", or the indentation is wrong: the keys at this level are " + strings.Join(known, ", ")
	}
	return &Error{e.key.Line, "unknown key" + e.quotedKey(mapping), remedy}
}

// Keys returns those of a struct, in order.
func Keys(structure reflect.Type) []string {
	keys, _ := keysOf(structure)
	return keys
}

// Fields yields a struct's keys in order, each with the type that it fills.
func Fields(structure reflect.Type) iter.Seq2[string, reflect.Type] {
	return func(yield func(string, reflect.Type) bool) {
		keys, indexes := keysOf(structure)
		for _, key := range keys {
			if !yield(key, structure.FieldByIndex(indexes[key]).Type) {
				return
			}
		}
	}
}

// keysOf returns a struct's keys in order, and the index of each one's field.
func keysOf(structure reflect.Type) (keys []string, indexes map[string][]int) {
	indexes = map[string][]int{}
	for _, field := range reflect.VisibleFields(structure) {
		switch key, option, _ := strings.Cut(field.Tag.Get("yaml"), ","); {
		case option == "inline" && !field.Anonymous:
			inner, innerIndexes := keysOf(field.Type)
			for _, key := range inner {
				keys, indexes[key] = append(keys, key), slices.Concat(field.Index, innerIndexes[key])
			}
		case key != "" && key != "-":
			keys, indexes[key] = append(keys, key), field.Index
		}
	}
	return keys, indexes
}
