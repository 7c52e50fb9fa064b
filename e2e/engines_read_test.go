package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestLakeEngines(t *testing.T) {
	storageTool(t, "WEIR_ENGINES_PYTHON")
	if os.Getenv("WEIR_SPARK_JARS") == "" {
		require.NotEqual(t, "true", os.Getenv("CI"), "$WEIR_SPARK_JARS is not set")
		t.Skip("SKIPPED: $WEIR_SPARK_JARS names no folder with Iceberg's jars; `make test-long SUITE=lake` fetches them")
	}
	// The parts share a lake, so that they can share a JVM.
	warehouse := t.TempDir()
	spark := startEngine(t, "Spark", t.TempDir())
	t.Run("read", func(t *testing.T) {
		readWithEngines(t, warehouse, spark, startEngine(t, "pyiceberg", warehouse), startEngine(t, "ClickHouse", warehouse))
	})
	t.Run("Spark maintains", func(t *testing.T) { maintainWithSpark(t, warehouse, spark) })
}

// orderTables all get the same statements, and differ in layout.
func orderTables() []string { return []string{"plain_v2", "plain_v3", "parted_v2", "parted_v3"} }

const createOrders = `CREATE TABLE @ (id INT PRIMARY KEY, region VARCHAR(9), placed DATETIME(6), quantity INT, price DECIMAL(7,2), note TEXT, spare INT,
		day DATE, seen TIMESTAMP(6) NULL, span TIME(6), huge BIGINT UNSIGNED, weight FLOAT, share DOUBLE, paid BIT(1), photo VARBINARY(9), detail JSON);
	INSERT INTO @ %s i, ELT(1 + i %% 4, 'north', 'süd', 'a/b c', NULL), '2024-01-01 00:00:00.000001' + INTERVAL i * 7 HOUR, i %% 9, i / 4 - 20, CONCAT('é😀', i), i,
		'1969-12-01' + INTERVAL i DAY, FROM_UNIXTIME(1700000000.25 + i), SEC_TO_TIME(i * 999.5 - 9999), 18446744073709551615 - i, i / 7, i / 7e0, i %% 2,
		UNHEX(CONCAT('FF00', HEX(i %% 200 + 16))), JSON_OBJECT('n', i) FROM n;
	INSERT INTO @ (id) VALUES (0);`

// tableLife is a step in the life of the order tables, after which each engine reads them.
type tableLife struct {
	name, sql, partitionBy string
	// upgrade makes all tables v3.
	upgrade, compact bool
	// filters have engines prune files by partition and by bounds.
	filters []string
	// rewritesV2 says that the step leaves v2 tables without deletes.
	rewritesV2 bool
	clickHouse gap
}

// gap is what an engine gets wrong, as docs/querying.md tells users. The test fails when it closes, too.
type gap struct {
	tables []string
	// symptom is a regular expression.
	symptom string
}

