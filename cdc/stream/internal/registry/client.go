package registry

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/stream/internal/doc"
)

const (
	requestTimeout = 15 * time.Second
	// maxSourceBytes and maxReferences bound a schema with all that it refers to.
	maxSourceBytes = 8 << 20
	maxReferences  = 256
	// A schema grows when it is quoted in an answer.
	maxAnswerBytes = 4 * maxSourceBytes
)

// Source is a schema's text.
type Source struct {
	Text string
	// References are all that it refers to, directly or not, each after those that it refers to itself.
	References []Reference
	kind       sr.SchemaType
	bytes      int
}

// Reference is another schema, under the name that it is referred to by.
type Reference struct{ Name, Text string }

type client struct {
	api *sr.Client
	url string
}

func newClient(config Config) (*client, error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	trust, err := config.tls()
	if err != nil {
		return nil, err
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	// Requests are rare, and without idle connections there is nothing to close.
	transport.TLSClientConfig, transport.DisableKeepAlives = trust, true
	options := []sr.ClientOpt{sr.URLs(config.URL), sr.UserAgent("weir"), sr.BearerToken(config.Token),
		sr.HTTPClient(&http.Client{Timeout: requestTimeout, Transport: bounded{transport}})}
	if config.User != "" {
		options = append(options, sr.BasicAuth(config.User, config.Password))
	}
	api, err := sr.NewClient(options...)
	return &client{api, config.URL}, err
}

type bounded struct{ http.RoundTripper }

func (b bounded) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := b.RoundTripper.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxAnswerBytes)
	}
	return response, err
}

// Check reports whether the registry answers, and takes the credentials.
func Check(ctx context.Context, config Config) error {
	c, err := newClient(config)
	if err != nil {
		return err
	}
	// Reading a schema by its id is the one right that is needed.
	_, err = c.source(ctx, 1)
	if _, answered := errors.AsType[*doc.Bad](err); answered {
		return nil
	}
	return err
}

func (c *client) source(ctx context.Context, id int) (*Source, error) {
	schema, err := c.api.SchemaByID(ctx, id)
	if err = c.explain(ctx, schema, err, fmt.Sprintf("schema %d", id)); err != nil {
		return nil, err
	}
	source := &Source{Text: schema.Schema, kind: schema.Type, bytes: len(schema.Schema)}
	return source, c.addReferences(ctx, source, schema.References, map[sr.SchemaReference]bool{})
}

func (c *client) addReferences(ctx context.Context, to *Source, references []sr.SchemaReference, seen map[sr.SchemaReference]bool) error {
	for _, reference := range references {
		if seen[reference] {
			continue
		}
		if seen[reference] = true; len(seen) > maxReferences || to.bytes > maxSourceBytes {
			break
		}
		// Records outlive a soft delete of what their schema refers to.
		found, err := c.api.SchemaByVersion(sr.WithParams(ctx, sr.ShowDeleted), reference.Subject, reference.Version)
		if err = c.explain(ctx, found.Schema, err, fmt.Sprintf("version %d of %q, which the record's schema refers to", reference.Version, reference.Subject)); err != nil {
			return err
		}
		to.bytes += len(found.Schema.Schema)
		if err := c.addReferences(ctx, to, found.References, seen); err != nil {
			return err
		}
		to.References = append(to.References, Reference{reference.Name, found.Schema.Schema})
	}
	if len(seen) > maxReferences || to.bytes > maxSourceBytes {
		return &doc.Bad{Reason: fmt.Sprintf("the record's schema has more than %d references or %d MiB", maxReferences, maxSourceBytes>>20)}
	}
	return nil
}

// explain sorts an answer. The text of a refusal is left out, since a proxy may repeat the credentials in it.
func (c *client) explain(ctx context.Context, schema sr.Schema, err error, wanted string) error {
	problem := &cdc.Problem{Cause: "what answers at " + c.url + " does not answer as a schema registry does", Remedy: "check registry.url", Err: err}
	refusal, refused := errors.AsType[*sr.ResponseError](err)
	failure, failed := errors.AsType[*url.Error](err)
	switch {
	case err == nil && schema.Schema != "":
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case failed:
		problem.Cause = fmt.Sprintf("the schema registry at %s cannot be reached: %v", c.url, failure.Err)
		problem.Remedy = "check that it runs, and registry.url and registry.ca"
	case !refused:
	case refusal.StatusCode == http.StatusNotFound:
		// A 404 without one of these codes comes from a proxy or a wrong path.
		if known := refusal.SchemaError(); errors.Is(known, sr.ErrSchemaNotFound) || errors.Is(known, sr.ErrSubjectNotFound) || errors.Is(known, sr.ErrVersionNotFound) {
			return &doc.Bad{Reason: "the registry has no " + wanted}
		}
	case refusal.StatusCode == http.StatusUnauthorized || refusal.StatusCode == http.StatusForbidden:
		problem.Cause = fmt.Sprintf("the schema registry at %s refuses to show %s (HTTP %d)", c.url, wanted, refusal.StatusCode)
		problem.Remedy = "check registry.user and registry.password, or registry.token, and that they may read its subjects"
	default:
		problem.Cause = fmt.Sprintf("the schema registry at %s answers with HTTP %d", c.url, refusal.StatusCode)
		problem.Remedy = "see to the registry; reading goes on when it is back"
	}
	return problem
}
