package flow

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/internal/values"
	"github.com/weir/weir/cdc/steps"
	"github.com/weir/weir/cdc/stream/internal/shape"
)

// Config says how a pipeline's records become tables.
type Config struct {
	// Pipeline is the namespace of the tables that nothing else names.
	Pipeline string
	// Streams are tried in order, and the first that matches applies.
	Streams []Stream
	// Into, if set, gives a table's name after the rules, and Moves what the steps of such a table put right.
	Into  func(cdc.TableName) cdc.TableName
	Moves func(cdc.TableName) []steps.Move
}

// Stream says how the records of some streams become tables. Fields are named by paths, such as items[].price.
type Stream struct {
	// Match is a stream's name, in which * is any run of characters and ? is one. The default is all.
	Match string `yaml:"match,omitempty"`
	// Into is namespace.table, in which {path} is a field's value, and {$stream}, {$database} and {$table} are the
	// stream's name and the envelope's. The default is the envelope's table, or else <pipeline>.{$stream}.
	Into string `yaml:"into,omitempty"`
	// MaxTables caps the tables that it fills. The default is 1000, or 100 where a field names them.
	MaxTables int `yaml:"max_tables,omitempty"`
	// Key has the fields that identify a row. The default is the envelope's.
	Key []string `yaml:"key,omitempty"`
	// Mode is "append" or "upsert", which without any other key uses the record's. The default is to upsert where there is a key.
	Mode string `yaml:"mode,omitempty"`

	// Columns pins fields to Iceberg types, to which their values are converted where nothing is lost.
	Columns map[string]string `yaml:"columns,omitempty"`
	// Required fields may never be missing or null. Optional ones may go, even if they have always been there.
	Required []string `yaml:"required,omitempty"`
	Optional []string `yaml:"optional,omitempty"`
	// Rename gives a field's new name by its old path. Records may have either.
	Rename map[string]string `yaml:"rename,omitempty"`
	// TimeFormats makes fields timestamps: unix, unix_ms, unix_us, unix_ns, or a strptime pattern.
	TimeFormats map[string]string `yaml:"time_formats,omitempty"`
	// Timezone is that of the times which name none. The default is UTC.
	Timezone string `yaml:"timezone,omitempty"`

	// Compatibility is "backward", the default, "forward" or "full".
	Compatibility string `yaml:"compatibility,omitempty"`
	// Similarity is the one under which a drift is severe. The default is 0.85.
	Similarity string `yaml:"similarity,omitempty"`
	// MaxColumns caps a table's fields at all depths. The default is 500.
	MaxColumns int `yaml:"max_columns,omitempty"`
	// Evidence is how many records in a row, from the first, make a field one that is always there. The default is 100.
	// More spare a field that is seldom absent, and leave longer for a loss to go unnoticed.
	Evidence int `yaml:"evidence,omitempty"`
	// DriftEndsAfter is how long only good records have to come for a drift to be over. The default is 15 minutes.
	DriftEndsAfter time.Duration `yaml:"drift_ends_after,omitempty"`
}

const (
	modeAppend = "append"
	modeUpsert = "upsert"
	// mostAllowed bounds max_columns and max_tables.
	mostAllowed = 10_000
)

// Validate returns a [cdc.Problem] for the first fault.
func (c Config) Validate() error {
	_, err := c.compile()
	return err
}

// Validate returns a [cdc.Problem] for the first fault.
func (s Stream) Validate() error {
	_, err := s.compile()
	return err
}

// compile ends the rules with one for all other streams.
func (c Config) compile() (rules []*rule, _ error) {
	for _, s := range append(slices.Clone(c.Streams), Stream{}) {
		r, err := s.compile()
		if err != nil {
			return nil, err
		}
		for _, other := range rules {
			if s.Into == other.Into && s.Into != "" && !strings.Contains(s.Into, "{") && r.fingerprint != other.fingerprint {
				return nil, s.refuse("give both the same settings", "%q also goes into %s, with other settings", other.Match, s.Into)
			}
		}
		rules = append(rules, r)
	}
	return rules, nil
}

func (s Stream) refuse(remedy, format string, args ...any) error {
	return &cdc.Problem{Cause: fmt.Sprintf("for the streams %q, ", cmp.Or(s.Match, "*")) + fmt.Sprintf(format, args...), Remedy: remedy, Permanent: true}
}

