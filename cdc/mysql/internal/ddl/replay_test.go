package ddl_test

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-mysql-org/go-mysql/client"
	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/mysql/internal/ddl"
	"github.com/weir/weir/cdc/mysql/internal/mysqltest"
	"github.com/weir/weir/cdc/mysql/internal/tabledef"
)

// A replay runs statements on a server, interprets what the server logs, and
// holds each conclusion against the server.
type replay struct {
	t *testing.T
	// actor runs the statements. observer keeps the default settings.
	actor, observer *client.Conn
	session         ddl.Session
	catalog         *catalog
}

// A snapshot is a table's rows, by column. NULL is nil.
type snapshot [][]*string

func newReplay(t *testing.T, actor, observer *client.Conn) *replay {
	r := &replay{t: t, actor: actor, observer: observer, catalog: newCatalog()}
	mysqltest.Exec(t, actor, "SET NAMES utf8mb4", "SET sql_mode = 'STRICT_TRANS_TABLES,NO_ENGINE_SUBSTITUTION', time_zone = '+05:45'")
	mysqltest.Exec(t, observer, "SET NAMES utf8mb4", "SET sql_mode = '', time_zone = '+00:00'")
	r.session.Zone = time.FixedZone("", (5*60+45)*60)
	r.session.ServerCharset = *r.query(observer, "SELECT @@collation_server")[0][0]
	r.session.ServerVersion, r.session.MariaDB = mysqltest.Version(t, observer)
	for _, sql := range []string{"DROP DATABASE IF EXISTS other", "DROP DATABASE IF EXISTS shop", "CREATE DATABASE shop", "USE shop"} {
		_, err := r.run(sql)
		require.NoError(t, err)
	}
	return r
}

func (r *replay) query(conn *client.Conn, sql string) snapshot {
	result, err := conn.Execute(sql)
	require.NoError(r.t, err, sql)
	rows := make(snapshot, len(result.RowDatas))
	for i, data := range result.RowDatas {
		for len(data) > 0 {
			cell, null, size, err := mysql.LengthEncodedString(data)
			require.NoError(r.t, err)
			if data = data[size:]; null {
				rows[i] = append(rows[i], nil)
			} else {
				rows[i] = append(rows[i], new(string(cell)))
			}
		}
	}
	return rows
}

// run returns the statement's effects, or the server's refusal.
func (r *replay) run(sql string) ([]ddl.Effect, error) {
	before := map[cdc.TableName]snapshot{}
	if strings.Contains(strings.ToUpper(sql), "ALTER") {
		for name, table := range r.catalog.tables {
			if strings.Contains(sql, name.Name) {
				before[name] = r.rows(name, table)
			}
		}
	}
	status := "SHOW MASTER STATUS"
	if !r.session.MariaDB && r.session.ServerVersion >= 80200 {
		status = "SHOW BINARY LOG STATUS"
	}
	position := r.query(r.observer, status)[0]
	// A clock that is neither the real one nor near a whole second.
	r.session.Started = time.UnixMicro(1_700_000_000_987_654)
	mysqltest.Exec(r.t, r.actor, "SET timestamp = 1700000000.987654")
	if _, err := r.actor.Execute(sql); err != nil {
		return nil, err
	}
	var effects []ddl.Effect
	for _, event := range r.logged(*position[0], *position[1]) {
		// The status starts with the flags and sql_mode, each behind a code.
		r.session.SQLMode, r.session.Database = binary.LittleEndian.Uint64(event.StatusVars[6:]), string(event.Schema)
		r.session.ImplicitTimestampDefaults = *r.query(r.actor, "SELECT @@explicit_defaults_for_timestamp")[0][0] == "0"
		known := r.catalog.encode(r.t)
		statement := ddl.Interpret(string(event.Query), r.session, r.catalog)
		require.NotEqual(r.t, ddl.Unknown, statement.Kind, "%s", event.Query)
		require.Equal(r.t, known, r.catalog.encode(r.t), "the catalog was changed by %s", sql)
		effects = append(effects, statement.Effects...)
	}
	touched, earlier := map[cdc.TableName]bool{}, maps.Clone(r.catalog.tables)
	for _, effect := range effects {
		r.catalog.apply(effect)
		touched[effect.Table], touched[effect.To] = true, true
	}
	for name, table := range r.catalog.tables {
		if touched[name] || len(table.ForeignKeys) > 0 {
			r.checkDefinition(sql, name, table)
		}
	}
	for _, effect := range effects {
		name := effect.Table
		if last := effects[len(effects)-1]; last.Kind == ddl.Rename {
			name = last.To
		}
		switch {
		case effect.Kind == ddl.Opaque:
			r.catalog.tables[name] = r.show(name)
		case effect.Kind == ddl.Alter && effect.Rewrites == "" && len(before) > 0:
			r.checkRows(sql, effect, earlier[effect.Table], before[effect.Table], r.rows(name, effect.Definition))
		}
	}
	return effects, nil
}

func (r *replay) logged(file, offset string) []*replication.QueryEvent {
	start, err := strconv.ParseInt(offset, 10, 64)
	require.NoError(r.t, err)
	parser := replication.NewBinlogParser()
	parser.SetRowsEventDecodeFunc(func(*replication.RowsEvent, []byte) error { return nil })
	if r.session.MariaDB {
		parser.SetFlavor(mysql.MariaDBFlavor)
	}
	var events []*replication.QueryEvent
	path := filepath.Join(*r.query(r.observer, "SELECT @@datadir")[0][0], file)
	require.NoError(r.t, parser.ParseFile(path, start, func(e *replication.BinlogEvent) error {
		if query, ok := e.Event.(*replication.QueryEvent); ok {
			events = append(events, query)
		}
		return nil
	}))
	return events
}

