package server

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/mysql/internal/gtid"
)

const (
	firstOffset     = 4
	heartbeatPeriod = time.Second
	// A server that sends neither events nor heartbeats for this long is stalled, not idle.
	stallTimeout = time.Minute
)

// End returns where the binlog ends. Its file and offset are at or past every
// change that a query has seen; its GTIDs are at or before its file and offset.
func (c *Conn) End() (cdc.Position, error) {
	var end cdc.Position
	if c.MariaDB() {
		var err error
		if end.GTIDs, err = c.Value("SELECT @@GLOBAL.gtid_binlog_pos"); err != nil {
			return end, err
		}
	}
	rows, err := c.binlogStatus()
	if err != nil {
		return cdc.Position{}, err
	}
	if len(rows) == 0 || len(rows[0]) < 2 {
		return cdc.Position{}, &cdc.Problem{Cause: "the server writes no binlog", Remedy: "start it with --log-bin", Permanent: true}
	}
	if end.File = rows[0][0]; len(rows[0]) > 4 && !c.MariaDB() {
		end.GTIDs = strings.ReplaceAll(rows[0][4], "\n", "")
	}
	end.Offset, err = strconv.ParseInt(rows[0][1], 10, 64)
	return end, err
}

func (c *Conn) binlogStatus() ([][]string, error) {
	if c.MariaDB() || c.Version() < 80200 {
		return c.Query("SHOW MASTER STATUS")
	}
	return c.Query("SHOW BINARY LOG STATUS")
}

// Filter is the server's binlog-do-db and binlog-ignore-db. The zero value logs everything.
type Filter struct{ only, ignored string }

// Filter asks for them. They change only with a restart.
func (c *Conn) Filter() (Filter, error) {
	status, err := c.binlogStatus()
	if len(status) == 0 || len(status[0]) < 4 {
		return Filter{}, err
	}
	return Filter{status[0][2], status[0][3]}, nil
}

// Check returns a [cdc.Problem] if a database's changes are left out of the binlog.
func (f Filter) Check(database string) error {
	listed := func(list string) bool { return slices.Contains(strings.Split(list, ","), database) }
	if f.only == "" && !listed(f.ignored) || listed(f.only) {
		return nil
	}
	return &cdc.Problem{
		Cause:  fmt.Sprintf("the server leaves the database %s out of its binlog", database),
		Remedy: "restart it without the binlog-do-db or binlog-ignore-db option that does so", Permanent: true,
	}
}

// PurgedGTIDs returns the transactions that are in no binlog file any more.
func (c *Conn) PurgedGTIDs() (string, error) {
	if !c.MariaDB() {
		return c.Value("SELECT @@GLOBAL.gtid_purged")
	}
	oldest, err := c.Value("SHOW BINARY LOGS")
	if err != nil {
		return "", err
	}
	return c.Value(fmt.Sprintf("SELECT BINLOG_GTID_POS(%s, 4)", QuoteText(oldest)))
}

// BinlogSizes returns the size of each binlog file that the server still has.
func (c *Conn) BinlogSizes() (map[string]int64, error) {
	rows, err := c.Query("SHOW BINARY LOGS")
	sizes := map[string]int64{}
	for _, row := range rows {
		if sizes[row[0]], err = strconv.ParseInt(row[1], 10, 64); err != nil {
			return nil, err
		}
	}
	return sizes, err
}

// Dump is a connection that streams the binlog.
type Dump struct{ conn *Conn }

// Dump asks for every event after from. The connection is good for nothing else
// afterwards. A refusal arrives as the first error of Next.
func (c *Conn) Dump(from cdc.Position) (*Dump, error) {
	// With CRC32 announced, the events that the server makes up before the first
	// format description carry a checksum, whatever its own setting.
	err := c.Exec(fmt.Sprintf("SET @master_binlog_checksum = 'CRC32', @source_binlog_checksum = 'CRC32', "+
		"@master_heartbeat_period = %[1]d, @source_heartbeat_period = %[1]d", heartbeatPeriod.Nanoseconds()))
	if err != nil {
		return nil, err
	}
	c.socket.timeout = stallTimeout
	// The server ends any other dump with the same id, so each one draws its own.
	serverID := rand.Uint32() | 1<<31 //nolint:gosec // Not a secret.
	le := binary.LittleEndian
	if c.MariaDB() {
		const understandsGTIDs = 4
		setup := fmt.Sprintf("SET @mariadb_slave_capability = %d", understandsGTIDs)
		if from.ByGTID {
			setup += ", @slave_gtid_strict_mode = 1, @slave_connect_state = " + QuoteText(from.GTIDs)
			from = cdc.Position{Offset: firstOffset}
		}
		if err := c.Exec(setup); err != nil {
			return nil, err
		}
	}
	if !from.ByGTID {
		if from.Offset > math.MaxUint32 {
			from.Offset = firstOffset // The request cannot say more, so the caller skips.
		}
		body := le.AppendUint32(le.AppendUint16(le.AppendUint32(nil, uint32(from.Offset)), 0), serverID)
		return &Dump{c}, c.send(mysql.COM_BINLOG_DUMP, append(body, from.File...))
	}
	set, err := gtid.Parse(from.GTIDs)
	if err != nil {
		return nil, fmt.Errorf("reading the position %q: %w", from.GTIDs, err)
	}
	encoded := set.Encode()
	const noFileName = 0
	body := le.AppendUint64(le.AppendUint32(le.AppendUint32(le.AppendUint16(nil, 0), serverID), noFileName), firstOffset)
	return &Dump{c}, c.send(mysql.COM_BINLOG_DUMP_GTID, append(le.AppendUint32(body, uint32(len(encoded))), encoded...))
}

// Next returns one event, which is valid until the next call.
func (d *Dump) Next() ([]byte, error) {
	packet, err := d.conn.receive()
	switch {
	case Denied(err):
		return nil, &cdc.Problem{
			Cause:     fmt.Sprintf("user %s may not read the binlog", d.conn.Address.User),
			Remedy:    "run: " + d.conn.Address.Grant("REPLICATION SLAVE", "*.*"),
			Permanent: true, Err: err,
		}
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, &cdc.Problem{
			Cause:  fmt.Sprintf("MySQL at %s has sent neither an event nor a heartbeat for %v, so it is stalled and not idle", d.conn.Address, stallTimeout),
			Remedy: "check the server and the network", Err: err,
		}
	case err != nil:
		return nil, err
	case isEOF(packet):
		return nil, d.conn.explain(io.ErrUnexpectedEOF)
	}
	return packet[1:], nil
}

// Interrupt ends the connection.
func (d *Dump) Interrupt() { d.conn.Close() }

// Ready reports whether Next would return without waiting.
func (d *Dump) Ready() bool { return d.conn.packets.ready() }
