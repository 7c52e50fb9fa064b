// Package fetch reads definitions and rows from a server's tables, and ties each
// reading to the binlog with marks: a low mark that it is sure to include, and a
// high mark that it is sure not to pass.
package fetch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	protocol "github.com/go-mysql-org/go-mysql/mysql"
	"golang.org/x/sync/semaphore"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/mysql/internal/server"
)

// maxIdle keeps a connection from being used after a proxy has forgotten it.
const maxIdle = 20 * time.Second

// ErrOtherServer says that the address leads to another server than the binlog comes from.
var ErrOtherServer = errors.New("another server answers")

// Config says where and how fast to read.
type Config struct {
	Address  server.Address
	Settings server.Settings
	// Replica, if set, gives the chunks of keyed tables.
	Replica *server.Address
	// MaxLag, if set, stops the reading while the server that is read lags more.
	MaxLag             time.Duration
	Readers, ChunkRows int
}

// Pool holds the connections of one run. It is safe for concurrent use.
type Pool struct {
	Config
	// dial ties a connection to the run, since it outlives the work that opened it.
	dial    func(server.Address) (*server.Conn, error)
	readers *semaphore.Weighted

	mu   sync.Mutex
	idle map[string][]idleConn
}

type idleConn struct {
	*server.Conn
	expiry *time.Timer
}

// NewPool returns a pool whose connections are closed when ctx ends.
func NewPool(ctx context.Context, config Config) *Pool {
	return &Pool{
		Config: config, readers: semaphore.NewWeighted(int64(config.Readers)), idle: map[string][]idleConn{},
		dial: func(address server.Address) (*server.Conn, error) { return server.Dial(ctx, address) },
	}
}

// Use runs work on a connection to the source. The connection is closed if ctx ends or work fails.
func (p *Pool) Use(ctx context.Context, work func(*server.Conn) error) error {
	return p.useAt(ctx, p.Address, work)
}

func (p *Pool) useAt(ctx context.Context, address server.Address, work func(*server.Conn) error) error {
	conn, err := p.take(address)
	if err != nil {
		return err
	}
	unwatch := context.AfterFunc(ctx, conn.Close)
	if err = work(conn); !unwatch() || err != nil {
		conn.Close()
		return cmp.Or(ctx.Err(), err)
	}
	p.put(conn)
	return nil
}

func (p *Pool) put(conn *server.Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	address := conn.Address.String()
	p.idle[address] = append(p.idle[address], idleConn{conn, time.AfterFunc(maxIdle, conn.Close)})
}

func (p *Pool) take(address server.Address) (*server.Conn, error) {
	if conn := p.takeIdle(address.String()); conn != nil {
		return conn, nil
	}
	conn, err := p.dial(address)
	if err != nil {
		return nil, err
	}
	if err := p.prepare(conn); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

func (p *Pool) takeIdle(address string) *server.Conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	for idle := p.idle[address]; len(idle) > 0; idle = p.idle[address] {
		last := idle[len(idle)-1]
		if p.idle[address] = idle[:len(idle)-1]; last.expiry.Stop() {
			return last.Conn
		}
	}
	return nil
}

func (p *Pool) prepare(conn *server.Conn) error {
	// The short lock timeout bounds how long writers can queue behind Weir.
	setup := "SET character_set_results = NULL, lock_wait_timeout = 3, innodb_lock_wait_timeout = 3, "
	identity := "SELECT @@server_uuid"
	switch {
	case conn.MariaDB():
		setup, identity = setup+"max_statement_time = 0", "SELECT @@server_id"
	case conn.Version() >= 80030:
		setup += "max_execution_time = 0, show_gipk_in_create_table_and_information_schema = ON"
	default:
		setup += "max_execution_time = 0"
	}
	if err := conn.Exec(setup, "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ"); err != nil {
		return err
	}
	found, err := conn.Value(identity)
	if err == nil && conn.Address.String() == p.Address.String() && found != p.Settings.Identity() {
		return &cdc.Problem{
			Cause:  fmt.Sprintf("%s now leads to another server than the one whose binlog is being read", p.Address),
			Remedy: "name one server, not a load balancer, and list the others under `failover`", Err: ErrOtherServer,
		}
	}
	return err
}

// End returns where the source's binlog ends.
func (p *Pool) End(ctx context.Context) (end cdc.Position, err error) {
	err = p.Use(ctx, func(conn *server.Conn) error {
		end, err = conn.End()
		return err
	})
	return end, err
}

// Passing reports whether an error may go away by itself.
func Passing(err error) bool {
	switch server.Code(err) {
	case 0:
		problem, ok := errors.AsType[*cdc.Problem](err)
		return ok && !problem.Permanent
	case protocol.ER_LOCK_WAIT_TIMEOUT, protocol.ER_LOCK_DEADLOCK, protocol.ER_QUERY_INTERRUPTED,
		protocol.ER_SERVER_SHUTDOWN, protocol.ER_CON_COUNT_ERROR, protocol.ER_TOO_MANY_USER_CONNECTIONS, protocol.ER_USER_LIMIT_REACHED:
		return true
	}
	return false
}
