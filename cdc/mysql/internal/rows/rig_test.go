package rows

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/go-mysql-org/go-mysql/client"
	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/mysql/internal/ddl"
	"github.com/weir/weir/cdc/mysql/internal/mysqltest"
	"github.com/weir/weir/cdc/mysql/internal/tabledef"
)

const null = "<null>"

// A server is a real MySQL with one session that writes and one that reads.
type server struct {
	writer, reader *client.Conn
	major          int
	mariaDB        bool
}

func startServer(t testing.TB) *server {
	process := mysqltest.Start(t, "--max-allowed-packet=256M")
	s := &server{writer: mysqltest.Connect(t, process), reader: mysqltest.Connect(t, process)}
	s.major, s.mariaDB = mysqltest.Version(t, s.writer)
	s.major /= 10000
	s.exec(t, "CREATE DATABASE d", "USE d", "SET NAMES utf8mb4", "SET sql_mode = 'ALLOW_INVALID_DATES', time_zone = '+05:45'")
	mysqltest.Exec(t, s.reader, "USE d", "SET NAMES utf8mb4",
		"SET character_set_results = NULL, time_zone = '+00:00', sql_mode = 'ALLOW_INVALID_DATES'")
	return s
}

func (s *server) exec(t testing.TB, statements ...string) {
	t.Helper()
	mysqltest.Exec(t, s.writer, statements...)
}

func (s *server) need(t testing.TB, major int) {
	if s.major < major || s.mariaDB {
		t.Skipf("needs MySQL %d", major)
	}
}

// metadataLevels returns the values of binlog_row_metadata, or "" if there is no such setting.
func (s *server) metadataLevels() []string {
	switch {
	case s.mariaDB:
		return []string{"NO_LOG", "MINIMAL", "FULL"}
	case s.major >= 8:
		return []string{"MINIMAL", "FULL"}
	}
	return []string{""}
}

func (s *server) setMetadata(t testing.TB, level string) {
	if s.major >= 8 {
		s.exec(t, "SET GLOBAL binlog_row_metadata = "+level)
	}
}

// show returns a table's definition as the source gets it.
func (s *server) show(t testing.TB, table string) *tabledef.Table {
	t.Helper()
	version, _ := mysqltest.Version(t, s.reader)
	def, err := ddl.ParseCreateTable(s.query(t, "SHOW CREATE TABLE "+table)[0][1], ddl.Session{Database: "d", ServerVersion: version, MariaDB: s.mariaDB})
	require.NoError(t, err)
	return def
}

// create replaces the table t.
func (s *server) create(t testing.TB, body string) *Layout {
	t.Helper()
	s.exec(t, "DROP TABLE IF EXISTS t", "CREATE TABLE t ("+body+")")
	return layoutOf(t, s.show(t, "t"))
}

// packets returns the rows of a query as they are sent.
func (s *server) packets(t testing.TB, query string) (packets [][]byte) {
	t.Helper()
	result, err := s.reader.Execute(query)
	require.NoError(t, err, "%.300s", query)
	for _, row := range result.RowDatas {
		packets = append(packets, row)
	}
	return packets
}

// query returns the server's own spelling of each cell.
func (s *server) query(t testing.TB, query string) (table [][]string) {
	t.Helper()
	for _, packet := range s.packets(t, query) {
		var row []string
		for len(packet) > 0 {
			text, isNull, size, err := mysql.LengthEncodedString(packet)
			require.NoError(t, err)
			if packet = packet[size:]; isNull {
				text = []byte(null)
			}
			row = append(row, string(text))
		}
		table = append(table, row)
	}
	return table
}

// A logged is a rows event with its table map.
type logged struct {
	tableMap  []byte
	eventType byte
	body      []byte
	mysql57   bool
	mariaDB   bool
}

// log runs statements and returns their rows events.
func (s *server) log(t testing.TB, statements ...string) (events []logged) {
	t.Helper()
	const magicBytes, headerBytes, checksumBytes, tableMapEvent = 4, 19, 4, 19
	s.exec(t, "FLUSH BINARY LOGS")
	s.exec(t, statements...)
	files := s.query(t, "SHOW BINARY LOGS")
	data, err := os.ReadFile(filepath.Join(s.query(t, "SELECT @@datadir")[0][0], files[len(files)-1][0]))
	require.NoError(t, err)
	var tableMap []byte
	for data = data[magicBytes:]; len(data) > 0; {
		size := binary.LittleEndian.Uint32(data[9:])
		if body := data[headerBytes : size-checksumBytes]; data[4] == tableMapEvent {
			tableMap = body
		} else if IsRowsEvent(data[4]) {
			events = append(events, logged{tableMap, data[4], body, s.major == 5, s.mariaDB})
		}
		data = data[size:]
	}
	require.NotEmpty(t, events)
	return events
}

