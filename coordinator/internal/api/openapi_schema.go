package api

import (
	"cmp"
	"encoding"
	"encoding/json"
	"path"
	"reflect"
	"slices"
	"strings"
	"time"
)

// schemas describes Go types as encoding/json writes them, and gives each struct a name.
type schemas struct {
	named object
	types map[string]reflect.Type
}

func (s schemas) of(t reflect.Type) object {
	switch kind := t.Kind(); {
	case kind == reflect.Pointer:
		return s.of(t.Elem())
	case t == reflect.TypeFor[time.Time]():
		return object{"type": "string", "format": "date-time"}
	case t.Implements(reflect.TypeFor[json.Marshaler]()), kind == reflect.Interface:
		return object{}
	case t.Implements(reflect.TypeFor[encoding.TextMarshaler]()), kind == reflect.String, t == reflect.TypeFor[[]byte]():
		return object{"type": "string"}
	case kind == reflect.Bool:
		return object{"type": "boolean"}
	case kind == reflect.Float32, kind == reflect.Float64:
		return object{"type": "number"}
	case kind == reflect.Slice, kind == reflect.Array:
		return object{"type": "array", "items": s.of(t.Elem())}
	case kind == reflect.Map:
		return object{"type": "object", "additionalProperties": s.of(t.Elem())}
	case kind == reflect.Struct:
		return object{"$ref": "#/components/schemas/" + s.name(t)}
	}
	return object{"type": "integer"}
}

// name tells types of one name apart by their packages.
func (s schemas) name(t reflect.Type) string {
	name := strings.ToUpper(t.Name()[:1]) + t.Name()[1:]
	if other := s.types[name]; other != nil && other != t {
		within := path.Base(t.PkgPath())
		name = strings.ToUpper(within[:1]) + within[1:] + name
	}
	if s.types[name] != nil {
		return name
	}
	s.types[name] = t
	properties, required := object{}, []string{}
	for _, field := range jsonFields(t) {
		if properties[field.name] = s.ofField(field); !field.optional {
			required = append(required, field.name)
		}
	}
	s.named[name] = object{"type": "object", "properties": properties, "required": required}
	return name
}

func (s schemas) ofField(field jsonField) object {
	schema := s.of(field.Type)
	if field.quoted {
		schema = object{"type": "string"}
	}
	if field.Type.Kind() == reflect.Pointer && !field.optional && field.Tag.Get("null") != "never" {
		schema = object{"anyOf": []object{schema, {"type": "null"}}}
	}
	if description := field.Tag.Get("doc"); description != "" {
		schema["description"] = description
	}
	return schema
}

type jsonField struct {
	reflect.StructField
	name             string
	optional, quoted bool
}

func jsonFields(t reflect.Type) (all []jsonField) {
	for field := range t.Fields() {
		options := strings.Split(field.Tag.Get("json"), ",")
		switch name := options[0]; {
		case field.Anonymous && name == "":
			all = append(all, jsonFields(field.Type)...)
		case field.IsExported() && name != "-":
			optional := slices.Contains(options[1:], "omitempty") || slices.Contains(options[1:], "omitzero")
			all = append(all, jsonField{field, cmp.Or(name, field.Name), optional, slices.Contains(options[1:], "string")})
		}
	}
	return all
}
