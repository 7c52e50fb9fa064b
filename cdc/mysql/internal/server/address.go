// Package server talks to a MySQL server: it connects, asks what the server
// holds, streams raw rows and binlog events, and explains what goes wrong.
package server

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"strconv"
	"strings"

	"github.com/weir/weir/cdc"
)

// The values of the URL option tls.
const (
	tlsDisabled  = "disabled"
	tlsPreferred = "preferred"
	tlsRequired  = "required"
	tlsVerify    = "verify"
)

// Address is where a server is and how to log in. Printing it shows no password.
type Address struct {
	User, Host, Port string

	// password is a function so that no format verb can print it.
	password func() (string, error)
	tls      string
	tlsCA    string
}

// ParseURL reads mysql://user:password@host:port?tls=…&tls_ca=…. Its errors quote
// no part of the text, since a misplaced password could be in any of them.
func ParseURL(text string) (Address, error) {
	parsed, err := url.Parse(text)
	if err != nil || parsed.Scheme != "mysql" || parsed.Hostname() == "" || parsed.Fragment != "" {
		return Address{}, badURL("is malformed", "write mysql://user:password@host:3306, and pass the password as ${MYSQL_PASSWORD} or percent-encode its punctuation")
	}
	if parsed.User.Username() == "" {
		return Address{}, badURL("names no user", "write mysql://user:${MYSQL_PASSWORD}@host:3306")
	}
	if parsed.Path != "" && parsed.Path != "/" {
		return Address{}, badURL("has a path after the port", "remove it, and name the database under `tables`, as in [\"shop.*\"]")
	}
	password, _ := parsed.User.Password()
	address := Address{
		User: parsed.User.Username(), Host: parsed.Hostname(), Port: cmp.Or(parsed.Port(), "3306"),
		password: func() (string, error) { return password, nil },
	}
	if port, err := strconv.ParseUint(address.Port, 10, 16); err != nil || port == 0 {
		return Address{}, badURL("has a port outside 1 to 65535", "correct it; MySQL's usual port is 3306")
	}
	options, err := url.ParseQuery(parsed.RawQuery)
	address.tls, address.tlsCA = options.Get("tls"), options.Get("tls_ca")
	options.Del("tls")
	options.Del("tls_ca")
	if err != nil || len(options) > 0 {
		return Address{}, badURL("has an unknown option", "the options are tls and tls_ca")
	}
	if address.tlsCA != "" && cmp.Or(address.tls, tlsVerify) != tlsVerify {
		return Address{}, badURL("has tls_ca, which only tls=verify uses", "remove one of the two")
	}
	if address.tlsCA != "" {
		address.tls = tlsVerify
	}
	switch address.tls = cmp.Or(address.tls, tlsPreferred); address.tls {
	case tlsDisabled, tlsPreferred, tlsRequired, tlsVerify:
		return address, nil
	}
	return Address{}, badURL("has an unknown value for tls", "choose disabled, preferred, required or verify")
}

// At returns the address of another server, given as host or host:port, with the same login.
func (a Address) At(host string) (Address, error) {
	parsed, err := url.Parse("mysql://" + host)
	if err == nil {
		a.Host, a.Port = parsed.Hostname(), cmp.Or(parsed.Port(), "3306")
	}
	if port, bad := strconv.ParseUint(a.Port, 10, 16); err != nil || bad != nil || port == 0 || a.Host == "" || parsed.Host != host {
		return a, errors.New("is not a host:port")
	}
	return a, nil
}

// WithPasswordFile returns an address that reads the file at each login, so that the password can rotate.
func (a Address) WithPasswordFile(path string) Address {
	a.password = func() (string, error) {
		content, err := os.ReadFile(path)
		if err != nil {
			return "", &cdc.Problem{Cause: "cannot " + err.Error(), Remedy: "point password_file at a readable file that holds the password", Permanent: true, Err: err}
		}
		return strings.TrimRight(strings.TrimPrefix(string(content), "\ufeff"), "\r\n"), nil
	}
	return a
}

func badURL(fault, remedy string) error {
	return &cdc.Problem{Cause: "the mysql URL " + fault, Remedy: remedy, Permanent: true}
}

// String returns host:port.
func (a Address) String() string { return net.JoinHostPort(a.Host, a.Port) }

// tlsConfig returns nil for a connection in the clear.
func (a Address) tlsConfig(offered bool) (*tls.Config, error) {
	switch {
	case a.tls == tlsDisabled, a.tls == tlsPreferred && !offered:
		return nil, nil
	case !offered:
		return nil, &cdc.Problem{Cause: fmt.Sprintf("MySQL at %s does not offer TLS", a), Remedy: "turn TLS on there, or remove the tls option from the URL", Permanent: true}
	case a.tls != tlsVerify:
		return &tls.Config{InsecureSkipVerify: true}, nil //nolint:gosec // As in MySQL's own client, only "verify" checks the certificate.
	case a.tlsCA == "":
		return &tls.Config{ServerName: a.Host, MinVersion: tls.VersionTLS12}, nil
	}
	pem, err := os.ReadFile(a.tlsCA)
	roots := x509.NewCertPool()
	if err != nil || !roots.AppendCertsFromPEM(pem) {
		return nil, &cdc.Problem{Cause: "no certificate can be read from " + a.tlsCA, Remedy: "point tls_ca at a PEM file", Permanent: true, Err: err}
	}
	return &tls.Config{ServerName: a.Host, RootCAs: roots, MinVersion: tls.VersionTLS12}, nil
}
