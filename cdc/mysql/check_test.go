package mysql_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/mysql"
	"github.com/weir/weir/cdc/mysql/internal/mysqltest"
)

// complaints returns "verdict check" for each finding that is not a pass, and the statements that they say to run.
func complaints(t *testing.T, config mysql.Config) (found, statements []string) {
	t.Helper()
	findings := mysql.Check(t.Context(), config)
	require.NotEmpty(t, findings)
	for _, finding := range findings {
		// The test's server has a filter throughout.
		if finding.Verdict == cdc.Passed || finding.Check == "binlog filter" {
			continue
		}
		assert.NotEmpty(t, finding.Remedy, finding.Detail)
		found = append(found, string(finding.Verdict)+" "+finding.Check)
		if statement, ok := strings.CutPrefix(finding.Remedy, "run: "); ok {
			statements = append(statements, statement)
		}
	}
	return found, statements
}

func TestCheckAndDiscover(t *testing.T) {
	server := mysqltest.Start(t, "--binlog-ignore-db=unlogged")
	root := mysqltest.Connect(t, server)
	mysqltest.Exec(t, root,
		"CREATE DATABASE shop", "CREATE DATABASE unlogged", "CREATE DATABASE weir",
		"CREATE TABLE shop.orders (id INT PRIMARY KEY, note TEXT)",
		"CREATE TABLE shop.clicks (page INT, UNIQUE (page))",
		"CREATE TABLE shop.items (id INT NOT NULL UNIQUE, parent INT, FOREIGN KEY (parent) REFERENCES shop.orders (id) ON DELETE CASCADE)",
		"CREATE TABLE shop.odd (_weir_id INT PRIMARY KEY)",
		"CREATE TABLE unlogged.t (id INT PRIMARY KEY)", "CREATE TABLE weir.t (id INT PRIMARY KEY)",
		"CREATE VIEW shop.recent AS SELECT 1")
	as := func(user string, tables ...string) mysql.Config {
		return mysql.Config{URL: "mysql://" + user + "@" + server.Addr, Tables: tables}
	}
	// expect also applies the remedies, so that the next call shows whether they work.
	expect := func(t *testing.T, config mysql.Config, want ...string) {
		t.Helper()
		found, statements := complaints(t, config)
		assert.Equal(t, want, found)
		mysqltest.Exec(t, root, statements...)
	}

	t.Run("grants", func(t *testing.T) {
		mysqltest.Exec(t, root, "CREATE USER copier", "GRANT SELECT (id) ON shop.orders TO copier")
		expect(t, as("copier", "shop.orders"), "failed replication grants", "failed tables")
		expect(t, as("copier", "shop.orders"))
		mysqltest.Exec(t, root, "REVOKE REPLICATION SLAVE ON *.* FROM copier")
		expect(t, as("copier", "shop.orders"), "failed replication grants")
		expect(t, as("copier", "shop.clicks"), "warning keys", "failed lock grants")
		expect(t, as("copier", "shop.clicks"), "warning keys")
	})
	t.Run("grants through a role, table by table", func(t *testing.T) {
		mysqltest.Exec(t, root, "CREATE ROLE reading", "GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO reading",
			"GRANT SELECT ON shop.clicks TO reading", "CREATE USER member DEFAULT ROLE reading")
		expect(t, as("member", "shop.*"), "warning keys", "failed lock grants")
		expect(t, as("member", "shop.*"), "warning keys")
	})
	t.Run("tables", func(t *testing.T) {
		expect(t, as("root", "shop.orders", "Shop.*"), "warning tables")
		expect(t, as("root", "shop.items"), "warning foreign keys")
		mysqltest.Exec(t, root, "CREATE USER orphan", "GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO orphan", "GRANT SELECT ON shop.items TO orphan")
		expect(t, as("orphan", "shop.items"), "warning foreign keys", "failed foreign keys")
		expect(t, as("orphan", "shop.items"), "warning foreign keys")
		expect(t, as("root", "shop.odd"), "failed column types")
		assert.Contains(t, fmt.Sprint(mysql.Check(t.Context(), as("root", "shop.orders"))), "DDL goes unlogged")
		expect(t, as("root", "unlogged.*"), "failed binlog settings")
		expect(t, as("root:wrong", "shop.*"), "failed connection")
		expect(t, as("root"), "failed source")
	})
	t.Run("discover", func(t *testing.T) {
		names := func(patterns ...string) string {
			tables, err := mysql.Discover(t.Context(), as("root", patterns...))
			require.NoError(t, err)
			return fmt.Sprint(tables)
		}
		assert.Equal(t, "[shop.clicks shop.items shop.odd shop.orders unlogged.t]", names())
		assert.Equal(t, "[shop.odd shop.orders]", names("shop.o*"))
		_, err := mysql.Discover(t.Context(), as("root", "shop.*", "shop.recent"))
		assert.ErrorContains(t, err, "shop.recent matches no table")
	})
	t.Run("settings", func(t *testing.T) {
		mysqltest.Exec(t, root, "SET GLOBAL binlog_expire_logs_seconds = 3600")
		expect(t, as("root", "shop.orders"), "warning binlog retention")
		mysqltest.Exec(t, root, "SET GLOBAL gtid_mode = ON_PERMISSIVE", "SET GLOBAL binlog_row_image = MINIMAL",
			"CREATE USER plain", "GRANT SELECT, REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO plain")
		expect(t, as("plain", "shop.orders"), "failed binlog settings", "warning GTIDs", "failed lock grants")
	})
}

func TestCheckBinlogFiles(t *testing.T) {
	dir := t.TempDir()
	for name, content := range map[string]string{
		"good.000001": "\xfebin", "good.index": "./good.000001\n", "encrypted": "\xfdbin", "empty": "", "text": "SELECT 1;",
	} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	for glob, want := range map[string]string{
		"good.*": "matches 1 binlog", "encrypted": "is an encrypted binlog", "empty": "is not a binlog",
		"text": "is not a binlog", "absent.*": "no file matches", ".": "is a directory",
	} {
		findings := mysql.Check(t.Context(), mysql.Config{BinlogFiles: []string{filepath.Join(dir, glob)}, Tables: []string{"*.*"}})
		require.Len(t, findings, 1, glob)
		assert.Contains(t, findings[0].Detail, want)
		assert.Equal(t, glob == "good.*", findings[0].Verdict == cdc.Passed, glob)
	}
}
