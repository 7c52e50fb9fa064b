package text

import (
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc/stream/internal/doc"
	"github.com/weir/weir/cdc/stream/internal/formattest"
	"github.com/weir/weir/cdc/stream/internal/record"
)

func TestTombstoneAndLimit(t *testing.T) {
	decoder := NewDecoder()
	changes, err := decoder.Decode(t.Context(), &record.Record{Key: []byte{0xff}})
	require.NoError(t, err)
	require.Equal(t, doc.Delete, changes[0].Op)
	require.Empty(t, changes[0].Row.Nodes)
	require.Equal(t, []doc.Node{{Kind: doc.Bytes, Text: "\xff"}}, changes[0].Key.Nodes)

	_, err = decoder.Decode(t.Context(), &record.Record{Value: make([]byte, doc.MaxBytes+1)})
	require.Contains(t, formattest.Bad(t, err).Reason, "16 MiB")
}

func FuzzTextIsKeptOrRefused(f *testing.F) {
	for _, value := range []string{"", " 007 \r\n", "Zo\xeb", "\x00é"} {
		f.Add(value)
	}
	decoder := NewDecoder()
	f.Fuzz(func(t *testing.T, value string) {
		changes, err := decoder.Decode(t.Context(), &record.Record{Value: []byte(value)})
		if !utf8.ValidString(value) {
			require.Contains(t, formattest.Bad(t, err).Reason, "UTF-8")
			return
		}
		require.NoError(t, err)
		formattest.Sound(t, changes[0].Row, changes[0].Declared)
		require.Equal(t, doc.Put, changes[0].Op)
		require.Equal(t, value, changes[0].Row.Member(Column).Nodes[0].Text)
	})
}
