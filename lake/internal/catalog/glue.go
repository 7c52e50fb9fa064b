package catalog

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/glue"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"
	"github.com/aws/smithy-go"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake/internal/bucket"
)

const throttledAttempts = 10

// glueRegistry is AWS Glue, which keeps names in lower case.
type glueRegistry struct {
	api *glue.Client
	// id is nil for the account's own catalog.
	id *string
}

func awsConfig(ctx context.Context, config Config, properties bucket.Properties) (aws.Config, error) {
	loaded, err := bucket.AWSConfig(ctx, properties)
	if err != nil {
		return loaded, &cdc.Problem{Cause: fmt.Sprintf("the AWS settings cannot be read (%v)", err), Remedy: "correct them", Permanent: true}
	}
	if loaded.Region = cmp.Or(config.Region, loaded.Region); loaded.Region == "" {
		return loaded, &cdc.Problem{Cause: "the catalog's AWS region is not known", Remedy: "set `region` under lake.catalog, or AWS_REGION", Permanent: true}
	}
	return loaded, nil
}

func openGlue(ctx context.Context, config Config, properties bucket.Properties) (registry, error) {
	loaded, err := awsConfig(ctx, config, properties)
	if err != nil {
		return nil, err
	}
	g := &glueRegistry{}
	if id := strings.TrimPrefix(config.URL, "glue://"); id != "" {
		g.id = &id
	}
	g.api = glue.NewFromConfig(loaded, func(o *glue.Options) {
		if config.Endpoint != "" {
			o.BaseEndpoint = &config.Endpoint
		}
		// Only what was throttled is sent again. A commit that got through the first
		// time would conflict with itself, and so seem not to have happened.
		o.RetryMaxAttempts = 0
		o.Retryer = retry.NewStandard(func(o *retry.StandardOptions) {
			o.MaxAttempts, o.RateLimiter = throttledAttempts, ratelimit.None
			o.Retryables = []retry.IsErrorRetryable{retry.RetryableErrorCode{Codes: retry.DefaultThrottleErrorCodes}}
			o.Backoff = retry.BackoffDelayerFunc(func(attempt int, _ error) (time.Duration, error) {
				return rand.N(min(50*time.Millisecond<<attempt, 10*time.Second)), nil //nolint:gosec // Not a secret.
			})
		})
	})
	return g, nil
}

func (*glueRegistry) atomic() bool { return false }
func (*glueRegistry) close() error { return nil }

func lower(name string) *string { return aws.String(strings.ToLower(name)) }

func (g *glueRegistry) names(ctx context.Context) (names []cdc.TableName, _ error) {
	for databases := glue.NewGetDatabasesPaginator(g.api, &glue.GetDatabasesInput{CatalogId: g.id}); databases.HasMorePages(); {
		page, err := databases.NextPage(ctx)
		if err != nil {
			return nil, explainGlue(err)
		}
		for _, database := range page.DatabaseList {
			for tables := glue.NewGetTablesPaginator(g.api, &glue.GetTablesInput{CatalogId: g.id, DatabaseName: database.Name}); tables.HasMorePages(); {
				page, err := tables.NextPage(ctx)
				if code := glueCode(err); code == "AccessDeniedException" || code == "EntityNotFoundException" {
					break // An account's catalog also holds other teams' databases.
				} else if err != nil {
					return nil, explainGlue(err)
				}
				for _, entry := range page.TableList {
					if isIceberg(&entry) {
						names = append(names, spelling(&entry, cdc.TableName{Namespace: aws.ToString(database.Name), Name: aws.ToString(entry.Name)}))
					}
				}
			}
		}
	}
	return names, nil
}

// spelling returns the name that Weir created a table under. That of another's table is found.
func spelling(entry *types.Table, found cdc.TableName) cdc.TableName {
	var parts [2]string
	if json.Unmarshal([]byte(entry.Parameters[parameterName]), &parts) != nil {
		return found
	}
	// A renamed table brings its parameters along.
	if *lower(parts[0]) != *lower(found.Namespace) || *lower(parts[1]) != *lower(found.Name) {
		return found
	}
	return cdc.TableName{Namespace: parts[0], Name: parts[1]}
}

