package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestArchivedBinlogs(t *testing.T) {
	t.Parallel()
	s := startServer(t, "--binlog-row-metadata=FULL")
	d := s.createDatabase(t, `
		CREATE TABLE products (id INT PRIMARY KEY, name VARCHAR(20), price DECIMAL(8,2), size ENUM('S', 'L'), added TIMESTAMP);
		CREATE TABLE clicks (product INT);
		INSERT INTO products `+series(500)+` i, CONCAT('größe ', i), i / 4, 1 + i % 2, NOW() FROM n;
		INSERT INTO clicks VALUES (1), (1), (2);
		FLUSH BINARY LOGS;
		INSERT INTO clicks VALUES (3);
		UPDATE products SET price = price * 2, id = id + 1000 WHERE id % 3 = 0;
		DELETE FROM products WHERE id % 7 = 0;
		DELETE FROM clicks WHERE product = 1 LIMIT 1;
		FLUSH BINARY LOGS`)
	const firstName, secondName = "binlog.000001", "binlog.000002"
	first, err := os.ReadFile(filepath.Join(s.dir, "data", firstName))
	require.NoError(t, err)
	second, err := os.ReadFile(filepath.Join(s.dir, "data", secondName))
	require.NoError(t, err)

	archive := func(t *testing.T, n *node, name string, content []byte) {
		t.Helper()
		require.NoError(t, os.MkdirAll(filepath.Join(n.dir, "archive"), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(n.dir, "archive", name), content, 0o600))
	}
	fromFiles := settings{source: `binlog_files: ["archive/binlog.*"]`}

	t.Run("as they arrive", func(t *testing.T) {
		n := newNode(t, d, fromFiles)
		assert.Contains(t, n.try(t, "check").stdout, "archive/binlog.*")
		n.fail(t, "check")
		archive(t, n, firstName, first)
		n.succeed(t, "check")
		n.catchUp(t)
		require.Error(t, difference(t, d, n.warehouse))
		n.loseDisk(t)
		archive(t, n, secondName, second)
		n.catchUp(t)
		requireEqual(t, d, n)
		n.catchUp(t)
		requireEqual(t, d, n)
	})

	flipped := slices.Clone(second)
	flipped[len(flipped)/2] ^= 0x01
	for fault, content := range map[string][]byte{
		"truncated":    second[:len(second)/2],
		"one bit off":  flipped,
		"not a binlog": []byte("SELECT 1;\n"),
	} {
		t.Run(fault, func(t *testing.T) {
			n := newNode(t, d, fromFiles)
			archive(t, n, firstName, first)
			archive(t, n, secondName, content)
			assert.Contains(t, n.fail(t, "run", "--until-caught-up"), secondName)

			archive(t, n, secondName, second)
			n.catchUp(t)
			requireEqual(t, d, n)
		})
	}
}
