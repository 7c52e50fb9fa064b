package server

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"net"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/client"
	"github.com/go-mysql-org/go-mysql/mysql"
)

const (
	connectTimeout = 10 * time.Second
	// A chunk's query may sort a table before its first row.
	queryTimeout = 30 * time.Minute
)

// The session reads every cell raw and in UTC, whatever the server's defaults.
// The long write timeout lets a slow lake slow a reader without losing it.
const sessionSetup = "SET NAMES utf8mb4, time_zone = '+00:00', sql_mode = 'ALLOW_INVALID_DATES', " +
	"sql_select_limit = 18446744073709551615, sql_quote_show_create = 1, sql_auto_is_null = 0, sql_big_selects = 1, autocommit = 1, " +
	"net_write_timeout = 3600, wait_timeout = 86400, lock_wait_timeout = 60"

// Conn is one connection, for one goroutine. Its errors are explained.
type Conn struct {
	Address Address

	client  *client.Conn
	socket  *socket
	packets packetReader
	unwatch func() bool
}

// Dial connects and logs in. The connection is closed when ctx ends.
func Dial(ctx context.Context, address Address) (*Conn, error) {
	conn := &Conn{Address: address}
	raw, err := (&net.Dialer{Timeout: connectTimeout, KeepAlive: 15 * time.Second}).DialContext(ctx, "tcp", address.String())
	if err != nil {
		return nil, conn.explain(err)
	}
	conn.socket = &socket{Conn: raw, buffer: bufio.NewReaderSize(raw, 64<<10), timeout: connectTimeout}
	conn.unwatch = context.AfterFunc(ctx, func() { _ = raw.Close() })
	if err := conn.logIn(ctx); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

func (c *Conn) logIn(ctx context.Context) error {
	offered, err := c.socket.offersTLS()
	if err != nil {
		return c.explain(err)
	}
	secure, err := c.Address.tlsConfig(offered)
	if err != nil {
		return err
	}
	password, err := c.Address.password()
	if err != nil {
		return err
	}
	c.client, err = client.ConnectWithDialer(ctx, "tcp", c.Address.String(), c.Address.User, password, "",
		func(context.Context, string, string) (net.Conn, error) { return c.socket, nil },
		func(conn *client.Conn) error {
			conn.SetTLSConfig(secure)
			conn.SetAttributes(map[string]string{"program_name": "weir"})
			conn.UnsetCapability(mysql.CLIENT_QUERY_ATTRIBUTES)
			conn.UnsetCapability(mysql.CLIENT_DEPRECATE_EOF)
			return conn.SetCollation("utf8mb4_general_ci")
		})
	if err != nil {
		return c.explain(err)
	}
	c.socket.timeout = queryTimeout
	c.packets.from = c.client.Conn.Conn
	return c.Exec(sessionSetup)
}

// Close ends the connection, and with it any lock or transaction.
func (c *Conn) Close() {
	c.unwatch()
	_ = c.socket.Close() // Nothing is ever written that a failed close could lose.
}

// Exec runs statements in order, up to the first that fails.
func (c *Conn) Exec(statements ...string) error {
	for _, statement := range statements {
		if _, err := c.client.Execute(statement); err != nil {
			return c.explain(err)
		}
	}
	return nil
}

// Query returns a small result in the server's own spelling. NULL is "".
func (c *Conn) Query(query string) ([][]string, error) {
	var rows [][]string
	err := c.Stream(query, func(packet []byte) error {
		var row []string
		for len(packet) > 0 {
			cell, _, size, err := mysql.LengthEncodedString(packet)
			if err != nil {
				return c.explain(err)
			}
			row, packet = append(row, string(cell)), packet[size:]
		}
		rows = append(rows, row)
		return nil
	})
	return rows, err
}

// Value returns the first cell of a result, or "".
func (c *Conn) Value(query string) (string, error) {
	rows, err := c.Query(query)
	if len(rows) == 0 || len(rows[0]) == 0 {
		return "", err
	}
	return rows[0][0], err
}

// MariaDB reports whether the server is one.
func (c *Conn) MariaDB() bool { return strings.Contains(c.client.GetServerVersion(), "MariaDB") }

// Version returns the server's version as a number, such as 80403.
func (c *Conn) Version() int {
	// MariaDB's greeting starts with a version that old clients accept.
	return VersionNumber(strings.TrimPrefix(c.client.GetServerVersion(), "5.5.5-"))
}

// Stream passes each row of a result to visit as a text-protocol packet, which
// is valid until visit returns. After an error of visit the connection is unusable.
func (c *Conn) Stream(query string, visit func(packet []byte) error) error {
	if err := c.send(mysql.COM_QUERY, []byte(query)); err != nil {
		return err
	}
	// One EOF packet ends the column definitions, and a second the rows.
	for first, inRows := true, false; ; first = false {
		packet, err := c.receive()
		switch {
		case err != nil:
			return err
		case first && packet[0] == mysql.OK_HEADER, isEOF(packet) && inRows:
			return nil
		case isEOF(packet):
			inRows = true
		case inRows:
			if err := visit(packet); err != nil {
				return err
			}
		}
	}
}

func isEOF(packet []byte) bool { return packet[0] == mysql.EOF_HEADER && len(packet) < 9 }

func (c *Conn) send(command byte, body []byte) error {
	c.client.ResetSequence()
	return c.explain(c.client.WritePacket(append([]byte{0, 0, 0, 0, command}, body...)))
}

// receive returns a packet that is neither empty nor an error.
func (c *Conn) receive() ([]byte, error) {
	packet, err := c.packets.next()
	switch {
	case err != nil:
		return nil, c.explain(err)
	case len(packet) == 0:
		return nil, c.explain(mysql.ErrMalformPacket)
	case packet[0] == mysql.ERR_HEADER:
		return nil, c.explain(c.client.HandleErrorPacket(bytes.Clone(packet)))
	}
	return packet, nil
}

// QuoteName makes a name safe in a statement.
func QuoteName(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

// socket gives every read and write a deadline, and lets the greeting be peeked at.
type socket struct {
	net.Conn
	buffer  *bufio.Reader
	timeout time.Duration
}

func (s *socket) Read(p []byte) (int, error) {
	if s.buffer.Buffered() == 0 {
		if err := s.SetReadDeadline(time.Now().Add(s.timeout)); err != nil {
			return 0, err
		}
	}
	return s.buffer.Read(p)
}

func (s *socket) Write(p []byte) (int, error) {
	if err := s.SetWriteDeadline(time.Now().Add(s.timeout)); err != nil {
		return 0, err
	}
	return s.Conn.Write(p)
}

// offersTLS reads the capability from the greeting, leaving that for the library.
func (s *socket) offersTLS() (bool, error) {
	if err := s.SetReadDeadline(time.Now().Add(s.timeout)); err != nil {
		return false, err
	}
	head, err := s.buffer.Peek(packetHeaderSize + 1)
	if err != nil {
		return false, err
	}
	if head[packetHeaderSize] == mysql.ERR_HEADER {
		return true, nil // The library reports the server's refusal.
	}
	if head[packetHeaderSize] != mysql.ClassicProtocolVersion || packetSize(head) > 1024 {
		return false, errNotMySQL
	}
	greeting, err := s.buffer.Peek(packetHeaderSize + packetSize(head))
	if err != nil {
		return false, err
	}
	const beforeCapabilities = 4 + 8 + 1 // connection id, salt, filler
	_, rest, _ := bytes.Cut(greeting[packetHeaderSize:], []byte{0})
	if len(rest) < beforeCapabilities+2 {
		return false, errNotMySQL
	}
	return uint32(binary.LittleEndian.Uint16(rest[beforeCapabilities:]))&mysql.CLIENT_SSL != 0, nil
}
