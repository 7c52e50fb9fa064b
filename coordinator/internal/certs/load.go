// Package certs makes and loads the certificates by which the nodes of a cluster know each other.
//
// A node's folder holds ca.pem, node.pem and node-key.pem. Every node's certificate has the name
// [PeerName], which is what its peers check, so that addresses may change without new certificates.
package certs

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/weir/weir/cdc"
)

// PeerName is in a domain that no public authority signs for.
const PeerName = "node.weir.invalid"

// The files of a node's folder.
const (
	CAFile   = "ca.pem"
	NodeFile = "node.pem"
	KeyFile  = "node-key.pem"
)

// Load returns the two ends of mutual TLS 1.3 between nodes. Each admits only a node of the same CA.
func Load(folder string) (server, client *tls.Config, err error) {
	roots, err := Roots(filepath.Join(folder, CAFile))
	if err != nil {
		return nil, nil, unusable(folder, err)
	}
	own, err := tls.LoadX509KeyPair(filepath.Join(folder, NodeFile), filepath.Join(folder, KeyFile))
	if err != nil {
		return nil, nil, unusable(folder, err)
	}
	for _, usage := range []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth} {
		if _, err := own.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: PeerName, KeyUsages: []x509.ExtKeyUsage{usage}}); err != nil {
			return nil, nil, unusable(folder, err)
		}
	}
	server = &tls.Config{
		MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{own}, ClientCAs: roots, ClientAuth: tls.RequireAndVerifyClientCert,
		VerifyConnection: func(state tls.ConnectionState) error { return state.PeerCertificates[0].VerifyHostname(PeerName) },
	}
	client = &tls.Config{MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{own}, RootCAs: roots, ServerName: PeerName}
	return server, client, nil
}

// Roots reads a file of CA certificates.
func Roots(path string) (*x509.CertPool, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(content) {
		return nil, errors.New(path + " holds no certificate")
	}
	return roots, nil
}

func unusable(folder string, err error) error {
	return &cdc.Problem{
		Cause:  fmt.Sprintf("cannot use the certificates in %s: %v", folder, err),
		Remedy: "name a node's folder that `weir cluster certs` has made", Permanent: true, Err: err,
	}
}
