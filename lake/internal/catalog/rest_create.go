package catalog

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"strconv"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/weir/weir/lake/internal/bucket"
)

type createRequest struct {
	Name       string             `json:"name"`
	Schema     *iceberg.Schema    `json:"schema"`
	Stage      bool               `json:"stage-create"`
	Properties iceberg.Properties `json:"properties"`
}

// place stages the table, or creates it where the catalog cannot stage. It has no
// columns yet, since a catalog numbers those of a new table afresh.
func (r *rest) place(ctx context.Context, draft *Table) (*Table, error) {
	reply, err := r.create(ctx, draft, true)
	switch statusOf(err) {
	case http.StatusBadRequest, http.StatusNotAcceptable, http.StatusUnprocessableEntity, http.StatusNotImplemented:
		reply, err = r.create(ctx, draft, false)
	}
	if status := statusOf(err); status == http.StatusBadRequest {
		return nil, unfit(err)
	} else if err != nil && status != http.StatusConflict {
		return nil, err
	}
	// Somebody may have been quicker, and some catalogs create what they are asked to stage.
	if loaded, loadErr := r.load(ctx, draft.Name); !errors.Is(loadErr, ErrNoTable) {
		return loaded, loadErr
	} else if err != nil {
		return nil, unfit(err) // The name is a view's.
	}
	staged, err := r.parse(draft.Name, reply)
	if err != nil {
		return nil, err
	}
	staged.Location = ""
	r.delegate(staged, &reply)
	return staged, nil
}

func (r *rest) create(ctx context.Context, draft *Table, stage bool) (reply tableReply, err error) {
	name, properties := draft.Name, iceberg.Properties{table.PropertyFormatVersion: strconv.Itoa(draft.Metadata.Version())}
	maps.Copy(properties, draft.Metadata.Properties())
	create := request{
		method: http.MethodPost, url: r.tablesURL(name.Namespace), reply: &reply, vend: r.vends(),
		body: createRequest{name.Name, draft.Metadata.CurrentSchema(), stage, properties},
	}
	// Some catalogs stage a table in a namespace that does not exist, and fail only its commit.
	err = r.send(ctx, "load", name.Namespace, request{method: http.MethodGet, url: r.root + "/namespaces/" + segment(name.Namespace)})
	if statusOf(err) == http.StatusNotFound {
		namespace := map[string]any{"namespace": []string{name.Namespace}, "properties": map[string]string{}}
		err = r.send(ctx, "create", name.Namespace, request{method: http.MethodPost, url: r.root + "/namespaces", body: namespace})
	}
	if status := statusOf(err); err == nil || status == http.StatusConflict {
		err = r.send(ctx, "create", name.String(), create)
	}
	return reply, err
}

// creation returns the updates that make a staged table out of nothing.
func creation(staged table.Metadata) []table.Update {
	const lastAdded = -1
	spec, order := staged.PartitionSpec(), staged.SortOrder()
	return []table.Update{
		table.NewAssignUUIDUpdate(staged.TableUUID()), table.NewUpgradeFormatVersionUpdate(staged.Version()),
		table.NewAddSchemaUpdate(staged.CurrentSchema()), table.NewSetCurrentSchemaUpdate(lastAdded),
		table.NewAddPartitionSpecUpdate(&spec, true), table.NewSetDefaultSpecUpdate(lastAdded),
		table.NewAddSortOrderUpdate(&order), table.NewSetDefaultSortOrderUpdate(lastAdded),
		table.NewSetLocationUpdate(staged.Location()), table.NewSetPropertiesUpdate(staged.Properties()),
	}
}

func (r *rest) vends() bool { return r.client.config.StorageCredentials != "own" }

// delegate has the table's files reached with the catalog's credentials. Those of
// a table that is only staged came with the reply to that.
func (r *rest) delegate(t *Table, staged *tableReply) {
	if !r.vends() {
		return
	}
	name, folder := t.Name, t.Metadata.Location()
	r.files.Delegate(name.String(), folder, staged != nil, func() (bucket.Properties, error) {
		reply, err := r.fetch(context.Background(), name, true)
		if errors.Is(err, ErrNoTable) {
			if err = nil; staged != nil {
				reply = *staged
			}
		}
		properties := maps.Clone(r.settings)
		maps.Copy(properties, reply.Config)
		var nearest bucket.Properties
		longest := -1
		for _, credential := range reply.Credentials {
			if len(credential.Prefix) > longest && strings.HasPrefix(folder+"/", credential.Prefix) {
				nearest, longest = credential.Config, len(credential.Prefix)
			}
		}
		maps.Copy(properties, nearest)
		return properties, err
	})
}
