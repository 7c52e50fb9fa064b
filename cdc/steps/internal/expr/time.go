package expr

import (
	"cmp"
	"errors"
	"time"

	"github.com/ncruces/go-strftime"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/internal/values"
)

var errDuration = errors.New("the text is not a duration such as 1h30m")

func timeFunctions() map[string]function {
	return map[string]function{
		"timestamp":   takes(1, 2, toInstant),
		"date":        takes(1, 2, toDate),
		"local":       takes(2, 2, toWall),
		"duration":    takes(1, 1, toDuration),
		"truncate":    takes(2, 3, truncate),
		"format_time": takes(2, 3, formatTime),
		"unix":        takes(1, 1, unix(1e6)),
		"unix_ms":     takes(1, 1, unix(1e3)),
		"unix_us":     takes(1, 1, unix(1)),

		"year":    part(0, time.Time.Year),
		"month":   part(0, func(t time.Time) int { return int(t.Month()) }),
		"day":     part(0, time.Time.Day),
		"hour":    part(0, time.Time.Hour),
		"minute":  part(0, time.Time.Minute),
		"second":  part(0, time.Time.Second),
		"weekday": part(0, isoWeekday),

		// CEL's own, of which some count from zero. cel-go's would load the zone for each row, and take the machine's.
		"getFullYear":     part(0, time.Time.Year),
		"getMonth":        part(0, func(t time.Time) int { return int(t.Month()) - 1 }),
		"getDate":         part(0, time.Time.Day),
		"getDayOfMonth":   part(0, func(t time.Time) int { return t.Day() - 1 }),
		"getDayOfYear":    part(0, func(t time.Time) int { return t.YearDay() - 1 }),
		"getDayOfWeek":    part(0, func(t time.Time) int { return int(t.Weekday()) }),
		"getHours":        part(time.Hour, time.Time.Hour),
		"getMinutes":      part(time.Minute, time.Time.Minute),
		"getSeconds":      part(time.Second, time.Time.Second),
		"getMilliseconds": part(0, func(t time.Time) int { return t.Nanosecond() / 1e6 }),
	}
}

func isoWeekday(t time.Time) int { return (int(t.Weekday())+6)%7 + 1 }

// zoneOf reads an optional last argument.
func zoneOf(rest []node) (*time.Location, error) {
	if len(rest) == 0 {
		return time.UTC, nil
	}
	name, err := literal[string](rest[0], "a time zone")
	if err != nil {
		return nil, err
	}
	zone, err := values.LoadZone(name)
	if err != nil {
		return nil, problemf("write a name such as Europe/Berlin or UTC, or an offset such as +05:30", "%q is not a time zone", name)
	}
	return zone, nil
}

// ofClock is a function of what the clocks of a zone show. Only an instant takes a zone.
func ofClock[R any](of cdc.Type, n node, rest []node, f func(time.Time) (R, error)) (node, error) {
	zone, err := zoneOf(rest)
	switch {
	case err != nil || !isTime(n.of) && n.of != nullType:
		return node{}, cmp.Or(err, errArguments)
	case len(rest) > 0 && n.of != instantType:
		return node{}, problemf("leave the zone out, or say where the clock is with timestamp(x, zone)", "a %s is in no zone, so it cannot be moved to one", n.of)
	}
	return unary(of, n, func(micros int64) (R, error) { return f(time.UnixMicro(micros).In(zone)) })
}

func wallOf(t time.Time) int64 {
	_, east := t.Zone()
	return t.UnixMicro() + int64(east)*1e6
}

// part reads a part of a time, or, if it has a unit, counts the whole units of a duration.
func part(unit time.Duration, of func(time.Time) int) function {
	return takes(1, 2, func(args []node) (node, error) {
		if unit > 0 && len(args) == 1 && args[0].of == durationType {
			return unary(longType, args[0], func(micros int64) (int64, error) { return micros / unit.Microseconds(), nil })
		}
		return ofClock(longType, args[0], args[1:], func(t time.Time) (int64, error) { return int64(of(t)), nil })
	})
}

