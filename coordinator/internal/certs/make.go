package certs

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/weir/weir/cdc"
)

const (
	// CAKeyFile is beside the nodes' folders, and in none of them.
	CAKeyFile = "ca-key.pem"

	certificateBlock = "CERTIFICATE"
	caLifetime       = 10 * 365 * 24 * time.Hour
	// clockSkew lets a machine whose clock is behind use a new certificate.
	clockSkew = time.Hour
)

var (
	nodeName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`)
	hostName = regexp.MustCompile(`^(\*\.)?[A-Za-z0-9_][A-Za-z0-9._-]{0,250}$`)
)

// Request says which certificates to make.
type Request struct {
	// Folder gets the CA unless it has one, and a folder for each of Nodes.
	Folder string
	Nodes  []string
	// Hosts are further names and addresses by which clients other than Weir call the API.
	Hosts []string
	// Lifetime is the nodes', and ends with the CA's at the latest.
	Lifetime time.Duration
}

// Made says what was made.
type Made struct {
	CA    string `json:"ca"`
	CAKey string `json:"ca_key"`
	NewCA bool   `json:"new_ca"`
	// Folders has one for each node.
	Folders []string  `json:"folders"`
	Expires time.Time `json:"expires"`
}

// Make overwrites nothing.
func Make(request Request, now time.Time) (made Made, err error) {
	if err := request.check(); err != nil {
		return made, err
	}
	made.CA, made.CAKey = filepath.Join(request.Folder, CAFile), filepath.Join(request.Folder, CAKeyFile)
	if made.NewCA = absent(made.CA) && absent(made.CAKey); made.NewCA {
		template := &x509.Certificate{
			Subject: pkix.Name{CommonName: "Weir cluster CA " + rand.Text()[:8]}, NotBefore: now.Add(-clockSkew), NotAfter: now.Add(caLifetime),
			IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign,
		}
		if err := os.MkdirAll(request.Folder, 0o700); err != nil {
			return made, err
		}
		if err := issue(template, nil, made.CA, made.CAKey); err != nil {
			return made, err
		}
	}
	ca, err := tls.LoadX509KeyPair(made.CA, made.CAKey)
	if err == nil && (!ca.Leaf.IsCA || now.After(ca.Leaf.NotAfter)) {
		err = errors.New("it has expired, or is no CA")
	}
	if err != nil {
		return made, problem(fmt.Sprintf("cannot sign with the CA in %s: %v", request.Folder, err), "put its ca.pem and ca-key.pem there, or make a new CA in an empty folder")
	}
	if made.Expires = now.Add(request.Lifetime).UTC().Truncate(time.Second); made.Expires.After(ca.Leaf.NotAfter) {
		made.Expires = ca.Leaf.NotAfter
	}
	for _, name := range request.Nodes {
		folder := filepath.Join(request.Folder, name)
		if err := fill(folder, request.template(name, now, made.Expires), &ca); err != nil {
			return made, err
		}
		made.Folders = append(made.Folders, folder)
	}
	return made, nil
}

func (r Request) check() error {
	for i, name := range r.Nodes {
		switch {
		case !nodeName.MatchString(name) || name == CAFile || name == CAKeyFile:
			return problem(fmt.Sprintf("%q cannot name a node's folder", name), "use up to 63 letters, digits, dots, - and _")
		case slices.Contains(r.Nodes[:i], name):
			return problem(name+" is named twice", "name each node once")
		case !absent(filepath.Join(r.Folder, name)):
			return problem(filepath.Join(r.Folder, name)+" exists already", "leave that node out or, to renew its certificate, move its folder away")
		}
	}
	for _, host := range r.Hosts {
		if net.ParseIP(host) == nil && !hostName.MatchString(host) {
			return problem(fmt.Sprintf("%q is neither a host's name nor an IP address", host), "write it without a scheme or a port")
		}
	}
	if r.Lifetime <= 0 {
		return problem("the certificates would be valid for no time", "give them a day or more")
	}
	return nil
}

func (r Request) template(name string, now, expires time.Time) *x509.Certificate {
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotBefore: now.Add(-clockSkew), NotAfter: expires, BasicConstraintsValid: true,
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	for _, host := range append([]string{PeerName, name, "localhost", "127.0.0.1", "::1"}, r.Hosts...) {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return template
}

func fill(folder string, template *x509.Certificate, ca *tls.Certificate) error {
	if err := os.Mkdir(folder, 0o700); err != nil {
		return err
	}
	if err := create(filepath.Join(folder, CAFile), certificateBlock, ca.Leaf.Raw, 0o644); err != nil {
		return err
	}
	return issue(template, ca, filepath.Join(folder, NodeFile), filepath.Join(folder, KeyFile))
}

// issue makes a key and its certificate, which signs itself if there is no CA.
func issue(template *x509.Certificate, ca *tls.Certificate, certPath, keyPath string) error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	if ca == nil {
		ca = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, ca.Leaf, key.Public(), ca.PrivateKey)
	if err != nil {
		return err
	}
	private, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return err
	}
	if err := create(keyPath, "PRIVATE KEY", private, 0o600); err != nil {
		return err
	}
	return create(certPath, certificateBlock, certificate, 0o644)
}

func create(path, kind string, content []byte, mode fs.FileMode) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	return errors.Join(pem.Encode(file, &pem.Block{Type: kind, Bytes: content}), file.Sync(), file.Close())
}

func absent(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist)
}

func problem(cause, remedy string) error {
	return &cdc.Problem{Cause: cause, Remedy: remedy, Permanent: true}
}
