package cluster

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/hashicorp/raft"
)

const raftProtocol = "weir-raft"

// streams is Raft's listener and dialer. Closing it closes their connections.
type streams struct {
	network  *network
	accepted chan net.Conn
	open     context.Context
	close    context.CancelFunc
}

func newStreams(n *network) *streams {
	s := &streams{network: n, accepted: make(chan net.Conn)}
	s.open, s.close = context.WithCancel(context.Background())
	return s
}

type streamAddress raft.ServerAddress

func (streamAddress) Network() string  { return raftProtocol }
func (a streamAddress) String() string { return string(a) }

func (s *streams) Addr() net.Addr {
	m := s.network.member
	return streamAddress(raftAddress(m.process.Node, m.options.Advertise))
}

func (s *streams) Close() error {
	s.close()
	return nil
}

func (s *streams) Accept() (net.Conn, error) {
	select {
	case conn := <-s.accepted:
		return conn, nil
	case <-s.open.Done():
		return nil, net.ErrClosed
	}
}

// accept lets Raft hear only what is meant for this very node. The first to call a founder tells it its cluster.
func (s *streams) accept(w http.ResponseWriter, r *http.Request) {
	m := s.network.member
	meant := r.Header.Get("Upgrade") == raftProtocol && r.Header.Get(toHeader) == m.process.Node && r.Header.Get(clusterHeader) != ""
	if meant {
		meant, _ = m.enter(r.Header.Get(clusterHeader)) // A disk that fails has the caller try again.
	}
	if !meant {
		http.Error(w, "this is another node, or of another cluster", http.StatusMisdirectedRequest)
		return
	}
	conn, _, err := http.NewResponseController(w).Hijack() // The caller sends nothing before the answer, so nothing is buffered.
	if err != nil {
		return
	}
	conn = s.track(conn)
	if _, err := io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: "+raftProtocol+"\r\n\r\n"); err != nil {
		_ = conn.Close()
		return
	}
	select {
	case s.accepted <- conn:
	case <-s.open.Done():
	}
}

// Dial keeps trying for its whole time. Raft doubles its wait after each failure, and would be slow to notice a node that is back.
func (s *streams) Dial(target raft.ServerAddress, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(s.open, timeout)
	defer cancel()
	for {
		conn, err := s.dialOnce(ctx, target)
		if err == nil || !sleep(ctx, s.network.member.options.pulse()/4) {
			return conn, err
		}
	}
}

func (s *streams) dialOnce(ctx context.Context, target raft.ServerAddress) (net.Conn, error) {
	node, address := s.network.member.addressOf(target)
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+raftPath, nil)
	if err != nil {
		return nil, err
	}
	s.network.sign(request)
	request.Header.Set(toHeader, node)
	request.Header.Set("Connection", "Upgrade")
	request.Header.Set("Upgrade", raftProtocol)
	conn, err := s.network.dial(ctx, address)
	if err != nil {
		return nil, err
	}
	keep := context.AfterFunc(ctx, func() { _ = conn.Close() })
	if err = upgrade(conn, request); !keep() {
		return nil, ctx.Err()
	} else if err != nil {
		_ = conn.Close()
		return nil, err
	}
	return s.track(conn), nil
}

// upgrade may buffer, since in Raft's protocol the caller speaks first.
func upgrade(conn net.Conn, request *http.Request) error {
	if err := request.Write(conn); err != nil {
		return err
	}
	response, err := http.ReadResponse(bufio.NewReader(conn), request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusSwitchingProtocols {
		return fmt.Errorf("%s answers %s", request.Host, response.Status)
	}
	return nil
}

type trackedConn struct {
	net.Conn
	forget func() bool
}

func (s *streams) track(conn net.Conn) net.Conn {
	return trackedConn{conn, context.AfterFunc(s.open, func() { _ = conn.Close() })}
}

func (c trackedConn) Close() error {
	c.forget()
	return c.Conn.Close()
}
