package split

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"github.com/weir/weir/cdc/stream/internal/doc"
)

// JSON returns the records of JSON Lines, of an array, or of objects that are indented over
// several lines or share one. It does not check them. Lines are kept apart from the others, since only
// there does a record with a bracket missing leave the next one whole.
func JSON(from io.Reader) Next {
	buffered := bufio.NewReaderSize(from, readBytes)
	start, err := buffered.Peek(readBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		// What came before the error is still of use, and Peek has taken the error away.
		buffered = bufio.NewReaderSize(io.MultiReader(bytes.NewReader(start), failing{err}), readBytes)
	}
	start = bytes.TrimLeft(start, " \t\r\n")
	if opens(start, '[', "{[]\r\n") || opens(start, '{', "\r\n") || sharesALine(start) {
		return Values(buffered)
	}
	return Lines(buffered)
}

// Values returns the elements of an array, or values that follow each other.
func Values(from io.Reader) Next { return (&values{from: bufio.NewReaderSize(from, readBytes)}).next }

type failing struct{ err error }

func (f failing) Read([]byte) (int, error) { return 0, f.err }

// opens tells an array from a title in brackets, and an indented object from a line.
func opens(text []byte, bracket byte, followers string) bool {
	rest, found := bytes.CutPrefix(text, []byte{bracket})
	rest = bytes.TrimLeft(rest, " \t")
	return found && len(rest) > 0 && bytes.IndexByte([]byte(followers), rest[0]) >= 0
}

// sharesALine knows objects without line ends between them, as Firehose writes them and `curl -d` sends them.
func sharesALine(text []byte) bool {
	if !bytes.HasPrefix(text, []byte("{")) || bytes.ContainsAny(bytes.TrimRight(text, "\r\n"), "\r\n") {
		return false
	}
	used, ended, _ := new(values).scan(text) // It fails only at a line end.
	return ended && bytes.HasPrefix(bytes.TrimLeft(text[used:], " \t"), []byte("{"))
}

// values scans by hand, since encoding/json holds a value of any length in memory and ends at the first bad one.
type values struct {
	from    *bufio.Reader
	value   gathered
	number  int64
	inArray bool

	depth           int
	quoted, escaped bool
}

func (v *values) next() (Piece, error) {
	if err := v.seekValue(); err != nil {
		return Piece{}, err
	}
	v.value.reset()
	v.number++
	for ended := false; !ended; {
		text, err := window(v.from)
		if errors.Is(err, io.EOF) {
			if v.depth == 0 && !v.quoted {
				break
			}
			err = &doc.Bad{Reason: "the JSON ends in the middle of a value"}
		}
		if err != nil {
			return Piece{}, err
		}
		var used int
		if used, ended, err = v.scan(text); err != nil {
			return Piece{}, err
		}
		v.value.add(text[:used])
		_, _ = v.from.Discard(used) // It is buffered.
	}
	return v.value.piece(v.number), nil
}

func (v *values) seekValue() error {
	for {
		c, err := v.from.ReadByte()
		switch {
		case errors.Is(err, io.EOF) && v.inArray:
			return &doc.Bad{Reason: "the JSON array is not closed"}
		case err != nil:
			return err
		case c == '[' && !v.inArray, c == ']' && v.inArray:
			v.inArray = !v.inArray
		case c == ']', c == '}':
			return &doc.Bad{Reason: "the JSON closes a bracket that it has not opened"}
		case c != ',' && c != ' ' && c != '\t' && c != '\r' && c != '\n':
			return v.from.UnreadByte()
		}
	}
}

// scan returns how much of the text belongs to the value.
func (v *values) scan(text []byte) (used int, ended bool, err error) {
	for i, c := range text {
		switch {
		case v.escaped:
			v.escaped = false
		case v.quoted && c == '\n':
			return 0, false, &doc.Bad{Reason: "a JSON string is not closed on its line"}
		case v.quoted:
			v.escaped, v.quoted = c == '\\', c != '"'
		case c == '"':
			v.quoted = true
		case c == '{', c == '[':
			v.depth++
		case v.depth == 0 && (c == ',' || c == ']' || c == '}' || c == '\r' || c == '\n'):
			return i, true, nil
		case c == '}', c == ']':
			if v.depth--; v.depth == 0 {
				return i + 1, true, nil
			}
		}
	}
	return len(text), false, nil
}
