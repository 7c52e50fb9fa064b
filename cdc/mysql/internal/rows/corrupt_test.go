package rows

import (
	"bytes"
	"errors"
	"iter"
	"testing"

	"github.com/stretchr/testify/require"
)

// damaged yields every start of data, and data with each byte changed in turn.
func damaged(data []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for i, was := range data {
			if !yield(data[:i:i]) {
				return
			}
			for _, b := range []byte{0, 0x7F, 0x80, 0xFB, 0xFC, 0xFD, 0xFE, 0xFF, was + 1, was - 1} {
				changed := bytes.Clone(data)
				if changed[i] = b; !yield(changed) {
					return
				}
			}
		}
	}
}

func TestDamageGivesAnErrorOrSmallRows(t *testing.T) {
	insert := logged{tableMap: recorded(t, "map"), eventType: eventInsert, body: recorded(t, "insert")}
	partial := logged{tableMap: insert.tableMap, eventType: eventPartialUpdate, body: recorded(t, "partial")}
	l, refused := layoutOf(t, insert.definition(t)), 0
	judge := func(b *Builder, err error) {
		if err != nil {
			refused++
			require.True(t, errors.Is(err, ErrCorrupt) || errors.Is(err, ErrMismatch) || errors.Is(err, ErrIncomplete), err)
		}
		require.Less(t, b.Size(), 1<<14)
	}
	read := func(b *Builder, e logged, tableMap, body []byte) error {
		m, err := ParseTableMap(tableMap)
		if err != nil {
			return err
		}
		m.MariaDB = e.mariaDB
		m.Definition()
		binding, err := b.layout.Bind(m)
		if err != nil {
			return err
		}
		event, err := ParseEvent(e.eventType, body)
		if err != nil {
			return err
		}
		return errors.Join(b.AppendEvent(binding, event, "", 0), b.AppendKeys(binding, event, []int{0, 2}), b.AppendOldValues(binding, event, []int{3}))
	}
	for layout, events := range map[*Layout][]logged{l: {insert, partial}, mariaDBLayout(t): {mariaDBEvent()}} {
		for _, e := range events {
			require.NoError(t, read(NewBuilder(layout), e, e.tableMap, e.body))
			for tableMap := range damaged(e.tableMap) {
				b := NewBuilder(layout)
				judge(b, read(b, e, tableMap, e.body))
			}
			for body := range damaged(e.body) {
				b := NewBuilder(layout)
				judge(b, read(b, e, e.tableMap, body))
			}
		}
	}
	for packet := range damaged(recorded(t, "text")) {
		b := NewBuilder(l)
		judge(b, b.AppendText(packet, "", 0))
	}
	require.Greater(t, refused, 1000)
}
