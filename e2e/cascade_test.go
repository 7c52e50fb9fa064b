package e2e

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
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
