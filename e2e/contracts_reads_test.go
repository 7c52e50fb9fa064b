package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestContractsPublishNoHeldRowWhileAFixWaitsForItsRead(t *testing.T) {
	t.Parallel()
	d := sharedServer(t).createDatabase(t, `CREATE TABLE orders (id INT PRIMARY KEY, qty INT); CREATE TABLE kept LIKE orders;
		INSERT INTO orders VALUES (1, 1); INSERT INTO kept VALUES (1, 1)`)
	n := newNode(t, d, withSteps(`match: "DB.*", contract: {rules: [{range: {column: qty, min: 0}, action: hold}]}`, `match: DB.kept, mode: soft-delete`))
	n.catchUp(t)
	require.NoError(t, os.WriteFile(filepath.Join(n.dir, "fix.yaml"), []byte(`- compute: {qty: "qty < 0 ? -qty : qty"}`), 0o600))

	d.run(t, "UPDATE orders SET qty = -3")
	n.succeed(t, "review", "approve", n.heldFor(t, "orders", "qty"), "--steps", "fix.yaml", "--from", "all")
	require.Equal(t, []string{"1 1"}, n.read(t, d, "orders").lines("id", "qty"))
	n.catchUp(t)
	require.Equal(t, []string{"1 3"}, n.read(t, d, "orders").lines("id", "qty"))

	d.run(t, "UPDATE kept SET qty = -3")
	review := n.heldFor(t, "kept", "qty")
	require.Contains(t, n.fail(t, "review", "approve", review, "--steps", "fix.yaml", "--from", "all"), "would not reach the held rows")
	require.Equal(t, review, n.heldFor(t, "kept", "qty"))
	require.Equal(t, []string{"1 1"}, n.read(t, d, "kept").lines("id", "qty"))
}
