package e2e

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const maskKey = "Hc4tW8yLp2Qm6Zs0Vb"

func withRules(rules ...string) settings {
	return settings{chunkRows: 2, pipelineKeys: []string{"mask_key: ${MASK_KEY}", "tables: [{" + strings.Join(rules, "}, {") + "}]"}}
}

func nodeWithRules(t *testing.T, d database, s settings) *node {
	t.Helper()
	n := newNode(t, d, s)
	n.env = []string{"MASK_KEY=" + maskKey}
	return n
}

func hashed(value string) string {
	mac := hmac.New(sha256.New, []byte(maskKey))
	mac.Write([]byte(value))
	return hex.EncodeToString(mac.Sum(nil))
}

func TestMasksLeaveNoTrace(t *testing.T) {
	t.Parallel()
	// Every concealed value holds the secret, and every other one the canary.
	const secret, canary = "Xk93mQv7Lr2Bw5Tn", "Pd48sYh1Gc6Jf0Ua"
	sql := strings.NewReplacer("$", secret, "#", canary).Replace
	// A prepared transaction would have the tables of any pipeline that starts meanwhile read again.
	d := startServer(t).createDatabase(t, sql(`CREATE TABLE users (email VARCHAR(40) PRIMARY KEY, phone VARCHAR(40), ssn VARCHAR(40), name VARCHAR(40));
		INSERT INTO users `+series(20)+` CONCAT('$', i), '$', '$', '#' FROM n`))
	config := withRules(`match: DB.users, exclude_columns: [ssn, token], mask: {email: hash, phone: "null"}`)
	d.run(t, "ALTER TABLE users ADD token TEXT")
	config.sourceKeys = []string{"reread: {rows_per_second: 5}"}
	n := nodeWithRules(t, d, config)

	// The bounds of an unfinished read, the rows of a prepared transaction and a column's default all pass through checkpoints.
	p := n.start(t)
	p.awaitStatus(t, func(s pipelineStatus) bool { return s.table("users").Read.Rows >= 8 })
	p.stop(t, syscall.SIGTERM)
	config.sourceKeys = nil
	n.configure(t, d, config)
	d.run(t, sql("XA START 'x'; INSERT INTO users VALUES ('$xa', '$', '$', '#', '$'); XA END 'x'; XA PREPARE 'x'"))
	n.catchUp(t)
	p = n.start(t)
	for _, statements := range []string{
		"XA COMMIT 'x'; UPDATE users SET email = '$moved', phone = '$2' WHERE email = '$1'; DELETE FROM users WHERE email = '$2'",
		"ALTER TABLE users DROP token; ALTER TABLE users ADD token VARCHAR(40) DEFAULT '$'",
		"ALTER TABLE users RENAME COLUMN ssn TO tax_id",
		"SET binlog_row_image = MINIMAL; UPDATE users SET tax_id = '$3' WHERE email = '$3'",
		"SET binlog_format = STATEMENT; DELETE FROM users WHERE email = '$4'",
		"UPDATE users SET tax_id = '$5' WHERE email = '$5'",
	} {
		d.run(t, sql(statements))
		n.succeed(t, "table", "wait", "--gtid", d.server.executed(t))
	}
	assert.Zero(t, p.stop(t, syscall.SIGTERM))

	var want []string
	for _, row := range d.server.query(t, "SELECT email FROM "+d.name+".users") {
		want = append(want, hashed(*row[0])+" NULL "+canary)
	}
	copied := n.read(t, d, "users")
	assert.Equal(t, []string{"email", "phone", "name"}, copied.own())
	assert.ElementsMatch(t, want, copied.lines(copied.own()...))

	require.NoError(t, os.Remove(filepath.Join(n.dir, "weir.yaml")))
	assert.Empty(t, n.filesWith(t, secret))
	assert.Empty(t, n.filesWith(t, maskKey))
	seen := strings.Join(n.filesWith(t, canary), "\n")
	for _, kind := range []string{"/data/", "/journal/", ".avro"} {
		assert.Contains(t, seen, kind, "the search is blind")
	}
}

