package e2e

import (
	"bytes"
	"errors"
	"io"
	"net"
	"sync/atomic"
	"testing"
)

// filler is a cell that a tap can recognise on the wire.
const filler = "~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~"

// tap stands between a node and its server, to see or hold up what the server sends.
type tap struct {
	// source is the line of weir.yaml that reads through the tap.
	source string
	// fillers counts the fillers passed on, but for a few that straddle two reads.
	fillers atomic.Int64
	// limit, unless 0, stalls for good any connection that would take fillers above it.
	limit atomic.Int64
	// cutAt, unless 0, closes the first connection that would take fillers above it, and becomes 0.
	cutAt atomic.Int64
	// heartbeats counts the binlog heartbeats passed on. The server sends one after an idle second.
	heartbeats atomic.Int64
}

func newTap(t *testing.T, s *server) *tap {
	t.Helper()
	listener := listen(t)
	t.Cleanup(func() { _ = listener.Close() })
	tapped := &tap{source: "mysql: mysql://root@" + listener.Addr().String() + "?tls=disabled"}
	go func() {
		for {
			node, err := listener.Accept()
			if err != nil {
				return
			}
			go tapped.relay(t, node, s.Addr)
		}
	}()
	return tapped
}

func (p *tap) relay(t *testing.T, node net.Conn, address string) {
	defer node.Close()
	server, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
	if err != nil {
		return
	}
	nodeGone := make(chan struct{})
	go func() {
		_, _ = io.Copy(server, node)
		_ = server.Close()
		close(nodeGone)
	}()
	for buffer := make([]byte, 64<<10); ; {
		size, err := server.Read(buffer)
		if err != nil {
			return
		}
		fillers := int64(bytes.Count(buffer[:size], []byte(filler)))
		if limit := p.limit.Load(); limit > 0 && fillers > 0 && p.fillers.Load()+fillers > limit {
			<-nodeGone
			return
		}
		if at := p.cutAt.Load(); at > 0 && p.fillers.Load()+fillers > at && p.cutAt.CompareAndSwap(at, 0) {
			_, _ = node.Write(buffer[:size/2])
			return
		}
		if _, err := node.Write(buffer[:size]); err != nil {
			return
		}
		p.fillers.Add(fillers)
		if isHeartbeat(buffer[:size]) {
			p.heartbeats.Add(1)
		}
	}
}

// isHeartbeat looks past a packet's header for an OK byte, a time of zero, and the event's type.
func isHeartbeat(packet []byte) bool {
	return len(packet) > 4 && bytes.HasPrefix(packet[4:], []byte{0, 0, 0, 0, 0, 27})
}

// awaitIdle returns once the server has had nothing more to send for a second.
func (p *tap) awaitIdle(t *testing.T, reading *process) {
	t.Helper()
	before := p.heartbeats.Load()
	reading.await(t, func() error {
		if p.heartbeats.Load() < before+2 { // The first may have been on its way.
			return errors.New("the binlog stream is not idle")
		}
		return nil
	})
}
