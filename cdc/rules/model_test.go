package rules_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/rules"
)

var seeds = flag.Int("seeds", 150, "how many random workloads the model test runs")

const template = "id int key, a int, email string"

// Tables begin under one of the first names, and may be renamed to the last, which no rule conceals.
var (
	modelTables = []string{"shop.user1", "shop.user2", "shop.user3", "shop.other"}
	plainNames  = []string{"a", "b", "c"}
	secretNames = []string{"email", "mail", "address"}
)

// model runs random DML, DDL, reads, requests, crashes and changes of rules.
type model struct {
	*rig
	random *rand.Rand
	serial int
	// These say what the rules are.
	mask, into, mode, policy, key string
	hashID                        bool
	// frozen has the shapes that a policy defends, while nobody has allowed a change.
	frozen map[string]*cdc.Schema
	// owed has the requests that are not yet served.
	owed map[string]bool
	// lagging has the DDL that some shards are yet to run.
	lagging []func()
	// late is a chunk of a read that may be long abandoned.
	late *cdc.Batch
}

func TestModel(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			m := &model{rig: newRig(t), random: rand.New(rand.NewPCG(uint64(seed), 0)), key: maskKey, owed: map[string]bool{}}
			m.mask, m.into, m.mode, m.policy = m.pick("hash", "null", "exclude"), m.pickInto(), m.pickMode(), m.pick("evolve", "evolve", "review", "ignore")
			m.reconfigure()
			m.lake.check = m.check
			for range 150 {
				m.step()
			}
			m.converge()
		})
	}
}

func (m *model) pick(choices ...string) string { return choices[m.random.IntN(len(choices))] }
func (m *model) pickInto() string              { return m.pick("", "crm.*", "crm.all", "crm.all") }
func (m *model) pickMode() string              { return m.pick("mirror", "mirror", "soft-delete", "history") }

func (m *model) reconfigure() {
	conceal := rules.Rule{Match: "shop.user?", Mask: map[string]string{}}
	if m.mask == "exclude" {
		conceal.ExcludeColumns = []string{"EMAIL"}
	} else {
		conceal.Mask["email"] = m.mask
	}
	if m.hashID {
		conceal.Mask["id"] = "hash"
	}
	m.t.Logf("rules: %s %q %s %s %v", m.mask, m.into, m.mode, m.policy, m.hashID)
	m.configure(rules.Config{MaskKey: m.key, Tables: []rules.Rule{conceal, {Match: "shop.*", Into: m.into, Mode: m.mode, OnSchemaChange: m.policy}}})
	m.frozen, m.owed, m.late = map[string]*cdc.Schema{}, map[string]bool{}, nil
}

func (m *model) lakeName(table string) string {
	if m.into == "" {
		return table
	}
	return strings.Replace(m.into, "*", name(table).Name, 1)
}

func (m *model) step() {
	table := m.pick(modelTables...)
	t, exists := m.tables[table]
	dice := m.random.IntN(100)
	m.t.Log(dice, table, exists)
	switch {
	case dice < 12:
		m.cut()
	case dice < 15:
		m.reconfigure()
	case dice < 16:
		m.changeRules()
	case dice < 21:
		m.serve()
	case dice < 25:
		m.catchUp()
	case dice < 29:
		m.answer(cdc.RequestKind(m.pick("approve", "reject")))
	case dice < 35 && len(m.lagging) > 0:
		m.lagging[0]()
		m.lagging = m.lagging[1:]
	case !exists && table == "shop.other":
	case !exists && dice%2 == 0:
		m.create(table, template)
	case !exists:
		m.discover(table, template, []any{m.next(), 1, "secret"})
	case t.stale && dice < 70:
		if m.read(table); m.late != nil {
			_, err := m.sink.Stage(m.t.Context(), m.late)
			require.NoError(m.t, err)
		}
		if dice%2 == 0 {
			m.late = m.batch(table, t.rows)
		}
	case dice < 84:
		m.write(table)
	case dice < 93:
		migrate := m.migration()
		for _, shard := range modelTables {
			if shard != table {
				m.lagging = append(m.lagging, func() { migrate(shard) })
			}
		}
		migrate(table)
	default:
		m.upset(table)
	}
}

func (m *model) next() int { m.serial++; return m.serial }

func (m *model) changeRules() {
	switch m.random.IntN(6) {
	case 0:
		m.mask = m.pick("hash", "null", "exclude")
	case 1:
		m.into = m.pickInto()
	case 2:
		m.mode, m.lake.modesChange = m.pickMode(), true
	case 3:
		m.policy = m.pick("evolve", "review", "ignore")
	case 4:
		m.key = fmt.Sprint(maskKey, m.next())
	case 5:
		m.hashID = !m.hashID
	}
	m.reconfigure()
}

func (m *model) request(request cdc.Request) {
	request.ID = fmt.Sprint("request ", m.next())
	m.owed[request.ID] = true
	m.wrapped.Request(request)
}

func (m *model) answer(kind cdc.RequestKind) {
	for _, table := range m.lake.names() {
		t := m.lake.tables[table]
		if t.hold.Review != "" {
			if m.t.Log(kind, t.hold); kind == cdc.Approve {
				delete(m.frozen, table)
			}
			m.request(cdc.Request{Kind: kind, Table: name(table), Review: t.hold.Review})
		}
		// The model's rebuilds never rename, so no doubt is founded.
		if t.halt.Review != "" {
			m.request(cdc.Request{Kind: cdc.Approve, Table: name(table), Review: t.halt.Review})
		}
	}
}