func TestMasksFollowAnOnlineSchemaChange(t *testing.T) {
	t.Parallel()
	const secret = "Xk93mQv7Lr2Bw5Tn"
	d := sharedServer(t).createDatabase(t, "CREATE TABLE users (id INT PRIMARY KEY, email TEXT); INSERT INTO users VALUES (1, '"+secret+"')")
	n := nodeWithRules(t, d, withRules("match: DB.users, mask: {email: hash}"))
	n.catchUp(t)
	d.run(t, `CREATE TABLE _users_gho LIKE users; ALTER TABLE _users_gho ADD age INT DEFAULT 7; INSERT INTO _users_gho (id, email) SELECT * FROM users;
		RENAME TABLE users TO _users_del, _users_gho TO users; DROP TABLE _users_del`)
	n.catchUp(t)
	assert.Equal(t, []string{"1 " + hashed(secret) + " 7"}, n.read(t, d, "users").lines("id", "email", "age"))
	assert.Empty(t, n.filesWith(t, secret))
}

func TestShardsMigrateAtDifferentTimes(t *testing.T) {
	t.Parallel()
	d := sharedServer(t).createDatabase(t, `CREATE TABLE s1 (id INT PRIMARY KEY, v INT); CREATE TABLE s2 LIKE s1;
		INSERT INTO s1 VALUES (1, 10), (2, 20); INSERT INTO s2 VALUES (1, 11)`)
	n := nodeWithRules(t, d, withRules("match: 'DB.s?', into: DB.merged"))
	for _, step := range []struct{ sql, columns, rows string }{
		{"DO 0", "id v", "s1 1 10, s1 2 20, s2 1 11"},
		{"ALTER TABLE s1 ADD w INT DEFAULT 5; UPDATE s2 SET v = 12", "id v w", "s1 1 10 5, s1 2 20 5, s2 1 12 NULL"},
		{"ALTER TABLE s2 ADD w INT; INSERT INTO s2 VALUES (2, 21, 6); DELETE FROM s1 WHERE id = 2", "id v w", "s1 1 10 5, s2 1 12 NULL, s2 2 21 6"},
		{"ALTER TABLE s1 CHANGE v u BIGINT; UPDATE s1 SET u = 5000000000; UPDATE s2 SET v = 13 WHERE id = 1", "id v w", "s1 1 5000000000 5, s2 1 13 NULL, s2 2 21 6"},
		{"ALTER TABLE s2 CHANGE v u BIGINT; ALTER TABLE s1 DROP w", "id u w", "s1 1 5000000000 5, s2 1 13 NULL, s2 2 21 6"},
		{"ALTER TABLE s2 DROP w; CREATE TABLE s3 LIKE s2; INSERT INTO s3 VALUES (1, 3)", "id u", "s1 1 5000000000, s2 1 13, s2 2 21, s3 1 3"},
		{"TRUNCATE s2; INSERT INTO s2 VALUES (9, 9); DROP TABLE s1", "id u", "s2 9 9, s3 1 3"},
	} {
		d.run(t, step.sql)
		n.catchUp(t)
		merged := n.read(t, d, "merged")
		require.Equal(t, step.columns, strings.Join(merged.own(), " "), step.sql)
		rows := strings.Join(merged.lines(append([]string{"_weir_shard"}, merged.own()...)...), ", ")
		require.Equal(t, step.rows, strings.ReplaceAll(rows, d.name+".", ""), step.sql)
		n.loseDisk(t)
	}
}

