// Package steps transforms rows by the steps of a pipeline file, as docs/steps.md describes them.
//
// [Bind] checks steps against a schema and returns a [Plan], which maps columns to
// columns. It knows nothing of keys, updates or deletes, does no I/O, and reads no clock.
package steps

import "fmt"

// Step is one item of a rule's steps. Exactly one field is set. The entries of a map
// are by column, and all see the step's input.
type Step struct {
	// Rename gives new names.
	Rename map[string]string `yaml:"rename" json:"rename,omitempty"`
	// Drop leaves columns out.
	Drop []string `yaml:"drop" json:"drop,omitempty"`
	// Cast gives types, as [ParseType] reads them.
	Cast map[string]string `yaml:"cast" json:"cast,omitempty"`
	// Default gives the values that replace null.
	Default map[string]string `yaml:"default" json:"default,omitempty"`
	// Scale gives exact factors.
	Scale map[string]string `yaml:"scale" json:"scale,omitempty"`
	// ParseJSON gives the types of JSON documents.
	ParseJSON map[string]string `yaml:"parse_json" json:"parse_json,omitempty"`
	// ParseTime says how times are spelled.
	ParseTime map[string]TimeFormat `yaml:"parse_time" json:"parse_time,omitempty"`
	// Flatten names a struct, whose fields take its place.
	Flatten string `yaml:"flatten" json:"flatten,omitempty"`
	// Explode names a list or a map, each of whose elements gets a row.
	Explode string `yaml:"explode" json:"explode,omitempty"`
	// Compute gives the expressions that add or replace columns.
	Compute map[string]string `yaml:"compute" json:"compute,omitempty"`
	// Filter is the condition that a row has to meet.
	Filter string `yaml:"filter" json:"filter,omitempty"`
	// Route sends each row by the first route that it meets, or nowhere. It is the last step.
	Route []Route `yaml:"route" json:"route,omitempty"`
	// Moved gives, by a field's dotted path, the one that newer records have its value under.
	Moved map[string]string `yaml:"moved" json:"moved,omitempty"`
	// Mapped has steps for the records of a newer shape alone.
	Mapped *Mapping `yaml:"mapped" json:"mapped,omitempty"`
}

// TimeFormat says how a column spells times.
type TimeFormat struct {
	// Format is iso8601 (the default), unix, unix_ms, unix_us, unix_ns or a strptime pattern.
	Format string `yaml:"format" json:"format,omitempty"`
	// Zone is where a time without an offset is.
	Zone string `yaml:"zone" json:"zone,omitempty"`
}

// Route is one destination.
type Route struct {
	// When is a condition. Without one, every row meets the route.
	When string `yaml:"when" json:"when,omitempty"`
	// Into is a table, as namespace.name.
	Into string `yaml:"into" json:"into,omitempty"`
}

// Fault is a mistake in a step. [Validate] and [Bind] return no other error.
type Fault struct { //nolint:errname // It is the pipeline file's counterpart of a row's Failure.
	// Step is an index into the list.
	Step int
	// Key is the step's key in the file, if it has one. Entry is the key in its map or
	// the column in its list, if any. In a route it is the item's index.
	Key, Entry string
	// Cause says what is wrong, and Remedy what to do about it.
	Cause, Remedy string
	// Absent says that there is no column of some name.
	Absent bool
}

func (f *Fault) Error() string {
	where := fmt.Sprintf("step %d", f.Step+1)
	if f.Key != "" {
		where += " (" + f.Key + ")"
	}
	return where + ": " + f.Cause + "; " + f.Remedy
}

func faultf(entry, remedy, format string, args ...any) *Fault {
	return &Fault{Entry: entry, Cause: fmt.Sprintf(format, args...), Remedy: remedy}
}

// keys returns the keys that the step has.
func (s *Step) keys() (keys []string) {
	for _, field := range []struct {
		key    string
		length int
	}{
		{"rename", len(s.Rename)}, {"drop", len(s.Drop)}, {"cast", len(s.Cast)}, {"default", len(s.Default)},
		{"scale", len(s.Scale)}, {"parse_json", len(s.ParseJSON)}, {"parse_time", len(s.ParseTime)},
		{"flatten", len(s.Flatten)}, {"explode", len(s.Explode)}, {"compute", len(s.Compute)},
		{"filter", len(s.Filter)}, {"route", len(s.Route)}, {"moved", len(s.Moved)},
	} {
		if field.length > 0 {
			keys = append(keys, field.key)
		}
	}
	if s.Mapped != nil {
		keys = append(keys, "mapped")
	}
	return keys
}

// columns returns the columns that the step changes, drops or computes.
func (s *Step) columns() []string {
	if name := s.Flatten + s.Explode; name != "" {
		return []string{name}
	}
	for _, entries := range []map[string]string{s.Rename, s.Cast, s.Default, s.Scale, s.ParseJSON, s.Compute} {
		if len(entries) > 0 {
			return sortedKeys(entries)
		}
	}
	return append(sortedKeys(s.ParseTime), s.Drop...)
}

// entry returns the Entry of a fault in one of the step's columns.
func (s *Step) entry(column string) string {
	if s.Flatten != "" || s.Explode != "" {
		return ""
	}
	return column
}
