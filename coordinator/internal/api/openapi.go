package api

import (
	"net/http"
	"reflect"
	"regexp"
	"strings"
)

type object = map[string]any

var pathParameter = regexp.MustCompile(`\{(\w+)\}`)

// Document describes routes in OpenAPI 3.1.
func Document(routes []Route) map[string]any {
	known, paths := schemas{named: object{}, types: map[string]reflect.Type{}}, map[string]object{}
	for _, route := range routes {
		method, path := route.Split()
		if strings.HasSuffix(path, "/") {
			path += "{path}"
		}
		if paths[path] == nil {
			paths[path] = object{}
		}
		paths[path][strings.ToLower(method)] = known.operation(route, method, path)
	}
	failure := object{
		"description": "A status below 500 says that nothing was done, and 409 that the request was based on a state that has passed. After 503 the outcome may be unknown.",
		"content":     object{jsonMedia: object{"schema": known.of(reflect.TypeFor[Failure]())}},
	}
	bearer := func(description string) object {
		return object{"type": "http", "scheme": "bearer", "description": description}
	}
	return object{
		"openapi": "3.1.0",
		"info":    object{"title": "Weir", "version": "1", "description": "A node on loopback that has no tokens asks for none. Answers may gain fields."},
		"paths":   paths,
		"components": object{
			"schemas": known.named, "responses": object{"Failure": failure},
			"securitySchemes": object{"read": bearer("api.read_token"), "admin": bearer("api.admin_token"), "push": bearer("The pipeline's push.token")},
		},
	}
}

func (s schemas) operation(route Route, method, path string) object {
	handler, answer, parameters, security := route.Handler, object{}, []object{}, []object{}
	for _, name := range pathParameter.FindAllStringSubmatch(path, -1) {
		parameters = append(parameters, object{"name": name[1], "in": "path", "required": true, "schema": object{"type": "string"}})
	}
	for _, scheme := range map[Access][]string{Admin: {"admin"}, Read: {"read", "admin"}, Push: {"push", "admin"}}[route.Access] {
		security = append(security, object{scheme: []string{}})
	}
	if handler.out != nil {
		answer["schema"] = s.of(handler.out)
	}
	responses := object{"200": object{"description": "OK", "content": object{handler.media: answer}}, "default": object{"$ref": "#/components/responses/Failure"}}
	if route.Access == Probe {
		responses["default"] = object{"description": http.StatusText(http.StatusServiceUnavailable)}
	}
	operation := object{"operationId": route.Name, "summary": route.Summary, "security": security, "responses": responses}
	switch {
	case hasBody(method) && handler.in != nil:
		operation["requestBody"] = object{"required": true, "content": object{jsonMedia: object{"schema": s.of(handler.in)}}}
	case hasBody(method):
		operation["requestBody"] = object{"required": true, "content": object{"*/*": object{}}}
	case handler.in != nil:
		for _, field := range jsonFields(handler.in) {
			parameters = append(parameters, object{"name": field.name, "in": "query", "schema": s.ofField(field)})
		}
	}
	if len(parameters) > 0 {
		operation["parameters"] = parameters
	}
	return operation
}
