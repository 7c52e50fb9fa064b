package charset

import (
	"bytes"
	"compress/flate"
	"embed"
	"encoding/binary"
	"errors"
	"io"
	"sort"
	"unicode/utf8"
)

// Each file is a deflated list of runs in the order of their codes. A run is
// three signed varints: its code and its rune, both less those at the end of the
// run before, and its length, negated if it is blurred.
//
//go:embed tables
var tableFiles embed.FS

// A run maps consecutive codes to consecutive runes, or all of them to "?".
//
// The code of a character of up to three bytes is those bytes, big-endian. The
// four-byte characters of gb18030 are numbered from firstQuad.
type run struct {
	code, length int32
	first        rune
	blurred      bool
}

const (
	firstPair   = 1 << 8
	firstTriple = 1 << 16
	firstQuad   = 1 << 24
	// tripleLead starts every three-byte character of ujis and eucjpms.
	tripleLead = 0x8F
)

func (r run) at(code int32) rune {
	if r.first == '?' && r.blurred {
		return '?'
	}
	return r.first + code - r.code
}

type table struct {
	// short is indexed by the codes of one and two bytes.
	short []entry
	long  []run
}

// An entry is a rune with flags, or zero where there is no character.
type entry uint32

const (
	entryPresent entry = 1 << 31
	entryBlurred entry = 1 << 30
)

func loadTable(name string) (*Charset, error) {
	runs, err := readRuns(name)
	if err != nil {
		return nil, err
	}
	t := &table{short: make([]entry, firstPair)}
	c := &Charset{MaxBytes: 1, Space: " ", OneToOne: true, keepsASCII: true, next: t.next, encode: encodeByRuns(runs)}
	switch last := runs[len(runs)-1].code; {
	case last >= firstQuad:
		c.MaxBytes = 4
	case last >= firstTriple:
		c.MaxBytes = 3
	case last >= firstPair:
		c.MaxBytes = 2
	}
	if c.MaxBytes > 1 {
		t.short = make([]entry, firstTriple)
	}
	for _, r := range runs {
		flags := entryPresent
		if r.blurred {
			flags, c.OneToOne = flags|entryBlurred, false
		}
		if r.code >= firstTriple {
			t.long = append(t.long, r)
			continue
		}
		for code := r.code; code < r.code+r.length; code++ {
			t.short[code] = flags | entry(r.at(code))
		}
	}
	for code := range entry(utf8.RuneSelf) {
		c.keepsASCII = c.keepsASCII && t.short[code] == entryPresent|code
	}
	if c.MaxBytes == 1 {
		// Old servers store bytes that the character set leaves undefined.
		for _, e := range t.short {
			c.OneToOne = c.OneToOne && e != 0
		}
	}
	return c, nil
}

func readRuns(name string) ([]run, error) {
	file, err := tableFiles.ReadFile("tables/" + name + ".bin")
	if err != nil {
		return nil, errors.ErrUnsupported
	}
	data, err := io.ReadAll(flate.NewReader(bytes.NewReader(file)))
	if err != nil {
		return nil, err
	}
	next := func() int32 {
		value, size := binary.Varint(data)
		data = data[size:]
		return int32(value)
	}
	var runs []run
	for last := (run{}); len(data) > 0; runs = append(runs, last) {
		code, first, length := next(), next(), next()
		last = run{last.code + last.length + code, max(length, -length), last.first + last.length + first, length < 0}
	}
	return runs, nil
}

func (t *table) next(text []byte) (rune, int, bool) {
	e, size := t.short[text[0]], 1
	if e == 0 && len(text) >= 2 && len(t.short) > firstPair {
		e, size = t.short[binary.BigEndian.Uint16(text)], 2
	}
	if e != 0 {
		return rune(e &^ (entryPresent | entryBlurred)), size, e&entryBlurred != 0
	}
	code, size := longCode(text)
	i := sort.Search(len(t.long), func(i int) bool { return t.long[i].code+t.long[i].length > code })
	if i == len(t.long) || t.long[i].code > code {
		return '?', 1, true
	}
	return t.long[i].at(code), size, t.long[i].blurred
}

// longCode returns the code of a character of three or four bytes, or zero.
func longCode(text []byte) (code int32, size int) {
	isLead := func(b byte) bool { return b >= 0x81 && b <= 0xFE }
	isDigit := func(b byte) bool { return b >= '0' && b <= '9' }
	switch {
	case len(text) >= 4 && isLead(text[0]) && isDigit(text[1]) && isLead(text[2]) && isDigit(text[3]):
		return firstQuad + ((int32(text[0]-0x81)*10+int32(text[1]-'0'))*126+int32(text[2]-0x81))*10 + int32(text[3]-'0'), 4
	case len(text) >= 3 && text[0] == tripleLead:
		return tripleLead<<16 | int32(binary.BigEndian.Uint16(text[1:])), 3
	}
	return 0, 1
}
