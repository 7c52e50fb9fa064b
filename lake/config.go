package lake

import (
	"cmp"
	"fmt"
	"io/fs"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake/internal/bucket"
)

var (
	bucketName     = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]*$`)
	azureContainer = regexp.MustCompile(`^[a-z0-9-]+@[a-z0-9]+\.[a-z0-9.-]+$`)
	// mistypedURL would pass for a path, and name a file after its password.
	mistypedURL = regexp.MustCompile(`^[^/]*(:|\b(host|password)=)`)
)

// Config is the `lake` section of the configuration.
type Config struct {
	// Warehouse holds the staged files, and the tables unless a REST catalog puts them
	// elsewhere. It is a folder, or a URL that starts with s3://, gs:// or abfss://.
	Warehouse string `yaml:"warehouse" json:"warehouse"`
	// These sections may hold secrets.
	Catalog CatalogConfig `yaml:"catalog" json:"-"`
	S3      S3Config      `yaml:"s3" json:"-"`
	GCS     GCSConfig     `yaml:"gcs" json:"-"`
	Azure   AzureConfig   `yaml:"azure" json:"-"`
	// Intercept, if set, wraps every storage and catalog operation, to trace,
	// throttle or fail it. It calls do at most once, and may be called concurrently.
	Intercept func(operation, target string, do func() error) error `yaml:"-" json:"-"`
}

// SettingError is the error within a problem of [Config.Validate]: the key at fault, such as "s3.region".
type SettingError string

func (s SettingError) Error() string { return "lake." + string(s) }

func badSetting(key SettingError, cause, remedy string) error {
	return &cdc.Problem{Cause: cause, Remedy: remedy, Permanent: true, Err: key}
}

// Local reports whether the warehouse is a folder, and not in an object store.
func (c Config) Local() bool { return !strings.Contains(c.Warehouse, "://") }

// Validate reports what is wrong with the section, without touching the disk or the network.
func (c Config) Validate() error {
	return cmp.Or(c.validateWarehouse(), c.validateStores(), c.Catalog.validate())
}

func (c Config) validateWarehouse() error {
	refuse := func(cause, remedy string) error { return badSetting("warehouse", cause, remedy) }
	if c.Warehouse == "" {
		return refuse("the lake has no warehouse", "add `warehouse: ./lake` under `lake`")
	}
	// Iceberg stores paths as URIs, and engines disagree on these characters.
	if i := strings.IndexFunc(c.Warehouse, func(r rune) bool { return r < ' ' || strings.ContainsRune("%?#", r) }); i >= 0 {
		return refuse(fmt.Sprintf("the warehouse's path holds %q, which other engines misread", c.Warehouse[i]), "choose a folder without it")
	}
	if c.Local() && mistypedURL.MatchString(c.Warehouse) {
		return refuse("the warehouse is neither a folder nor a URL", "write a folder, such as ./lake, or a URL that starts with s3://, gs:// or abfss://")
	}
	if c.Local() {
		return nil
	}
	root, prefix := bucket.Split(c.Warehouse)
	scheme, name, _ := strings.Cut(root, "://")
	switch provider := bucket.Provider(root); {
	case provider == "":
		return refuse(fmt.Sprintf("a warehouse at %s:// is not supported", scheme), "name a local folder, such as ./lake, or a URL that starts with s3://, gs:// or abfss://")
	case provider == "azure" && !azureContainer.MatchString(name):
		return refuse("this does not name a container in Azure", "write abfss://CONTAINER@ACCOUNT.dfs.core.windows.net/PREFIX")
	case provider != "azure" && !bucketName.MatchString(name):
		return refuse("this does not name a bucket", "write "+scheme+"://BUCKET/PREFIX, and the endpoint and credentials under lake."+provider)
	case prefix != "" && (prefix == "." || !fs.ValidPath(strings.TrimSuffix(prefix, "/"))):
		return refuse("the warehouse's prefix has a part that is empty, . or ..", "write it without")
	case c.Catalog.URL == "":
		return refuse("a warehouse in an object store cannot hold the embedded catalog", "name one in lake.catalog: a postgres://, mysql://, https:// or glue:// URL, or the path of a SQLite file")
	}
	return nil
}

func oneOf(value string, allowed ...string) bool {
	return value == "" || slices.Contains(allowed, value)
}

func countSet(values ...string) int {
	return len(slices.DeleteFunc(values, func(value string) bool { return value == "" }))
}

// isEndpoint accepts only URLs that can be shown, since they have no place for a secret.
func isEndpoint(address string) bool {
	parsed, err := url.Parse(address)
	return address == "" || err == nil && (parsed.Scheme == "http" || parsed.Scheme == "https") && parsed.Host != "" && !strings.ContainsAny(address, "@?#")
}

func notAnEndpoint(key SettingError) error {
	return badSetting(key, "this is not the URL of a service", "write https://host:port/path, without a user, a password or a query")
}
