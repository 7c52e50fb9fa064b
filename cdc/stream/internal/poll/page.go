package poll

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/cdc/stream/internal/split"
	"github.com/weir/weir/cdc/stream/internal/text"
)

const (
	maxPageItems = 100_000
	maxStepBytes = 16 << 10
	// borrowed stands for a parameter's configured value in a stored URL.
	borrowed = "\x00"
)

type page struct {
	items []item
	// next is the step to the following page: a URL, a token or a number. The last page has none.
	next string
}

type item struct {
	sighting
	content []byte
	fault   string
}

func fingerprint(parts ...string) uint64 {
	digest := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return binary.LittleEndian.Uint64(digest[:])
}

// address returns the URL of the page at a step, which is empty for the first.
func (r *Reader) address(floor, step string) *url.URL {
	address, paging, own := *r.base, r.config.Next, r.base.Query()
	if step != "" && paging.Param == "" {
		linked, err := url.Parse(step)
		if err == nil && r.refuseElsewhere(linked, "") == nil { // The host may have been changed since it was stored.
			linked.RawQuery = replaceParameters(linked.RawQuery, func(_, value string) bool { return value == borrowed }, own.Get)
			// An API may leave the credentials out of its links.
			for name, value := range r.config.Query {
				if !linked.Query().Has(name) {
					linked.RawQuery = strings.TrimPrefix(linked.RawQuery+"&"+url.Values{name: {value}}.Encode(), "&")
				}
			}
			return linked
		}
	}
	if step == "" && (paging.By == "page" || paging.By == "offset") {
		step = strconv.Itoa(paging.first())
	}
	for name, value := range map[string]string{r.config.Cursor.Param: floor, paging.Param: step} {
		if name != "" && value != "" {
			own.Set(name, value)
			address.RawQuery = own.Encode()
		}
	}
	return &address
}

// replaceParameters leaves the others in their order and spelling, as a signed link needs.
func replaceParameters(query string, chosen func(name, value string) bool, with func(name string) string) string {
	pairs := strings.Split(query, "&")
	for i, pair := range pairs {
		parsed, _ := url.ParseQuery(pair)
		for name := range parsed {
			if chosen(name, parsed.Get(name)) {
				pairs[i] = url.Values{name: {with(name)}}.Encode()
			}
		}
	}
	return strings.Join(pairs, "&")
}

func (p *Paging) first() int {
	switch {
	case p.First != nil:
		return *p.First
	case p.By == "page":
		return 1
	}
	return 0
}

func (r *Reader) parse(answer response, step string) (p page, err error) {
	if answer.body == nil {
		return p, nil
	}
	_, parameters, _ := mime.ParseMediaType(answer.header.Get("Content-Type"))
	if r.config.Feed {
		p.items, err = parseFeed(answer.body, parameters["charset"])
		if err != nil {
			err = problem(fmt.Sprintf("the answer of %s is not an RSS or Atom feed: %v", r.base.Host, err), "check poll.url")
		}
		return p, err
	}
	var body []byte
	if converted, err := text.UTF8(bytes.NewReader(answer.body), ""); err == nil {
		body, _ = io.ReadAll(converted) // What is missing is found to be no JSON.
	}
	if !json.Valid(body) {
		return p, problem("the answer of "+r.base.Host+" is not JSON", "check poll.url and the credentials, or set poll.feed if it is RSS or Atom")
	}
	list := lookUp(body, r.config.Items)
	if len(list) == 0 || list[0] != '[' && string(list) != "null" {
		// Some APIs leave an empty list out, and then say little else.
		if string(bytes.TrimSpace(body)) == "{}" {
			return p, nil
		}
		return p, problem(fmt.Sprintf("the answer of %s has no array at poll.items (%q)", r.base.Host, r.config.Items), "write the path of the items there, such as data or result.orders")
	}
	for next := split.Values(bytes.NewReader(list)); list[0] == '['; {
		piece, err := next()
		if err != nil { // The JSON is valid, so that is its end.
			break
		}
		if p.items = append(p.items, r.itemOf(piece)); len(p.items) > maxPageItems {
			return p, problem(fmt.Sprintf("a page of %s has more than %d items", r.base.Host, maxPageItems), "ask for smaller pages in poll.url")
		}
	}
	p.next, err = r.stepAfter(answer, body, step, len(p.items))
	return p, err
}

