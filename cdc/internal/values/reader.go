package values

import (
	"strings"
	"time"
)

// reader gathers the parts of a time from a text. It keeps its first error.
type reader struct {
	rest string
	err  error

	year, month, day, hour, minute, second, micros int
	// east is the offset from UTC in seconds, if zoned.
	east  int
	zoned bool
}

func (r *reader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
}

func (r *reader) skip(prefix string) (found bool) {
	r.rest, found = strings.CutPrefix(r.rest, prefix)
	return found
}

func (r *reader) expect(prefix string) {
	if !r.skip(prefix) {
		r.fail(ErrTime)
	}
}

func (r *reader) atDigit() bool { return r.rest != "" && r.rest[0]-'0' <= 9 }

func (r *reader) digits(least, most int) (value int) {
	i := 0
	for ; i < most && i < len(r.rest) && r.rest[i]-'0' <= 9; i++ {
		value = value*10 + int(r.rest[i]-'0')
	}
	if r.rest = r.rest[i:]; i < least {
		r.fail(ErrTime)
	}
	return value
}

func (r *reader) fraction() {
	before := len(r.rest)
	r.micros = r.digits(1, 6)
	for range 6 - (before - len(r.rest)) {
		r.micros *= 10
	}
	for r.atDigit() {
		if r.digits(1, 1) != 0 {
			r.fail(ErrDigits)
		}
	}
}

func (r *reader) offset() {
	if r.zoned = true; r.skip("Z") || r.skip("z") || r.skip("UTC") || r.skip("GMT") {
		return
	}
	west := r.skip("-")
	if !west {
		r.expect("+")
	}
	hours, minutes := r.digits(2, 2), 0
	if r.skip(":") || r.atDigit() {
		minutes = r.digits(2, 2)
	}
	if hours > 23 || minutes > 59 {
		r.fail(ErrCalendar)
	}
	if r.east = hours*3600 + minutes*60; west {
		r.east = -r.east
	}
}

// name reads an English name, whole or cut to three letters, and returns its number.
func (r *reader) name(first, last int, of func(int) string) int {
	for n := first; n <= last; n++ {
		whole := of(n)
		for _, name := range [...]string{whole, whole[:min(3, len(whole))]} {
			if len(r.rest) >= len(name) && strings.EqualFold(r.rest[:len(name)], name) {
				r.rest = r.rest[len(name):]
				return n
			}
		}
	}
	r.fail(ErrTime)
	return first
}

// wall returns what the clock shows, as if it were in UTC.
func (r *reader) wall() (int64, error) {
	if r.rest != "" {
		r.fail(ErrTime)
	}
	if r.err != nil {
		return 0, r.err
	}
	at := time.Date(r.year, time.Month(r.month), r.day, r.hour, r.minute, r.second, 0, time.UTC)
	if r.month < 1 || r.month > 12 || r.hour > 23 || r.minute > 59 || r.second > 59 || r.day < 1 || r.day > 28 && at.Day() != r.day {
		return 0, ErrCalendar
	}
	return at.UnixMicro() + int64(r.micros), nil
}

func (r *reader) instant(zone *time.Location) (int64, error) {
	wall, err := r.wall()
	switch {
	case err != nil:
		return 0, err
	case r.zoned:
		return Timestamp(wall - int64(r.east)*1e6)
	}
	return InZone(wall, zone)
}
