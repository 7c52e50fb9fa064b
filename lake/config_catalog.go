package lake

import (
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/weir/weir/lake/internal/catalog"
)

var glueURL = regexp.MustCompile(`^glue://(\d{12})?$`)

// CatalogConfig says where the tables are registered. In YAML its URL may stand for all of it.
type CatalogConfig struct {
	// URL is the path of a SQLite file, or starts with postgres://, mysql://, http://,
	// https:// or glue://. The default is catalog.db in a local warehouse.
	URL string `yaml:"url,shorthand"`
	// Name is a SQL catalog's, by default "weir". For REST it is the prefix, by default the server's.
	Name string `yaml:"name"`

	// Warehouse is what a REST catalog is asked for, if it has several.
	Warehouse string `yaml:"warehouse"`
	// Token is a REST catalog's bearer token.
	Token string `yaml:"token"`
	// ClientID and ClientSecret get a token by OAuth2, and the next when it expires.
	ClientID     string `yaml:"client_id"`
	ClientSecret string `yaml:"client_secret"`
	// TokenURL defaults to the catalog's /v1/oauth/tokens, and Scope to "catalog".
	TokenURL string `yaml:"token_url"`
	Scope    string `yaml:"scope"`
	// SigningName has REST requests signed by SigV4, for a service such as "glue" or "execute-api".
	SigningName string `yaml:"signing_name"`
	// StorageCredentials is "vended", the default, or "own" never to ask a REST catalog for any.
	StorageCredentials string `yaml:"storage_credentials"`

	// Region is that of Glue or of SigV4. The default is that of S3.
	Region string `yaml:"region"`
	// Endpoint replaces Glue's.
	Endpoint string `yaml:"endpoint"`
}

// Embedded reports whether the catalog is a SQLite file.
func (c CatalogConfig) Embedded() bool { return catalog.Config(c).Kind() == catalog.SQLite }

func (c CatalogConfig) validate() error {
	kind := catalog.Config(c).Kind()
	if err := c.validateURL(kind); err != nil {
		return err
	}
	rest, signed := kind == catalog.REST, kind == catalog.Glue || c.SigningName != ""
	for _, key := range []struct {
		name, value string
		applies     bool
	}{
		{"name", c.Name, kind != catalog.Glue}, {"warehouse", c.Warehouse, rest}, {"token", c.Token, rest},
		{"client_id", c.ClientID, rest}, {"client_secret", c.ClientSecret, rest}, {"signing_name", c.SigningName, rest},
		{"token_url", c.TokenURL, c.ClientID != ""}, {"scope", c.Scope, c.ClientID != ""},
		{"storage_credentials", c.StorageCredentials, rest}, {"region", c.Region, signed}, {"endpoint", c.Endpoint, kind == catalog.Glue},
	} {
		if key.value != "" && !key.applies {
			return badSetting(SettingError("catalog."+key.name), fmt.Sprintf("%s has no effect on this %s catalog", key.name, kind), "delete it")
		}
	}
	switch {
	case (c.ClientID == "") != (c.ClientSecret == ""):
		return badSetting("catalog", "the OAuth2 credentials are not complete", "give both client_id and client_secret")
	case countSet(c.Token, c.ClientID, c.SigningName) > 1:
		return badSetting("catalog", "the catalog has several ways to log in", "keep one of token, client_id and signing_name")
	case strings.ContainsFunc(c.Token, func(r rune) bool { return r <= ' ' }):
		return badSetting("catalog.token", "the token holds a space or a line break", "give the token alone, without the word Bearer")
	case !oneOf(c.StorageCredentials, "vended", "own"):
		return badSetting("catalog.storage_credentials", "this is no source of credentials", "write vended or own")
	case !isEndpoint(c.TokenURL):
		return notAnEndpoint("catalog.token_url")
	case !isEndpoint(c.Endpoint):
		return notAnEndpoint("catalog.endpoint")
	}
	return nil
}

// validateURL never quotes the URL, which may hold a password.
func (c CatalogConfig) validateURL(kind catalog.Kind) error {
	refuse := func(cause, remedy string) error { return badSetting("catalog.url", cause, remedy) }
	server, err := url.Parse(c.URL)
	switch {
	case kind == "", kind == catalog.SQLite && (mistypedURL.MatchString(c.URL) || slices.Contains([]string{"glue", "rest", "sql"}, c.URL)):
		return refuse("Weir knows no such kind of catalog", "write the path of a SQLite file, or a URL that starts with postgres://, mysql://, https:// or glue://")
	case kind == catalog.Glue && !glueURL.MatchString(c.URL):
		return refuse("this does not name a Glue catalog", "write glue:// for the account's own, or glue:// and the 12 digits of another account")
	case kind == catalog.REST && !isEndpoint(c.URL):
		return notAnEndpoint("catalog.url")
	case kind == catalog.REST && strings.HasSuffix(strings.TrimRight(c.URL, "/"), "/v1"):
		return refuse("the catalog's URL ends in /v1, which Weir adds", "leave that out")
	case (kind == catalog.PostgreSQL || kind == catalog.MySQL) && (err != nil || strings.Trim(server.Path, "/") == ""):
		return refuse("the catalog's URL is not valid, or names no database", "write it as "+strings.ToLower(string(kind))+"://user:${PASSWORD}@host:port/database")
	}
	return nil
}
