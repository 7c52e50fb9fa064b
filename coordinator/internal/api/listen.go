package api

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/net/netutil"

	"github.com/weir/weir/cdc"
)

// ParseAddress checks a host:port, and returns a loopback one with a numeric host. It asks no
// resolver, so no name but localhost counts as loopback.
func ParseAddress(address string) (_ string, loopback bool, err error) {
	host, portText, splitErr := net.SplitHostPort(address)
	port, portErr := strconv.ParseUint(portText, 10, 16)
	if splitErr != nil || portErr != nil {
		return "", false, &cdc.Problem{Cause: "listen is not a host and a port", Remedy: "write it like 127.0.0.1:7420, with a port from 0 to 65535", Permanent: true}
	}
	if ip, ok := loopbackIP(host); ok {
		return netip.AddrPortFrom(ip, uint16(port)).String(), true, nil
	}
	return address, false, nil
}

func loopbackIP(host string) (netip.Addr, bool) {
	if strings.EqualFold(host, "localhost") {
		host = "127.0.0.1"
	}
	ip, err := netip.ParseAddr(host)
	return ip, err == nil && ip.IsLoopback() && ip.Zone() == ""
}

// CheckExposure refuses an address that other machines can reach, unless there are tokens and TLS.
func CheckExposure(address string, tokens, secure bool) error {
	_, loopback, err := ParseAddress(address)
	switch {
	case err != nil || loopback:
		return err
	case !tokens:
		return &cdc.Problem{
			Cause:  "listen is not a loopback address, and the API has no tokens to keep other machines out",
			Remedy: "set api.read_token, api.admin_token and api.tls, or listen on 127.0.0.1", Permanent: true,
		}
	case !secure:
		return &cdc.Problem{
			Cause:  "listen is not a loopback address, and without TLS the tokens would cross the network in the clear",
			Remedy: "set api.tls or cluster.certs, for which `weir cluster certs` makes the files", Permanent: true,
		}
	}
	return nil
}

// Listen binds an address, with TLS if there is a certificate. Port 0 stands for any free port.
func Listen(ctx context.Context, address string, tokens Tokens, certificate *tls.Certificate) (net.Listener, error) {
	if err := CheckExposure(address, tokens != Tokens{}, certificate != nil); err != nil {
		return nil, err
	}
	address, _, _ = ParseAddress(address) // It has just been checked.
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return nil, &cdc.Problem{Cause: "another process is listening on " + address, Remedy: "stop it, or set listen to a free port", Err: err}
	case err != nil:
		return nil, &cdc.Problem{Cause: "cannot " + err.Error(), Remedy: "set listen to an address such as 127.0.0.1:7420", Err: err}
	}
	if listener = netutil.LimitListener(listener, maxConnections); certificate != nil {
		listener = tls.NewListener(listener, &tls.Config{MinVersion: tls.VersionTLS12, Certificates: []tls.Certificate{*certificate}})
	}
	return listener, nil
}
