package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestPolledItemsAreIngestedOnceThroughKills(t *testing.T) {
	var count, requests atomic.Int64
	var growing atomic.Bool
	growing.Store(true)
	// Seven items share each time, a page has five, and the newest comes first, so that new ones shift the pages.
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		query := r.URL.Query()
		if r.Header.Get("Authorization") != "Bearer header-secret" || query.Get("key") != "query-secret" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		if requests.Add(1)%50 == 0 {
			w.WriteHeader(http.StatusTooManyRequests)
			return
		}
		if growing.Load() {
			count.Add(1)
		}
		since, _ := strconv.ParseInt(query.Get("since"), 10, 64)
		skip, _ := strconv.ParseInt(query.Get("skip"), 10, 64)
		var items []string
		for id := count.Load() - 1 - skip; id >= 7*since && len(items) < 5; id-- {
			items = append(items, fmt.Sprintf(`{"id":%d,"changed":%d}`, id, id/7))
		}
		if query.Set("skip", fmt.Sprint(skip+5)); len(items) == 5 {
			w.Header().Set("Link", "<?"+query.Encode()+">; rel=next")
		}
		fmt.Fprintf(w, `{"data":[%s]}`, strings.Join(items, ","))
	}))
	defer api.Close()
	n := newWayIn(t, fmt.Sprintf(`poll: {url: %q, interval: 20ms, headers: {Authorization: Bearer header-secret}, query: {key: query-secret},
      items: data, next: {by: link}, cursor: {field: changed, param: since}}`, api.URL))
	kills := 4
	if *long {
		kills = 20
	}
	n.killRepeatedly(t, kills, 600*time.Millisecond, func(p *process) {
		before := count.Add(20)
		p.await(t, func() error {
			if count.Load() < before+3 {
				return fmt.Errorf("the API has %d items", count.Load())
			}
			return nil
		})
	})
	growing.Store(false)
	n.catchUp(t)
	requireEachOnce(t, n.wayTable(t, "items"), int(count.Load()))
	for _, secret := range []string{"header-secret", "query-secret"} {
		holders := n.filesWith(t, secret)
		require.Len(t, holders, 1)
		require.Contains(t, holders[0], "weir.yaml")
	}

	n.rewriteConfig(t, "header-secret", "wrong")
	require.Contains(t, n.try(t, "check").stdout, "answered 401")
}

func TestAFeedBecomesATable(t *testing.T) {
	var newest atomic.Int64
	feed := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "<rss><channel>")
		for id := newest.Add(1); id >= newest.Load()-1; id-- {
			fmt.Fprintf(w, "<item><guid>%d</guid><title>No. %[1]d</title><pubDate>Mon, 1 Jan 2024 12:00:00 GMT</pubDate></item>", id)
		}
		fmt.Fprint(w, "</channel></rss>")
	}))
	defer feed.Close()
	n := newWayIn(t, fmt.Sprintf(`poll: {url: %q, feed: true, stream: news}`, feed.URL))
	n.catchUp(t)
	n.loseDisk(t)
	n.catchUp(t)
	require.Equal(t, []string{"No. 0", "No. 1", "No. 2"}, n.wayTable(t, "news").lines("title"))
}