func lifeOfOrders() []tableLife {
	const byRegion, byBucket, byMonth = `"region", "month(placed)"`, `"bucket(3, id)", "truncate(5, quantity)"`, `"month(placed)"`
	const inMarch = "placed >= '2024-03-01T00:00:00' AND placed < '2024-04-01T00:00:00'"
	return []tableLife{{
		name: "updates and deletes", partitionBy: byRegion, filters: []string{"region = 'süd' AND " + inMarch, "region IS NULL"},
		sql: `UPDATE @ SET note = NULL, quantity = quantity + 1 WHERE id % 7 = 1; DELETE FROM @ WHERE id % 11 = 1;
			UPDATE @ SET region = 'süd', placed = placed + INTERVAL 1 MONTH WHERE id % 13 = 1; UPDATE @ SET id = id + 1000 WHERE id % 17 = 1;`,
	}, {
		name: "DDL", partitionBy: byRegion, filters: []string{"quantity > 7 AND remark IS NOT NULL"},
		sql: `ALTER TABLE @ ADD coupon VARCHAR(9) AFTER id, RENAME COLUMN note TO remark, DROP spare, MODIFY quantity BIGINT, MODIFY price DECIMAL(20,2);
			ALTER TABLE @ ADD spare VARCHAR(9);
			UPDATE @ SET coupon = 'c', spare = 's', quantity = 5000000000, price = 123456789012345678.91 WHERE id % 7 = 2; DELETE FROM @ WHERE id % 11 = 2;`,
	}, {
		name: "a new partition spec", partitionBy: byBucket, filters: []string{"id IN (4, 10, 17, 24)", "quantity = 6 AND " + inMarch},
		sql: "UPDATE @ SET quantity = 6 WHERE id % 7 = 3; DELETE FROM @ WHERE id % 11 = 3;",
	}, {
		name: "a dropped partition column", partitionBy: byBucket, filters: []string{inMarch},
		sql: "ALTER TABLE @ DROP region; UPDATE @ SET remark = 'r' WHERE id % 7 = 4; DELETE FROM @ WHERE id % 11 = 4;",
	}, {
		name: "an added default", partitionBy: byBucket, filters: []string{"stars = 5"},
		sql: "ALTER TABLE @ ADD stars INT NOT NULL DEFAULT 5;", rewritesV2: true,
		clickHouse: gap{[]string{"plain_v3", "parted_v3"}, `only in MySQL: .*, 5\).*\nonly in the lake: .*, NULL\)`},
	}, {
		name: "compaction", partitionBy: byBucket, compact: true, filters: []string{"id IN (5, 10, 17, 24)", "quantity = 6"},
		sql: "UPDATE @ SET stars = 1 WHERE id % 7 = 5;",
	}, {
		name: "deletes after compaction", partitionBy: byBucket, filters: []string{inMarch},
		sql: "UPDATE @ SET stars = 2 WHERE id % 7 = 6; DELETE FROM @ WHERE id % 11 = 5;",
	}, {
		name: "an upgrade to v3", partitionBy: byBucket, upgrade: true,
		sql: "UPDATE @ SET stars = 3 WHERE id % 7 = 0; DELETE FROM @ WHERE id % 11 = 6;",
	}, {
		name: "a spec with fewer fields", partitionBy: byMonth, upgrade: true, filters: []string{inMarch},
		sql:        "UPDATE @ SET stars = 4 WHERE id % 7 = 1; DELETE FROM @ WHERE id % 11 = 7;",
		clickHouse: gap{[]string{"parted_v2", "parted_v3"}, "Position deletes objects are not sorted"},
	}, {
		name: "compaction into that spec", partitionBy: byMonth, upgrade: true, compact: true, filters: []string{inMarch},
	}}
}

func (step tableLife) settings(warehouse string) settings {
	var rules []string
	for _, table := range orderTables() {
		rule := fmt.Sprintf(`match: "DB.%s", format_version: %d`, table, step.version(table))
		if strings.HasPrefix(table, "parted") {
			rule += `, sort_by: ["placed desc"], partition_by: [` + step.partitionBy + "]"
		}
		rules = append(rules, "{"+rule+"}")
	}
	return settings{warehouse: warehouse, chunkRows: 200, pipelineKeys: []string{"maintenance: {enabled: false}", "tables: [" + strings.Join(rules, ", ") + "]"}}
}

func (step tableLife) version(table string) int {
	if step.upgrade || strings.HasSuffix(table, "v3") {
		return 3
	}
	return 2
}

func onEach(tables []string, sql string) (all string) {
	for _, table := range tables {
		all += strings.ReplaceAll(sql, "@", table) + "\n"
	}
	return all
}

func readWithEngines(t *testing.T, warehouse string, engines ...*engine) {
	life := lifeOfOrders()
	d := sharedServer(t).createDatabase(t, onEach(orderTables(), fmt.Sprintf(createOrders, series(400))))
	n := newNode(t, d, life[0].settings(warehouse))
	n.catchUp(t)
	for _, step := range life {
		n.configure(t, d, step.settings(warehouse))
		d.run(t, onEach(orderTables(), step.sql))
		n.catchUp(t)
		if step.compact {
			n.succeed(t, "table", "compact")
		}
		listed := n.listedByName(t, d)
		t.Run(step.name, func(t *testing.T) {
			for _, table := range orderTables() {
				clean := step.compact || step.rewritesV2 && step.version(table) == 2
				assert.Equal(t, clean, listed[table].DeletedRows == 0, "whether %s has no pending delete", table)
				for _, e := range engines {
					step.check(t, e, n, d, table)
				}
			}
		})
	}
	t.Run("through the REST endpoint", func(t *testing.T) {
		n.start(t).awaitReady(t)
		for _, e := range engines {
			assert.NoError(t, e.difference(t, n.restCatalog(), d, "parted_v2", ""), e.name)
		}
	})
}

func (step tableLife) check(t *testing.T, e *engine, n *node, d database, table string) {
	t.Helper()
	if e.name == "ClickHouse" && slices.Contains(step.clickHouse.tables, table) {
		assert.Regexp(t, step.clickHouse.symptom, e.difference(t, n.sqliteCatalog(), d, table, ""), "%s on %s", e.name, table)
		return
	}
	for _, filter := range append([]string{""}, step.filters...) {
		assert.NoError(t, e.difference(t, n.sqliteCatalog(), d, table, filter), "%s on %s, with the filter %q", e.name, table, filter)
	}
}
