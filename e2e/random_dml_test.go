package e2e

import (
	"fmt"
	"slices"
	"strings"
)

// write runs one transaction, in one of the forms that a binlog can give it.
func (g *generator) write() {
	switch form := g.IntN(100); {
	case form < 55:
		g.change()
	case form < 75:
		g.transaction()
	case form < 83:
		g.xa()
	case form < 91:
		g.under("binlog_row_image", g.text("MINIMAL", "MINIMAL", "NOBLOB"))
	case form < 93 && g.asStatements:
		g.under("binlog_format", g.text("STATEMENT", "MIXED"))
	case form < 94:
		g.under("foreign_key_checks", "OFF")
	case g.old:
	case form < 97:
		g.under("binlog_transaction_compression", "ON")
	default:
		g.under("binlog_row_value_options", "PARTIAL_JSON")
	}
}

func (g *generator) under(setting, value string) {
	g.run("SET %s = '%s'", setting, value)
	g.transaction()
	g.run("SET %[1]s = @@global.%[1]s", setting)
}

func (g *generator) transaction() {
	g.run("BEGIN")
	g.changes()
	g.run("%s", g.text("COMMIT", "COMMIT", "COMMIT", "COMMIT", "ROLLBACK"))
}

func (g *generator) changes() {
	for range 1 + g.IntN(3) {
		if g.change(); g.oneIn(4) {
			g.run("SAVEPOINT s")
			g.change()
			g.run("%s s", g.text("ROLLBACK TO", "ROLLBACK TO", "RELEASE SAVEPOINT"))
		}
	}
}

func (g *generator) xa() {
	xid := fmt.Sprintf("'%s', '%d'", g.database, g.IntN(2))
	g.run("XA START %s", xid)
	g.changes()
	g.run("XA END %s", xid)
	end := "XA COMMIT %s ONE PHASE"
	if !g.oneIn(4) {
		g.run("XA PREPARE %s", xid)
		end = g.text("XA COMMIT %s", "XA COMMIT %s", "XA ROLLBACK %s")
	}
	if !g.run(end, xid) {
		g.run("XA ROLLBACK %s", xid)
	}
}

func (g *generator) change() {
	t := pick(g.dice, g.tables)
	switch kind := g.IntN(20); {
	case kind < 7:
		g.insertRows(t, 1+g.IntN(5))
	case kind < 12:
		g.update(t, pick(g.dice, t.writable()), g.someRows(t))
	case kind < 15 && len(t.key) > 0:
		g.update(t, pick(g.dice, t.key), g.someRows(t))
	case kind < 16:
		g.run("INSERT IGNORE INTO %[1]s (%[2]s) SELECT %[2]s FROM %[1]s %[3]s LIMIT 3", t, names(t.writable()), g.someRows(t))
	default:
		g.run("DELETE FROM %s %s LIMIT %d", t, g.someRows(t), 1+g.IntN(4))
	}
}

// checksum orders or divides rows in a way that depends on the seed alone.
func checksum(salt int, columns ...*randomColumn) string {
	return fmt.Sprintf("CRC32(CONCAT_WS('', %d, %s))", salt, join(columns, func(c *randomColumn) string { return "CAST(" + c.String() + " AS BINARY)" }))
}

func (g *generator) someRows(t *randomTable) string {
	return fmt.Sprintf("WHERE %s %% %d = 0", checksum(g.IntN(1000), t.writable()...), pick(g.dice, []int{1, 3, 3, 5, 5, 7}))
}

// cell returns a value. The cells of one row share a salt, so that they refer to one parent.
func (g *generator) cell(t *randomTable, c *randomColumn, salt int) string {
	if !c.notNull && g.oneIn(6) {
		return "NULL"
	}
	for _, r := range t.references {
		if i := slices.Index(r.columns, c); i >= 0 {
			return fmt.Sprintf("(SELECT v FROM (SELECT %s v FROM %s ORDER BY %s LIMIT 1) p)", r.to[i], r.parent, checksum(salt, r.to...))
		}
	}
	return c.literal(g.dice)
}

func (g *generator) insertRows(t *randomTable, count int) {
	if len(t.references) > 0 && count > 5 {
		g.insertRows(t, count-5) // A table that refers to itself needs rows to refer to.
		count = 5
	}
	rows := make([]string, count)
	for i := range rows {
		salt := g.IntN(1000)
		rows[i] = "(" + join(t.writable(), func(c *randomColumn) string { return g.cell(t, c, salt) }) + ")"
	}
	verb, ending := g.text("INSERT IGNORE", "INSERT IGNORE", "REPLACE"), ""
	if c := pick(g.dice, t.writable()); g.oneIn(5) {
		verb, ending = "INSERT IGNORE", fmt.Sprintf("ON DUPLICATE KEY UPDATE %[1]s = VALUES(%[1]s)", c)
	}
	g.run("%s INTO %s (%s) VALUES %s %s", verb, t, names(t.writable()), strings.Join(rows, ", "), ending)
}

func (g *generator) update(t *randomTable, c *randomColumn, rows string) {
	value := g.cell(t, c, g.IntN(1000))
	switch {
	case c.family == families[0] && g.oneIn(2):
		value = fmt.Sprintf("%s DIV 2 + 1", c)
	case c.types[0] == "JSON" && !g.oneIn(3):
		value = fmt.Sprintf(g.text("JSON_SET(%s, '$.a', 7)", "JSON_REPLACE(%s, '$.b[2]', 'short')", "JSON_REMOVE(%s, '$.c')"), c)
	}
	g.run("UPDATE IGNORE %s SET %s = %s %s", t, c, value, rows)
}
