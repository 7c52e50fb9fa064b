package push

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"mime"
	"net/http"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"

	"github.com/weir/weir/cdc/stream/internal/split"
	"github.com/weir/weir/cdc/stream/internal/text"
)

// maxRecords bounds what a body of very short lines costs.
const maxRecords = 100_000

// readBody returns a request's text in UTF-8, and how many records it has.
func readBody(w http.ResponseWriter, r *http.Request, limitMiB int64) (body []byte, records uint32, _ *refusal) {
	limit := limitMiB << 20
	tooLarge := &refusal{http.StatusRequestEntityTooLarge, fmt.Sprintf("the body is larger than %d MiB, or has more than %d records", limitMiB, maxRecords), "send it in parts, or raise push.max_mib"}
	if r.ContentLength > limit {
		return nil, 0, tooLarge
	}
	if encoding := strings.ToLower(r.Header.Get("Content-Encoding")); !slices.Contains([]string{"", "identity", "gzip", "x-gzip"}, encoding) {
		return nil, 0, &refusal{http.StatusUnsupportedMediaType, "the body's Content-Encoding is not gzip", "send it plain, or with gzip"}
	}
	if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind == "multipart/form-data" || kind == "text/csv" {
		return nil, 0, &refusal{http.StatusUnsupportedMediaType, "the body is " + kind, "send JSON Lines as the whole body, as `curl --data-binary @FILE` does"}
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, limit))
	if err == nil && bytes.HasPrefix(body, []byte("\x1f\x8b")) {
		var expanded *gzip.Reader
		if expanded, err = gzip.NewReader(bytes.NewReader(body)); err == nil {
			body, err = io.ReadAll(http.MaxBytesReader(nil, expanded, limit))
		}
	}
	if errors.As(err, new(*http.MaxBytesError)) {
		return nil, 0, tooLarge
	} else if err != nil {
		return nil, 0, &refusal{http.StatusBadRequest, "the body came too slowly, is cut short, or is damaged gzip", "send it again"}
	}
	converted, err := text.UTF8(bytes.NewReader(body), "")
	if err == nil {
		body, err = io.ReadAll(converted)
	}
	if err == nil {
		records, err = count(body)
	}
	switch {
	case err != nil:
		return nil, 0, &refusal{http.StatusBadRequest, strings.Replace(err.Error(), "the file", "the body", 1), "send JSON Lines: one object a line"}
	case records > maxRecords:
		return nil, 0, tooLarge
	case records == 0:
		return nil, 0, &refusal{http.StatusBadRequest, "the body has no record", "send JSON Lines: one object a line"}
	}
	return body, records, nil
}

func count(body []byte) (records uint32, err error) {
	for next := split.JSON(bytes.NewReader(body)); records <= maxRecords; records++ {
		if _, err := next(); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return 0, err
		}
	}
	return records, nil
}

// pieces takes a body that count has accepted. Each piece has its own bytes.
func pieces(body []byte) iter.Seq[split.Piece] {
	return func(yield func(split.Piece) bool) {
		next, kept := split.JSON(bytes.NewReader(body)), make([]byte, 0, len(body))
		for piece, err := next(); err == nil; piece, err = next() {
			kept = append(kept, piece.Text...)
			if piece.Text = slices.Clip(kept[len(kept)-len(piece.Text):]); !yield(piece) {
				return
			}
		}
	}
}
