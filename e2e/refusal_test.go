package e2e

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// password has the punctuation that URLs and YAML trip over. Its core survives any escaping.
const (
	passwordCore = "Zq7rN2vXk9Lw"
	password     = "p@ss:/#? %41 " + passwordCore + `$"&`
)

const oneTable = "CREATE TABLE notes (id INT PRIMARY KEY, body TEXT); INSERT INTO notes VALUES (1, 'one');"

// createUser gives the database a user of the same name, with just what keyed tables need.
func createUser(t *testing.T, d database) {
	t.Helper()
	d.run(t, fmt.Sprintf(`CREATE USER %[1]s IDENTIFIED BY '%[2]s';
		GRANT SELECT ON %[1]s.* TO %[1]s; GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO %[1]s`, d.name, password))
}

func nodeWithPassword(t *testing.T, d database, address, given string) *node {
	t.Helper()
	n := newNode(t, d, settings{source: fmt.Sprintf("mysql: mysql://%s:${MYSQL_PASSWORD}@%s", d.name, address)})
	n.env = []string{"MYSQL_PASSWORD=" + given}
	return n
}

// assertRefused checks that `check` and `run` both fail, name the cause, and keep the password to themselves.
func assertRefused(t *testing.T, n *node, cause string) {
	t.Helper()
	checked := n.try(t, "check")
	assert.Equal(t, 1, checked.code)
	assert.Contains(t, checked.stdout, cause)
	assert.NotContains(t, checked.stdout+checked.stderr, passwordCore)

	ran := n.try(t, "run", "--until-caught-up")
	assert.Contains(t, ran.message(t), cause)
	assert.NotContains(t, ran.stdout+ran.stderr, passwordCore)
	assertNoFileHasPassword(t, n)
}

func assertNoFileHasPassword(t *testing.T, n *node) {
	t.Helper()
	require.NoError(t, filepath.WalkDir(n.dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		content, err := os.ReadFile(path)
		if strings.Contains(string(content), passwordCore) {
			t.Errorf("the password is in %s", path)
		}
		return err
	}))
}

func TestWrongPassword(t *testing.T) {
	t.Parallel()
	d := sharedServer(t).createDatabase(t, oneTable)
	createUser(t, d)
	assertRefused(t, nodeWithPassword(t, d, d.server.Addr, "not "+password), "refused the password")
}

func TestUnreachableServer(t *testing.T) {
	t.Parallel()
	address := freeAddress(t)
	assertRefused(t, nodeWithPassword(t, database{name: "shop"}, address, password), "cannot reach MySQL at "+address)
}

func TestUnsuitableBinlogSettings(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	d := s.createDatabase(t, oneTable)
	createUser(t, d)
	n := nodeWithPassword(t, d, s.Addr, password)
	for setting, unsuitable := range map[string]string{"binlog_format": "STATEMENT", "binlog_row_image": "MINIMAL"} {
		d.run(t, fmt.Sprintf("SET GLOBAL %s = %s", setting, unsuitable))
		assertRefused(t, n, "SET PERSIST "+setting)
		d.run(t, fmt.Sprintf("SET GLOBAL %s = DEFAULT", setting))
	}
	n.catchUp(t)
	requireEqual(t, d, n)

	s.Stop()
	s.options = append(s.options, "--skip-log-bin")
	s.restart(t)
	assertRefused(t, n, "--log-bin")
}

func TestPasswordIsKeptNowhere(t *testing.T) {
	t.Parallel()
	d := sharedServer(t).createDatabase(t, oneTable)
	createUser(t, d)
	fromVariable := nodeWithPassword(t, d, d.server.Addr, password)
	inTheFile := newNode(t, d, settings{source: fmt.Sprintf("mysql: mysql://%s@%s", url.UserPassword(d.name, password), d.server.Addr)})

	for _, n := range []*node{fromVariable, inTheFile} {
		p := n.start(t)
		d.run(t, "UPDATE notes SET id = id + 1")
		p.awaitEqual(t, d)
		for _, command := range []string{"status", "status --json", "check", "check --json"} {
			result := n.try(t, strings.Fields(command)...)
			assert.Zero(t, result.code, command)
			assert.NotContains(t, result.stdout+result.stderr, passwordCore, command)
		}
		assert.Zero(t, p.stop(t, syscall.SIGTERM))
		require.NoError(t, os.Remove(filepath.Join(n.dir, "weir.yaml")))
		assertNoFileHasPassword(t, n)

		// Weir's own tables are compressed, so their cells are searched as well as their files.
		own, err := listTables(n.warehouse, "weir")
		require.NoError(t, err)
		require.NotEmpty(t, own)
		for _, name := range own {
			table, err := readTable(n.warehouse, "weir", name)
			require.NoError(t, err)
			cells, err := json.Marshal(table.Rows)
			require.NoError(t, err)
			assert.NotContains(t, string(cells), passwordCore, name)
			assert.NotContains(t, string(cells), fmt.Sprintf("%X", passwordCore), name)
		}
	}
}
