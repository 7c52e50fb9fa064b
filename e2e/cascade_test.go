package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSteadyCascadesDoNotStarveTheChild(t *testing.T) {
	t.Parallel()
	const orders = 2000
	d := sharedServer(t).createDatabase(t, fmt.Sprintf(`SET cte_max_recursion_depth = %d;
		CREATE TABLE orders (id INT PRIMARY KEY);
		CREATE TABLE items (id INT PRIMARY KEY, order_id INT, FOREIGN KEY (order_id) REFERENCES orders (id) ON DELETE CASCADE);
		INSERT INTO orders %s i FROM n; INSERT INTO items SELECT id, id FROM orders`, orders, series(orders)))
	n := newNode(t, d, settings{chunkRows: orders})
	n.catchUp(t)
	p := n.start(t)
	turn := 0
	stop := d.keepWriting(t, func() []string {
		turn++
		return []string{
			"BEGIN", fmt.Sprint("DELETE FROM orders WHERE id = ", turn), fmt.Sprintf("INSERT INTO orders VALUES (%d)", orders+turn),
			fmt.Sprintf("INSERT INTO items VALUES (%[1]d, %[1]d)", orders+turn), "COMMIT",
		}
	})
	for range 8 {
		n.succeed(t, "table", "wait", "--gtid", d.server.executed(t), "--timeout", "1m", d.name+".items")
	}
	stop()
	p.awaitEqual(t, d)
	p.stop(t, syscall.SIGTERM)
	for _, snapshot := range n.readHistory(t, d, "items") {
		assert.Len(t, snapshot.Rows, orders)
	}
}

const chain = `CREATE TABLE gp (id INT PRIMARY KEY);
	CREATE TABLE p (id INT PRIMARY KEY, up INT, x DECIMAL(5,2), FOREIGN KEY (up) REFERENCES gp (id) ON DELETE CASCADE);
	INSERT INTO gp VALUES (1), (2); INSERT INTO p VALUES (1, 1, 0.25), (2, 2, 0.25);`

const grandchild = `CREATE TABLE c (id INT PRIMARY KEY, up INT, FOREIGN KEY (up) REFERENCES p (id) ON DELETE CASCADE); INSERT INTO c VALUES (1, 1), (2, 2);`

func TestCascadesThroughATableThatIsNotLive(t *testing.T) {
	t.Parallel()
	t.Run("it goes stale", func(t *testing.T) {
		d := sharedServer(t).createDatabase(t, chain+grandchild)
		n := newNode(t, d, settings{commitInterval: "1h"})
		n.catchUp(t)
		d.run(t, "DELETE FROM gp WHERE id = 1; ALTER TABLE p MODIFY x DECIMAL(5,1)")
		n.catchUp(t)
		requireEqual(t, d, n)
	})
	for name, sql := range map[string]string{
		"a partial image hid its row": "SET binlog_row_image = MINIMAL; UPDATE p SET up = 1 WHERE id = 2; SET binlog_row_image = FULL; DELETE FROM gp WHERE id = 1",
		"its key moved twice":         "UPDATE a SET id = 2; INSERT INTO z VALUES (1, 2); UPDATE a SET id = 3",
	} {
		t.Run(name, func(t *testing.T) {
			d := sharedServer(t).createDatabase(t, chain+grandchild+`CREATE TABLE a (id INT PRIMARY KEY);
				CREATE TABLE b (id INT PRIMARY KEY, FOREIGN KEY (id) REFERENCES a (id) ON UPDATE CASCADE);
				CREATE TABLE z (id INT PRIMARY KEY, up INT, FOREIGN KEY (up) REFERENCES b (id) ON UPDATE CASCADE);
				INSERT INTO a VALUES (1); INSERT INTO b VALUES (1)`)
			n := newNode(t, d, settings{commitInterval: "1h"})
			n.catchUp(t)
			d.run(t, sql)
			n.catchUp(t)
			requireEqual(t, d, n)
		})
	}
	t.Run("it is not followed", func(t *testing.T) {
		d := sharedServer(t).createDatabase(t, chain)
		n := newNode(t, d, settings{tables: []string{"gp", "c"}})
		n.catchUp(t)
		d.run(t, grandchild+"DELETE FROM gp WHERE id = 1")
		n.catchUp(t)
		require.NoError(t, tableDifference(t, d, "c", n.warehouse))
	})
	t.Run("it may not be seen", func(t *testing.T) {
		d := sharedServer(t).createDatabase(t, chain+grandchild)
		d.run(t, fmt.Sprintf("CREATE USER %[1]s; GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO %[1]s; GRANT SELECT ON c TO %[1]s", d.name))
		n := newNode(t, d, settings{source: "mysql: mysql://" + d.name + "@" + d.server.Addr, tables: []string{"c"}})
		assert.Contains(t, n.fail(t, "run", "--until-caught-up"), "GRANT SELECT ON `"+d.name+"`.`p`")
		d.run(t, "GRANT SELECT ON "+d.name+".* TO "+d.name)
		n.catchUp(t)
		d.run(t, "DELETE FROM gp WHERE id = 1")
		n.catchUp(t)
		require.NoError(t, tableDifference(t, d, "c", n.warehouse))
	})
}

func TestATreeIsReadUnderSteadyDeletes(t *testing.T) {
	t.Parallel()
	d := sharedServer(t).createDatabase(t, `CREATE TABLE tree (id INT PRIMARY KEY, up INT, FOREIGN KEY (up) REFERENCES tree (id) ON DELETE CASCADE);
		INSERT INTO tree `+series(900)+` -i, IF(i > 300, 300 - i, NULL) FROM n`)
	n := newNode(t, d, settings{sourceKeys: []string{"reread: {rows_per_second: 300}"}})
	turn := 0
	stop := d.keepWriting(t, func() []string {
		turn++
		return []string{fmt.Sprintf("INSERT INTO tree VALUES (%d, NULL)", turn), fmt.Sprintf("DELETE FROM tree WHERE id IN (%d, %d)", turn, -min(turn/10, 200))}
	})
	p := n.start(t)
	p.awaitCondition(t, "tree", "live")
	stop()
	p.awaitEqual(t, d)
}

func TestADamagedBinlogCanBeAbandoned(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	d := s.createDatabase(t, "CREATE TABLE notes (id INT PRIMARY KEY, note TEXT)")
	n := newNode(t, d, settings{})
	n.catchUp(t)
	d.run(t, "INSERT INTO notes VALUES (1, 'sound'); INSERT INTO notes VALUES (2, 'damaged')")
	end := s.query(t, "SHOW BINARY LOG STATUS")[0]
	offset, err := strconv.ParseInt(*end[1], 10, 64)
	require.NoError(t, err)
	file, err := os.OpenFile(filepath.Join(s.dir, "data", *end[0]), os.O_WRONLY, 0)
	require.NoError(t, err)
	_, err = file.WriteAt([]byte("????"), offset-4)
	require.NoError(t, errors.Join(err, file.Close()))
	d.run(t, "FLUSH BINARY LOGS")

	remedy := regexp.MustCompile("`(abandon_position: .*)`").FindStringSubmatch(n.fail(t, "run", "--until-caught-up"))
	require.NotNil(t, remedy)
	n.configure(t, d, settings{sourceKeys: remedy[1:]})
	n.catchUp(t)
	requireEqual(t, d, n)
}
