package poll

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

const (
	rssFeed = `<?xml version="1.0" encoding="UTF-8"?>
<rss xmlns:dc="http://purl.org/dc/elements/1.1/" xmlns:content="http://purl.org/rss/1.0/modules/content/" xmlns:media="http://search.yahoo.com/mrss/"><channel><title>News</title>
<item><link>https://news.test/</link><title>Without a guid</title></item>
<item><media:title>A photo</media:title><title>Café & bar&nbsp;open</title><guid isPermaLink="false"> 1 </guid><link>https://news.test/1</link><dc:creator>Ann</dc:creator>
<pubDate>Tue, 2 Jan 2024 22:00:00 EST</pubDate><description>Short</description><content:encoded><![CDATA[<p>Long</p>]]></content:encoded>
<category>food</category><category>town</category><enclosure url="https://news.test/1.mp3"/></item></channel></rss>`
	atomFeed = `<feed xmlns="http://www.w3.org/2005/Atom"><id>feed</id><entry><source><id>other</id></source><id>1</id><title>Café &amp; bar&#160;open</title>
<link rel="self" href="https://news.test/self"/><link href="https://news.test/1"/><link rel="enclosure" href="https://news.test/1.mp3"/><author> <name>Ann</name> </author>
<published>2024-01-03T04:00:00+01:00</published><summary>Short</summary><content type="xhtml"><p>Long</p></content><category term="food"/><category term="town"/></entry></feed>`
	cafe = `{"id":"1","title":"Café & bar\u00a0open","link":"https://news.test/1","author":"Ann","published":"2024-01-03T03:00:00Z","updated":null,
"summary":"Short","content":"<p>Long</p>","enclosure":"https://news.test/1.mp3","categories":["food","town"]}`
)

func TestFeedsGiveTheSameItemInEveryKindAndEncoding(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(strings.Replace(rssFeed, "UTF-8", "UTF-16", 1))
	require.NoError(t, err)
	latin := strings.NewReplacer("UTF-8", "ISO-8859-1", "é", "\xe9").Replace(rssFeed)
	for _, c := range [][2]string{{rssFeed}, {atomFeed}, {"\ufeff" + rssFeed}, {utf16}, {latin}, {latin, "iso-8859-1"}, {strings.ReplaceAll(atomFeed, "é", "\xe9"), "windows-1252"}} {
		items, err := parseFeed([]byte(c[0]), c[1])
		require.NoError(t, err)
		require.JSONEq(t, cafe, string(items[0].content))
	}
}

func TestAFeedsItemIsTakenOnce(t *testing.T) {
	r := newRig(t, Config{Feed: true}, always(rssFeed))
	require.Len(t, r.catchUp(t), 2)
	r.handler = always(strings.NewReplacer("Short", "Edited", "</channel>", "<item><link>https://news.test/</link><title>Another</title></item></channel>").Replace(rssFeed))
	values := r.catchUp(t)
	require.Len(t, values, 1)
	require.Contains(t, values[0], "Another")
}

func TestMarkupThatAFeedDoesNotEscapeKeepsItsText(t *testing.T) {
	items, err := parseFeed([]byte(`<rss><item><description>Do <b>not</b> enter</description></item></rss>`), "")
	require.NoError(t, err)
	var e entry
	require.NoError(t, json.Unmarshal(items[0].content, &e))
	require.Equal(t, "Do <b>not</b> enter", *e.Summary)
}

func TestAFeedsTagsAreBounded(t *testing.T) {
	_, err := parseFeed([]byte("<rss><item>"+strings.Repeat("<a/>", 1<<20)+"</item></rss>"), "")
	require.ErrorContains(t, err, "more than 1048576 tags")
}

func FuzzFeed(f *testing.F) {
	f.Add([]byte(rssFeed))
	f.Add([]byte(atomFeed))
	f.Fuzz(func(t *testing.T, body []byte) {
		items, _ := parseFeed(body, "")
		for _, it := range items {
			var e entry
			require.NoError(t, json.Unmarshal(it.content, &e))
			require.NotEmpty(t, *e.ID)
		}
	})
}
