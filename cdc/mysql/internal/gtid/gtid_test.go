package gtid_test

import (
	"math/rand/v2"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc/mysql/internal/gtid"
)

const a, b = "3e11fa47-71ca-11e1-9e33-c80aa9429562", "4e11fa47-71ca-11e1-9e33-c80aa9429562"

func TestCovers(t *testing.T) {
	for _, c := range []struct {
		set, other string
		want       bool
	}{
		{"", "", true}, {a + ":1-5", "", true}, {"", a + ":1", false},
		{a + ":1-5,\n" + b + ":1", b + ":1, " + a + ":2-3", true},
		{a + ":1-2:4-5", a + ":3", false},
		{a + ":1-5", a + ":tag:1", false}, {a + ":1:tag:1-2", a + ":tag:2", true},
		{"0-1-5,1-2-9", "1-2-9", true}, {"0-2-6", "0-1-5", true}, {"0-1-5", "1-1-1", false},
		{"0-2-5", "0-1-5", false}, // Two servers each wrote a fifth transaction.
		{a + ":1-5", "0-1-1", false}, {"0-1-9", a + ":1", false},
	} {
		got, err := gtid.Covers(c.set, c.other)
		require.NoError(t, err)
		assert.Equal(t, c.want, got, "%q covers %q", c.set, c.other)
	}
	for _, malformed := range []string{"binlog.000001:4", a, a + ":", a + ":5-1", "0-1", "0-99999999999-1", "'; DROP"} {
		_, err := gtid.Parse(malformed)
		assert.Error(t, err, malformed)
	}
}

func TestSetHoldsExactlyWhatWasAdded(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	streams := []gtid.Stream{{UUID: uuid.MustParse(a)}, {UUID: uuid.MustParse(a), Tag: "tag"}, {UUID: uuid.MustParse(b)}}
	for range 50 {
		set, added := &gtid.Set{}, map[gtid.ID]bool{}
		for range 10 {
			id := gtid.ID{Stream: streams[random.IntN(len(streams))], Number: 1 + random.Uint64N(20)}
			for range 1 + random.IntN(4) {
				set.Add(id)
				added[id] = true
				id.Number++
			}
		}
		for _, stream := range streams {
			for number := range uint64(25) {
				id := gtid.ID{Stream: stream, Number: number + 1}
				has, err := gtid.Covers(set.String(), id.String())
				require.NoError(t, err)
				require.Equal(t, added[id], has, "%s in %s", id, set)
			}
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(a + ":1-5:tag:7," + b + ":2")
	f.Add("0-1-5,1-2-9")
	f.Fuzz(func(t *testing.T, text string) {
		if set, err := gtid.Parse(text); err == nil {
			again, err := gtid.Parse(set.String())
			require.NoError(t, err)
			require.Equal(t, set.String(), again.String())
		}
	})
}
