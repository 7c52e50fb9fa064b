package jsonschema

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/stream/internal/doc"
	"github.com/weir/weir/cdc/stream/internal/jsondoc"
	"github.com/weir/weir/cdc/stream/internal/typed"
)

var (
	errNumber = errors.New("a number has too many digits, or too large an exponent")
	errSteps  = errors.New("the record takes too many steps to validate")
	errBase64 = errors.New("the text is not Base64")
)

type reader struct {
	validator *jsonschema.Schema
	root      *shape
	steps     steps
}

// steps is a keyword of every schema. It ends a validation whose choices multiply with each level of a record.
type steps struct{ left int }

// Validate panics, since the library has no other way to stop.
func (s *steps) Validate(*jsonschema.ValidatorContext, any) {
	if s.left--; s.left < 0 {
		panic(s)
	}
}

func (r *reader) Read(into *doc.Doc, payload []byte) (*doc.Schema, error) {
	if err := jsondoc.Parse(into, payload); err != nil {
		return nil, err
	}
	if err := r.validate(*into); err != nil {
		return nil, err
	}
	// The result is built behind what was parsed, and then moved to the front.
	parsed := len(into.Nodes)
	err := r.root.add(into, doc.Doc{Nodes: into.Nodes})
	into.Nodes = slices.Delete(into.Nodes, 0, parsed)
	return r.root.schema, err
}

func (r *reader) validate(parsed doc.Doc) (err error) {
	value, err := generic(parsed.Nodes)
	if err != nil {
		return err
	}
	r.steps.left = 10_000 + 200*len(parsed.Nodes)
	defer func() {
		if r.steps.left < 0 && recover() != nil {
			err = errSteps
		}
	}()
	failure, failed := errors.AsType[*jsonschema.ValidationError](r.validator.Validate(value))
	if !failed {
		return nil
	}
	// The library's own messages quote the value.
	for len(failure.Causes) > 0 {
		failure = slices.MaxFunc(failure.Causes, func(a, b *jsonschema.ValidationError) int {
			if deeper := len(a.InstanceLocation) - len(b.InstanceLocation); deeper != 0 {
				return deeper
			}
			return slices.Compare(b.InstanceLocation, a.InstanceLocation)
		})
	}
	steps := failure.InstanceLocation
	if required, ok := failure.ErrorKind.(*kind.Required); ok {
		steps = slices.Concat(steps, required.Missing[:1])
	}
	reason := "the value does not fit its schema"
	if keywords := failure.ErrorKind.KeywordPath(); len(keywords) > 0 {
		reason = fmt.Sprintf("the value fails its schema's %q", keywords[0])
	}
	return &doc.Bad{Path: r.root.path(steps), Reason: reason}
}

// path keeps the steps that the schema names, since others may be data.
func (s *shape) path(steps []string) string {
	var named []string
	for _, step := range steps {
		if field := s.fields[step]; field != nil {
			s, named = field, append(named, step)
		} else if s = s.item; s == nil {
			break
		}
	}
	return strings.Join(named, ".")
}

// add appends a value. A nil shape, of a member that the schema does not list, takes it as it is.
func (s *shape) add(out *doc.Doc, value doc.Doc) error {
	top := value.Nodes[0]
	if s == nil || top.Kind == doc.Null || s.asText || s.fields == nil && s.item == nil {
		place := len(out.Nodes)
		out.Nodes = append(out.Nodes, value.Nodes...)
		switch {
		case s == nil || top.Kind == doc.Null:
		case s.asText:
			return typed.Collapse(out, place)
		case s.schema.Type.Kind == cdc.Binary && top.Kind == doc.String:
			decoded, err := base64.StdEncoding.DecodeString(top.Text)
			if err != nil {
				return errBase64
			}
			out.Nodes[place].Kind, out.Nodes[place].Text = doc.Bytes, typed.View(decoded)
		}
		return nil
	}
	if top.Kind == doc.Object && s.schema.Type.Kind == cdc.Map {
		top.Kind = doc.Map
	}
	place := out.Add(top)
	for inner := range typed.Inner(value) {
		next, name := s.item, ""
		if next == nil {
			name = inner.Nodes[0].Name
			next = s.fields[name]
		}
		if err := next.add(out, inner); err != nil {
			return typed.Within(name, err)
		}
	}
	out.Close(place)
	return nil
}

// generic returns a value as the validator takes it. That spells numbers out, so it gets no huge ones.
func generic(nodes []doc.Node) (any, error) {
	switch top := nodes[0]; top.Kind {
	case doc.Null:
		return nil, nil
	case doc.Bool:
		return top.Int == 1, nil
	case doc.String:
		return top.Text, nil
	case doc.Number:
		const maxDigits, maxExponentDigits = 1000, 3
		if e := strings.IndexAny(top.Text, "eE"); len(top.Text) > maxDigits || e >= 0 && len(strings.TrimLeft(top.Text[e+1:], "+-0")) > maxExponentDigits {
			return nil, errNumber
		}
		return json.Number(top.Text), nil
	case doc.Array:
		elements := []any{}
		for element := range typed.Inner(doc.Doc{Nodes: nodes}) {
			value, err := generic(element.Nodes)
			if err != nil {
				return nil, err
			}
			elements = append(elements, value)
		}
		return elements, nil
	}
	members := map[string]any{}
	for member := range typed.Inner(doc.Doc{Nodes: nodes}) {
		value, err := generic(member.Nodes)
		if err != nil {
			return nil, err
		}
		members[member.Nodes[0].Name] = value
	}
	return members, nil
}

func typeOf(value any) string {
	switch value := value.(type) {
	case nil:
		return "null"
	case bool:
		return "boolean"
	case string:
		return "string"
	case json.Number:
		if _, err := value.Int64(); err == nil {
			return "integer"
		}
		return "number"
	case []any:
		return "array"
	}
	return "object"
}
