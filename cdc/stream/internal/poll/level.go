package poll

import (
	"math/big"
	"regexp"
	"strings"
	"time"
)

const maxValueBytes = 128

// level is a value of the cursor's field. The zero value is below all others.
type level struct {
	text string
	// number is set for a number or a time.
	number *big.Rat
}

var decimal = regexp.MustCompile(`^-?\d+(\.\d+)?([eE][-+]?\d{1,2})?$`)

func levelOf(text string) level {
	l := level{text: text}
	if decimal.MatchString(text) {
		l.number, _ = new(big.Rat).SetString(text)
	} else if at, ok := parseTime(text); ok {
		l.number = new(big.Rat).Add(big.NewRat(at.Unix(), 1), big.NewRat(int64(at.Nanosecond()), 1e9))
	}
	return l
}

func (l level) none() bool { return l.text == "" }

func (l level) compare(other level) int {
	if l.number != nil && other.number != nil {
		return l.number.Cmp(other.number)
	}
	return strings.Compare(l.text, other.text)
}

var (
	// rfc822Zones has to be spelled out, since package time takes a name that it does not know for UTC.
	rfc822Zones = strings.NewReplacer(" GMT", " +0000", " UTC", " +0000", " UT", " +0000", " Z", " +0000",
		" EST", " -0500", " EDT", " -0400", " CST", " -0600", " CDT", " -0500", " MST", " -0700", " MDT", " -0600", " PST", " -0800", " PDT", " -0700")
	timeLayouts = []string{
		time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02 15:04:05Z07:00", time.DateTime, time.DateOnly,
		"2 Jan 2006 15:04:05 -0700", "2 Jan 2006 15:04:05 -07:00", "2 Jan 2006 15:04 -0700", "2 Jan 06 15:04:05 -0700", "2 Jan 06 15:04 -0700", time.RubyDate,
	}
)

func parseTime(text string) (time.Time, bool) {
	if _, afterWeekday, has := strings.Cut(text, ", "); has {
		text = afterWeekday
	}
	text = rfc822Zones.Replace(text)
	for _, layout := range timeLayouts {
		if at, err := time.Parse(layout, text); err == nil {
			return at, true
		}
	}
	return time.Time{}, false
}
