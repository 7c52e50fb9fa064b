package envelope

import (
	"encoding/base64"
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/internal/values"
	"github.com/weir/weir/cdc/stream/internal/doc"
	"github.com/weir/weir/cdc/stream/internal/typed"
)

var (
	errBase64 = errors.New("the text is not Base64")

	unsigned64 = cdc.Type{Kind: cdc.Decimal, Precision: 20}
)

func isText(n doc.Node) bool { return n.Kind == doc.String || n.Kind == doc.Cell }

func whole(n doc.Node) (int64, error) {
	switch {
	case n.Kind == doc.Int || n.Kind == doc.Long:
		return n.Int, nil
	case n.Kind == doc.Number || isText(n):
		return values.ParseLong(n.Text)
	}
	return 0, errType
}

func bytesOf(n doc.Node) (string, error) {
	if n.Kind == doc.Bytes {
		return n.Text, nil
	}
	if !isText(n) {
		return "", errType
	}
	decoded, err := base64.StdEncoding.DecodeString(n.Text)
	if err != nil {
		return "", errBase64
	}
	return typed.View(decoded), nil
}

func readBool(n doc.Node) (doc.Node, error) {
	if n.Kind == doc.Bool {
		return n, nil
	}
	value, err := values.ParseBoolean(n.Text)
	if n = (doc.Node{Kind: doc.Bool}); value {
		n.Int = 1
	}
	return n, err
}

func readInt(n doc.Node) (doc.Node, error) {
	value, err := whole(n)
	if err == nil {
		_, err = values.Int(value)
	}
	return doc.Node{Kind: doc.Int, Int: value}, err
}

func readLong(n doc.Node) (doc.Node, error) {
	value, err := whole(n)
	return doc.Node{Kind: doc.Long, Int: value}, err
}

// floating rounds, since the text is a spelling of a number of that size.
func floating(kind cdc.Kind) *column {
	held, bits := doc.Double, 64
	if kind == cdc.Float {
		held, bits = doc.Float, 32
	}
	return plain(kind, func(n doc.Node) (doc.Node, error) {
		value := math.Float64frombits(uint64(n.Int))
		if n.Kind != doc.Float && n.Kind != doc.Double {
			var err error
			if value, err = strconv.ParseFloat(n.Text, bits); err != nil {
				return n, values.ErrNumber
			}
		} else if held == doc.Float {
			value = float64(float32(value))
		}
		return doc.Node{Kind: held, Int: int64(math.Float64bits(value))}, nil
	})
}

func readString(n doc.Node) (doc.Node, error) {
	if !isText(n) && n.Kind != doc.Number {
		return n, errType
	}
	return doc.Node{Kind: doc.String, Text: n.Text}, nil
}

func readBytes(n doc.Node) (doc.Node, error) {
	content, err := bytesOf(n)
	return doc.Node{Kind: doc.Bytes, Text: content}, err
}

var decimalText = regexp.MustCompile(`^([-+]?)(\d+)(?:\.(\d*))?(?:[eE]([-+]?\d{1,4}))?$`)

// spelledDecimal reads a decimal from its text. One that is too wide for the lake gets all digits of its scale, as SELECT shows it.
func spelledDecimal(text string, t cdc.Type, scale int) (doc.Node, error) {
	if t.Kind != cdc.String {
		return typed.DecimalNode(text, t)
	}
	parts := decimalText.FindStringSubmatch(text)
	if parts == nil {
		return doc.Node{}, values.ErrNumber
	}
	exponent, _ := strconv.Atoi(parts[4])
	digits, point := parts[2]+parts[3], len(parts[2])+exponent
	digits, point = strings.Repeat("0", max(0, -point))+digits, max(0, point)
	digits += strings.Repeat("0", max(0, point+max(0, scale)-len(digits)))
	text = strings.TrimLeft(digits[:point], "0")
	if text == "" {
		text = "0"
	}
	if point < len(digits) {
		text += "." + digits[point:]
	}
	return doc.Node{Kind: doc.String, Text: strings.TrimPrefix(parts[1], "+") + text}, nil
}

func decimalFromText(precision, scale int) *column {
	t := typed.DecimalType(precision, scale)
	return scalar(t, func(n doc.Node) (doc.Node, error) { return spelledDecimal(n.Text, t, scale) })
}

// calendar reads a date or a timestamp from its text. A zero or impossible date is null.
func calendar(kind cdc.Kind, zone *time.Location) *column {
	return plain(kind, func(n doc.Node) (doc.Node, error) {
		text := n.Text
		if kind == cdc.Date {
			text = strings.TrimSuffix(text, "Z")
		}
		micros, err := values.ParseTimestamp(text, zone)
		switch {
		case text == "infinity":
			micros = lastMicros
		case text == "-infinity":
			micros = firstMicros
		case errors.Is(err, values.ErrCalendar):
			return doc.Node{}, nil
		case err != nil:
			return n, err
		}
		return moment(kind, micros), nil
	})
}

// PostgreSQL's infinities become the ends of the years 1 to 9999, which keeps their order.
const (
	firstMicros = -62_135_596_800_000_000
	lastMicros  = 253_402_300_799_999_999
)

func moment(kind cdc.Kind, micros int64) doc.Node {
	switch kind {
	case cdc.Date:
		return doc.Node{Kind: doc.Date, Int: int64(values.Day(micros))}
	case cdc.Timestamp:
		return doc.Node{Kind: doc.Timestamp, Int: micros}
	default:
		return doc.Node{Kind: doc.TimestampTZ, Int: micros}
	}
}

var clockText = regexp.MustCompile(`^(-?)(\d{1,3}):([0-5]\d)(?::([0-5]\d)(?:\.(\d{1,6})0*)?)?(?:Z|([-+]\d\d):(\d\d))?$`)

// readClock reads a signed duration, or a time of day with an offset, which it moves to UTC.
func readClock(n doc.Node) (doc.Node, error) {
	parts := clockText.FindStringSubmatch(n.Text)
	if parts == nil {
		return n, values.ErrTime
	}
	number := func(text string) int64 {
		value, _ := strconv.ParseInt(text, 10, 64) // A part that is absent is 0.
		return value
	}
	micros := ((number(parts[2])*60+number(parts[3]))*60+number(parts[4]))*1e6 + number((parts[5] + "000000")[:6])
	if parts[1] == "-" {
		micros = -micros
	}
	if parts[6] != "" {
		offset := (number(parts[6])*60 + number(parts[6][:1]+parts[7])) * 60e6
		micros = ((micros-offset)%values.DayMicros + values.DayMicros) % values.DayMicros
	}
	return doc.Node{Kind: doc.Long, Int: micros}, nil
}
