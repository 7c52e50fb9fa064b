package certs

import (
	"cmp"
	"crypto/tls"
	"io"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func made(t *testing.T, nodes ...string) string {
	folder := filepath.Join(t.TempDir(), "certs")
	_, err := Make(Request{Folder: folder, Nodes: nodes, Hosts: []string{"weir.example.test", "192.0.2.7"}, Lifetime: time.Hour}, time.Now())
	require.NoError(t, err)
	return folder
}

func load(t *testing.T, folder, node string) (server, client *tls.Config) {
	server, client, err := Load(filepath.Join(folder, node))
	require.NoError(t, err)
	return server, client
}

// shake returns the error of whichever end refuses the other.
func shake(t *testing.T, server, client *tls.Config) error {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	served := make(chan error, 1)
	go func() {
		conn, err := listener.Accept()
		if err == nil {
			secure := tls.Server(conn, server)
			err = secure.HandshakeContext(t.Context())
			_ = secure.Close()
		}
		served <- err
	}()
	conn, err := (&tls.Dialer{Config: client}).DialContext(t.Context(), "tcp", listener.Addr().String())
	if err == nil {
		_, _ = io.Copy(io.Discard, conn)
		_ = conn.Close()
	}
	return cmp.Or(err, <-served)
}

func TestOnlyNodesOfOneCAAdmitEachOther(t *testing.T) {
	folder := made(t, "a", "b")
	server, _ := load(t, folder, "a")
	_, client := load(t, folder, "b")
	require.NoError(t, shake(t, server, client))

	otherServer, otherClient := load(t, made(t, "a"), "a")
	require.ErrorContains(t, shake(t, otherServer, client), "unknown authority")
	trusting := client.Clone()
	trusting.Certificates = nil
	require.ErrorContains(t, shake(t, server, trusting), "didn't provide a certificate")
	trusting.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &otherClient.Certificates[0], nil }
	require.ErrorContains(t, shake(t, server, trusting), "unknown authority")
}

func TestWhomAClientOfTheAPITrusts(t *testing.T) {
	folder := made(t, "a", "b")
	server, _ := load(t, folder, "a")
	server = &tls.Config{Certificates: server.Certificates}
	must := func(config *tls.Config, err error) *tls.Config {
		require.NoError(t, err)
		return config
	}
	require.NoError(t, shake(t, server, must(Trust(filepath.Join(folder, CAFile), "any.example.test"))))
	require.ErrorContains(t, shake(t, server, must(Trust(filepath.Join(made(t, "a"), CAFile), "a"))), "unknown authority")
	require.NoError(t, shake(t, server, must(Pin(filepath.Join(folder, "a", NodeFile)))))
	require.ErrorContains(t, shake(t, server, must(Pin(filepath.Join(folder, "b", NodeFile)))), "is not the one in")

	roots, err := Roots(filepath.Join(folder, CAFile))
	require.NoError(t, err)
	for _, host := range []string{"a", "localhost", "127.0.0.1", "weir.example.test", "192.0.2.7"} {
		require.NoError(t, shake(t, server, &tls.Config{RootCAs: roots, ServerName: host}), host)
	}
}

func TestNodesAreAddedAndNothingIsOverwritten(t *testing.T) {
	folder := made(t, "a")
	read := func(path ...string) string {
		content, err := os.ReadFile(filepath.Join(folder, filepath.Join(path...)))
		require.NoError(t, err)
		return string(content)
	}
	before := read(CAFile) + read(CAKeyFile) + read("a", KeyFile)
	add := func(nodes ...string) (Made, error) {
		return Make(Request{Folder: folder, Nodes: nodes, Lifetime: 2 * caLifetime}, time.Now())
	}
	for want, nodes := range map[string][]string{"exists already": {"b", "a"}, "named twice": {"b", "b"}, "cannot name": {"b", "../c"}} {
		_, err := add(nodes...)
		require.ErrorContains(t, err, want)
		require.NoDirExists(t, filepath.Join(folder, "b"))
	}
	added, err := add("b")
	require.NoError(t, err)
	require.False(t, added.NewCA)
	require.False(t, added.Expires.After(time.Now().Add(caLifetime)))
	require.Equal(t, before, read(CAFile)+read(CAKeyFile)+read("a", KeyFile))
	server, _ := load(t, folder, "a")
	_, client := load(t, folder, "b")
	require.NoError(t, shake(t, server, client))

	for _, key := range []string{CAKeyFile, "a/" + KeyFile, "b/" + KeyFile} {
		info, err := os.Stat(filepath.Join(folder, key))
		require.NoError(t, err)
		require.Equal(t, os.FileMode(0o600), info.Mode().Perm(), key)
	}
	require.NoFileExists(t, filepath.Join(folder, "b", CAKeyFile))

	ca := read(CAFile)
	require.NoError(t, os.Remove(filepath.Join(folder, CAKeyFile)))
	_, err = add("c")
	require.ErrorContains(t, err, "cannot sign with the CA")
	require.Equal(t, ca, read(CAFile))
}

func TestAnExpiredCertificateIsRefusedAtTheStart(t *testing.T) {
	folder := t.TempDir()
	_, err := Make(Request{Folder: folder, Nodes: []string{"a"}, Lifetime: time.Hour}, time.Now().Add(-2*time.Hour))
	require.NoError(t, err)
	_, _, err = Load(filepath.Join(folder, "a"))
	require.ErrorContains(t, err, "expired")
}
