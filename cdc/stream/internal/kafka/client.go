package kafka

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/weir/weir/cdc"
)

// Connect returns a client of the cluster, which has yet to dial.
func (c Config) Connect(more ...kgo.Opt) (*kgo.Client, error) {
	options := []kgo.Opt{
		kgo.SeedBrokers(c.seeds()...), kgo.ClientID("weir"), kgo.DisableClientMetrics(), kgo.DialTimeout(5 * time.Second),
		// The worker retries longer outages, and shows them.
		kgo.RetryTimeout(5 * time.Second), kgo.MetadataMinAge(100 * time.Millisecond),
	}
	if c.TLS != nil {
		config, err := c.TLS.load()
		if err != nil {
			return nil, err
		}
		options = append(options, kgo.DialTLSConfig(config))
	}
	if c.SASL != nil {
		options = append(options, kgo.SASL(c.SASL.mechanism()))
	}
	return kgo.NewClient(append(options, more...)...)
}

func (t *TLS) load() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12, ServerName: t.ServerName}
	if t.CA != "" {
		pem, err := os.ReadFile(t.CA)
		if err != nil {
			return nil, invalid("cannot "+err.Error(), "name a readable file as tls.ca")
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, invalid(t.CA+" holds no certificate in PEM", "export one from a Java trust store with `keytool -exportcert -rfc`")
		}
	}
	if t.Cert != "" {
		pair, err := tls.LoadX509KeyPair(t.Cert, t.Key)
		if err != nil {
			return nil, invalid("cannot load the client's certificate: "+err.Error(), "name PEM files as tls.cert and tls.key, the key without a passphrase")
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

func (s *SASL) mechanism() sasl.Mechanism {
	login := func(context.Context) (scram.Auth, error) {
		if s.PasswordFile == "" {
			return scram.Auth{User: s.User, Pass: s.Password}, nil
		}
		content, err := os.ReadFile(s.PasswordFile)
		if err != nil {
			return scram.Auth{}, invalid("cannot "+err.Error(), "name a readable file as sasl.password_file")
		}
		return scram.Auth{User: s.User, Pass: strings.TrimRight(string(content), "\r\n")}, nil
	}
	switch strings.ToLower(s.Mechanism) {
	case "scram-sha-256":
		return scram.Sha256(login)
	case "scram-sha-512":
		return scram.Sha512(login)
	}
	return plain.Plain(func(ctx context.Context) (plain.Auth, error) {
		auth, err := login(ctx)
		return plain.Auth{User: auth.User, Pass: auth.Pass}, err
	})
}

// Explain gives an error of a client its cause and remedy.
func (c Config) Explain(err error) error {
	if problem, explained := errors.AsType[*cdc.Problem](err); explained {
		return problem
	}
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	problem := &cdc.Problem{Permanent: true, Err: err}
	netErr, _ := errors.AsType[*net.OpError](err)
	switch {
	case errors.Is(err, kerr.SaslAuthenticationFailed):
		problem.Cause, problem.Remedy = "Kafka refused the login", "check sasl's user and password, and that the user has credentials for that mechanism"
	case errors.Is(err, kerr.UnsupportedSaslMechanism), errors.Is(err, kerr.IllegalSaslState):
		problem.Cause, problem.Remedy = "the broker's listener does not take that SASL mechanism", "choose one that it has enabled, use the port of another listener, or remove sasl"
	case errors.Is(err, kerr.TopicAuthorizationFailed):
		problem.Cause, problem.Remedy = "Kafka denied access: "+err.Error(), "grant the user Read and Describe on the topic, as `kafka-acls.sh --add --consumer` does"
	case errors.Is(err, kerr.GroupAuthorizationFailed):
		problem.Cause, problem.Remedy = "Kafka denied access to the group "+c.Group, "grant the user Read on it, or name another as kafka.group"
	case errors.As(err, new(*tls.CertificateVerificationError)):
		problem.Cause, problem.Remedy = "the broker's certificate is not trusted: "+err.Error(), "name its authority's file as tls.ca, or the name that it is made out to as tls.server_name"
	case errors.As(err, new(tls.RecordHeaderError)):
		problem.Cause, problem.Remedy = "the broker does not speak TLS on that port", "remove tls, or use the port of its TLS listener"
	case netErr != nil && netErr.Op == "remote error":
		problem.Cause, problem.Remedy = "the broker refused the TLS handshake: "+netErr.Err.Error(), "if it wants a client's certificate, give one that it trusts as tls.cert and tls.key"
	default:
		problem.Cause, problem.Remedy, problem.Permanent = "Kafka failed: "+err.Error(), c.guess(netErr), false
	}
	return problem
}

// guess names what to look at, since a broker says nothing to a client that speaks the wrong protocol.
func (c Config) guess(netErr *net.OpError) string {
	if netErr != nil && netErr.Op == "dial" {
		return "check that the brokers run, and that the addresses in their advertised.listeners can be reached from here"
	}
	needs := func(used bool) string {
		if used {
			return "with"
		}
		return "without"
	}
	return fmt.Sprintf("check that the cluster is healthy, and that the port is of a listener %s TLS and %s SASL", needs(c.TLS != nil), needs(c.SASL != nil))
}
