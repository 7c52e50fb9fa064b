package e2e

import (
	"fmt"
	"slices"
	"strings"
)

// migrate runs one piece of DDL.
func (g *generator) migrate() {
	t := pick(g.dice, g.tables)
	room := len(g.tables) < 4
	switch kind := g.IntN(40); {
	case kind < 3 && room:
		g.createTable()
	case kind == 3 && room:
		g.copyTable(t)
	case kind == 4 || kind == 5:
		if name := g.freeTableName(); g.run(g.text("RENAME TABLE %s TO %s", "ALTER TABLE %s RENAME %s"), t, quote(name)) {
			t.name = name
		}
	case kind == 6 || kind == 7:
		if other := pick(g.dice, g.tables); other != t && g.run("RENAME TABLE %[1]s TO swap, %[2]s TO %[1]s, swap TO %[2]s", t, other) {
			t.name, other.name = other.name, t.name
		}
	case kind == 8 && !g.isParent(t):
		g.run("TRUNCATE %s", t)
		g.insertRows(t, 8)
	case kind == 9 && !g.isParent(t) && len(g.tables) > 1:
		if g.run("DROP TABLE %s", t) {
			g.tables = where(g.tables, func(other *randomTable) bool { return other != t })
		}
	case (kind == 10 || kind == 11) && !g.linked(t):
		g.cutOver(t)
	case (kind == 12 || kind == 13) && !g.linked(t):
		g.partition(t)
	case kind == 14 && len(t.references) > 0:
		if g.run("ALTER TABLE %s DROP FOREIGN KEY %s", t, t.references[0].name) {
			t.references = t.references[1:]
		}
	default:
		g.alter(t)
	}
}

func (g *generator) copyTable(t *randomTable) {
	twin := t.twin(g.freeTableName())
	if !g.old && g.oneIn(2) {
		twin.columns, twin.key, twin.partitioned = twin.writable(), nil, false
		if g.run("CREATE TABLE %s AS SELECT %s FROM %s", twin, names(twin.columns), t) {
			g.tables = append(g.tables, twin)
		}
	} else if g.run("CREATE TABLE %s LIKE %s", twin, t) {
		g.tables = append(g.tables, twin)
		g.insertRows(twin, 8)
	}
}

// cutOver alters a table as an online schema change does.
func (g *generator) cutOver(t *randomTable) {
	shadow, old := t.twin("_"+t.name+"_gho"), quote("_"+t.name+"_del")
	if !g.run("CREATE TABLE %s LIKE %s", shadow, t) {
		return
	}
	clause, done := g.addColumn(shadow)
	if g.run("ALTER TABLE %s %s", shadow, clause) {
		done()
	}
	g.run("INSERT IGNORE INTO %[1]s (%[2]s) SELECT %[2]s FROM %[3]s", shadow, names(t.writable()), t)
	if !g.run("RENAME TABLE %[1]s TO %[2]s, %[3]s TO %[1]s", t, old, shadow) {
		old = shadow.String()
	} else {
		shadow.name = t.name
		*t = *shadow
	}
	g.run("DROP TABLE %s", old)
}

func (g *generator) partition(t *randomTable) {
	if !t.partitioned {
		by := "KEY (" + pick(g.dice, t.writable()).String() + ") PARTITIONS 3"
		if len(t.key) > 0 && t.key[0].family == families[0] {
			by = "RANGE (" + t.key[0].String() + ") (PARTITION p0 VALUES LESS THAN (0), PARTITION p1 VALUES LESS THAN (30), PARTITION p2 VALUES LESS THAN MAXVALUE)"
		} else if len(t.key) > 0 {
			by = "KEY (" + t.key[0].String() + ") PARTITIONS 3"
		}
		if t.partitioned = g.run("ALTER TABLE %s PARTITION BY %s", t, by); !t.partitioned {
			return
		}
		g.change()
	}
	g.run("ALTER TABLE %s %s", t, g.text("TRUNCATE PARTITION p1", "TRUNCATE PARTITION ALL", "DROP PARTITION p0", "COALESCE PARTITION 1", "REBUILD PARTITION p1"))
	if g.oneIn(2) && g.run("ALTER TABLE %s REMOVE PARTITIONING", t) {
		t.partitioned = false
	}
}

func (g *generator) alter(t *randomTable) {
	clause, done := g.alteration(t)
	if g.oneIn(5) && !strings.HasPrefix(clause, "ADD COLUMN") {
		second, alsoDone := g.addColumn(t)
		first := done
		clause, done = clause+", "+second, func() { first(); alsoDone() }
	}
	if g.run("ALTER TABLE %s %s%s", t, clause, g.text("", "", "", ", ALGORITHM = COPY")) {
		done()
	}
}

