package envelope

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc/stream/internal/doc"
	"github.com/weir/weir/cdc/stream/internal/formattest"
	"github.com/weir/weir/cdc/stream/internal/jsondoc"
	"github.com/weir/weir/cdc/stream/internal/record"
)

func overJSON(t testing.TB, name string) doc.Decoder {
	t.Helper()
	d, err := NewDecoder(name, Config{TimeZone: "Asia/Shanghai"}, jsondoc.NewDecoder())
	require.NoError(t, err)
	return d
}

// decode takes an empty key or value for none.
func decode(t *testing.T, d doc.Decoder, key, value string) ([]doc.Change, error) {
	t.Helper()
	r := record.Record{Stream: "server.shop.t"}
	if key != "" {
		r.Key = []byte(key)
	}
	if value != "" {
		r.Value = []byte(value)
	}
	changes, err := d.Decode(t.Context(), &r)
	for _, change := range changes {
		formattest.Sound(t, change.Row, change.Declared)
		formattest.Sound(t, change.Before, change.Declared)
		formattest.Sound(t, change.Key, nil)
	}
	return changes, err
}

// message is a record, and either its changes as lines or "bad: " and a part of the reason.
type message struct{ key, value, want string }

func requireMessages(t *testing.T, name string, messages []message) {
	t.Helper()
	d := overJSON(t, name)
	for _, m := range messages {
		changes, err := decode(t, d, m.key, m.value)
		if reason, bad := strings.CutPrefix(m.want, "bad: "); bad {
			require.Contains(t, formattest.Bad(t, err).Reason, reason, m.value)
			continue
		}
		require.NoError(t, err, m.value)
		var lines []string
		for _, c := range changes {
			line := fmt.Sprint([]string{"put", "delete", "truncate"}[c.Op], " ", c.Table.Namespace, ".", c.Table.Name, " ", c.KeyColumns, " ", formattest.JSON(c.Row))
			if len(c.Before.Nodes) > 0 {
				line += " was " + formattest.JSON(c.Before)
			}
			if len(c.Key.Nodes) > 0 {
				line += " key " + formattest.JSON(c.Key)
			}
			if !c.Time.IsZero() {
				line += " at " + c.Time.Format(time.RFC3339Nano)
			}
			if c.NulledDates > 0 {
				line += fmt.Sprint(" nulled ", c.NulledDates)
			}
			lines = append(lines, strings.Join(strings.Fields(line), " "))
		}
		require.Equal(t, m.want, strings.Join(lines, "\n"), m.value)
	}
}

// cell is a column's type as a message gives it and a value, and then its type in the lake and its value as JSON, or "bad".
type cell struct{ given, value, kind, want string }

func requireCells(t *testing.T, name string, wrap func(cell) string, cells []cell) {
	t.Helper()
	d := overJSON(t, name)
	for _, c := range cells {
		changes, err := decode(t, d, "", wrap(c))
		if c.want == "bad" {
			require.Equal(t, "c", formattest.Bad(t, err).Path, c)
		} else {
			require.NoError(t, err, c)
			require.Equal(t, `{"c":`+c.want+`}`, formattest.JSON(changes[0].Row), c)
		}
		c.value = "null"
		changes, err = decode(t, d, "", wrap(c))
		require.NoError(t, err, c)
		require.Equal(t, "struct<c: "+c.kind+">", changes[0].Declared.String(), c)
	}
}

func TestDeclaredOutlivesItsMessage(t *testing.T) {
	for name, value := range map[string]string{Debezium: debeziumCell(cell{given: `"type":"int32"`, value: "1"}), Canal: canalCell(cell{given: "enum('a')", value: `"1"`})} {
		d, buffer := overJSON(t, name), []byte(value)
		changes, err := d.Decode(t.Context(), &record.Record{Value: buffer})
		require.NoError(t, err)
		first, row := changes[0].Declared, formattest.JSON(changes[0].Row)
		clear(buffer)
		changes, err = decode(t, d, "", value)
		require.NoError(t, err)
		require.Same(t, first, changes[0].Declared)
		require.Equal(t, row, formattest.JSON(changes[0].Row))
		require.NotEqual(t, doc.Number, changes[0].Row.Nodes[1].Kind)
	}
}

func TestRememberedTablesAreBounded(t *testing.T) {
	d := overJSON(t, Canal)
	for i := range maxTables + 10 {
		_, err := d.Decode(t.Context(), &record.Record{Value: []byte(canalCell(cell{given: fmt.Sprintf("varchar(%d)", i), value: "null"}))})
		require.NoError(t, err)
	}
	require.Len(t, d.(*decoder).tables.bySpelling, 10)
}

func TestSettingsAreChecked(t *testing.T) {
	_, err := NewDecoder("ogg", Config{}, nil)
	require.ErrorContains(t, err, "debezium, canal or maxwell")
	_, err = NewDecoder(Canal, Config{TimeZone: "Mars"}, nil)
	require.ErrorContains(t, err, "time_zone")
}

func FuzzEnvelopes(f *testing.F) {
	for _, messages := range [][]message{debeziumMessages, canalMessages, maxwellMessages} {
		for _, m := range messages {
			f.Add(m.key, m.value)
		}
	}
	for _, c := range debeziumCells {
		f.Add("", debeziumCell(c))
	}
	for _, c := range canalCells {
		f.Add("", canalCell(c))
	}
	decoders := []doc.Decoder{overJSON(f, Debezium), overJSON(f, Canal), overJSON(f, Maxwell)}
	f.Fuzz(func(t *testing.T, key, value string) {
		for _, d := range decoders {
			if _, err := decode(t, d, key, value); err != nil {
				require.NotEmpty(t, formattest.Bad(t, err).Reason)
			}
		}
	})
}

func TestAFewBytesCannotStandForGigabytes(t *testing.T) {
	for _, kind := range []string{"INSERT", "DELETE"} {
		rows := func(count int) string {
			return fmt.Sprintf(`{"type":%q,"pkNames":["id"],"mysqlType":{"n":"decimal"},"data":[%s{"id":1}]}`, kind, strings.Repeat(`{"id":1,"n":"1e9999"},`, count))
		}
		d := overJSON(t, Canal)
		_, err := decode(t, d, "", rows(4000))
		require.Contains(t, formattest.Bad(t, err).Reason, "more than 32 MiB")
		_, err = decode(t, d, "", rows(1))
		require.NoError(t, err)
	}
}
