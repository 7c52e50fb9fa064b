package poll

import (
	"bytes"
	"cmp"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/encoding/htmlindex"

	"github.com/weir/weir/cdc/stream/internal/doc"
	"github.com/weir/weir/cdc/stream/internal/text"
)

const (
	atom       = "http://www.w3.org/2005/Atom"
	rss1       = "http://purl.org/rss/1.0/"
	dublinCore = "http://purl.org/dc/elements/1.1/"
	rssContent = "http://purl.org/rss/1.0/modules/content/"
)

// entry is an item as it is ingested. All have the same fields, whatever the kind of feed.
type entry struct {
	ID         *string  `json:"id"`
	Title      *string  `json:"title"`
	Link       *string  `json:"link"`
	Author     *string  `json:"author"`
	Published  *string  `json:"published"`
	Updated    *string  `json:"updated"`
	Summary    *string  `json:"summary"`
	Content    *string  `json:"content"`
	Enclosure  *string  `json:"enclosure"`
	Categories []string `json:"categories"`
}

type feedItem struct {
	XMLName xml.Name
	About   string `xml:"about,attr"`
	Fields  []struct {
		XMLName xml.Name
		Text    string `xml:",chardata"`
		Markup  string `xml:",innerxml"`
		Name    string `xml:"name"`
		// Inner are its elements, in which there is text that Text lacks.
		Inner []struct{} `xml:",any"`
		Type  string     `xml:"type,attr"`
		Rel   string     `xml:"rel,attr"`
		Href  string     `xml:"href,attr"`
		URL   string     `xml:"url,attr"`
		Term  string     `xml:"term,attr"`
	} `xml:",any"`
}

// parseFeed returns the oldest item first. Its errors quote nothing of the feed.
func parseFeed(body []byte, charset string) (items []item, err error) {
	// An element takes far more memory than text.
	if bytes.Count(body, []byte("<")) > doc.MaxNodes {
		return nil, fmt.Errorf("it has more than %d tags", doc.MaxNodes)
	}
	converted, err := text.UTF8(bytes.NewReader(body), charset)
	if err != nil {
		return nil, errors.New("it is not text")
	}
	decoder := xml.NewDecoder(converted)
	decoder.Strict, decoder.Entity = false, xml.HTMLEntity
	decoder.CharsetReader = func(label string, from io.Reader) (io.Reader, error) {
		// The header and a byte-order mark overrule the declaration.
		if charset != "" || !bytes.HasPrefix(bytes.TrimSpace(body), []byte("<?")) || strings.HasPrefix(strings.ToLower(label), "utf") {
			return from, nil
		}
		encoding, err := htmlindex.Get(label)
		if err != nil {
			return nil, err
		}
		return encoding.NewDecoder().Reader(from), nil
	}
	for root := ""; len(items) <= maxPageItems; {
		token, err := decoder.Token()
		start, starts := token.(xml.StartElement)
		switch {
		case starts && root == "":
			if root = start.Name.Local; !slices.Contains([]string{"rss", "feed", "RDF"}, root) {
				return nil, errors.New("it is a web page, or other XML")
			}
		case starts && (start.Name.Local == "item" || start.Name.Local == "entry"):
			var found feedItem
			if err = decoder.DecodeElement(&found, &start); err == nil {
				items = append(items, found.item())
			}
		case errors.Is(err, io.EOF) && root == "":
			return nil, errors.New("it is not XML")
		case errors.Is(err, io.EOF):
			slices.Reverse(items)
			return items, nil
		}
		if err != nil {
			line, _ := decoder.InputPos()
			return nil, fmt.Errorf("line %d is cut short, malformed, or not in the encoding that is declared", line)
		}
	}
	return nil, fmt.Errorf("it has more than %d items", maxPageItems)
}

func (f feedItem) item() item {
	var e entry
	e.Categories = []string{}
	set := func(field **string, value string) {
		if value = strings.TrimSpace(value); *field == nil && value != "" {
			*field = &value
		}
	}
	for _, field := range f.Fields {
		// Extensions use the same names for other things, as media:title does.
		if !slices.Contains([]string{f.XMLName.Space, atom, rss1, dublinCore, rssContent}, field.XMLName.Space) {
			continue
		}
		if field.Type == "xhtml" || len(field.Inner) > 0 && field.XMLName.Local != "author" {
			field.Text = field.Markup
		}
		switch field.XMLName.Local {
		case "guid", "id":
			set(&e.ID, field.Text)
		case "title":
			set(&e.Title, field.Text)
		case "link":
			switch field.Rel {
			case "enclosure":
				set(&e.Enclosure, field.Href)
			case "", "alternate":
				set(&e.Link, cmp.Or(field.Href, field.Text))
			}
		case "enclosure":
			set(&e.Enclosure, field.URL)
		case "author", "creator":
			set(&e.Author, cmp.Or(field.Name, field.Text))
		case "pubDate", "published", "date":
			set(&e.Published, inUTC(field.Text))
		case "updated":
			set(&e.Updated, inUTC(field.Text))
		case "description", "summary":
			set(&e.Summary, field.Text)
		case "content", "encoded":
			set(&e.Content, field.Text)
		case "category", "subject":
			e.Categories = append(e.Categories, strings.TrimSpace(cmp.Or(field.Term, field.Text)))
		}
	}
	set(&e.ID, f.About)
	if e.ID == nil {
		// Without a guid, several items may share a link, as those of a status page do.
		parts, _ := json.Marshal([]*string{e.Link, e.Title, e.Published, cmp.Or(e.Link, e.Title, e.Summary, e.Content)})
		set(&e.ID, fmt.Sprintf("%016x", fingerprint(string(parts))))
	}
	content, _ := json.Marshal(e) // It has only strings.
	return item{sighting: sighting{id: fingerprint(*e.ID)}, content: content}
}

func inUTC(spelled string) string {
	if at, ok := parseTime(strings.TrimSpace(spelled)); ok {
		return at.UTC().Format(time.RFC3339Nano)
	}
	return spelled
}
