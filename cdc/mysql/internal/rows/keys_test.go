package rows

import (
	"testing"

	"github.com/stretchr/testify/require"
)

type appendColumns func(*Builder, *Binding, Event, []int) error

func (s *server) testKeys(t *testing.T) {
	l := s.create(t, "body TEXT, name VARCHAR(300) CHARSET latin1 DEFAULT 'x', n INT, day DATE, PRIMARY KEY (day, name)")
	key := []int{3, 1}
	run := func(add appendColumns, columns []int, statement string) ([][]string, error) {
		b := NewBuilder(l)
		binding, event := s.log(t, statement)[0].bind(t, l)
		err := add(b, binding, event, columns)
		batch := b.Take()
		require.Zero(t, batch.Before.Len())
		require.Empty(t, batch.Retractions)
		return spell(t, batch.After), err
	}
	keys, old := (*Builder).AppendKeys, (*Builder).AppendOldValues
	zero := []string{null, "é", null, null, "0000-00-00"}
	leap := func(name string) []string { return []string{null, name, null, "2024-02-29", null} }
	for _, image := range []string{"MINIMAL", "NOBLOB", "FULL"} {
		s.exec(t, "SET binlog_row_image = "+image)
		for _, step := range []struct {
			add       appendColumns
			statement string
			want      [][]string
		}{
			{keys, "INSERT INTO t (day, name) VALUES (0, 'é'), ('2024-02-29', 'a')", [][]string{zero, leap("a")}},
			{keys, "UPDATE t SET n = 1", [][]string{zero, zero, leap("a"), leap("a")}},
			{keys, "UPDATE t SET name = 'b', body = 'long' WHERE name = 'a'", [][]string{leap("a"), leap("b")}},
			{old, "UPDATE t SET n = 2", [][]string{}},
			{old, "UPDATE t SET n = 3, name = IF(name = 'b', 'B', name)", [][]string{leap("b")}},
			{old, "INSERT INTO t (day, name) VALUES ('2024-02-29', 'c')", [][]string{}},
			{old, "DELETE FROM t WHERE name = 'c'", [][]string{leap("c")}},
			{keys, "DELETE FROM t", [][]string{zero, leap("B")}},
		} {
			got, err := run(step.add, key, step.statement)
			require.NoError(t, err, step.statement)
			require.Equal(t, step.want, got, "%s under %s", step.statement, image)
		}
	}
	s.exec(t, "SET binlog_row_image = MINIMAL")
	for _, step := range []struct {
		add       appendColumns
		columns   []int
		statement string
	}{
		{keys, key, "INSERT INTO t (day) VALUES (0)"},
		{keys, []int{0}, "UPDATE t SET n = 4"},
		{old, []int{2}, "UPDATE t SET n = 5"},
		{old, []int{2}, "DELETE FROM t"},
	} {
		got, err := run(step.add, step.columns, step.statement)
		require.ErrorIs(t, err, ErrIncomplete, step.statement)
		require.Empty(t, got)
	}
}

func TestKeysOfAFailedEventAreDropped(t *testing.T) {
	l := pairLayout(t)
	b := NewBuilder(l)
	binding, event := pairEvent(eventDelete, "00 01 0161  00 02 05").bind(t, l)
	require.ErrorIs(t, b.AppendKeys(binding, event, []int{0}), ErrCorrupt)
	require.Error(t, b.AppendKeys(binding, event, []int{2}))
	binding, event = pairEvent(eventDelete, "02 07").bind(t, l)
	require.NoError(t, b.AppendKeys(binding, event, []int{1, 0, 0}))
	require.Equal(t, [][]string{{"7", null}}, spell(t, b.Take().After))
}