func (r *Reader) itemOf(piece split.Piece) item {
	it := item{content: slices.Clone(piece.Text), fault: piece.Fault}
	id, field := scalar(lookUp(it.content, r.config.ID)), r.config.Cursor.Field
	var value string
	if field != "" {
		value = scalar(lookUp(it.content, field))
	}
	switch {
	case it.fault != "":
	case id == "":
		it.fault = fmt.Sprintf("the item has no text or number at poll.id (%q)", r.config.ID)
	case field != "" && (value == "" || len(value) > maxValueBytes):
		it.fault = fmt.Sprintf("the item has no short text or number at poll.cursor.field (%q)", field)
	default:
		it.sighting = sighting{fingerprint(id, value), levelOf(value)}
		return it
	}
	it.id = fingerprint(string(it.content))
	return it
}

func (r *Reader) stepAfter(answer response, body []byte, step string, items int) (next string, err error) {
	switch paging := r.config.Next; paging.By {
	case "page", "offset":
		at, err := strconv.Atoi(step)
		if err != nil {
			at = paging.first()
		}
		if items == 0 {
			return "", nil
		} else if paging.By == "page" {
			items = 1
		}
		return strconv.Itoa(at + items), nil
	case "link":
		next = nextLink(answer.header)
	case "url", "token":
		next = scalar(lookUp(body, paging.Path))
	}
	if len(next) > maxStepBytes {
		return "", problem(r.base.Host+" names its next page at great length", "check poll.next")
	}
	// Some APIs end on an empty page that names itself.
	if items == 0 && next == step {
		return "", nil
	}
	if next == "" || r.config.Next.By == "token" {
		return next, nil
	}
	linked, err := answer.from.Parse(next)
	if err != nil {
		return "", problem(r.base.Host+" names a next page that is no URL", "check poll.next")
	}
	own := r.base.Query()
	linked.RawQuery = replaceParameters(linked.RawQuery, func(name, value string) bool { return own.Has(name) && value == own.Get(name) }, func(string) string { return borrowed })
	return linked.String(), r.refuseElsewhere(linked, "has its next page at")
}

var (
	link     = regexp.MustCompile(`<([^>]*)>((?:"(?:[^"\\]|\\.)*"|[^,"])*)`)
	relation = regexp.MustCompile(`(?i);\s*rel\s*=\s*(?:"([^"]*)"|([^\s;]+))`)
)

func nextLink(header http.Header) string {
	for _, found := range link.FindAllStringSubmatch(strings.Join(header.Values("Link"), ","), -1) {
		if rel := relation.FindStringSubmatch(found[2]); rel != nil && slices.Contains(strings.Fields(strings.ToLower(rel[1]+rel[2])), "next") {
			return found[1]
		}
	}
	return ""
}

// lookUp follows a path of names with dots between them. A name may hold dots itself, as @odata.nextLink does.
func lookUp(value []byte, path string) []byte {
	if path == "" {
		return bytes.TrimSpace(value)
	}
	var members map[string]json.RawMessage
	if json.Unmarshal(value, &members) != nil {
		return nil
	}
	for end := len(path); end > 0; end = strings.LastIndexByte(path[:end], '.') {
		if member, ok := members[path[:end]]; ok {
			return lookUp(member, strings.TrimPrefix(path[end:], "."))
		}
	}
	return nil
}

// scalar returns a string's text or a number's digits, and nothing for other values.
func scalar(value []byte) (text string) {
	if len(value) > 0 && (value[0] == '-' || value[0]-'0' <= 9) {
		return string(value)
	}
	_ = json.Unmarshal(value, &text)
	return text
}