// alteration returns a clause, and what it does to the model.
func (g *generator) alteration(t *randomTable) (clause string, done func()) {
	c, other := pick(g.dice, t.writable()), pick(g.dice, t.writable())
	inKey, next := slices.Contains(t.key, c), *c
	switch kind := g.IntN(22); {
	case kind < 2 && !c.pinned && !inKey && len(t.writable()) > 1:
		return "DROP COLUMN " + c.String(), func() { t.columns = where(t.columns, func(kept *randomColumn) bool { return kept != c }) }
	case kind < 4:
		next.name = g.freeColumnName(t)
	case kind == 4 && other != c && !c.pinned && !other.pinned: // MySQL 8.4 can crash after a foreign key's column swaps names.
		next.name = other.name
		swapped := *other
		swapped.name = c.name
		return fmt.Sprintf("CHANGE %s %s, CHANGE %s %s", c, next.definition(), other, swapped.definition()), func() { *c, *other = next, swapped }
	case kind < 7:
		return "MODIFY " + c.definition() + g.place(t, c), func() {}
	case kind < 10 && !c.pinned && c.size+1 < len(c.types):
		next.size += 1 + g.IntN(len(c.types)-c.size-1)
	case kind == 10 && !c.pinned:
		next.size = g.IntN(len(c.types))
	case kind == 11 && !c.pinned:
		next.randomType = drawType(g.dice, true)
	case kind == 12 && !c.pinned && !inKey:
		next.notNull = !c.notNull
	case (kind == 13 || kind == 14) && !g.linked(t):
		return g.changeKey(t)
	case kind == 15:
		return g.text("ENGINE InnoDB", "COMMENT 'DROP b'", "DEFAULT CHARSET cp1251", "CONVERT TO CHARACTER SET utf8mb4", "FORCE"), func() {}
	default:
		return g.addColumn(t)
	}
	return fmt.Sprintf("CHANGE %s %s", c, next.definition()), func() { *c = next }
}

func (g *generator) place(t *randomTable, c *randomColumn) string {
	if after := pick(g.dice, t.columns); after != c && !g.oneIn(3) {
		return " AFTER " + after.String()
	}
	return " FIRST"
}

func (g *generator) addColumn(t *randomTable) (clause string, done func()) {
	c, from := g.newColumn(t, false), pick(g.dice, t.writable())
	switch clause = c.definition(); {
	case g.oneIn(12) && !from.pinned && from.keyable:
		c.generated, from.pinned = true, true
		clause = fmt.Sprintf("%s BIGINT AS (LENGTH(%s)) %s", c, from, g.text("VIRTUAL", "STORED"))
	case c.types[0] == "TIMESTAMP" && g.oneIn(2):
		clause += " DEFAULT CURRENT_" + c.randomType.String()
	case c.keyable && !g.oneIn(3):
		clause += " DEFAULT " + c.literal(g.dice)
	case !c.keyable && !g.old && g.oneIn(4):
		clause += " DEFAULT (" + c.literal(g.dice) + ")"
	case c.types[0] == "POINT": // It has no implicit value that can be read back.
		c.notNull = false
		clause = c.definition()
	}
	if g.oneIn(2) {
		clause += g.place(t, c)
	}
	return "ADD COLUMN " + clause, func() { t.columns = append(t.columns, c) }
}

func (g *generator) changeKey(t *randomTable) (clause string, done func()) {
	var clauses []string
	if len(t.key) > 0 {
		clauses = append(clauses, "DROP PRIMARY KEY")
	}
	key := where(t.writable(), func(c *randomColumn) bool { return c.keyable && c.notNull && !g.oneIn(4) })
	if key = key[:min(len(key), 3)]; len(key) > 0 && !g.oneIn(4) {
		slices.Reverse(key)
		clauses = append(clauses, "ADD PRIMARY KEY ("+names(key)+")")
	} else if key = nil; len(clauses) == 0 {
		c := &randomColumn{name: g.freeColumnName(t), randomType: randomType{families[0], 4}, notNull: true}
		return "ADD COLUMN " + c.definition() + " AUTO_INCREMENT PRIMARY KEY", func() { t.columns, t.key = append(t.columns, c), []*randomColumn{c} }
	}
	return strings.Join(clauses, ", "), func() { t.key = key }
}
