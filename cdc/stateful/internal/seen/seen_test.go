package seen

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc/statetest"
)

type counted struct {
	*statetest.Memory
	gets int
}

func (c *counted) Get(key []byte) ([]byte, bool, error) {
	c.gets++
	return c.Memory.Get(key)
}

func TestItEqualsAMapWithAFilterOfAnySize(t *testing.T) {
	const rounds, keys, lifetime = 300, 10, 100
	for _, words := range []int{4, 256, leastWords} {
		random, state, prefix := rand.New(rand.NewPCG(1, 2)), &counted{Memory: statetest.New()}, []byte("p")
		expiry := map[string]int64{}
		var set *Set
		for now := range int64(rounds) {
			if now%150 == 0 {
				set = New(state, prefix)
				set.most = words
			}
			require.NoError(t, state.Advance(prefix, now))
			require.NoError(t, set.Expect(keys))
			for range keys {
				key := fmt.Sprint("p", random.IntN(10_000))
				added, err := set.Add([]byte(key), now+lifetime)
				require.NoError(t, err)
				if require.Equal(t, expiry[key] <= now, added); added {
					expiry[key] = now + lifetime
				}
			}
		}
		if words == leastWords {
			require.Less(t, state.gets, rounds*keys/4)
		}
	}
}
