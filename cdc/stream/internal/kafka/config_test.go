package kafka

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestValidateNamesTheMistake(t *testing.T) {
	valid := func() Config {
		return Config{Brokers: []string{"a:9092, [::1]:9092"}, Topics: []string{"orders", "e.*"}}
	}
	require.NoError(t, valid().Validate())
	for want, change := range map[string]func(*Config){
		"names no brokers":             func(c *Config) { c.Brokers = nil },
		"names no topics":              func(c *Config) { c.Topics = nil },
		"broker 1 is not host:port":    func(c *Config) { c.Brokers = []string{"SASL_SSL://user:hunter2@a:9092"} },
		"broker 2 is not host:port":    func(c *Config) { c.Brokers = []string{"a:1", "b"} },
		"not a regular expression":     func(c *Config) { c.Topics = []string{"^orders[0-9]+"} },
		`start is "5"`:                 func(c *Config) { c.Start = "5" },
		`start is "1969-12-31"`:        func(c *Config) { c.Start = "1969-12-31" },
		"only one of cert and key":     func(c *Config) { c.TLS = &TLS{Cert: "c.pem"} },
		"no known mechanism":           func(c *Config) { c.SASL = &SASL{Mechanism: "gssapi"} },
		"sasl has no user":             func(c *Config) { c.SASL = &SASL{Mechanism: "PLAIN", Password: "hunter2"} },
		"one of password and password": func(c *Config) { c.SASL = &SASL{Mechanism: "scram-sha-512", User: "u"} },
	} {
		config := valid()
		change(&config)
		err := config.Validate()
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), "hunter2")
	}
}
