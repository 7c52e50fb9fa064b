package pattern

import (
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
)

func TestMatch(t *testing.T) {
	for _, c := range []struct {
		pattern, database, table string
		want                     bool
	}{
		{"shop.orders", "shop", "orders", true},
		{"shop.orders", "shop", "orders2", false},
		{"shop.orders", "myshop", "orders", false},
		{"shop.orders", "shop", "Orders", false},
		{"shop.*", "shop", "a.b\nc", true},
		{"s?.t_*", "sé", "t_", true},
		{"s?.t", "s", "t", false},
		{"`a.b`.c", "a.b", "c", true},
		{"`a.b`.c", "axb", "c", false},
		{"a.[b]+", "a", "[b]+", true},
		{"*.*", "MySQL", "user", false},
		{"*.*", "weir", "log", false},
	} {
		set, err := Compile([]string{"other.table", c.pattern})
		require.NoError(t, err)
		assert.Equal(t, c.want, set.Match(cdc.TableName{Namespace: c.database, Name: c.table}), "%+v", c)
	}
}

func TestMatchDatabase(t *testing.T) {
	set, err := Compile([]string{"s*.orders"})
	require.NoError(t, err)
	for database, want := range map[string]bool{"shop": true, "crm": false, "sys": false} {
		assert.Equal(t, want, set.MatchDatabase(database), database)
	}
}

func TestFaultyPatternIsAProblem(t *testing.T) {
	for _, text := range []string{"", "shop", "a.b.c", "shop.", "`a.b", "mysql.*", "weir.t"} {
		_, err := Compile([]string{text})
		var problem *cdc.Problem
		require.ErrorAs(t, err, &problem, text)
		assert.NotEmpty(t, problem.Remedy)
	}
}

func TestColumnPatternsIgnoreCase(t *testing.T) {
	for name, want := range map[string]bool{"ADRÉSSE_1": true, "adrésse_": false, "my_adrésse_1": false} {
		assert.Equal(t, want, CompileColumn("Adrésse_?*").Match(name), name)
	}
}

func FuzzCompile(f *testing.F) {
	f.Add("`a.b`.c\\*")
	f.Add("shop.(x")
	f.Fuzz(func(t *testing.T, text string) {
		column := CompileColumn(text)
		set, err := Compile([]string{text})
		table, unnamed := cdc.ParseTableName(text)
		if err == nil && unnamed == nil && Literal(text) && utf8.ValidString(text) {
			assert.True(t, set.Match(table) && column.Match(text), "a name does not match itself")
		}
	})
}

func TestOverlap(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"a", "a"}: true, {"a", "b"}: false, {"", "*"}: true, {"", "?"}: false, {"a*", "*b"}: true, {"a*", "b*"}: false,
		{"*a", "*b"}: false, {"a?c", "*b*"}: true, {"a?", "???*"}: false, {"e_*", "e_click"}: true, {"*x*", "ab"}: false,
	} {
		if Overlap(pair[0], pair[1]) != want || Overlap(pair[1], pair[0]) != want {
			t.Errorf("%q should give %t", pair, want)
		}
	}
}