func (m *model) write(table string) {
	t := m.tables[table]
	rows, changes := slices.Clone(t.rows), []change(nil)
	for range 1 + m.random.IntN(4) {
		var c change
		if len(rows) > 0 && m.random.IntN(5) < 3 {
			place := m.random.IntN(len(rows))
			c.before = rows[place]
			rows = slices.Delete(rows, place, place+1)
		}
		if c.before == nil || m.random.IntN(3) > 0 {
			c.after = row{}
			for _, column := range t.schema.Columns {
				switch {
				case column.Name == "id" && c.before != nil && m.random.IntN(3) > 0:
					c.after[column.ID] = c.before[column.ID]
				case slices.Contains(secretNames, column.Name):
					c.after[column.ID] = fmt.Sprint("secret", m.next())
				case column.Type.Kind == cdc.String:
					c.after[column.ID] = fmt.Sprint("text", m.next())
				default:
					c.after[column.ID] = int64(m.next())
				}
			}
			rows = append(rows, c.after)
		}
		changes = append(changes, c)
	}
	m.change(table, changes...)
}

// migration returns a change of definition that any table can run, where it applies.
func (m *model) migration() func(table string) {
	kind, pool := m.pick("add", "add", "drop", "rename", "rename", "widen", "reorder", "retype", "rekey"), plainNames
	if m.random.IntN(3) == 0 && kind != "retype" {
		pool = secretNames
	}
	one, other := m.pick(pool...), m.pick(pool...)
	return func(table string) {
		t, exists := m.tables[table]
		// A source that cannot follow a table does not see it renamed.
		if !exists || t.stale && !t.reading {
			return
		}
		columns := strings.Split(describe(t.schema), ", ")
		place := slices.IndexFunc(columns, func(c string) bool { return strings.HasPrefix(c, one+" ") })
		_, taken := columnNamed(t.schema, other)
		change := m.alter
		switch {
		case kind == "add" && place < 0 && one == "email":
			columns = append(columns, "email string")
		case kind == "add" && place < 0 && slices.Contains(plainNames, one):
			columns = append(columns, one+" int")
		case kind == "rekey" && len(t.schema.Key) > 0:
			columns[0], change = strings.TrimSuffix(columns[0], " key"), m.rebuild
		case kind == "rekey":
			columns[0], change = columns[0]+" key", m.rebuild
		case kind == "widen" && place < 0:
			columns[0] = strings.Replace(columns[0], " int", " long", 1)
		case place < 0:
			return
		case kind == "drop":
			columns = slices.Delete(columns, place, place+1)
		case kind == "rename" && !taken:
			columns[place] = strings.Replace(columns[place], one, one+">"+other, 1)
		case kind == "widen":
			columns[place] = strings.Replace(columns[place], " int", " long", 1)
		case kind == "reorder":
			columns[place], columns[1] = columns[1], columns[place]
		case kind == "retype":
			columns[place], change = one+" string", m.rebuild
		}
		m.t.Log(kind, table, columns)
		change(table, strings.Join(columns, ", "))
	}
}

func (m *model) upset(table string) {
	t := m.tables[table]
	_, taken := m.tables["shop.other"]
	switch kind := m.random.IntN(6); {
	case kind == 0 && !t.stale:
		m.truncate(table)
	case kind == 1:
		m.drop(table)
	case kind == 2 && !taken:
		m.rename(table, "shop.other")
	case kind == 3:
		m.rebuild(table, describe(t.schema))
	case kind == 4:
		m.request(cdc.Request{Kind: cdc.Reread, Table: name(m.lakeName(table))})
	default:
		m.spoil(table)
	}
}

// converge makes the shards agree and lifts the policy. Every table then has to be right.
func (m *model) converge() {
	m.cut()
	m.policy = "evolve"
	m.reconfigure()
	if m.into == "crm.all" && !m.agree() || slices.ContainsFunc(modelTables, func(table string) bool {
		return m.tables[table].schema != nil && len(m.tables[table].schema.Key) == 0
	}) {
		for _, table := range slices.Sorted(maps.Keys(m.tables)) {
			m.rebuild(table, template)
		}
	}
	for range len(modelTables) + 1 {
		m.catchUp()
		m.answer(cdc.Approve)
	}
	m.catchUp()
	for table, t := range m.lake.tables {
		require.True(m.t, t.live(), "%s: %+v %+v", table, t.halt, t.hold)
	}
	for table := range m.tables {
		require.True(m.t, m.lake.tables[m.lakeName(table)].followed, table)
	}

	before := m.lake.last.Bookmark
	m.lake.decided()
	m.restart()
	m.cut()
	require.Empty(m.t, m.lake.decided(), "a restart decides nothing")
	require.Equal(m.t, string(before.State), string(m.lake.last.Bookmark.State))
	require.Equal(m.t, string(before.Progress), string(m.lake.last.Bookmark.Progress))
}

func (m *model) agree() bool {
	definitions := map[string]bool{}
	for _, t := range m.tables {
		definitions[describe(t.schema)] = true
	}
	return len(definitions) <= 1
}
