package values

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

// TimeFormat is a spelling of times: iso8601, a unit of Unix time, or a strptime pattern.
// Patterns are not handed to package time, whose layouts take literal digits for fields
// and which drops digits of a fraction.
type TimeFormat struct {
	// Unix says that times are counts of Unit.
	Unix bool
	Unit Unit
	// Clock says that it has a time of day, and Offset that it may say how far that is from UTC.
	Clock, Offset bool

	pattern string
}

// NewTimeFormat checks a format. The empty one is iso8601.
func NewTimeFormat(format string) (TimeFormat, error) {
	if format == "" || format == "iso8601" {
		return TimeFormat{Clock: true, Offset: true}, nil
	}
	if unit, ok := map[string]Unit{"unix": Seconds, "unix_ms": Millis, "unix_us": Micros, "unix_ns": Nanos}[format]; ok {
		return TimeFormat{Unix: true, Unit: unit, Clock: true, Offset: true}, nil
	}
	f := TimeFormat{pattern: strings.NewReplacer("%%", "%%", "%F", "%Y-%m-%d", "%T", "%H:%M:%S").Replace(strings.TrimSpace(format))}
	// Each directive sets parts, named here by a letter, that no other may set.
	sets := map[byte]string{
		'Y': "Y", 'y': "Y", 'm': "m", 'b': "m", 'B': "m", 'd': "d", 'e': "d", 'j': "md", 'a': "a", 'A': "a",
		'H': "H", 'I': "HI", 'p': "p", 'M': "M", 'S': "S", 'f': "f", 'z': "z", '%': "",
	}
	var parts string
	for i := 0; i < len(f.pattern); i++ {
		if f.pattern[i] != '%' {
			continue
		}
		if i++; i == len(f.pattern) {
			return f, errors.New("the format ends in %")
		}
		set, known := sets[f.pattern[i]]
		if !known {
			return f, fmt.Errorf("%q is not a directive", f.pattern[i-1:i+1])
		}
		if strings.ContainsAny(parts, set) {
			return f, fmt.Errorf("%q repeats a part of the time", f.pattern[i-1:i+1])
		}
		parts += set
	}
	has := func(part string) bool { return strings.Contains(parts, part) }
	switch {
	case !has("Y") || !has("m") || !has("d"):
		return f, errors.New("the format lacks the year, the month or the day")
	case has("I") != has("p"):
		return f, errors.New("the format has only one of %I and %p")
	case has("M") && !has("H"), has("S") && !has("M"), has("f") && !has("S"):
		return f, errors.New("the format has a part of the time of day without the larger ones")
	}
	f.Clock, f.Offset = has("H"), has("z")
	return f, nil
}

// Parse reads a timestamp. A time without an offset is in zone.
func (f TimeFormat) Parse(text string, zone *time.Location) (int64, error) {
	if f.Unix {
		return ParseUnix(text, f.Unit)
	}
	if f.pattern == "" {
		return ParseTimestamp(text, zone)
	}
	r := reader{rest: strings.TrimSpace(text)}
	afternoon, yearDay := 0, -1
	for i := 0; i < len(f.pattern) && r.err == nil; i++ {
		if f.pattern[i] != '%' {
			r.expect(f.pattern[i : i+1])
			continue
		}
		// Fields that touch have their full width, since 2026111 could be either of two days.
		least := 1
		if i++; strings.HasPrefix(f.pattern[i+1:], "%") && numeric(f.pattern[i+2]) ||
			i >= 3 && f.pattern[i-3] == '%' && numeric(f.pattern[i-2]) {
			least = 2
		}
		switch f.pattern[i] {
		case 'Y':
			r.year = r.digits(4, 4)
		case 'y':
			r.year = 1969 + (r.digits(2, 2)+31)%100
		case 'm':
			r.month = r.digits(least, 2)
		case 'b', 'B':
			r.month = r.name(1, 12, func(n int) string { return time.Month(n).String() })
		case 'e':
			r.skip(" ")
			r.day = r.digits(1, 2)
		case 'd':
			r.day = r.digits(least, 2)
		case 'j':
			yearDay = r.digits(2*least-1, 3)
		case 'a', 'A':
			r.name(0, 6, func(n int) string { return time.Weekday(n).String() })
		case 'H':
			r.hour = r.digits(least, 2)
		case 'I':
			if r.hour = r.digits(least, 2); r.hour < 1 || r.hour > 12 {
				r.fail(ErrCalendar)
			}
			r.hour %= 12
		case 'p':
			afternoon = r.name(0, 1, func(n int) string { return "AMPM"[2*n : 2*n+2] })
		case 'M':
			r.minute = r.digits(least, 2)
		case 'S':
			r.second = r.digits(least, 2)
		case 'f':
			r.fraction()
		case 'z':
			r.offset()
		default:
			r.expect("%")
		}
	}
	r.hour += 12 * afternoon
	if yearDay >= 0 {
		year, month, day := time.Date(r.year, time.January, yearDay, 0, 0, 0, 0, time.UTC).Date()
		if r.month, r.day = int(month), day; year != r.year {
			r.fail(ErrCalendar)
		}
	}
	return r.instant(zone)
}

// ISO reports whether the format is iso8601.
func (f TimeFormat) ISO() bool { return !f.Unix && f.pattern == "" }

func numeric(directive byte) bool { return strings.IndexByte("YymdejHIMSf", directive) >= 0 }
