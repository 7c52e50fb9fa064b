package certs

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"os"

	"github.com/weir/weir/cdc"
)

// Trust is for a client of the API. It admits a certificate of a file's authorities for a host, or for any node.
func Trust(caFile, host string) (*tls.Config, error) {
	roots, err := Roots(caFile)
	if err != nil {
		return nil, &cdc.Problem{Cause: "cannot use the CA: " + err.Error(), Remedy: "name the cluster's ca.pem", Permanent: true, Err: err}
	}
	return admitting(func(chain []*x509.Certificate) error {
		options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool(), DNSName: host}
		for _, link := range chain[1:] {
			options.Intermediates.AddCert(link)
		}
		if chain[0].VerifyHostname(PeerName) == nil {
			options.DNSName = PeerName
		}
		_, err := chain[0].Verify(options)
		return err
	}), nil
}

// Pin is for a client that can read the server's own certificate, and admits no other.
func Pin(certFile string) (*tls.Config, error) {
	content, err := os.ReadFile(certFile)
	if err != nil {
		return nil, &cdc.Problem{Cause: "cannot " + err.Error(), Remedy: "make it readable, or use --node", Permanent: true, Err: err}
	}
	return admitting(func(chain []*x509.Certificate) error {
		block, rest := pem.Decode(content)
		for block != nil && block.Type != certificateBlock {
			block, rest = pem.Decode(rest)
		}
		if block == nil || !bytes.Equal(block.Bytes, chain[0].Raw) {
			return errors.New("it is not the one in " + certFile)
		}
		return nil
	}), nil
}

// admitting puts a check in the place of the usual one.
func admitting(check func(chain []*x509.Certificate) error) *tls.Config {
	return &tls.Config{MinVersion: tls.VersionTLS12, InsecureSkipVerify: true, VerifyConnection: func(state tls.ConnectionState) error {
		if err := check(state.PeerCertificates); err != nil {
			return &tls.CertificateVerificationError{UnverifiedCertificates: state.PeerCertificates, Err: err}
		}
		return nil
	}}
}