func (s Stream) check() (similarity float64, err error) {
	similarity, err = strconv.ParseFloat(cmp.Or(s.Similarity, "0.85"), 64)
	switch {
	case err != nil || !(similarity >= 0 && similarity <= 1):
		return 0, s.refuse("write a number from 0 to 1, such as 0.85", "similarity is %q", s.Similarity)
	case !slices.Contains([]string{"", modeAppend, modeUpsert}, s.Mode):
		return 0, s.refuse("write append or upsert", "mode is %q", s.Mode)
	case s.Mode == modeAppend && len(s.Key) > 0:
		return 0, s.refuse("remove one of them", "there is a key, and mode is append")
	case len(slices.Compact(slices.Sorted(slices.Values(s.Key)))) < len(s.Key) || slices.Contains(s.Key, ""):
		return 0, s.refuse("name each of its fields once", "key has an empty name, or one twice")
	case !slices.Contains([]shape.Compatibility{"", shape.Backward, shape.Forward, shape.Full}, shape.Compatibility(s.Compatibility)):
		return 0, s.refuse("write backward, forward or full", "compatibility is %q", s.Compatibility)
	case min(s.MaxColumns, s.MaxTables) < 0 || max(s.MaxColumns, s.MaxTables) > mostAllowed:
		return 0, s.refuse(fmt.Sprintf("write a number from 1 to %d", mostAllowed), "max_columns or max_tables is out of range")
	case s.Evidence < 0 || s.DriftEndsAfter < 0:
		return 0, s.refuse("write a positive one", "evidence or drift_ends_after is negative")
	}
	for _, path := range s.Optional {
		if slices.Contains(s.Required, path) || slices.Contains(s.Key, path) {
			return 0, s.refuse("remove it from one of them", "%s is optional, and also required or in the key", path)
		}
	}
	return similarity, nil
}

func (s Stream) options() (_ *shape.Options, err error) {
	o := &shape.Options{
		Compatibility: cmp.Or(shape.Compatibility(s.Compatibility), shape.Backward), MaxColumns: cmp.Or(s.MaxColumns, 500), Evidence: cmp.Or(s.Evidence, 100),
	}
	if o.Zone, err = values.LoadZone(s.Timezone); err != nil {
		return nil, s.refuse("write a name such as Europe/Berlin, or an offset such as +05:30", "there is no time zone %q", s.Timezone)
	}
	path := func(text string) shape.Path {
		parsed, fault := shape.ParsePath(text)
		if fault != nil {
			parsed, err = shape.Path{{}}, s.refuse(fault.Error(), "%q is not a path", text)
		}
		return parsed
	}
	for _, text := range s.Required {
		o.Required = append(o.Required, path(text))
	}
	for _, text := range s.Optional {
		o.Optional = append(o.Optional, path(text))
	}
	for _, text := range slices.Sorted(maps.Keys(s.Rename)) {
		from, to := path(text), s.Rename[text]
		_, chained := s.Rename[append(slices.Clone(from[:len(from)-1]), shape.Step{Name: to}).String()]
		if from[len(from)-1].Inside || to == "" || chained {
			return nil, s.refuse("give each old path the field's latest name, without what it is in", "%s cannot be renamed to %q", text, to)
		}
		o.Renames = append(o.Renames, shape.Rename{From: from, To: to})
	}
	for _, text := range slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(s.Columns)), maps.Keys(s.TimeFormats))))) {
		pin, fault := s.pin(text)
		if fault != nil {
			return nil, fault
		}
		pin.Path = path(text)
		o.Pins = append(o.Pins, pin)
	}
	slices.SortStableFunc(o.Renames, func(a, b shape.Rename) int { return cmp.Compare(len(a.From), len(b.From)) })
	slices.SortStableFunc(o.Pins, func(a, b shape.Pin) int { return cmp.Compare(len(a.Path), len(b.Path)) })
	return o, err
}

func (s Stream) pin(path string) (pin shape.Pin, err error) {
	text, declared := s.Columns[path]
	if !declared {
		text = string(cdc.TimestampTZ)
	}
	if pin.Type, err = steps.ParseType(text); err != nil {
		return pin, s.refuse("write an Iceberg type, such as long, decimal(10,2) or list<string>", "the type of %s is wrong: %v", path, err)
	}
	if spelling, timed := s.TimeFormats[path]; timed {
		format, err := values.NewTimeFormat(spelling)
		if err != nil {
			return pin, s.refuse("write unix, unix_ms, unix_us, unix_ns, or a pattern such as %d/%m/%Y", "the time format of %s is wrong: %v", path, err)
		}
		if !slices.Contains([]cdc.Kind{cdc.Date, cdc.Timestamp, cdc.TimestampTZ}, pin.Type.Kind) {
			return pin, s.refuse("declare it as a date or a timestamp", "%s has a time format, and is a %s", path, pin.Type)
		}
		pin.Format = &format
	}
	return pin, nil
}
