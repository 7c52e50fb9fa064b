package e2e

import (
	"context"
	"net"
	"regexp"
	"sync"
	"testing"
)

// gate is where a proxy can stop what passes in one direction. The zero value is open.
type gate struct {
	mutex    sync.Mutex
	closures []*closure
}

// closure cuts the connections that come to a gate or, if silent, holds their data until it is lifted.
type closure struct {
	silent, met bool
	lifted      chan struct{}
}

// shut closes gates until lift is called, which reports whether anything came to them.
func shut(silent bool, gates ...*gate) (lift func() (met bool)) {
	closures := make([]*closure, len(gates))
	for i, g := range gates {
		closures[i] = &closure{silent: silent, lifted: make(chan struct{})}
		g.mutex.Lock()
		g.closures = append(g.closures, closures[i])
		g.mutex.Unlock()
	}
	return func() (met bool) {
		for i, g := range gates {
			g.mutex.Lock()
			g.closures = where(g.closures, func(c *closure) bool { return c != closures[i] })
			met = met || closures[i].met
			g.mutex.Unlock()
			close(closures[i].lifted)
		}
		return met
	}
}

// pass reports whether data may go on, once it may.
func (g *gate) pass(ctx context.Context) bool {
	for {
		g.mutex.Lock()
		if len(g.closures) == 0 {
			g.mutex.Unlock()
			return true
		}
		first := g.closures[0]
		first.met = true
		g.mutex.Unlock()
		if !first.silent {
			return false
		}
		select {
		case <-first.lifted:
		case <-ctx.Done():
			return false
		}
	}
}

// route is the way of one node's calls to one server.
type route struct{ requests, replies gate }

// proxy hands over each connection to a new address, and closes it afterwards.
func proxy(t *testing.T, handle func(client net.Conn)) (address string) {
	t.Helper()
	listener := listen(t)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer client.Close()
				handle(client)
			}()
		}
	}()
	return listener.Addr().String()
}

// splice passes on first, and then whatever either side sends, until a side or one of the functions ends that.
func splice(ctx context.Context, client net.Conn, address string, first []byte, request, reply func(data []byte) bool) {
	if len(first) > 0 && !request(first) {
		return
	}
	server, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return
	}
	defer server.Close()
	if _, err := server.Write(first); err != nil {
		return
	}
	pump := func(from, to net.Conn, allow func([]byte) bool) {
		defer to.Close()
		for buffer := make([]byte, 16<<10); ; {
			size, err := from.Read(buffer)
			if err != nil || !allow(buffer[:size]) {
				return
			}
			if _, err := to.Write(buffer[:size]); err != nil {
				return
			}
		}
	}
	go pump(server, client, reply)
	pump(client, server, request)
}

// peerNetwork has the route of each caller to each callee, by their names.
type peerNetwork map[[2]string]*route

var callerHeader = regexp.MustCompile(`(?i)\r\nWeir-From: (\w+)\r\n`)

// proxyPeers has each member advertise a proxy.
func (c *cluster) proxyPeers(t *testing.T) peerNetwork {
	t.Helper()
	network := peerNetwork{}
	for _, callee := range c.members {
		for _, caller := range c.members {
			network[[2]string{caller.name, callee.name}] = new(route)
		}
	}
	for _, callee := range c.members {
		behind := callee.keys["listen"].(string)
		callee.keys["advertise"] = proxy(t, func(client net.Conn) {
			first := make([]byte, 16<<10)
			size, err := client.Read(first)
			if err != nil {
				return
			}
			way := new(route) // A node that got past every partition like this would make them miss.
			if caller := callerHeader.FindSubmatch(first[:size]); caller != nil {
				way = network[[2]string{string(caller[1]), callee.name}]
			}
			splice(t.Context(), client, behind, first[:size],
				func([]byte) bool { return way.requests.pass(t.Context()) },
				func([]byte) bool { return way.replies.pass(t.Context()) })
		})
	}
	c.introduce()
	return network
}

// calls returns the gates of one node's requests to others.
func (n peerNetwork) calls(caller *member, callees ...*member) (gates []*gate) {
	for _, callee := range callees {
		gates = append(gates, &n[[2]string{caller.name, callee.name}].requests)
	}
	return gates
}

// between returns the gates of all that passes between one node and others.
func (n peerNetwork) between(one *member, others ...*member) (gates []*gate) {
	for _, other := range others {
		out, in := n[[2]string{one.name, other.name}], n[[2]string{other.name, one.name}]
		gates = append(gates, &out.requests, &out.replies, &in.requests, &in.replies)
	}
	return gates
}
