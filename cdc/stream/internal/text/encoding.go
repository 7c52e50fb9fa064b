package text

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"

	"github.com/weir/weir/cdc/stream/internal/doc"
)

// UTF8 returns a file's text in UTF-8, without a byte-order mark. A mark overrules the named encoding,
// and without either, UTF-16 is known by its zeros. Invalid UTF-8 is passed on, to be refused record by record.
// A *doc.Bad says that the file is no text. Any other error is the reader's.
func UTF8(file io.Reader, name string) (io.Reader, error) {
	from := bufio.NewReader(file)
	peeked, err := from.Peek(4)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	start := string(peeked)
	if what := notText(start); what != "" {
		return nil, &doc.Bad{Reason: "the file is " + what + "; save it as plain text in UTF-8"}
	}
	chosen := named(name)
	switch unnamed := name == "" && len(start) > 1; {
	case strings.HasPrefix(start, "\ufeff"):
		_, err := from.Discard(len("\ufeff"))
		return from, err
	case strings.HasPrefix(start, "\xff\xfe"), unnamed && start[0] != 0 && start[1] == 0:
		chosen = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	case strings.HasPrefix(start, "\xfe\xff"), unnamed && start[0] == 0 && start[1] != 0:
		chosen = unicode.UTF16(unicode.BigEndian, unicode.UseBOM)
	case chosen == nil:
		return from, nil
	}
	return chosen.NewDecoder().Reader(from), nil
}

func notText(start string) string {
	switch {
	case start == "PK\x03\x04":
		return "a ZIP archive or an Excel workbook"
	case start == "\xd0\xcf\x11\xe0":
		return "an Excel workbook"
	case strings.HasPrefix(start, "\x1f\x8b"):
		return "compressed with gzip"
	case start == "\xff\xfe\x00\x00", start == "\x00\x00\xfe\xff":
		return "in UTF-32"
	}
	return ""
}

// named returns nil for UTF-8, whose decoder would replace what is invalid.
func named(name string) encoding.Encoding {
	if name == "" {
		return nil
	}
	if found, err := htmlindex.Get(name); err == nil && found != unicode.UTF8 {
		return found
	}
	return nil
}

// Transcode returns one record in UTF-8. What cannot be converted is returned as it is.
func Transcode(value []byte, name string) []byte {
	if chosen := named(name); chosen != nil && !bytes.HasPrefix(value, []byte("\ufeff")) {
		if converted, err := chosen.NewDecoder().Bytes(value); err == nil {
			return converted
		}
	}
	return value
}
