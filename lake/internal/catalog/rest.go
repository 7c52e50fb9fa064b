package catalog

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/apache/iceberg-go/table"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake/internal/bucket"
	"github.com/weir/weir/lake/internal/store"
)

const maxPages = 10_000

// rest is the backend of catalogs that speak Iceberg's REST protocol.
type rest struct {
	versions
	client *restClient
	files  *store.Store
	// root is the URL up to and with the catalog's prefix.
	root         string
	settings     bucket.Properties
	transactions bool
}

type identifier struct {
	Namespace []string `json:"namespace"`
	Name      string   `json:"name"`
}

// tableReply is what the catalog says of a table that is loaded, created or committed to.
type tableReply struct {
	Location    string            `json:"metadata-location"`
	Metadata    json.RawMessage   `json:"metadata"`
	Config      bucket.Properties `json:"config"`
	Credentials []struct {
		Prefix string            `json:"prefix"`
		Config bucket.Properties `json:"config"`
	} `json:"storage-credentials"`
}

func openREST(ctx context.Context, files *store.Store, config Config, properties bucket.Properties) (backend, error) {
	r := &rest{client: newRESTClient(config), files: files, root: strings.TrimRight(config.URL, "/") + "/v1", settings: bucket.Properties{}}
	if config.SigningName != "" {
		loaded, err := awsConfig(ctx, config, properties)
		if err != nil {
			return nil, err
		}
		r.client.aws = &loaded
	}
	var reply struct {
		Defaults, Overrides bucket.Properties
		Endpoints           []string
	}
	address := r.root + "/config"
	if config.Warehouse != "" {
		address += "?warehouse=" + url.QueryEscape(config.Warehouse)
	}
	if err := r.send(ctx, "open", "", request{method: http.MethodGet, url: address, reply: &reply}); err != nil {
		return nil, err
	}
	maps.Copy(r.settings, reply.Defaults)
	maps.Copy(r.settings, reply.Overrides)
	if prefix := cmp.Or(reply.Overrides["prefix"], config.Name, reply.Defaults["prefix"]); prefix != "" {
		r.root += "/" + strings.Trim(prefix, "/")
	}
	// The protocol lets a catalog that lists no endpoints be assumed to have transactions, but not all do.
	r.transactions = slices.Contains(reply.Endpoints, "POST /v1/{prefix}/transactions/commit")
	return r, nil
}

func (r *rest) send(ctx context.Context, operation, target string, message request) error {
	return call(ctx, r.files, operation, target, func(ctx context.Context) error { return r.client.send(ctx, message) })
}

func (r *rest) atomic() bool { return r.transactions }

func (r *rest) close() error {
	r.client.http.CloseIdleConnections()
	return nil
}

// segment also escapes +, which Iceberg Java reads as a space.
func segment(name string) string { return strings.ReplaceAll(url.QueryEscape(name), "+", "%20") }

func (r *rest) tablesURL(namespace string) string {
	return r.root + "/namespaces/" + segment(namespace) + "/tables"
}

func (r *rest) tableURL(name cdc.TableName) string {
	return r.tablesURL(name.Namespace) + "/" + segment(name.Name)
}

type listing struct {
	Namespaces  [][]string   `json:"namespaces"`
	Identifiers []identifier `json:"identifiers"`
	Next        string       `json:"next-page-token"`
}

func (r *rest) listAll(ctx context.Context, address string) (all listing, _ error) {
	query := ""
	for range maxPages {
		var page listing
		if err := r.send(ctx, "list", "", request{method: http.MethodGet, url: address + query, reply: &page}); err != nil {
			return listing{}, err
		}
		all.Namespaces, all.Identifiers = append(all.Namespaces, page.Namespaces...), append(all.Identifiers, page.Identifiers...)
		if page.Next == "" {
			return all, nil
		}
		query = "?pageToken=" + url.QueryEscape(page.Next)
	}
	return listing{}, r.client.problem("lists pages without end", "see the catalog's own log", nil)
}

// list leaves out nested namespaces, where Weir has no tables.
func (r *rest) list(ctx context.Context) (names []cdc.TableName, _ error) {
	top, err := r.listAll(ctx, r.root+"/namespaces")
	if err != nil {
		return nil, err
	}
	for _, namespace := range top.Namespaces {
		if len(namespace) != 1 {
			continue
		}
		tables, err := r.listAll(ctx, r.tablesURL(namespace[0]))
		// The catalog may also hold other teams' namespaces.
		if status := statusOf(err); err != nil && status != http.StatusForbidden && status != http.StatusNotFound {
			return nil, err
		}
		for _, id := range tables.Identifiers {
			names = append(names, cdc.TableName{Namespace: namespace[0], Name: id.Name})
		}
	}
	return names, nil
}

func (r *rest) fetch(ctx context.Context, name cdc.TableName, vend bool) (reply tableReply, err error) {
	err = r.send(ctx, "load", name.String(), request{method: http.MethodGet, url: r.tableURL(name), reply: &reply, vend: vend})
	if statusOf(err) == http.StatusNotFound {
		err = fmt.Errorf("%w: %s", ErrNoTable, name)
	} else if err == nil && reply.Location == "" {
		err = r.client.problem("gave no metadata location of "+name.String(), "see the catalog's own log", nil)
	}
	return reply, err
}

func (r *rest) load(ctx context.Context, name cdc.TableName) (*Table, error) {
	reply, err := r.fetch(ctx, name, false)
	if err != nil {
		return nil, err
	}
	if known := r.recall(name, reply.Location); known != nil {
		return known, nil
	}
	loaded, err := r.parse(name, reply)
	if err != nil {
		return nil, err
	}
	r.delegate(loaded, nil)
	return r.remember(loaded), nil
}

func (r *rest) parse(name cdc.TableName, reply tableReply) (*Table, error) {
	metadata, err := table.ParseMetadataBytes(reply.Metadata)
	if err != nil {
		return nil, r.client.problem(fmt.Sprintf("gave metadata of %s that is not valid (%v)", name, err), "repair or drop that table", ErrUnfit)
	}
	return &Table{name, metadata, reply.Location}, nil
}

func (r *rest) drop(ctx context.Context, name cdc.TableName) error {
	err := r.send(ctx, "drop", name.String(), request{method: http.MethodDelete, url: r.tableURL(name)})
	if statusOf(err) == http.StatusNotFound {
		return nil
	}
	return err
}
