package values

import (
	"errors"
	"strings"
	"time"
	_ "time/tzdata" // A machine need not have a zone database.
)

// DayMicros is the length of a day.
const DayMicros = 86_400_000_000

// Timestamps span the years 0 to 9999.
const (
	firstMicros = -62_167_219_200_000_000
	lastMicros  = 253_402_300_799_999_999
)

// Unit is a unit of Unix time, as the number of digits that it has after the seconds.
type Unit int

// The units of Unix time.
const (
	Seconds Unit = 0
	Millis  Unit = 3
	Micros  Unit = 6
	Nanos   Unit = 9
)

// Timestamp refuses a time outside the years 0 to 9999.
func Timestamp(micros int64) (int64, error) {
	if micros < firstMicros || micros > lastMicros {
		return 0, ErrRange
	}
	return micros, nil
}

// FromUnix converts a count of units to a timestamp.
func FromUnix(count int64, unit Unit) (int64, error) {
	if unit == Nanos {
		if count%1000 != 0 {
			return 0, ErrDigits
		}
		return count / 1000, nil
	}
	factor := int64(powerOfTen(int(Micros - unit)).LowBits())
	if count > lastMicros/factor || count < firstMicros/factor {
		return 0, ErrRange
	}
	return count * factor, nil
}

// ParseUnix reads a count of units, which may have a fraction.
func ParseUnix(text string, unit Unit) (int64, error) {
	micros, err := parseScaled(text, int(Micros-unit))
	if err != nil {
		return 0, err
	}
	return Timestamp(micros)
}

// LoadZone finds a zone by its IANA name, or by an offset such as +05:30. The empty name is UTC.
func LoadZone(name string) (*time.Location, error) {
	if name != "" && (name[0] == '+' || name[0] == '-') {
		r := reader{rest: name}
		if r.offset(); r.err == nil && r.rest == "" {
			return time.FixedZone(name, r.east), nil
		}
	} else if name != "Local" && name != "localtime" { // These differ between machines.
		if zone, err := time.LoadLocation(name); err == nil {
			return zone, nil
		}
	}
	return nil, errors.New("there is no such time zone")
}

// InZone returns the instant at which a zone's clocks show a time. Of two, it is the earlier.
func InZone(wall int64, zone *time.Location) (int64, error) {
	if zone == time.UTC {
		return Timestamp(wall)
	}
	east := func(micros int64) int64 {
		_, seconds := time.UnixMicro(micros).In(zone).Zone()
		return int64(seconds) * 1e6
	}
	// The offset is the one from before a change near that time, or the one from after it.
	for _, near := range [...]int64{wall - DayMicros, wall, wall + DayMicros} {
		if offset := east(near); east(wall-offset) == offset {
			return Timestamp(wall - offset)
		}
	}
	return 0, ErrGap
}

// ParseTimestamp reads ISO 8601 and its SQL spelling: a date as 2026-01-02, 2026/01/02 or 20260102,
// then perhaps T or a space and 15:04, 15:04:05.999999 or 150405, then perhaps Z, UTC or an offset.
// A time without an offset is in zone.
func ParseTimestamp(text string, zone *time.Location) (int64, error) {
	r := readISO(text)
	return r.instant(zone)
}

// ParseDate reads what [ParseTimestamp] does, if its clock shows midnight.
func ParseDate(text string) (int32, error) {
	r := readISO(text)
	wall, err := r.wall()
	if err != nil {
		return 0, err
	}
	return Date(wall)
}

// Date converts a timestamp at midnight.
func Date(micros int64) (int32, error) {
	if micros%DayMicros != 0 {
		return 0, ErrClock
	}
	return int32(micros / DayMicros), nil
}

// Midnight converts a date to a timestamp.
func Midnight(days int32) (int64, error) { return FromUnix(int64(days)*86_400, Seconds) }

func readISO(text string) reader {
	r := reader{rest: strings.TrimSpace(text)}
	r.year = r.digits(4, 4)
	separator := r.rest[:min(1, len(r.rest))]
	if separator != "-" && separator != "/" {
		separator = ""
	}
	r.expect(separator)
	r.month = r.digits(2, 2)
	r.expect(separator)
	r.day = r.digits(2, 2)
	if !r.skip("T") && !r.skip(" ") && !r.skip("t") {
		return r
	}
	r.hour = r.digits(2, 2)
	colons := r.skip(":")
	r.minute = r.digits(2, 2)
	if colons && r.skip(":") || !colons && r.atDigit() {
		r.second = r.digits(2, 2)
		if r.skip(".") || r.skip(",") {
			r.fraction()
		}
	}
	if r.skip(" "); r.rest != "" {
		r.offset()
	}
	return r
}

// AppendDate writes 2026-01-02.
func AppendDate(to []byte, days int32) []byte {
	year, month, day := time.Unix(int64(days)*86_400, 0).UTC().Date()
	if year < 0 || year > 9999 {
		return time.Unix(int64(days)*86_400, 0).UTC().AppendFormat(to, time.DateOnly)
	}
	return appendPair(append(appendPair(append(appendPair(appendPair(to, year/100), year%100), '-'), int(month)), '-'), day)
}

func appendPair(to []byte, n int) []byte { return append(to, byte('0'+n/10), byte('0'+n%10)) }

// Day returns the date that a timestamp falls on.
func Day(micros int64) int32 {
	if micros%DayMicros < 0 {
		return int32(micros/DayMicros - 1)
	}
	return int32(micros / DayMicros)
}

// AppendTimestamp writes 2026-01-02T15:04:05, then six more digits unless they are zero, then Z if zoned.
func AppendTimestamp(to []byte, micros int64, zoned bool) []byte {
	days := Day(micros)
	clock := int(micros - int64(days)*DayMicros)
	seconds, fraction := clock/1e6, clock%1e6
	to = appendPair(append(AppendDate(to, days), 'T'), seconds/3600)
	to = appendPair(append(appendPair(append(to, ':'), seconds/60%60), ':'), seconds%60)
	if fraction != 0 {
		to = appendPair(appendPair(appendPair(append(to, '.'), fraction/1e4), fraction/100%100), fraction%100)
	}
	if zoned {
		to = append(to, 'Z')
	}
	return to
}
