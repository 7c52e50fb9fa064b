package api

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"reflect"
	"strings"
	"time"
)

// Access says who may call a route of a node that has tokens.
type Access int

// The zero value is the strictest.
const (
	// Admin takes the admin token.
	Admin Access = iota
	// Read takes either token.
	Read
	// Push takes the token of the pipeline in the path, or the admin token if that has none.
	Push
	// Probe takes nothing, and tells nothing but its status.
	Probe
)

// Route is a row of the one table that the server, its access rules and the OpenAPI document are made from.
type Route struct {
	// Name is the operation's id.
	Name string
	// Pattern is a method and a path, as in [http.ServeMux]. A path that ends in a slash has no method.
	Pattern string
	Access  Access
	Summary string
	Handler Handler
}

// Handler serves a route, and knows what it takes and gives.
type Handler struct {
	serve http.Handler
	// in and out are nil where the handler is foreign.
	in, out reflect.Type
	media   string
}

// Split returns the route's method and path.
func (r Route) Split() (method, path string) {
	if method, path, found := strings.Cut(r.Pattern, " "); found {
		return method, path
	}
	return http.MethodGet, r.Pattern
}

// None is the input of a route that takes none.
type None struct{}

// Plain is a handler that reads its own request, and answers in a media type.
func Plain(media string, handler http.Handler) Handler { return Handler{serve: handler, media: media} }

// JSON is a handler whose input is the body of a POST or PUT, and otherwise the query.
func JSON[In, Out any](serve func(*http.Request, In) (Out, error)) Handler {
	handler := func(w http.ResponseWriter, r *http.Request) {
		var in In
		if err := readInput(w, r, &in); err != nil {
			WriteError(w, err)
			return
		}
		patience := readPatience
		if r.Method != http.MethodGet && r.Method != http.MethodHead {
			patience = changePatience
		}
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(patience + answerPatience)) // A writer that has none needs none.
		ctx, cancel := context.WithTimeout(r.Context(), patience)
		defer cancel()
		out, err := serve(r.WithContext(ctx), in)
		if err != nil {
			WriteError(w, err)
			return
		}
		writeJSON(w, http.StatusOK, out)
	}
	return Handler{http.HandlerFunc(handler), reflect.TypeFor[In](), reflect.TypeFor[Out](), jsonMedia}
}

const jsonMedia = "application/json"

func hasBody(method string) bool { return method == http.MethodPost || method == http.MethodPut }

func readInput(w http.ResponseWriter, r *http.Request, in any) error {
	content, err := inputAsJSON(w, r)
	if err != nil {
		return err
	}
	decoder := json.NewDecoder(bytes.NewReader(content))
	decoder.DisallowUnknownFields()
	switch err = decoder.Decode(in); {
	case errors.Is(err, io.EOF):
	case err != nil:
		return badInput(err)
	case len(bytes.TrimSpace(content[decoder.InputOffset():])) > 0:
		return Refuse(http.StatusBadRequest, "something follows the request's JSON object", "send one object")
	}
	if checked, ok := in.(interface{ Validate() error }); ok {
		return WithStatus(http.StatusBadRequest, checked.Validate())
	}
	return nil
}

func inputAsJSON(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	if !hasBody(r.Method) {
		parameters := map[string]string{}
		for name, values := range r.URL.Query() {
			parameters[name] = values[0]
		}
		return json.Marshal(parameters)
	}
	// A page of another site cannot send this type without asking first, and is never told that it may.
	if media, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); media != jsonMedia {
		return nil, Refuse(http.StatusUnsupportedMediaType, "the request is not declared as JSON", "send `Content-Type: application/json`, even with no body")
	}
	content, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
	if errors.As(err, new(*http.MaxBytesError)) {
		return nil, Refuse(http.StatusRequestEntityTooLarge, fmt.Sprintf("the body is larger than %d MiB", maxBodyBytes>>20), "send one pipeline at a time")
	} else if err != nil {
		return nil, Refuse(http.StatusBadRequest, "the body did not arrive in full", "send it again")
	}
	return content, nil
}

// badInput quotes no value, since that may be a secret.
func badInput(err error) error {
	const remedy = "see /v1/openapi.json"
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
		return Refuse(http.StatusBadRequest, wrong.Field+" has the wrong type, or is out of range", remedy)
	}
	if name, unknown := strings.CutPrefix(err.Error(), "json: unknown field "); unknown { // The decoder has no type for this.
		return Refuse(http.StatusBadRequest, fmt.Sprintf("this route takes no %.80s", name), remedy)
	}
	return Refuse(http.StatusBadRequest, "the body is not a JSON object", remedy)
}

func writeJSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", jsonMedia)
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // It fails only if the caller has left.
}
