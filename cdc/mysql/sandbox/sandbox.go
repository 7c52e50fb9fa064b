// Package sandbox runs a throw-away MySQL or MariaDB server on loopback, for the demo and for tests.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"

	"github.com/go-mysql-org/go-mysql/client"
)

const startTimeout = 2 * time.Minute

// Server is a running mysqld whose root user has no password.
type Server struct {
	// Addr is the host and port that it listens on.
	Addr string

	process *os.Process
	exited  chan struct{}
}

// Start runs the program mysqld with its files in dir, creating them if there
// are none. The binlog, in ROW format, and GTIDs are on, and nothing is synced to disk.
// Later options override earlier ones; a --port option keeps a restarted server's address.
func Start(ctx context.Context, mysqld, dir string, options ...string) (*Server, error) {
	data, errorLog := filepath.Join(dir, "data"), filepath.Join(dir, "mysqld.log")
	base := []string{"--no-defaults", "--datadir=" + data, "--innodb-flush-method=nosync", "--innodb-doublewrite=0"}
	if os.Geteuid() == 0 {
		base = append(base, "--user=root")
	}
	if _, err := os.Stat(data); errors.Is(err, os.ErrNotExist) {
		if err := initialize(ctx, mysqld, base); err != nil {
			return nil, errors.Join(fmt.Errorf("initialising MySQL: %w", err), os.RemoveAll(data))
		}
	}
	port, err := choosePort(ctx, options)
	if err != nil {
		return nil, err
	}
	base = append(base, "--port="+port, "--bind-address=127.0.0.1", "--socket=sock", "--loose-mysqlx=OFF",
		"--server-id=1", "--log-bin=binlog", "--binlog-format=ROW", "--loose-gtid-mode=ON", "--loose-enforce-gtid-consistency=ON",
		"--sync-binlog=0", "--innodb-flush-log-at-trx-commit=0", "--character-set-server=utf8mb4", "--log-error="+errorLog)
	command := exec.CommandContext(context.WithoutCancel(ctx), mysqld, append(base, options...)...)
	if err := command.Start(); err != nil {
		return nil, fmt.Errorf("starting MySQL: %w", err)
	}
	server := &Server{Addr: net.JoinHostPort("127.0.0.1", port), process: command.Process, exited: make(chan struct{})}
	go func() {
		_ = command.Wait() // It ends by being killed.
		close(server.exited)
	}()
	if err := server.awaitReady(ctx); err != nil {
		server.Stop()
		said, _ := os.ReadFile(errorLog)
		return nil, fmt.Errorf("starting MySQL: %w: %s", err, said)
	}
	return server, nil
}

func choosePort(ctx context.Context, options []string) (string, error) {
	for _, option := range options {
		var port int
		if _, err := fmt.Sscanf(option, "--port=%d", &port); err == nil {
			return strconv.Itoa(port), nil
		}
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", fmt.Errorf("finding a free port: %w", err)
	}
	_, port, err := net.SplitHostPort(listener.Addr().String())
	return port, errors.Join(err, listener.Close())
}

func (s *Server) awaitReady(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		if conn, err := client.ConnectWithContext(ctx, s.Addr, "root", "", "", time.Second); err == nil {
			return conn.Quit()
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-s.exited:
			return errors.New("the server exited")
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// Stop kills the server and waits until it is gone.
func (s *Server) Stop() {
	_ = s.process.Kill() // It may have exited already.
	<-s.exited
}
