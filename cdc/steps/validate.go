package steps

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/internal/column"
	"github.com/weir/weir/cdc/internal/values"
)

const (
	maxSteps     = 256
	maxRoutes    = 256
	maxNameBytes = 255
)

func sortedKeys[V any](entries map[string]V) []string { return slices.Sorted(maps.Keys(entries)) }

// Validate finds the first mistake that shows without a schema. Its error is a [*Fault].
func Validate(steps []Step) error {
	if len(steps) > maxSteps {
		return &Fault{Step: maxSteps, Cause: "there are more than " + strconv.Itoa(maxSteps) + " steps", Remedy: "give one step several columns"}
	}
	for i := range steps {
		keys := steps[i].keys()
		switch {
		case len(keys) == 0:
			return &Fault{Step: i, Cause: "the step is empty", Remedy: "give it one of rename, drop, cast, default, scale, " +
				"parse_json, parse_time, flatten, explode, compute, filter, route, moved and mapped"}
		case len(keys) > 1:
			return &Fault{Step: i, Key: keys[1], Cause: "the step has both " + keys[0] + " and " + keys[1], Remedy: "start each with a dash of its own"}
		case keys[0] == "route" && i < len(steps)-1:
			return &Fault{Step: i, Key: keys[0], Cause: "route is not the last step", Remedy: "move it to the end"}
		case i > 0 && steps[i].isMove() && !steps[i-1].isMove():
			// An earlier step would see null in the place of the field.
			return &Fault{Step: i, Key: keys[0], Cause: keys[0] + " comes after another kind of step", Remedy: "move it to the front of the table's steps"}
		}
		if fault := steps[i].validate(); fault != nil {
			fault.Step, fault.Key = i, keys[0]
			return fault
		}
	}
	return nil
}

func (s *Step) validate() *Fault {
	for _, name := range s.columns() {
		if fault := s.validateEntry(name); fault != nil {
			fault.Entry = s.entry(name)
			return fault
		}
	}
	switch {
	case s.Filter != "":
		return checkSyntax("", s.Filter)
	case len(s.Moved) > 0:
		return validateMoved(s.Moved)
	case s.Mapped != nil:
		return s.Mapped.validate()
	}
	return validateRoutes(s.Route)
}

func (s *Step) validateEntry(name string) *Fault {
	if fault := checkName(name); fault != nil {
		return fault
	}
	switch {
	case len(s.Rename) > 0:
		for _, other := range sortedKeys(s.Rename) {
			if other < name && sameName(s.Rename[other], s.Rename[name]) {
				return faultf("", "choose another name", "%q and %q would both be named %q", other, name, s.Rename[name])
			}
		}
		return checkName(s.Rename[name])
	case len(s.Cast) > 0 || len(s.ParseJSON) > 0:
		if _, err := ParseType(s.Cast[name] + s.ParseJSON[name]); err != nil {
			return faultf("", "write boolean, int, long, float, double, decimal(P,S), date, timestamp, timestamptz, "+
				"string, binary, list<T>, map<K, V> or struct<name: T>, in quotes if it has a comma", "%v", err)
		}
	case len(s.Scale) > 0:
		if _, err := column.ParseFactor(s.Scale[name]); err != nil {
			return faultf("", "write a number of up to 38 digits, such as 0.01", "%q is not a factor: %v", s.Scale[name], err)
		}
	case len(s.ParseTime) > 0:
		_, _, fault := s.ParseTime[name].load()
		return fault
	case len(s.Compute) > 0:
		return checkSyntax("", s.Compute[name])
	}
	return nil
}

func reserved(name string) bool { return strings.HasPrefix(strings.ToLower(name), cdc.ReservedPrefix) }

func checkName(name string) *Fault {
	switch {
	case name == "" || len(name) > maxNameBytes || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl):
		return faultf("", "write 1 to 255 bytes without control characters", "%.40q is not a column's name", name)
	case reserved(name):
		return faultf("", "copy such a column with compute, or choose another name",
			"%q starts with %s, and steps cannot make, change or drop Weir's own columns", name, cdc.ReservedPrefix)
	}
	return nil
}

// load returns a nil zone if none is stated.
func (t TimeFormat) load() (format values.TimeFormat, zone *time.Location, _ *Fault) {
	format, err := values.NewTimeFormat(t.Format)
	switch {
	case err != nil:
		return format, nil, faultf("", "write iso8601, unix, unix_ms, unix_us, unix_ns, or a pattern such as %Y-%m-%d %H:%M:%S",
			"%q is not a format of times: %v", t.Format, err)
	case t.Zone == "":
		return format, nil, nil
	case format.Unix:
		return format, nil, faultf("", "leave the zone out", "Unix time is the same in every zone")
	}
	if zone, err = values.LoadZone(t.Zone); err != nil {
		return format, nil, faultf("", "write a name such as Europe/Berlin or UTC, or an offset such as +05:30", "%q is not a time zone", t.Zone)
	}
	return format, zone, nil
}

func validateRoutes(routes []Route) *Fault {
	if len(routes) > maxRoutes {
		return faultf("", "use fewer", "there are more than %d routes", maxRoutes)
	}
	for i, route := range routes {
		entry := strconv.Itoa(i)
		if _, err := cdc.ParseTableName(route.Into); err != nil || strings.ContainsAny(route.Into, "*?") {
			return faultf(entry, "write into: namespace.table", "%q is not a table's name", route.Into)
		}
		if route.When == "" && i < len(routes)-1 {
			return faultf(entry, "give it a when, or move it to the end", "the route into %s takes every row, so none reaches the next", route.Into)
		}
		if route.When != "" {
			if fault := checkSyntax(entry, route.When); fault != nil {
				return fault
			}
		}
	}
	return nil
}
