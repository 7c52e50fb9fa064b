package shape

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPathsAreRead(t *testing.T) {
	path, err := ParsePath("items[][].`a.``b`.``")
	require.NoError(t, err)
	assert.Equal(t, Path{{Name: "items"}, {Inside: true}, {Inside: true}, {Name: "a.`b"}, {}}, path)
	for _, text := range []string{"", "a.", ".a", "[]", "a[0]", "a[]b", "`a", "a`b`"} {
		_, err := ParsePath(text)
		assert.Error(t, err, text)
	}
}

func FuzzAnyNamesSurviveBeingWritten(f *testing.F) {
	f.Add("a.b", "`")
	f.Add("", "[]")
	f.Fuzz(func(t *testing.T, first, second string) {
		path := Path{{Name: first}, {Inside: true}, {Name: second}}
		read, err := ParsePath(path.String())
		require.NoError(t, err)
		require.Equal(t, path, read)
		if other, err := ParsePath(first); err == nil {
			require.NotEmpty(t, other)
		}
	})
}
