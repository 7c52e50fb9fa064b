package e2e

import (
	"fmt"
	"strconv"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestShardsOnSeveralServers(t *testing.T) {
	t.Parallel()
	const accounts, opening, password = 200, 100, "Zq81wLp0Hs"
	create := "CREATE TABLE accounts (id INT PRIMARY KEY, balance INT); INSERT INTO accounts " + series(accounts) + " i, 100 FROM n"
	eu := sharedServer(t).createDatabase(t, create)
	us := database{startServer(t), eu.name}
	us.server.script(t, "mysql", fmt.Sprintf("CREATE DATABASE %[1]s; USE %[1]s; %s; CREATE USER copier IDENTIFIED BY '%s'; GRANT ALL ON *.* TO copier", us.name, create, password))
	euEntry := "{name: eu, mysql: 'mysql://root@" + eu.server.Addr + "'}"
	config := settings{
		source:       "servers: [" + euEntry + ", {name: us, mysql: 'mysql://copier:" + password + "@" + us.server.Addr + "'}]",
		pipelineKeys: []string{`tables: [{match: "*_DB.accounts", into: DB.all}]`},
	}
	n := newNode(t, eu, config)
	n.succeed(t, "check")
	transfers := func(d database) func() {
		turn := 0
		return d.keepWriting(t, func() []string {
			turn++
			return []string{
				"BEGIN", fmt.Sprint("UPDATE accounts SET balance = balance - 1 WHERE id = ", 1+turn%accounts),
				fmt.Sprint("UPDATE accounts SET balance = balance + 1 WHERE id = ", 1+turn*7%accounts), "COMMIT",
			}
		})
	}
	stopEU, stopUS := transfers(eu), transfers(us)
	n.catchUp(t)
	for _, migration := range []func(){
		func() { us.run(t, "ALTER TABLE accounts ADD tier INT DEFAULT 2") },
		func() { n.loseDisk(t) },
		func() { eu.run(t, "ALTER TABLE accounts ADD tier INT") },
	} {
		migration()
		p := n.start(t)
		n.succeed(t, "table", "wait", "--gtid", eu.server.executed(t)+","+us.server.executed(t))
		p.stop(t, syscall.SIGKILL)
	}
	n.succeed(t, "table", "verify")
	stopEU()
	stopUS()
	n.succeed(t, "table", "resync", eu.name+".all")
	n.catchUp(t)

	rowsOf := func(name string, d database) (lines []string) {
		for _, row := range d.server.query(t, fmt.Sprintf("SELECT '%s_%[2]s.accounts', id, balance, tier FROM %[2]s.accounts", name, d.name)) {
			lines = append(lines, line(row))
		}
		return lines
	}
	merged := func() []string { return n.read(t, eu, "all").lines("_weir_shard", "id", "balance", "tier") }
	assert.ElementsMatch(t, append(rowsOf("eu", eu), rowsOf("us", us)...), merged())
	history := n.readHistory(t, eu, "all")
	require.Greater(t, len(history), 3)
	for _, snapshot := range history {
		total := 0
		for _, balance := range snapshot.lines("balance") {
			amount, err := strconv.Atoi(balance)
			require.NoError(t, err)
			total += amount
		}
		assert.Equal(t, 2*accounts*opening, total)
	}
	assert.Len(t, n.filesWith(t, password), 1, "only weir.yaml")

	config.source = "servers: [" + euEntry + "]"
	n.configure(t, eu, config)
	n.catchUp(t)
	assert.ElementsMatch(t, rowsOf("eu", eu), merged())
	n.configure(t, eu, settings{})
	assert.Contains(t, n.fail(t, "run", "--until-caught-up"), "started with `servers`")
}
