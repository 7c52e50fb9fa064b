package shape

import (
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/internal/values"
	"github.com/weir/weir/cdc/stream/internal/doc"
)

// spellings are those of mail and HTTP, of access logs and of Ruby. None can be read in two ways.
var spellings = sync.OnceValue(func() (formats []values.TimeFormat) {
	for _, pattern := range []string{"%a, %e %b %Y %H:%M:%S %z", "%d/%b/%Y:%H:%M:%S %z", "%a %b %e %H:%M:%S %z %Y"} {
		format, _ := values.NewTimeFormat(pattern) // They are sound.
		formats = append(formats, format)
	}
	return formats
})

func (f *field) convertTime(nodes []doc.Node, loose bool, zone *time.Location, v *scalar) bool {
	n := &nodes[0]
	if f.Kind != cdc.TimestampTZ {
		zone = time.UTC
	}
	var err error
	switch v.word = n.Int; n.Kind {
	case doc.TimestampTZ:
		if f.Kind != cdc.TimestampTZ && !loose {
			return false
		}
	case doc.Timestamp:
		if zone != time.UTC {
			v.word, err = values.InZone(n.Int, zone)
		}
	case doc.Date:
		if f.Kind == cdc.Date {
			return true
		}
		if v.word, err = values.Midnight(int32(n.Int)); err == nil {
			v.word, err = values.InZone(v.word, zone)
		}
	case doc.String, doc.Cell, doc.Number, doc.Int, doc.Long, doc.Decimal, doc.Double:
		text := Text(nodes)
		if f.Kind == cdc.Date && !loose && len(text) != len(time.DateOnly) {
			return false
		}
		v.word, err = f.readTime(text, loose, zone)
	default:
		return false
	}
	if err == nil && f.Kind == cdc.Date {
		var days int32
		days, err = values.Date(v.word)
		v.word = int64(days)
	}
	return err == nil
}

func (f *field) readTime(text string, loose bool, zone *time.Location) (int64, error) {
	if f.format != nil {
		if micros, err := f.format.Parse(text, zone); err == nil {
			return micros, nil
		}
	}
	if startsAsDate(text) {
		return parseISO(text, zone)
	}
	if f.format != nil && f.format.Unix {
		return parseCount(text, f.format.Unit)
	}
	whole := countDigits(strings.TrimPrefix(text, "-"))
	if basic, err := parseISO(text, zone); err == nil && (loose || whole < len(text)) {
		return basic, nil
	}
	// With 10, 13, 16 or 19 digits it is of the years 2001 to 2286. Only a declaration makes
	// an earlier time likely, and a later one is rather such as 20260102030405.
	if f.format == nil && (whole >= 10 && whole%3 == 1 || loose && whole > 0 && (whole < 10 || whole%3 == 0)) {
		return parseCount(text, values.Unit(3*min(max(whole-9, 0)/3, 3)))
	}
	return parseWords(text, zone)
}

func startsAsDate(text string) bool {
	return len(text) >= len(time.DateOnly) && (text[4] == '-' || text[4] == '/') && text[7] == text[4]
}

// parseISO drops what is finer than the microseconds that Iceberg keeps.
func parseISO(text string, zone *time.Location) (int64, error) {
	micros, err := values.ParseTimestamp(text, zone)
	if err == nil {
		return micros, nil
	}
	// Java and Go name the zone after its offset.
	short := text
	if before, _, named := strings.Cut(text, "["); named && strings.HasSuffix(text, "]") {
		short = before
	} else if parts := strings.Fields(text); len(parts) == 4 && strings.ContainsAny(parts[2][:1], "+-") {
		short = strings.Join(parts[:3], " ")
	}
	if point := strings.IndexAny(short, ".,") + 1; point > 0 && countDigits(short[point:]) > 6 {
		short = short[:point+6] + short[point+countDigits(short[point:]):]
	}
	if short == text {
		return 0, err
	}
	return values.ParseTimestamp(short, zone)
}

func parseCount(text string, unit values.Unit) (int64, error) {
	// With an exponent, the count of digits says nothing of the unit.
	if strings.ContainsAny(text, "eE") {
		return 0, values.ErrTime
	}
	micros, err := values.ParseUnix(text, unit)
	if !errors.Is(err, values.ErrDigits) {
		return micros, err
	}
	whole, fraction, _ := strings.Cut(text, ".")
	if unit == values.Nanos {
		return values.ParseUnix(whole[:max(len(whole)-3, 0)], values.Micros)
	}
	return values.ParseUnix(whole+"."+fraction[:min(len(fraction), int(values.Micros-unit))], unit)
}

func parseWords(text string, zone *time.Location) (int64, error) {
	for _, format := range spellings() {
		if micros, err := format.Parse(text, zone); err == nil {
			return micros, nil
		}
	}
	return 0, values.ErrTime
}