func TestSoftDeleteAndHistory(t *testing.T) {
	t.Parallel()
	d := sharedServer(t).createDatabase(t, "CREATE TABLE soft (id INT PRIMARY KEY, v INT); CREATE TABLE log LIKE soft")
	both := func(sql string) {
		d.run(t, strings.ReplaceAll(sql, "?", "soft")+";"+strings.ReplaceAll(sql, "?", "log"))
	}
	both("INSERT INTO ? VALUES (1, 10), (2, 20), (3, 30)")
	n := nodeWithRules(t, d, withRules("match: DB.soft, mode: soft-delete", "match: DB.log, mode: history"))
	n.catchUp(t)
	both("DELETE FROM ? WHERE id = 1; UPDATE ? SET id = 4 WHERE id = 2; UPDATE ? SET v = 31 WHERE id = 3")
	n.catchUp(t)
	assert.Equal(t, []string{"1 10 1", "2 20 1", "3 31 0", "4 20 0"}, n.read(t, d, "soft").lines("id", "v", "_weir_deleted"))

	n.loseDisk(t)
	both("TRUNCATE ?; INSERT INTO ? VALUES (1, 11)")
	n.catchUp(t)
	assert.Equal(t, []string{"1 11 0", "2 20 1", "3 31 1", "4 20 1"}, n.read(t, d, "soft").lines("id", "v", "_weir_deleted"))

	var changes []string
	for _, row := range n.read(t, d, "log").lines("_weir_sequence", "_weir_op", "id", "v") {
		sequence, change, _ := strings.Cut(row, " ")
		changes = append(changes, fmt.Sprintf("%020s%s", sequence, change))
	}
	slices.Sort(changes)
	for i := range changes {
		changes[i] = changes[i][20:]
	}
	assert.Equal(t, []string{
		"read 1 10", "read 2 20", "read 3 30", "delete 1 10", "update_before 2 20", "update 4 20", "update 3 31", "truncate NULL NULL", "insert 1 11",
	}, changes)
}

func TestSchemaPolicies(t *testing.T) {
	t.Parallel()
	tables := []string{"approved", "rejected", "ignored"}
	d := sharedServer(t).createDatabase(t, "")
	each := func(sql string) {
		for _, table := range tables {
			d.run(t, strings.ReplaceAll(sql, "?", table))
		}
	}
	each("CREATE TABLE ? (id INT PRIMARY KEY, v INT); INSERT INTO ? VALUES (1, 10)")
	n := nodeWithRules(t, d, withRules("match: DB.*, on_schema_change: review", "match: DB.ignored, on_schema_change: ignore"))
	shows := func(table string, want ...string) {
		copied := n.read(t, d, table)
		assert.Equal(t, want, append([]string{strings.Join(copied.own(), " ")}, copied.lines(copied.own()...)...), table)
	}
	n.catchUp(t)

	each("ALTER TABLE ? RENAME COLUMN v TO u, ADD w INT; INSERT INTO ? VALUES (2, 20, 200)")
	held := n.try(t, "run", "--until-caught-up")
	assert.Equal(t, 1, held.code)
	assert.Contains(t, held.stderr, "approved is held")
	shows("approved", "id v", "1 10")
	shows("rejected", "id v", "1 10")
	shows("ignored", "id v", "1 10", "2 20")

	status, err := n.status(t)
	require.NoError(t, err)
	for table, answer := range map[string]string{"approved": "approve", "rejected": "reject"} {
		require.Len(t, status.table(table).Reviews, 1, table)
		n.succeed(t, "review", answer, status.table(table).Reviews[0].ID)
	}
	n.loseDisk(t)
	each("INSERT INTO ? VALUES (3, 30, 300)")
	assert.NotContains(t, d.fetchedDuring(t, n.catchUp), "approved")
	shows("approved", "id u w", "1 10 NULL", "2 20 200", "3 30 300")
	shows("rejected", "id v", "1 10", "2 20", "3 30")
	shows("ignored", "id v", "1 10", "2 20", "3 30")

	n.configure(t, d, withRules("match: DB.*, on_schema_change: evolve"))
	n.catchUp(t)
	requireEqual(t, d, n)
}
