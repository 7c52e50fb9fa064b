package files

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/weir/weir/cdc/stream/internal/csv"
	"github.com/weir/weir/cdc/stream/internal/doc"
	"github.com/weir/weir/cdc/stream/internal/split"
	"github.com/weir/weir/cdc/stream/internal/text"
)

const (
	freeExpansionBytes = 64 << 20
	bufferBytes        = 64 << 10
	zstdWindowBytes    = 128 << 20
)

var errChanged = errors.New("the file is not as it was listed")

// reading is an open file.
type reading struct {
	candidate
	stream string
	header []byte
	// next is nil until the first record is asked for.
	next split.Next

	source fs.File
	unread int64
	// failure is the store's. Any other error is the content's, and would come again.
	failure error
	zstd    *zstd.Decoder
}

func (r *Reader) open(c candidate) (*reading, error) {
	source, err := r.store.Open(r.config.Path + "/" + string(c.Path))
	if err != nil {
		return nil, err
	}
	info, err := source.Stat()
	// An object's time is in the listing only.
	if err == nil && (info.Size() != c.Size || !info.ModTime().IsZero() && info.ModTime().UnixNano() != c.Modified) {
		err = errChanged
	}
	if err != nil {
		return nil, errors.Join(err, source.Close())
	}
	return &reading{candidate: c, stream: c.name(), source: source, unread: c.Size}, nil
}

// Read ends at the size that was listed, whatever has been appended since.
func (f *reading) Read(p []byte) (int, error) {
	if f.unread == 0 {
		return 0, io.EOF
	}
	n, err := f.source.Read(p[:min(int64(len(p)), f.unread)])
	if f.unread -= int64(n); err == nil || f.unread == 0 {
		return n, nil
	}
	if errors.Is(err, io.EOF) {
		return n, &doc.Bad{Reason: "the file shrank while it was read"}
	}
	f.failure = err
	return n, err
}

func (f *reading) close() error {
	if f.zstd != nil {
		f.zstd.Close()
	}
	return f.source.Close()
}

func (s *session) nextOf(f *reading) (piece split.Piece, err error) {
	if f.next == nil {
		if f.next, err = s.cutter(f, s.buffer); err != nil {
			return piece, err
		}
	}
	return f.next()
}

// cutter is lent a buffer, since making one would be most of the cost of a small file.
func (r *Reader) cutter(f *reading, buffer *bufio.Reader) (split.Next, error) {
	content, err := r.expand(f)
	if err == nil {
		content, err = r.refuseOtherFormat(f.stream, content)
	}
	if err != nil {
		return nil, err
	}
	if r.options.Format == "csv" {
		table, err := csv.Open(content, r.options.CSV)
		if err != nil {
			return nil, err
		}
		f.header = table.Header()
		return func() (split.Piece, error) {
			row, err := table.Next()
			return split.Piece{Text: row.Text, Number: row.Line, Fault: row.Fault}, err
		}, nil
	}
	if content, err = text.UTF8(content, ""); err != nil {
		return nil, err
	}
	if buffer.Reset(content); r.options.Format == "text" {
		return split.Lines(buffer), nil
	}
	return split.JSON(buffer), nil
}

// otherKinds are files that would otherwise give a dead letter for each stray line end.
var otherKinds = map[string]string{
	"PAR1\x15": "in Parquet", "Obj\x01": "in Avro", "%PDF-": "a PDF document", "\x89PNG": "a picture", "\xff\xd8\xff": "a picture",
	"BZh91AY": "compressed with bzip2", "\xfd7zXZ": "compressed with xz", "7z\xbc\xaf": "a 7-Zip archive", "Rar!\x1a": "a RAR archive",
}

// expand knows compression by the content, since names often lie.
func (r *Reader) expand(f *reading) (io.Reader, error) {
	raw := bufio.NewReaderSize(f, int(min(f.Size, bufferBytes)))
	peeked, err := raw.Peek(8)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	start, limit := string(peeked), max(freeExpansionBytes, f.Size*r.config.MaxExpansion)
	switch {
	case strings.HasPrefix(start, "\x1f\x8b"):
		expanded, err := gzip.NewReader(raw)
		return &limited{expanded, limit}, err
	case strings.HasPrefix(start, "\x28\xb5\x2f\xfd"), strings.HasPrefix(start, "\x50\x2a\x4d\x18"):
		f.zstd, err = zstd.NewReader(raw, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true), zstd.WithDecoderMaxWindow(zstdWindowBytes))
		return &limited{f.zstd, limit}, err
	}
	for magic, kind := range otherKinds {
		if strings.HasPrefix(start, magic) {
			return nil, &doc.Bad{Reason: "the file is " + kind + "; save it as plain text, or compress that with gzip or zstd"}
		}
	}
	return raw, nil
}

type limited struct {
	from io.Reader
	left int64
}

func (l *limited) Read(p []byte) (int, error) {
	n, err := l.from.Read(p)
	if l.left -= int64(n); l.left < 0 {
		return 0, &doc.Bad{Reason: "the file expands by more than files.max_expansion allows"}
	}
	return n, err
}

// faultOf explains an error of a file's content, after the record of a number.
func faultOf(err error, offset int64) string {
	reason := fmt.Sprintf("the compressed file is damaged or cut short (%v)", err)
	if bad, ok := errors.AsType[*doc.Bad](err); ok {
		reason = bad.Reason
	}
	if offset == 0 {
		return reason + "; none of it is ingested, so put it right under a new name"
	}
	return fmt.Sprintf("%s; nothing after line or value %d is ingested, so put the rest in a new file", reason, offset)
}
