package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestLeastPrivileges(t *testing.T) {
	t.Parallel()
	for tls, connection := range map[string]string{"required": "SSL/TLS", "disabled": "TCP/IP"} {
		t.Run("tls="+tls, func(t *testing.T) {
			// A new user is not in the server's cache, so its first login takes the whole of caching_sha2_password.
			d := sharedServer(t).createDatabase(t, oneTable+"CREATE TABLE clicks (page INT); INSERT INTO clicks VALUES (1), (1)")
			createUser(t, d)
			require.Equal(t, "caching_sha2_password", d.server.value(t, "SELECT plugin FROM mysql.user WHERE user = '"+d.name+"'"))
			n := nodeWithPassword(t, d, d.server.Addr+"?tls="+tls, password)

			p := n.start(t)
			paused := p.awaitCondition(t, "clicks", "paused")
			d.run(t, "INSERT INTO notes VALUES (2, 'two'); INSERT INTO clicks VALUES (2)")
			p.await(t, func() error { return tableDifference(t, d, "notes", n.warehouse) })
			assert.Equal(t, connection, d.server.value(t,
				"SELECT GROUP_CONCAT(DISTINCT connection_type) FROM performance_schema.threads WHERE processlist_user = '"+d.name+"'"))

			grant := regexp.MustCompile("GRANT LOCK TABLES .*").FindString(paused.Remedy)
			require.NotEmpty(t, grant, paused.Remedy)
			checked := n.try(t, "check")
			assert.Equal(t, 1, checked.code)
			assert.Contains(t, checked.stdout, grant)
			d.run(t, grant)
			n.succeed(t, "check")
			p.awaitEqual(t, d)
		})
	}
}

func TestPasswordFileRotates(t *testing.T) {
	t.Parallel()
	d := sharedServer(t).createDatabase(t, oneTable)
	createUser(t, d)
	file := filepath.Join(t.TempDir(), "password")
	store := func(password string) { require.NoError(t, os.WriteFile(file, []byte(password+"\n"), 0o600)) }
	change := func(password string) {
		d.run(t, fmt.Sprintf("ALTER USER %s IDENTIFIED BY '%s'", d.name, password))
		for _, session := range d.server.query(t, "SELECT id FROM performance_schema.processlist WHERE user = '"+d.name+"'") {
			_ = d.server.tryScript(t, "mysql", "KILL "+*session[0]) // The node closes the others when it loses one.
		}
		d.run(t, "UPDATE notes SET id = id + 1")
	}
	store(password)
	n := newNode(t, d, settings{source: fmt.Sprintf("mysql: mysql://%s@%s", d.name, d.server.Addr), sourceKeys: []string{"password_file: " + file}})
	p := n.start(t)
	p.awaitEqual(t, d)

	store("second " + password)
	change("second " + password)
	p.awaitEqual(t, d)

	// A mounted secret follows the server's change by a minute or so.
	change("third " + password)
	p.awaitStatus(t, func(s pipelineStatus) bool { return strings.Contains(s.Problem, "refused the password") })
	store("third " + password)
	p.awaitEqual(t, d)
	assertNoFileHasPassword(t, n)
}

func TestConnectionCutInATransaction(t *testing.T) {
	t.Parallel()
	const rows = 20_000
	d := sharedServer(t).createDatabase(t, "CREATE TABLE clicks (page INT, note TEXT)")
	wire := newTap(t, d.server)
	n := newNode(t, d, settings{source: wire.source, commitInterval: "20ms"})
	p := n.start(t)
	p.awaitEqual(t, d)

	assert.Empty(t, d.fetchedDuring(t, func(t *testing.T) {
		wire.cutAt.Store(rows / 2)
		d.run(t, fmt.Sprintf("INSERT INTO clicks %s i %% 10, '%s' FROM n", series(rows), filler))
		n.succeed(t, "table", "wait", "--gtid", d.server.executed(t))
	}))
	assert.Zero(t, wire.cutAt.Load(), "the connection was not cut")
	requireEqual(t, d, n)
	for _, snapshot := range n.readHistory(t, d, "clicks") {
		assert.Contains(t, []int{0, rows}, len(snapshot.Rows))
	}
}
