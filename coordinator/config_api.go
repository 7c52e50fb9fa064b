package coordinator

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator/internal/api"
	"github.com/weir/weir/coordinator/internal/certs"
	"github.com/weir/weir/coordinator/internal/strictyaml"
)

// API says who may call a node. Without tokens that is every process of its machine. A change takes a restart.
type API struct {
	ReadToken      string `yaml:"read_token"`
	ReadTokenFile  string `yaml:"read_token_file"`
	AdminToken     string `yaml:"admin_token"`
	AdminTokenFile string `yaml:"admin_token_file"`
	// TLS is by default the node's certificate in cluster.certs, if there is one.
	TLS *KeyPair `yaml:"tls"`
}

// KeyPair names the PEM files of a certificate and its key.
type KeyPair struct {
	Cert string `yaml:"cert"`
	Key  string `yaml:"key"`
}

func (l loader) settleAPI(config *Config, file strictyaml.Value) (err error) {
	settings, written := &config.API, file.Field("api")
	has := func(key string) bool { return written.Field(key).Written != nil }
	for _, key := range []string{"read_token", "admin_token"} {
		if has(key) && has(key+"_file") {
			return written.Field(key+"_file").Refuse(fmt.Sprintf("api has both %s and %s_file", key, key), "keep one")
		}
	}
	tokens := has("read_token") || has("read_token_file")
	if tokens != (has("admin_token") || has("admin_token_file")) {
		return written.Refuse("api has only one of its two tokens", "set both read_token and admin_token")
	}
	paths := []*string{&settings.ReadTokenFile, &settings.AdminTokenFile}
	if pair := settings.TLS; pair != nil {
		if paths = append(paths, &pair.Cert, &pair.Key); written.Field("tls").Field("cert").Written == nil || written.Field("tls").Field("key").Written == nil {
			return written.Field("tls").Refuse("api.tls lacks its cert or its key", "name both files")
		}
	}
	for _, path := range paths {
		if *path == "" {
			continue
		}
		if *path, err = absolutePath(l.folder, *path); err != nil {
			return refuse(written, err)
		}
	}
	if l.withSources {
		if err := checkTokens(api.Tokens{Read: settings.ReadToken, Admin: settings.AdminToken}); err != nil {
			return refuse(written, err)
		}
	}
	if err := api.CheckExposure(config.Listen, tokens, config.keyPair() != nil); err != nil {
		return refuse(file.Field("listen"), err)
	}
	config.Listen, _, err = api.ParseAddress(config.Listen)
	return err
}

// checkTokens passes over one that is not there.
func checkTokens(tokens api.Tokens) error {
	for _, token := range [][2]string{{"api.read_token", tokens.Read}, {"api.admin_token", tokens.Admin}} {
		if err := api.CheckToken(token[0], token[1]); err != nil && token[1] != "" {
			return err
		}
	}
	if tokens.Read == tokens.Admin && tokens.Read != "" {
		return &cdc.Problem{Cause: "the read token is the same as the admin token", Remedy: "make each with `openssl rand -hex 32`", Permanent: true}
	}
	return nil
}

func (a API) tokens() (api.Tokens, error) {
	read, readErr := tokenIn(a.ReadTokenFile, a.ReadToken)
	admin, adminErr := tokenIn(a.AdminTokenFile, a.AdminToken)
	tokens := api.Tokens{Read: read, Admin: admin}
	return tokens, cmp.Or(readErr, adminErr, checkTokens(tokens))
}

// tokenIn reads a file, if one is named.
func tokenIn(path, otherwise string) (string, error) {
	if path == "" {
		return otherwise, nil
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return "", &cdc.Problem{Cause: "cannot " + err.Error(), Remedy: "name a readable file that holds the token", Permanent: true, Err: err}
	}
	token := strings.TrimSpace(strings.TrimPrefix(string(content), "\ufeff"))
	if err := api.CheckToken("the token in "+path, token); err != nil {
		return "", err
	}
	return token, nil
}

// keyPair is nil if the API has no TLS.
func (c *Config) keyPair() *KeyPair {
	if c.API.TLS == nil && c.Cluster.Certs != "" {
		return c.Cluster.keyPair()
	}
	return c.API.TLS
}

func (c ClusterConfig) keyPair() *KeyPair {
	return &KeyPair{filepath.Join(c.Certs, certs.NodeFile), filepath.Join(c.Certs, certs.KeyFile)}
}

func (c *Config) apiURL(address string) string {
	if c.keyPair() != nil {
		return "https://" + address
	}
	return "http://" + address
}

func (p *KeyPair) load() (*tls.Certificate, error) {
	if p == nil {
		return nil, nil
	}
	certificate, err := tls.LoadX509KeyPair(p.Cert, p.Key)
	if err != nil {
		return nil, &cdc.Problem{Cause: fmt.Sprintf("cannot use %s and %s: %v", p.Cert, p.Key, err), Remedy: "name a certificate and its key, in PEM", Permanent: true, Err: err}
	}
	return &certificate, nil
}
