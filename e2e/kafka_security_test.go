package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"
)

// writeCertificates writes ca.pem, broker.pem and client.pem, each with its key, and returns a broker's settings.
func writeCertificates(t *testing.T, folder string) *tls.Config {
	t.Helper()
	var authority *x509.Certificate
	var authorityKey *ecdsa.PrivateKey
	for _, name := range []string{"ca", "broker", "client"} {
		key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		require.NoError(t, err)
		template := &x509.Certificate{
			Subject: pkix.Name{CommonName: name}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
			IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, IsCA: name == "ca", BasicConstraintsValid: true,
		}
		if template.IsCA {
			authority, authorityKey = template, key
		}
		certificate, err := x509.CreateCertificate(rand.Reader, template, authority, &key.PublicKey, authorityKey)
		require.NoError(t, err)
		text := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})
		if !template.IsCA {
			encoded, err := x509.MarshalPKCS8PrivateKey(key)
			require.NoError(t, err)
			text = append(text, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encoded})...)
		}
		require.NoError(t, os.WriteFile(filepath.Join(folder, name+".pem"), text, 0o600))
	}
	return loadCertificates(t, folder, "broker")
}

func loadCertificates(t *testing.T, folder, name string) *tls.Config {
	t.Helper()
	pair, err := tls.LoadX509KeyPair(filepath.Join(folder, name+".pem"), filepath.Join(folder, name+".pem"))
	require.NoError(t, err)
	authority, err := os.ReadFile(filepath.Join(folder, "ca.pem"))
	require.NoError(t, err)
	pool := x509.NewCertPool()
	require.True(t, pool.AppendCertsFromPEM(authority))
	return &tls.Config{Certificates: []tls.Certificate{pair}, RootCAs: pool, ClientCAs: pool}
}

// securedNode has the broker's certificates in its folder keys, and is run from another.
func (b *kafkaBroker) securedNode(t *testing.T, k *kafkaTopic, keys string) *node {
	t.Helper()
	n := k.newNode(t, kafkaSettings{kafka: keys})
	require.NoError(t, os.Symlink(b.keys, filepath.Join(n.dir, "keys")))
	return n
}

func TestKafkaWithClientCertificates(t *testing.T) {
	t.Parallel()
	b := secureKafkaFor(t)
	k := createTopicAt(t, b.mutual, 1, kgo.DialTLSConfig(loadCertificates(t, b.keys, "client")))
	k.produceIDs(t, 0, 1)

	n := b.securedNode(t, k, "tls: {ca: keys/ca.pem, cert: keys/client.pem, key: keys/client.pem}")
	elsewhere := &node{dir: t.TempDir()}
	require.Contains(t, elsewhere.succeed(t, "check", "-c", filepath.Join(n.dir, "weir.yaml")), "over TLS")
	n.catchUp(t)
	require.Equal(t, []string{"1"}, n.appEvents(t, "id"))

	for keys, want := range map[string]string{
		"tls: {}":                "name its authority's file as tls.ca",
		"tls: {ca: keys/ca.pem}": "tls.cert and tls.key",
		"tls: {ca: weir.yaml}":   "holds no certificate",
		"tls: {ca: keys/ca.pem, server_name: other}": "tls.server_name",
		"": "a listener without TLS",
	} {
		require.Contains(t, b.securedNode(t, k, keys).try(t, "check").stdout, want, keys)
	}
}

func TestKafkaWithSASL(t *testing.T) {
	t.Parallel()
	b := secureKafkaFor(t)
	k := createTopicAt(t, b.login, 1, kgo.DialTLSConfig(loadCertificates(t, b.keys, "client")), kgo.SASL(plain.Auth{User: "plain", Pass: kafkaPassword}.AsMechanism()))
	k.produceIDs(t, 0, 1)
	login := func(mechanism, password string) *node {
		return b.securedNode(t, k, "tls: {ca: keys/ca.pem}, sasl: {mechanism: "+mechanism+", user: "+mechanism+", "+password+"}")
	}
	for _, mechanism := range []string{"plain", "scram-sha-256", "scram-sha-512"} {
		n := login(mechanism, "password: "+kafkaPassword)
		n.catchUp(t)
		require.Equal(t, []string{"1"}, n.appEvents(t, "id"))
		require.Equal(t, []string{filepath.Join(n.dir, "weir.yaml")}, n.filesWith(t, kafkaPassword))
	}

	n := login("scram-sha-512", "password_file: password")
	require.NoError(t, os.WriteFile(filepath.Join(n.dir, "password"), []byte(kafkaPassword+"\n"), 0o600))
	n.succeed(t, "check")

	if hasRealKafka() { // The fake hangs up without a word.
		for _, mechanism := range []string{"plain", "scram-sha-256"} {
			message := login(mechanism, "password: wrong-s3cret").fail(t, "run")
			require.Contains(t, message, "Kafka refused the login")
			require.NotContains(t, message, "s3cret")
		}
	}
}