func quote(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

func qualify(name cdc.TableName) string { return quote(name.Namespace) + "." + quote(name.Name) }

func (r *replay) show(name cdc.TableName) *tabledef.Table {
	session := r.session
	session.Database = name.Namespace
	text := *r.query(r.observer, "SHOW CREATE TABLE "+qualify(name))[0][1]
	table, err := ddl.ParseCreateTable(text, session)
	require.NoError(r.t, err, text)
	return table
}

func (r *replay) checkDefinition(sql string, name cdc.TableName, derived *tabledef.Table) {
	shown := r.show(name)
	require.Equal(r.t, comparableForm(r.t, shown, r.session.MariaDB), comparableForm(r.t, derived, r.session.MariaDB), "%s after %s", name, sql)

	listed := r.query(r.observer, fmt.Sprintf(`SELECT column_name, data_type, is_nullable, IFNULL(character_set_name, ''),
		column_type LIKE '%% unsigned%%', IFNULL(character_maximum_length, numeric_precision), COALESCE(numeric_scale, datetime_precision, 0),
		extra LIKE '%%VIRTUAL%%' FROM information_schema.columns
		WHERE table_schema = '%s' AND table_name = '%s' ORDER BY ordinal_position`, name.Namespace, name.Name))
	require.Len(r.t, listed, len(derived.Columns), sql)
	for i, c := range derived.Columns {
		row := listed[i]
		if *row[3] == "utf8" {
			*row[3] = "utf8mb3"
		}
		if c.Charset == "binary" && *row[3] == "" { // It is not listed for labels.
			c.Charset = ""
		}
		require.Equal(r.t,
			[]any{*row[0], *row[1], *row[2] == "NO", *row[3], *row[4] == "1", *row[6], *row[7] == "1"},
			[]any{c.Name, c.Type, c.NotNull, c.Charset, c.Unsigned, strconv.Itoa(c.Scale), c.Virtual}, sql)
		if c.Length > 0 && c.Type != "vector" && c.Type != "year" {
			require.Equal(r.t, *row[5], strconv.Itoa(c.Length), sql)
		}
	}
}

// comparableForm leaves out what SHOW CREATE TABLE hides or respells, and the
// order of the indexes that identify nothing.
func comparableForm(t *testing.T, table *tabledef.Table, mariaDB bool) string {
	plain := *table
	plain.Columns, plain.Indexes = slices.Clone(table.Columns), slices.Clone(table.Indexes)
	for i := range plain.Columns {
		c := &plain.Columns[i]
		if c.Generated != "" {
			c.Generated = "an expression"
		}
		c.Labels, c.LabelsLossy = slices.Clone(c.Labels), false
		for j, label := range c.Labels {
			if strings.ContainsFunc(label, func(r rune) bool { return r > 0xFFFF || r == '?' }) {
				c.Labels[j] = "?"
			}
		}
	}
	for i := range plain.Indexes {
		index := &plain.Indexes[i]
		index.Implicit, index.Parts = false, slices.Clone(index.Parts)
		for j, part := range index.Parts {
			// MariaDB cuts a plain index to what its engine can hold.
			if mariaDB && !index.Unique && part.Column != "" {
				index.Parts[j].Prefix = 0
			}
		}
	}
	slices.SortStableFunc(plain.Indexes, func(a, b tabledef.Index) int {
		if a.Unique || b.Unique {
			return 0
		}
		return cmp.Compare(a.Name, b.Name)
	})
	text, err := json.MarshalIndent(plain, "", " ")
	require.NoError(t, err)
	return string(text)
}

// rows reads each column twice: as SELECT shows it, and as a value that does not
// depend on the type's width.
func (r *replay) rows(name cdc.TableName, table *tabledef.Table) snapshot {
	var cells []string
	for _, c := range table.Columns {
		value := quote(c.Name)
		switch c.Type {
		case "float", "double":
			value += " + 0e0"
		case "bit", "tinyint", "smallint", "mediumint", "int", "bigint":
			value += " + 0"
		}
		cells = append(cells, quote(c.Name), value)
	}
	return r.query(r.observer, "SELECT "+strings.Join(cells, ", ")+" FROM "+qualify(name))
}

func (r *replay) checkRows(sql string, e ddl.Effect, old *tabledef.Table, before, after snapshot) {
	var want, got []string
	for _, row := range before {
		cells := make([]string, len(e.Origin))
		for i, origin := range e.Origin {
			if cells[i] = "NULL"; origin >= 0 {
				cells[i] = spellValue(row[2*origin+1], old.Columns[origin])
			}
		}
		for _, fill := range e.Fills {
			cells[fill.Column] = strconv.Quote(string(fill.Text))
		}
		want = append(want, strings.Join(cells, " "))
	}
	for _, row := range after {
		cells := make([]string, len(e.Origin))
		for i, origin := range e.Origin {
			if cells[i] = spellValue(row[2*i], tabledef.Column{}); origin >= 0 {
				cells[i] = spellValue(row[2*i+1], e.Definition.Columns[i])
			}
		}
		got = append(got, strings.Join(cells, " "))
	}
	slices.Sort(want)
	slices.Sort(got)
	require.Equal(r.t, want, got, "rows after %s\nbefore it: %+v", sql, old.Columns)
}

func spellValue(cell *string, c tabledef.Column) string {
	switch {
	case cell == nil:
		return "NULL"
	case c.Scale > 0 && c.Type != "float" && c.Type != "double":
		return strconv.Quote(strings.TrimSuffix(strings.TrimRight(*cell, "0"), "."))
	}
	return strconv.Quote(*cell)
}
