package e2e

import (
	"fmt"
	"slices"
	"strings"
)

// generator writes random SQL. It models the schema just well enough for most statements to be valid.
type generator struct {
	dice
	tables []*randomTable
	// run executes a statement and reports whether the server took it.
	run func(format string, args ...any) bool
	// database keeps the names of XA transactions apart from those of other seeds.
	database string
	// old says that the server lacks MySQL 8's session settings.
	old bool
	// Reading a table again hides whatever went wrong before, so only some seeds write as statements.
	asStatements bool
	// chained seeds have long chains of foreign keys, of types whose cascades are followed row by row.
	chained bool
	// serial numbers the constraints.
	serial int
}

type randomTable struct {
	name        string
	columns     []*randomColumn
	key         []*randomColumn
	references  []*randomReference
	partitioned bool
}

type randomColumn struct {
	name string
	randomType
	notNull, generated bool
	// pinned says that a foreign key or a generated column depends on it.
	pinned bool
}

type randomReference struct {
	name        string
	parent      *randomTable
	columns, to []*randomColumn
}

// Names come from small pools, so that they are used again for other things.
var (
	tableNames  = []string{"t0", "t1", "t2", "t3", "t4", "t 5"}
	columnNames = []string{"a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "Key", "l m", "ñ", "o.p"}
)

func (t *randomTable) String() string  { return quote(t.name) }
func (c *randomColumn) String() string { return quote(c.name) }

func (c *randomColumn) definition() string {
	if c.notNull {
		return fmt.Sprintf("%s %s NOT NULL", c, c.randomType)
	}
	return fmt.Sprintf("%s %s NULL", c, c.randomType)
}

func join[T any](items []T, spell func(T) string) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = spell(item)
	}
	return strings.Join(texts, ", ")
}

func names(columns []*randomColumn) string { return join(columns, (*randomColumn).String) }

func where[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}

func (t *randomTable) writable() []*randomColumn {
	return where(t.columns, func(c *randomColumn) bool { return !c.generated })
}

func (g *generator) freeTableName() string {
	return pick(g.dice, where(tableNames, func(name string) bool {
		return !slices.ContainsFunc(g.tables, func(t *randomTable) bool { return t.name == name })
	}))
}

func (g *generator) freeColumnName(t *randomTable) string {
	free := where(columnNames, func(name string) bool {
		return !slices.ContainsFunc(t.columns, func(c *randomColumn) bool { return c.name == name })
	})
	if len(free) == 0 {
		return fmt.Sprint("x", g.Uint32())
	}
	return pick(g.dice, free)
}

func (g *generator) newColumn(t *randomTable, forKey bool) *randomColumn {
	c := &randomColumn{name: g.freeColumnName(t), randomType: drawType(g.dice, forKey), notNull: forKey || g.oneIn(4)}
	if forKey && g.chained {
		c.randomType = randomType{pick(g.dice, []*family{families[0], families[1], plainTexts}), g.IntN(4)}
	}
	return c
}

func (g *generator) isParent(t *randomTable) bool {
	return slices.ContainsFunc(g.tables, func(child *randomTable) bool {
		return slices.ContainsFunc(child.references, func(r *randomReference) bool { return r.parent == t })
	})
}

func (g *generator) linked(t *randomTable) bool { return len(t.references) > 0 || g.isParent(t) }

func (g *generator) createTable() {
	t := &randomTable{name: g.freeTableName()}
	for range pick(g.dice, []int{0, 1, 1, 1, 2, 2, 3}) {
		t.columns = append(t.columns, g.newColumn(t, true))
	}
	t.key = slices.Clone(t.columns)
	for range 1 + g.IntN(4) {
		t.columns = append(t.columns, g.newColumn(t, false))
	}
	var constraints []string
	for i := range 2 {
		parent, wanted := pick(g.dice, append(slices.Clone(g.tables), t)), g.oneIn(5)
		if i == 0 && g.chained && len(g.tables) > 0 {
			parent, wanted = g.tables[len(g.tables)-1], true
		}
		if wanted && len(parent.key) > 0 && !parent.partitioned {
			constraints = append(constraints, g.refer(t, parent))
		}
	}
	if len(t.key) > 0 {
		constraints = append(constraints, g.keyClause(t.key))
	}
	g.Shuffle(len(t.columns), func(i, j int) { t.columns[i], t.columns[j] = t.columns[j], t.columns[i] })
	options := g.text("", "", "", "CHARSET latin1")
	if len(t.references) == 0 && g.oneIn(15) {
		options, t.partitioned = "ENGINE MyISAM", true // Like a partitioned table, it takes no foreign key.
	}
	body := strings.Join(append([]string{join(t.columns, (*randomColumn).definition)}, constraints...), ", ")
	if g.run("CREATE TABLE %s (%s) %s", t, body, options) {
		g.tables = append(g.tables, t)
		g.insertRows(t, 5+g.IntN(20))
	}
}

func (g *generator) keyClause(key []*randomColumn) string {
	return fmt.Sprintf("%s (%s)", g.text("PRIMARY KEY", "PRIMARY KEY", "PRIMARY KEY", "UNIQUE KEY u"), names(key))
}

// refer gives a new table columns that refer to a parent's key, and returns the constraint.
func (g *generator) refer(t, parent *randomTable) string {
	g.serial++
	r := &randomReference{name: fmt.Sprint("fk", g.serial), parent: parent, to: slices.Clone(parent.key)}
	inKey := parent != t && len(t.key) > 0 && len(t.key)+len(r.to) < 4 && len(t.references) == 0 && g.oneIn(2)
	for _, to := range r.to {
		c := &randomColumn{name: g.freeColumnName(t), randomType: to.randomType, notNull: inKey, pinned: true}
		t.columns, r.columns, to.pinned = append(t.columns, c), append(r.columns, c), true
	}
	actions := []string{"CASCADE", "CASCADE", "CASCADE", "RESTRICT", "SET NULL", "SET NULL"}
	if inKey {
		t.key, actions = append(slices.Clone(r.columns), t.key...), actions[:4]
	}
	t.references = append(t.references, r)
	return fmt.Sprintf("CONSTRAINT %s FOREIGN KEY (%s) REFERENCES %s (%s) ON DELETE %s ON UPDATE %s",
		r.name, names(r.columns), parent, names(r.to), pick(g.dice, actions), pick(g.dice, actions))
}

// twin models a table with the same columns and no foreign keys.
func (t *randomTable) twin(name string) *randomTable {
	twin := &randomTable{name: name, partitioned: t.partitioned}
	for _, c := range t.columns {
		twin.columns = append(twin.columns, new(*c))
	}
	for _, c := range t.key {
		twin.key = append(twin.key, twin.columns[slices.Index(t.columns, c)])
	}
	return twin
}
