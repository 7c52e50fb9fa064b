package ddl

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/cdc/mysql/internal/tabledef"
)

var (
	plainDateTime = regexp.MustCompile(`^(\d{4})-(\d\d?)-(\d\d?)(?:[ T](\d\d?):(\d\d?)(?::(\d\d?)(?:\.(\d*))?)?)?$`)
	plainTime     = regexp.MustCompile(`^(-?)(\d{1,3}):(\d\d?)(?::(\d\d?)(?:\.(\d*))?)?$`)
)

// storedNow returns the time at which the statement started, which is what a replica stores too.
func storedNow(c tabledef.Column, now literal, s Session) (string, bool) {
	zone := map[string]*time.Location{"timestamp": time.UTC, "datetime": s.Zone}[c.Type]
	if s.Started.IsZero() || zone == nil || now.text != strconv.Itoa(c.Scale) || c.Scale > 6 {
		return "", false
	}
	return s.Started.In(zone).Format(strings.TrimSuffix(time.DateTime+"."+strings.Repeat("0", c.Scale), ".")), true
}

func storedTime(c tabledef.Column, value literal) (string, bool) {
	const zeroDate = "0000-00-00"
	if value == (literal{literalNumber, "0"}) {
		if value.text = zeroDate; c.Type == "time" {
			value.text = "0:0"
		}
	}
	if value.kind == literalBytes {
		return "", false
	}
	if c.Type == "time" {
		parts := plainTime.FindStringSubmatch(value.text)
		if parts == nil {
			return "", false
		}
		fraction, exact := fractionAt(parts[5], c.Scale)
		clock := fmt.Sprintf("%02s:%02s:%02s%s", strings.TrimLeft(parts[2], "0"), parts[3], parts[4], fraction)
		negativeZero := parts[1] != "" && strings.Trim(clock, "0:.") == ""
		return parts[1] + clock, exact && !negativeZero
	}
	parts := plainDateTime.FindStringSubmatch(value.text)
	if parts == nil {
		return "", false
	}
	date := fmt.Sprintf("%s-%02s-%02s", parts[1], parts[2], parts[3])
	fraction, exact := fractionAt(parts[7], c.Scale)
	if c.Type == "date" {
		return date, exact
	}
	// The instant that a TIMESTAMP literal means depends on the session's zone.
	return fmt.Sprintf("%s %02s:%02s:%02s%s", date, parts[4], parts[5], parts[6], fraction),
		exact && (c.Type != "timestamp" || date == zeroDate)
}
