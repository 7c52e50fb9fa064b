package poll

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestNoItemIsLostOrDoubledWhilePagesShift(t *testing.T) {
	for seed := range uint64(120) {
		random := rand.New(rand.NewPCG(seed, 0))
		api := &shop{exclusive: seed%2 == 0, descending: seed%3 == 0}
		r := newRig(t, Config{Items: "data", Next: &pagings[seed%5], Cursor: &Cursor{Field: "at", Param: "since", Ascending: seed%3 == 1}}, api.serve)
		now, ids, taken := 1, 0, map[string]int{}
		tick := func() int {
			if random.IntN(6) == 0 {
				now++
			}
			return now
		}
		for range 6 {
			for range random.IntN(20) {
				ids++
				api.orders = append(api.orders, order{ids, tick()})
			}
			// One order changes or goes between two pages.
			countdown := 1 + random.IntN(4)
			api.meanwhile = func() {
				if countdown--; countdown != 0 || len(api.orders) == 0 {
					return
				}
				if i := random.IntN(len(api.orders)); random.IntN(2) == 0 {
					api.orders[i].At = tick()
				} else {
					api.orders = slices.Delete(api.orders, i, i+1)
				}
			}
			values, err := r.try(t, random.IntN(3))
			require.NoError(t, err)
			values = append(values, r.catchUp(t)...)
			api.meanwhile = nil
			for _, value := range append(values, r.catchUp(t)...) {
				taken[value]++
				require.Equal(t, 1, taken[value], "seed %d doubles %s", seed, value)
			}
			for _, o := range api.orders {
				require.Contains(t, taken, o.String(), "seed %d", seed)
			}
		}
		before := r.cursor
		require.Empty(t, r.catchUp(t))
		require.Equal(t, string(before), string(r.cursor))
	}
}

func TestARoundOfMoreItemsThanAreRememberedIsResumed(t *testing.T) {
	for i := range 10 {
		api, want := &shop{descending: i%2 == 0}, []string{}
		r := newRig(t, Config{URL: "https://api.test/?key=s3cret", Items: "data", Next: &pagings[i%5], Cursor: &Cursor{Field: "at", Param: "since"}}, api.serve)
		r.remembered = 10
		var got []string
		for range 2 {
			for range 150 {
				o := order{len(api.orders), 1 + len(api.orders)/3}
				api.orders, want = append(api.orders, o), append(want, o.String())
			}
			for range 12 {
				values, err := r.try(t, 2)
				require.NoError(t, err)
				got = append(got, values...)
				require.Less(t, len(r.cursor), 1000)
				require.NotContains(t, string(r.cursor), "s3cret")
			}
			got = append(got, r.catchUp(t)...)
			require.ElementsMatch(t, want, got)
		}
		for _, request := range r.requests {
			require.Equal(t, "s3cret", request.URL.Query().Get("key"))
		}
		r.requests = nil
		require.Empty(t, r.catchUp(t))
		require.Equal(t, "99", r.requests[0].URL.Query().Get("since"))
	}
}

func TestWithoutACursorEachIDIsTakenOnce(t *testing.T) {
	api := &shop{}
	r := newRig(t, Config{Items: "data", Next: &pagings[0]}, api.serve)
	r.remembered = 10
	for id := range 100 {
		api.orders = append(api.orders[max(0, len(api.orders)-14):], order{id, 1})
		api.orders[0].At++
		require.Equal(t, []string{api.orders[len(api.orders)-1].String()}, r.catchUp(t))
	}
	for id := range 50 {
		api.orders = append(api.orders, order{100 + id, 1})
	}
	_, err := r.try(t, -1)
	require.ErrorContains(t, err, "set poll.cursor")
}

func TestValuesAreComparedAsWhatTheyAre(t *testing.T) {
	for _, pair := range [][2]string{
		{"", "-1"}, {"9", "10"}, {"9007199254740992", "9007199254740993"}, {"2024-01-01T00:00:00Z", "2024-01-01T00:00:00.5Z"},
		{"2024-01-01T05:00:00+06:00", "2024-01-01T00:00:00Z"}, {"Wed, 31 Jan 2024 10:00:00 GMT", "Wed, 31 Jan 2024 06:00:00 EST"}, {"01HA", "01HB"},
	} {
		require.Negative(t, levelOf(pair[0]).compare(levelOf(pair[1])), pair)
	}
}

func TestAnItemWithoutItsFieldsIsOneDeadLetter(t *testing.T) {
	r := newRig(t, Config{Cursor: &Cursor{Field: "at", Param: "since", Start: "5"}}, always("\ufeff"+`[{"at":6},{"id":1},{"id":2,"at":4},{"id":3,"at":1e1}]`))
	require.Equal(t, []string{`the item has no text or number at poll.id ("id")`, `the item has no short text or number at poll.cursor.field ("at")`, `{"id":3,"at":1e1}`}, r.catchUp(t))
	require.Empty(t, r.catchUp(t))
	r.config.ID = "uuid"
	_, err := r.try(t, -1)
	require.ErrorContains(t, err, `was reached with id "id"`)
}

func TestWrongSettingsAreNamed(t *testing.T) {
	ascending := &Cursor{Field: "at", Param: "since", Ascending: true}
	for _, c := range []struct {
		config     Config
		body, want string
	}{
		{Config{}, "<html>", "is not JSON"},
		{Config{Items: "orders"}, `{"data":[]}`, `no array at poll.items ("orders")`},
		{Config{Next: &pagings[3]}, `[{"id":1}]`, "the same items for page after page"},
		{Config{Next: &pagings[3], MaxPages: 2}, `[{"id":1}]`, "more than 2 pages"},
		{Config{Cursor: ascending}, fmt.Sprintf("[%s,%s]", order{1, 2}, order{2, 1}), "not in the order"},
		{Config{Cursor: ascending}, fmt.Sprintf("[%s,%s]", order{1, 2}, order{2, 2}), "set poll.next"},
		{Config{Feed: true}, "<html><body>", "it is a web page"},
		{Config{Feed: true}, "<rss><channel><item><guid>1</guid></item><item><gu", "cut short"},
	} {
		_, err := newRig(t, c.config, always(c.body)).try(t, -1)
		require.ErrorContains(t, err, c.want)
	}
	const address = "https://api.test"
	for want, config := range map[string]Config{
		"not an HTTP URL": {URL: "api.test"}, "user or a password": {URL: "https://a:b@api.test"}, "a feed takes no": {URL: address, Feed: true, ID: "x"},
		"{by: token, ": {URL: address, Next: &Paging{By: "token"}}, "line break": {URL: address, Headers: map[string]string{"A": "b\nc"}},
	} {
		require.ErrorContains(t, config.Validate(), want)
	}
}
