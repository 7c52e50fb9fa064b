package api

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"syscall"

	"github.com/weir/weir/cdc"
)

// LoopbackAddress checks a host:port and returns it with a numeric host. It asks no resolver, so
// no name but localhost will do.
func LoopbackAddress(address string) (string, error) {
	host, portText, splitErr := net.SplitHostPort(address)
	port, portErr := strconv.ParseUint(portText, 10, 16)
	if splitErr != nil || portErr != nil {
		return "", &cdc.Problem{Cause: "listen is not a host and a port", Remedy: "write it like 127.0.0.1:7420, with a port from 0 to 65535", Permanent: true}
	}
	ip, ok := loopbackIP(host)
	if !ok {
		return "", &cdc.Problem{
			Cause:     "listen is not a loopback address, and the API has no credentials to keep other machines out",
			Remedy:    "use 127.0.0.1:" + strconv.FormatUint(port, 10) + ", and reach it through a tunnel or a proxy that checks who calls",
			Permanent: true,
		}
	}
	return netip.AddrPortFrom(ip, uint16(port)).String(), nil
}

func loopbackIP(host string) (netip.Addr, bool) {
	if strings.EqualFold(host, "localhost") {
		host = "127.0.0.1"
	}
	ip, err := netip.ParseAddr(host)
	return ip, err == nil && ip.IsLoopback() && ip.Zone() == ""
}

// Listen binds a loopback address. Port 0 stands for any free port.
func Listen(ctx context.Context, address string) (net.Listener, error) {
	address, err := LoopbackAddress(address)
	if err != nil {
		return nil, err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return nil, &cdc.Problem{Cause: "another process is listening on " + address, Remedy: "stop it, or set listen to a free port", Err: err}
	case err != nil:
		return nil, &cdc.Problem{Cause: "cannot " + err.Error(), Remedy: "set listen to an address such as 127.0.0.1:7420", Err: err}
	}
	return listener, nil
}
