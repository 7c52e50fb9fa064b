// Package poll reads a paged JSON API, or an RSS or Atom feed, again and again.
//
// A round asks for all items from a floor on, and takes those that the cursor does not list. The floor
// stays one value below the highest, so it does not matter whether the API includes it. Pages shift when
// items change, so after a round of several pages the floor rises only once another has found none missed.
package poll

import (
	"cmp"
	"fmt"
	"net/url"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/weir/weir/cdc"
)

// Config says what to ask for.
type Config struct {
	URL string `yaml:"url"`
	// Headers and Query are sent to the URL's host only. Their values are secrets.
	Headers map[string]string `yaml:"headers"`
	Query   map[string]string `yaml:"query"`
	// Stream names the records, "items" by default.
	Stream string `yaml:"stream"`
	// Interval is the pause between rounds, 1m by default.
	Interval time.Duration `yaml:"interval"`
	// Feed says that the URL is an RSS or Atom feed. It takes none of the four keys below.
	Feed bool `yaml:"feed"`
	// Items is the path of a page's array, such as data.orders. By default the page is the array.
	Items string `yaml:"items"`
	// ID is the path of what tells an item from all others, "id" by default.
	ID     string  `yaml:"id"`
	Next   *Paging `yaml:"next"`
	Cursor *Cursor `yaml:"cursor"`
	// MaxPages ends a round that would never end by itself, 10,000 by default.
	MaxPages int `yaml:"max_pages"`
}

// Paging says how to get from a page to the next.
type Paging struct {
	// By is link (the Link header), url or token (at Path in the page), page or offset.
	By   string `yaml:"by"`
	Path string `yaml:"path"`
	// Param takes the token, the page's number or the offset.
	Param string `yaml:"param"`
	// First is the number of the first page, 1 by default, or the first offset, 0 by default.
	First *int `yaml:"first"`
}

// Cursor says how to ask for new and changed items only. Without it each round reads all, and takes each id once.
type Cursor struct {
	// Field is the path of a number, a time or a text that rises with each change.
	Field string `yaml:"field"`
	Param string `yaml:"param"`
	// Start is the first round's value. By default it has none.
	Start string `yaml:"start"`
	// Ascending promises that items come in the order of Field. Each page is then asked for by value, and none can shift.
	Ascending bool `yaml:"ascending"`
}

func problem(cause, remedy string) *cdc.Problem { return &cdc.Problem{Cause: cause, Remedy: remedy} }

// Validate says what is wrong with the settings.
func (c *Config) Validate() error {
	address, err := url.Parse(c.URL)
	switch {
	case err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https":
		return problem("poll.url is not an HTTP URL", "write one such as https://api.example.com/orders")
	case address.User != nil:
		return problem("poll.url holds a user or a password", "send them in poll.headers, as Authorization")
	case c.Interval < 0 || c.MaxPages < 0:
		return problem("poll.interval or poll.max_pages is negative", "write a time such as 1m, and a number of pages")
	case c.Feed && (c.Items != "" || c.ID != "" || c.Next != nil || c.Cursor != nil):
		return problem("a feed takes no items, id, next or cursor", "remove them, or poll.feed")
	case c.Cursor != nil && (c.Cursor.Field == "" || c.Cursor.Param == ""):
		return problem("poll.cursor lacks its field or its param", "write it like {field: updated_at, param: since}")
	}
	if _, err := url.ParseQuery(address.RawQuery); err != nil {
		return problem("the query of poll.url is not encoded as a URL's", "move its parameters to poll.query")
	}
	for name, value := range c.Headers {
		if !httpguts.ValidHeaderFieldName(name) {
			return problem("a key of poll.headers is not a header's name", "write them like {Authorization: Bearer ${TOKEN}}")
		}
		if !httpguts.ValidHeaderFieldValue(strings.TrimSpace(value)) {
			return problem(fmt.Sprintf("the header %s holds a line break or a control character", name), "write it on one line")
		}
	}
	if c.Next == nil {
		return nil
	}
	if c.Cursor != nil && c.Cursor.Param == c.Next.Param {
		return problem("poll.cursor and poll.next have the same param", "if the API pages by the cursor's value, remove poll.next and set poll.cursor.ascending")
	}
	return c.Next.validate()
}

func (p *Paging) validate() error {
	form, known := map[string]struct {
		path, param, first bool
		example            string
	}{
		"link":   {example: "{by: link}"},
		"url":    {path: true, example: "{by: url, path: paging.next}"},
		"token":  {path: true, param: true, example: "{by: token, path: next_token, param: page_token}"},
		"page":   {param: true, first: true, example: "{by: page, param: page}"},
		"offset": {param: true, first: true, example: "{by: offset, param: offset}"},
	}[p.By]
	if !known {
		return problem(fmt.Sprintf("poll.next.by is %q", p.By), "write link, url, token, page or offset")
	}
	if form.path != (p.Path != "") || form.param != (p.Param != "") || p.First != nil && !form.first {
		return problem("poll.next does not have the keys for paging by "+p.By, "write it like "+form.example)
	}
	return nil
}

func (c Config) withDefaults() Config {
	c.Stream, c.ID = cmp.Or(c.Stream, "items"), cmp.Or(c.ID, "id")
	c.Interval, c.MaxPages = cmp.Or(c.Interval, time.Minute), cmp.Or(c.MaxPages, 10_000)
	c.Next, c.Cursor = cmp.Or(c.Next, &Paging{}), cmp.Or(c.Cursor, &Cursor{})
	return c
}
