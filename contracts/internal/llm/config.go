package llm

import (
	"cmp"
	"net/url"
	"strings"
	"time"

	"github.com/weir/weir/cdc"
)

const (
	defaultTimeout           = time.Minute
	defaultRequestsPerMinute = 10
	defaultAnswerTokens      = 1024
	mostAnswerTokens         = 32768
	mostConcurrency          = 64
)

// Config says which model is asked, and how much. There is no default endpoint.
type Config struct {
	// URL is what precedes /chat/completions, such as http://localhost:8080/v1.
	URL   string `yaml:"url" json:"url"`
	Model string `yaml:"model" json:"model"`
	// Key is a bearer token, if the server wants one. A file refers to it as ${NAME}, which its loader expands.
	Key string `yaml:"key,omitempty" json:"-"`
	// SendValues lets some records go to the model as samples. By default it gets only names and types.
	SendValues bool `yaml:"send_values,omitempty" json:"send_values,omitempty"`
	// Timeout bounds a request, and also the wait for its turn. The default is 1m.
	Timeout time.Duration `yaml:"timeout,omitempty" json:"timeout,omitempty"`
	// RequestsPerMinute is 10 by default.
	RequestsPerMinute int `yaml:"requests_per_minute,omitempty" json:"requests_per_minute,omitempty"`
	// Concurrency is the most requests in flight. The default is 1, as a local server likes it.
	Concurrency int `yaml:"concurrency,omitempty" json:"concurrency,omitempty"`
	// MaxAnswerTokens is 1,024 by default. A model that reasons first needs more.
	MaxAnswerTokens int `yaml:"max_answer_tokens,omitempty" json:"max_answer_tokens,omitempty"`
}

// Validate says what is wrong with the settings.
func (c *Config) Validate() error {
	address, err := url.Parse(c.URL)
	switch {
	case err != nil || address.Hostname() == "" || address.Scheme != "http" && address.Scheme != "https":
		return permanent("llm.url is not an HTTP address", "write one such as http://localhost:8080/v1")
	case address.User != nil || strings.ContainsAny(c.URL, "?#"):
		return permanent("llm.url holds a user, a query or a fragment", "put the credential in llm.key")
	case strings.TrimSpace(c.Model) == "":
		return permanent("llm.model is not set", "write the name by which the server knows the model")
	case strings.HasPrefix(c.Key, "${"):
		return permanent("llm.key is a reference that has not been expanded", "pass the variable's value")
	case strings.ContainsFunc(c.Key, func(r rune) bool { return r <= ' ' || r > '~' }):
		return permanent("llm.key holds a space, a line break or a character outside ASCII", "check the variable that it refers to")
	case c.Timeout < 0 || c.RequestsPerMinute < 0:
		return permanent("llm.timeout or llm.requests_per_minute is negative", "write a positive one, or leave it out")
	case c.Concurrency < 0 || c.Concurrency > mostConcurrency:
		return permanent("llm.concurrency is out of range", "write 1 to 64")
	case c.MaxAnswerTokens < 0 || c.MaxAnswerTokens > mostAnswerTokens:
		return permanent("llm.max_answer_tokens is out of range", "write 1 to 32768")
	}
	return nil
}

func withDefaults(c Config) Config {
	c.URL = strings.TrimSuffix(strings.TrimRight(c.URL, "/"), chatPath)
	c.Timeout = cmp.Or(c.Timeout, defaultTimeout)
	c.RequestsPerMinute = cmp.Or(c.RequestsPerMinute, defaultRequestsPerMinute)
	c.Concurrency = cmp.Or(c.Concurrency, 1)
	c.MaxAnswerTokens = cmp.Or(c.MaxAnswerTokens, defaultAnswerTokens)
	return c
}

func permanent(cause, remedy string) *cdc.Problem {
	return &cdc.Problem{Cause: cause, Remedy: remedy, Permanent: true}
}