func (g *glueRegistry) get(ctx context.Context, name cdc.TableName) (*types.Table, error) {
	reply, err := g.api.GetTable(ctx, &glue.GetTableInput{CatalogId: g.id, DatabaseName: lower(name.Namespace), Name: lower(name.Name)})
	switch {
	case glueCode(err) == "EntityNotFoundException", err == nil && reply.Table == nil:
		return nil, fmt.Errorf("%w: %s", ErrNoTable, name)
	case err != nil:
		return nil, explainGlue(err)
	case !isIceberg(reply.Table):
		return nil, &cdc.Problem{Cause: fmt.Sprintf("Glue has a table %s that is not an Iceberg table", name), Remedy: "rename or drop it, or leave it out of `tables`", Err: ErrUnfit}
	case spelling(reply.Table, name) != name:
		return nil, collision(Glue, name, spelling(reply.Table, name))
	}
	return reply.Table, nil
}

func (g *glueRegistry) locate(ctx context.Context, name cdc.TableName) (string, error) {
	entry, err := g.get(ctx, name)
	if err != nil {
		return "", err
	}
	return entry.Parameters[parameterMetadata], nil
}

func (g *glueRegistry) swap(ctx context.Context, moves []move) error {
	m := moves[0]
	conflict := fmt.Errorf("%w: %s", ErrConflict, m.next.Name)
	var err error
	if m.previous == "" {
		err = g.create(ctx, m.next)
	} else {
		var entry *types.Table
		switch entry, err = g.get(ctx, m.next.Name); {
		case errors.Is(err, ErrNoTable), err == nil && entry.Parameters[parameterMetadata] != m.previous:
			return conflict
		case err != nil:
			return err
		case aws.ToString(entry.VersionId) == "":
			return &cdc.Problem{Cause: "Glue gives no version of " + m.next.Name.String() + ", so a commit cannot be conditional", Remedy: "use another catalog", Permanent: true}
		}
		_, err = g.api.UpdateTable(ctx, &glue.UpdateTableInput{
			CatalogId: g.id, DatabaseName: lower(m.next.Name.Namespace), TableInput: tableInput(m, entry), VersionId: entry.VersionId, SkipArchive: aws.Bool(true),
		})
	}
	switch glueCode(err) {
	case "ConcurrentModificationException", "AlreadyExistsException", "EntityNotFoundException":
		return conflict
	}
	return explainGlue(err)
}

func (g *glueRegistry) create(ctx context.Context, t *Table) error {
	input := &glue.CreateTableInput{CatalogId: g.id, DatabaseName: lower(t.Name.Namespace), TableInput: tableInput(move{next: t}, &types.Table{})}
	if _, err := g.api.CreateTable(ctx, input); glueCode(err) != "EntityNotFoundException" {
		return err
	}
	_, err := g.api.CreateDatabase(ctx, &glue.CreateDatabaseInput{CatalogId: g.id, DatabaseInput: &types.DatabaseInput{Name: input.DatabaseName}})
	if err == nil || glueCode(err) == "AlreadyExistsException" {
		_, err = g.api.CreateTable(ctx, input)
	}
	return err
}

func (g *glueRegistry) forget(ctx context.Context, name cdc.TableName) error {
	_, err := g.api.DeleteTable(ctx, &glue.DeleteTableInput{CatalogId: g.id, DatabaseName: lower(name.Namespace), Name: lower(name.Name)})
	if glueCode(err) == "EntityNotFoundException" {
		return nil
	}
	return explainGlue(err)
}

func glueCode(err error) string {
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		return refusal.ErrorCode()
	}
	return ""
}

func explainGlue(err error) error {
	if err == nil {
		return nil
	}
	code, remedy := glueCode(err), "check the network, the region and the AWS credentials"
	if _, throttled := retry.DefaultThrottleErrorCodes[code]; throttled {
		remedy = "raise commit_interval, or the account's quota"
	} else if code == "AccessDeniedException" {
		remedy = "allow glue:GetDatabases, CreateDatabase, GetTable, GetTables, CreateTable, UpdateTable and DeleteTable"
	}
	// A refusal of a signature quotes the request, with its session token, after the first line.
	said, _, _ := strings.Cut(err.Error(), "\n")
	return &cdc.Problem{Cause: fmt.Sprintf("the Glue catalog failed (%s)", said), Remedy: remedy}
}
