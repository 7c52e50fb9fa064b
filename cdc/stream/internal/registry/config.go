// Package registry decodes records that start with the id of their schema in a Confluent-compatible registry.
//
// Only two answers make a record a dead letter: that the registry has no such schema, and a schema that cannot
// be used. All else that goes wrong in asking is an outage.
package registry

import (
	"crypto/tls"
	"crypto/x509"
	"net/url"
	"os"

	"github.com/weir/weir/cdc"
)

// Config says where the registry is.
type Config struct {
	URL string `yaml:"url" json:"url"`
	// User and Password are for basic authentication. Token is a bearer token instead.
	User     string `yaml:"user,omitempty" json:"user,omitempty"`
	Password string `yaml:"password,omitempty" json:"password,omitempty"`
	Token    string `yaml:"token,omitempty" json:"token,omitempty"`
	// CA is a PEM file of the authorities to trust instead of the system's.
	CA string `yaml:"ca,omitempty" json:"ca,omitempty"`
	// PlainKeys says that no key has a schema, even if it starts as if it had, as a binary number may.
	PlainKeys bool `yaml:"plain_keys,omitempty" json:"plain_keys,omitempty"`
}

// Validate says what is wrong with the settings.
func (c *Config) Validate() error {
	address, err := url.Parse(c.URL)
	switch {
	case err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https":
		return &cdc.Problem{Cause: "registry.url is not an HTTP address", Remedy: "write one such as https://registry:8081"}
	case address.User != nil || address.RawQuery != "":
		return &cdc.Problem{Cause: "registry.url holds a user or a query", Remedy: "put credentials in registry.user and registry.password, or in registry.token"}
	case c.Token != "" && c.User != "":
		return &cdc.Problem{Cause: "the registry has both a user and a token", Remedy: "keep one"}
	case c.Password != "" && c.User == "":
		return &cdc.Problem{Cause: "the registry has a password but no user", Remedy: "set registry.user"}
	}
	return nil
}

func (c *Config) tls() (*tls.Config, error) {
	if c.CA == "" {
		return nil, nil
	}
	pem, err := os.ReadFile(c.CA)
	roots := x509.NewCertPool()
	if err != nil || !roots.AppendCertsFromPEM(pem) {
		return nil, &cdc.Problem{Cause: "no certificate can be read from " + c.CA, Remedy: "set registry.ca to a PEM file", Err: err}
	}
	return &tls.Config{RootCAs: roots}, nil
}