func unix(unitMicros int64) function {
	return func(args []node) (node, error) {
		return ofClock(longType, args[0], nil, func(t time.Time) (int64, error) {
			micros := t.UnixMicro()
			return micros/unitMicros - rank(micros%unitMicros < 0), nil
		})
	}
}

func toInstant(args []node) (node, error) {
	zone, err := zoneOf(args[1:])
	switch n := args[0]; {
	case err != nil:
		return node{}, err
	case n.of == stringType || n.of == nullType:
		return unary(instantType, n, func(text string) (int64, error) { return values.ParseTimestamp(text, zone) })
	case n.of == dateType || n.of == wallType:
		return unary(instantType, n, func(wall int64) (int64, error) { return values.InZone(wall, zone) })
	case len(args) > 1:
		return node{}, errArguments
	case n.of == instantType:
		return n, nil
	}
	return viaText(instantType, args[0], func(text string) (int64, error) { return values.ParseUnix(text, values.Seconds) })
}

func toWall(args []node) (node, error) {
	return ofClock(wallType, args[0], args[1:], func(t time.Time) (int64, error) { return values.Timestamp(wallOf(t)) })
}

func toDate(args []node) (node, error) {
	if args[0].of == stringType && len(args) == 1 {
		return unary(dateType, args[0], converter(stringType, dateType))
	}
	return ofClock(dateType, args[0], args[1:], func(t time.Time) (int64, error) { return values.Midnight(values.Day(wallOf(t))) })
}

func toDuration(args []node) (node, error) {
	if args[0].of != stringType {
		return node{}, errArguments
	}
	return unary(durationType, args[0], func(text string) (int64, error) {
		length, err := time.ParseDuration(text)
		if err != nil {
			return 0, errDuration
		}
		return values.FromUnix(int64(length), values.Nanos)
	})
}

// shift moves a time or a duration by a duration. A date becomes a timestamp.
func shift(n, by node, f func(x, y int64) (int64, error)) (node, error) {
	of := n.of
	switch {
	case of == durationType:
		return binary(of, n, by, f)
	case !isTime(of):
		return node{}, errArguments
	case of == dateType:
		of = wallType
	}
	return binary(of, n, by, func(x, y int64) (int64, error) {
		moved, err := f(x, y)
		if err != nil {
			return 0, err
		}
		return values.Timestamp(moved)
	})
}

// truncate returns the start of the unit that a time is in.
func truncate(args []node) (node, error) {
	unit, err := literal[string](args[1], "the unit of truncate()")
	if err != nil {
		return node{}, err
	}
	length := map[string]time.Duration{"second": time.Second, "minute": time.Minute, "hour": time.Hour}[unit]
	daysIn := map[string]func(time.Time) int{
		"day":   func(time.Time) int { return 1 },
		"week":  isoWeekday,
		"month": time.Time.Day,
		"year":  time.Time.YearDay,
	}[unit]
	if length == 0 && daysIn == nil {
		return node{}, problemf("write second, minute, hour, day, week, month or year", "%q is not a unit of truncate()", unit)
	}
	return ofClock(args[0].of, args[0], args[2:], func(t time.Time) (int64, error) {
		wall := wallOf(t)
		if length > 0 {
			return t.UnixMicro() - (wall - time.UnixMicro(wall).Truncate(length).UnixMicro()), nil
		}
		midnight := int64(int(values.Day(wall))-daysIn(t)+1) * values.DayMicros
		start, err := values.InZone(midnight, t.Location())
		if errors.Is(err, values.ErrGap) { // The day starts when the clocks jump.
			_, jump := time.UnixMicro(midnight - values.DayMicros).In(t.Location()).ZoneBounds()
			return jump.UnixMicro(), nil
		}
		return start, err
	})
}

func formatTime(args []node) (node, error) {
	pattern, err := literal[string](args[1], "the pattern of format_time()")
	if err != nil {
		return node{}, err
	}
	const maxPatternBytes = 128 // So that a call's cost is about that of any other.
	if len(pattern) > maxPatternBytes {
		return node{}, problemf("join the rest on with +", "the pattern of format_time() is longer than %d bytes", maxPatternBytes)
	}
	return ofClock(stringType, args[0], args[2:], func(t time.Time) (string, error) { return strftime.Format(pattern, t), nil })
}