func (e logged) parse(t testing.TB) (*TableMap, Event) {
	t.Helper()
	m, err := ParseTableMap(e.tableMap)
	require.NoError(t, err)
	m.MySQL57, m.MariaDB = e.mysql57, e.mariaDB
	event, err := ParseEvent(e.eventType, e.body)
	require.NoError(t, err)
	require.Equal(t, m.ID, event.TableID)
	return m, event
}

func (e logged) bind(t testing.TB, l *Layout) (*Binding, Event) {
	t.Helper()
	m, event := e.parse(t)
	binding, err := l.Bind(m)
	require.NoError(t, err)
	return binding, event
}

func (e logged) definition(t testing.TB) *tabledef.Table {
	t.Helper()
	m, _ := e.parse(t)
	def, ok := m.Definition()
	require.True(t, ok)
	return def
}

func layoutOf(t testing.TB, def *tabledef.Table) *Layout {
	t.Helper()
	l, err := NewLayout(def)
	require.NoError(t, err)
	return l
}

func primaryKey(names ...string) []tabledef.Index {
	index := tabledef.Index{Name: tabledef.PrimaryIndex, Unique: true}
	for _, name := range names {
		index.Parts = append(index.Parts, tabledef.IndexPart{Column: name})
	}
	return []tabledef.Index{index}
}

func decodeEvents(t testing.TB, l *Layout, events []logged) *cdc.Batch {
	t.Helper()
	b := NewBuilder(l)
	for _, e := range events {
		binding, event := e.bind(t, l)
		require.NoError(t, b.AppendEvent(binding, event, "", 0))
	}
	return b.Take()
}

func (s *server) snapshot(t testing.TB, l *Layout, from string) *cdc.Batch {
	t.Helper()
	b := NewBuilder(l)
	for _, packet := range s.packets(t, "SELECT "+l.SelectList()+" FROM "+from) {
		require.NoError(t, b.AppendText(packet, "", 0))
	}
	return b.Take()
}

// spell gives each value a text that no other value of its type has.
func spell(t testing.TB, images cdc.Images) [][]string {
	t.Helper()
	table := make([][]string, images.Len())
	for _, column := range images.Columns {
		require.Equal(t, images.Len(), column.Len())
		require.NoError(t, array.ValidateFull(column))
		for row := range table {
			table[row] = append(table[row], spellValue(column, row))
		}
	}
	return table
}

func spellValue(column arrow.Array, row int) string {
	if column.IsNull(row) {
		return null
	}
	switch a := column.(type) {
	case *array.Boolean:
		return map[bool]string{false: "0", true: "1"}[a.Value(row)]
	case *array.Float32:
		return spellDouble(float64(a.Value(row)))
	case *array.Float64:
		return spellDouble(a.Value(row))
	case *array.Decimal128:
		n, scale := a.Value(row).BigInt(), int(a.DataType().(*arrow.Decimal128Type).Scale)
		text := fmt.Sprintf("%.*d", scale+1, n)
		return strings.TrimSuffix(text[:len(text)-scale]+"."+text[len(text)-scale:], ".")
	case *array.Date32:
		return time.Unix(int64(a.Value(row))*secondsPerDay, 0).UTC().Format(time.DateOnly)
	case *array.Timestamp:
		return time.UnixMicro(int64(a.Value(row))).UTC().Format("2006-01-02 15:04:05.000000")
	case *array.Binary:
		return strings.ToUpper(hex.EncodeToString(a.Value(row)))
	}
	return column.ValueStr(row)
}

func spellDouble(f float64) string {
	return strconv.FormatFloat(f, 'g', -1, 64) + "/" + strconv.FormatUint(math.Float64bits(f), 16)
}

// requireRows names the first cell that differs.
func requireRows(t testing.TB, l *Layout, want, got [][]string, source string) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("%s: %d rows, not %d", source, len(got), len(want))
	}
	for row := range want {
		for i, cell := range want[row] {
			if got[row][i] != cell {
				t.Fatalf("%s, row %d, %s:\nwant %.600q\ngot  %.600q", source, row, l.Fields()[i].Name, cell, got[row][i])
			}
		}
	}
}
