package rows

import (
	"encoding/binary"
	"fmt"
)

const (
	microsPerSecond = 1_000_000
	secondsPerDay   = 24 * 60 * 60
)

// A moment is a date and time as MySQL holds them, which no calendar need have.
type moment struct {
	year, month, day     uint32
	hour, minute, second uint32
	micros               uint32
}

func (m *moment) storable() bool {
	return m.year <= 9999 && m.month <= 12 && m.day <= 31 &&
		m.hour < 24 && m.minute < 60 && m.second < 60 && m.micros < microsPerSecond
}

// exists is false in the year 0, which MySQL and the Gregorian calendar give
// different days and many readers refuse.
func (m *moment) exists() bool {
	if m.year == 0 || m.month == 0 || m.day == 0 {
		return false
	}
	leapDay := m.month == 2 && m.day == 29 && m.year%4 == 0 && (m.year%100 != 0 || m.year%400 == 0)
	return leapDay || m.day <= [...]uint32{0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31}[m.month]
}

// unixDays counts in years that start in March, which puts the leap day last.
func (m *moment) unixDays() int64 {
	const daysBefore1970 = 719_469
	year, month := m.year, m.month
	if month <= 2 {
		year, month = year-1, month+12
	}
	return int64(365*year+year/4-year/100+year/400+(153*(month-3)+2)/5+m.day) - daysBefore1970
}

func (im *images) putMoment(c *column, m moment) bool {
	if !m.storable() {
		return false
	}
	v := &im.vectors[c.field]
	switch {
	case !m.exists():
		im.putNulledMoment(c, m)
		return true
	case c.class == classDate:
		v.narrow = append(v.narrow, int32(m.unixDays()))
	default:
		seconds := m.unixDays()*secondsPerDay + int64(m.hour*3600+m.minute*60+m.second)
		v.wide = append(v.wide, seconds*microsPerSecond+int64(m.micros))
	}
	im.putNoCompanion(c)
	return true
}

func (im *images) putNulledMoment(c *column, m moment) {
	im.nulledDates++
	im.vectors[c.field].putNull(im.rows)
	if c.companion == noCompanion {
		return
	}
	// Six digits always, so that widening the column changes no key.
	exact := &im.vectors[c.companion]
	data := fmt.Appendf(exact.data, "%04d-%02d-%02d", m.year, m.month, m.day)
	if c.class != classDate {
		data = fmt.Appendf(data, " %02d:%02d:%02d.%06d", m.hour, m.minute, m.second, m.micros)
	}
	im.endString(exact, data)
}

// fractionUnit returns the microseconds that one counts for in a fraction of this many bytes.
func fractionUnit(bytes int) uint64 { return [...]uint64{0, 10_000, 100, 1}[bytes] }

func binaryFraction(data []byte) uint64 { return bigEndian(data) * fractionUnit(len(data)) }

func binaryMoment(e *encoding, data []byte) moment {
	switch e.wire {
	case wireDate:
		n := uint32(littleEndian(data))
		return moment{year: n >> 9, month: n >> 5 & 15, day: n & 31}
	case wireOldDateTime:
		if e.scale > 0 {
			return tickedMoment(bigEndian(data), e.scale)
		}
		n := binary.LittleEndian.Uint64(data)
		date, clock := uint32(min(n/1e6, 1e8)), uint32(n%1e6)
		return moment{date / 1e4, date / 100 % 100, date % 100, clock / 1e4, clock / 100 % 100, clock % 100, 0}
	}
	n := uint64(data[0]^0x80)<<32 | uint64(binary.BigEndian.Uint32(data[1:]))
	months, rest := uint32(n>>22), uint32(n)
	return moment{months / 13, months % 13, rest >> 17 & 31, rest >> 12 & 31, rest >> 6 & 63, rest & 63, uint32(binaryFraction(data[5:]))}
}

