package match

import (
	"hash/crc32"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

// kind goes by the value and not by the column's type, since a sample's types are guessed.
type kind uint8

const (
	null kind = iota
	number
	moment
	text
)

func (k kind) String() string { return [...]string{"nulls", "numbers", "times", "text"}[k] }

// cell is what is kept of a value. Its fields are part of the stored format.
type cell struct {
	// Size is a number, a time in Unix seconds, or the length of a text.
	Size float64
	// Value is a hash of the whole value, Start of a text's first letters, and Form of its classes of characters.
	Value uint32
	Start uint16
	Form  uint8
	Kind  kind
}

const (
	startRunes = 3
	formRuns   = 6
	// maxParsedBytes is more than any number or time takes.
	maxParsedBytes = 48
)

var (
	writtenNumber = regexp.MustCompile(`^([-+]?)\p{Sc}?((?:\d{1,3}(?:,\d{3})+|\d*)(?:\.\d*)?(?:[eE][-+]?\d+)?) ?%?$`)
	missingMarks  = wordSet("na n/a #n/a nan null \\n -")
	timeLayouts   = []string{
		time.RFC3339, "2006-01-02T15:04:05", "2006-01-02 15:04:05Z07:00", time.DateTime, "2006-01-02 15:04", "2006-1-2", "2006/1/2",
		"1/2/2006", "1/2/06", "1/2/2006 15:04", "1/2/06 15:04", "1/2/2006 15:04:05", "2/1/2006", "2.1.2006",
		"Jan 2, 2006", "January 2, 2006", "2 Jan 2006", "2-Jan-06", "2-Jan-2006",
	}
)

func cellAt(values arrow.Array, row int) cell {
	switch values := values.(type) {
	case *array.Timestamp:
		unit := values.DataType().(*arrow.TimestampType).Unit
		return timeCell(values.Value(row).ToTime(unit))
	case *array.Date32:
		return timeCell(values.Value(row).ToTime())
	}
	return parseCell(values.ValueStr(row))
}

func parseCell(value string) cell {
	value = strings.TrimSpace(value)
	if value == "" {
		return cell{}
	}
	if len(value) > maxParsedBytes {
		return textCell(value)
	}
	if missingMarks[strings.ToLower(value)] {
		return cell{}
	}
	if parts := writtenNumber.FindStringSubmatch(value); parts != nil {
		if size, err := strconv.ParseFloat(parts[1]+strings.ReplaceAll(parts[2], ",", ""), 64); err == nil {
			return sizedCell(number, size)
		}
	}
	if len(value) >= len("1/2/06") && unicode.IsDigit(rune(value[len(value)-2])) {
		for _, layout := range timeLayouts {
			if at, err := time.Parse(layout, value); err == nil {
				return timeCell(at)
			}
		}
	}
	return textCell(value)
}

func timeCell(at time.Time) cell {
	return sizedCell(moment, float64(at.Unix())+float64(at.Nanosecond())/1e9)
}

func sizedCell(k kind, size float64) cell {
	if size == 0 {
		size = 0 // Not -0.
	}
	return cell{Kind: k, Size: size, Value: uint32(scramble(math.Float64bits(size)))}
}

func textCell(value string) cell {
	lower := strings.ToLower(value)
	var start, form []rune
	for _, r := range lower {
		if unicode.IsDigit(r) {
			r = '9'
		}
		if len(start) < startRunes {
			start = append(start, r)
		}
		if unicode.IsLetter(r) {
			r = 'a'
		}
		if len(form) == formRuns {
			break
		}
		if len(form) == 0 || form[len(form)-1] != r {
			form = append(form, r)
		}
	}
	hash := func(s string) uint32 { return crc32.ChecksumIEEE([]byte(s)) }
	return cell{
		Kind: text, Size: float64(utf8.RuneCountInString(value)),
		Value: hash(lower), Start: uint16(hash(string(start))), Form: uint8(hash(string(form))),
	}
}
