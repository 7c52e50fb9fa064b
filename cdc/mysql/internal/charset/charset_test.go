package charset

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

func TestToUTF8(t *testing.T) {
	for _, test := range []struct{ name, stored, want string }{
		{"latin1", "\x80\x81\xe9", "€\u0081é"},
		{"ascii", "a\xe9", "a?"},
		{"swe7", "[", "Ä"},
		{"gbk", "\xb8\xdb\xb8", "港?"},
		{"gb18030", "\x95\x30\x85\x32", "\U0001F642"},
		{"ucs2", "\xd8\x3d\x00a", "?a"},
		{"utf8mb3", "\xed\xa0\xbda", "?a"},
		{"utf16", "\xd8\x3d\xde\x42", "🙂"},
		{"utf8mb4", "é\xff\uFFFD", "é?\uFFFD"},
	} {
		got, err := ToUTF8(test.name, []byte(test.stored))
		require.NoError(t, err)
		require.Equal(t, test.want, got, test.name)
	}
	_, err := ToUTF8("ebcdic", nil)
	require.ErrorContains(t, err, "ebcdic")
}

func FuzzToUTF8(f *testing.F) {
	for id := range 256 {
		f.Add(uint8(id), []byte("a\x8f\xb0\xa1\x81\x30\x81\x30\xd8\x00\xff"))
	}
	f.Fuzz(func(t *testing.T, collation uint8, text []byte) {
		if name, ok := OfCollation(int(collation)); ok {
			converted, err := ToUTF8(name, text)
			require.NoError(t, err)
			require.True(t, utf8.ValidString(converted))
			c, _ := Lookup(name)
			if stored, sure := c.Encode(converted); sure && !strings.Contains(converted, "?") {
				require.Equal(t, string(text), string(stored))
			}
		}
	})
}