func (im *images) putBinaryTimestamp(c *cell, data []byte) bool {
	seconds, micros := binary.BigEndian.Uint32(data), binaryFraction(data[4:])
	if c.wire == wireOldTimestamp && c.scale > 0 {
		micros = bigEndian(data[4:]) * microsPerTick(c.scale)
	} else if c.wire == wireOldTimestamp {
		seconds = binary.LittleEndian.Uint32(data)
	}
	if seconds == 0 && (micros == 0 || !c.mariaDB) { // MariaDB can hold the first second of 1970.
		im.putNulledMoment(c.column, moment{})
		return true
	}
	im.vectors[c.column.field].putInteger(int64(seconds)*microsPerSecond + int64(micros))
	im.putNoCompanion(c.column)
	return micros < microsPerSecond
}

// putBinaryTime reads the clock and its fraction as one signed number.
func (v *vector) putBinaryTime(e *encoding, data []byte) bool {
	if e.wire == wireOldTime && e.scale > 0 {
		return v.putTickedTime(bigEndian(data), e.scale)
	}
	if e.wire == wireOldTime {
		n := binaryInteger(data, false)
		clock := uint64(max(n, -n))
		return v.putDuration(n < 0, clock/1e4, clock/100%100, clock%100, 0)
	}
	n := int64(bigEndian(data)) - 1<<(8*len(data)-1)
	size, fractionBytes := uint64(max(n, -n)), len(data)-3
	clock, fraction := size>>(8*fractionBytes), size&(1<<(8*fractionBytes)-1)
	return v.putDuration(n < 0, clock>>12, clock>>6&63, clock&63, fraction*fractionUnit(fractionBytes))
}

func (v *vector) putDuration(negative bool, hours, minutes, seconds, micros uint64) bool {
	const maxHours = 838
	total := int64((hours*3600+minutes*60+seconds)*microsPerSecond + micros)
	if negative {
		total = -total
	}
	v.wide = append(v.wide, total)
	return hours <= maxHours && minutes < 60 && seconds < 60 && micros < microsPerSecond
}

// twoDigits returns a number too large for any part of a date if they are not digits.
func twoDigits(text []byte, at int) uint32 {
	tens, ones := text[at]-'0', text[at+1]-'0'
	if tens > 9 || ones > 9 {
		return 10_000
	}
	return uint32(tens)*10 + uint32(ones)
}

// textMoment reads YYYY-MM-DD[ hh:mm:ss[.ffffff]].
func textMoment(text []byte) (m moment, ok bool) {
	if len(text) < 10 || text[4] != '-' || text[7] != '-' {
		return m, false
	}
	m.year, m.month, m.day = twoDigits(text, 0)*100+twoDigits(text, 2), twoDigits(text, 5), twoDigits(text, 8)
	if len(text) < 19 || text[13] != ':' || text[16] != ':' {
		return m, len(text) == 10
	}
	m.hour, m.minute, m.second = twoDigits(text, 11), twoDigits(text, 14), twoDigits(text, 17)
	m.micros, ok = textFraction(text[19:])
	return m, ok
}

func textFraction(text []byte) (micros uint32, ok bool) {
	if len(text) == 0 {
		return 0, true
	}
	if text[0] != '.' || len(text) > 1+maxFractionDigits {
		return 0, false
	}
	n, ok := digits(text[1:])
	return uint32(n) * [...]uint32{1e6, 1e5, 1e4, 1e3, 100, 10, 1}[len(text)-1], ok
}

// putTextTime reads [-][h]hh:mm:ss[.ffffff].
func (v *vector) putTextTime(text []byte) bool {
	negative := len(text) > 0 && text[0] == '-'
	if negative {
		text = text[1:]
	}
	var hundreds uint64
	if len(text) > 2 && text[2] != ':' {
		hundreds, text = 100*uint64(text[0]-'0'), text[1:]
	}
	if len(text) < 8 || text[2] != ':' || text[5] != ':' {
		return false
	}
	micros, ok := textFraction(text[8:])
	return ok && v.putDuration(negative, hundreds+uint64(twoDigits(text, 0)), uint64(twoDigits(text, 3)), uint64(twoDigits(text, 6)), uint64(micros))
}
