// Package envelope unwraps the messages of Debezium, Canal and Maxwell, in any format that gives objects.
//
// Columns get the types that a MySQL source gives them, as far as a message tells. A message is
// taken whole or not at all.
package envelope

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/internal/values"
	"github.com/weir/weir/cdc/stream/internal/doc"
	"github.com/weir/weir/cdc/stream/internal/record"
	"github.com/weir/weir/cdc/stream/internal/typed"
)

// The envelopes.
const (
	Debezium = "debezium"
	Canal    = "canal"
	Maxwell  = "maxwell"
)

// Config says what messages do not.
type Config struct {
	// TimeZone is the zone in which Canal spells a TIMESTAMP, which is that of its JVM. The default is UTC.
	TimeZone string `yaml:"time_zone,omitempty" json:"time_zone,omitempty"`
	// Unavailable is Debezium's unavailable.value.placeholder, if that is not the default.
	Unavailable string `yaml:"unavailable,omitempty" json:"unavailable,omitempty"`
}

// Validate says what is wrong with the settings.
func (c *Config) Validate() error {
	if _, err := values.LoadZone(c.TimeZone); err != nil {
		return &cdc.Problem{Cause: fmt.Sprintf("envelope_options.time_zone %q is unknown", c.TimeZone), Remedy: "write a name such as Asia/Shanghai, or an offset such as +08:00", Err: err}
	}
	return nil
}

type decoder struct {
	format doc.Decoder
	// open adds the changes of one message.
	open        func(message *doc.Change) error
	zone        *time.Location
	placeholder placeholder
	tables      tables

	// stream is that of the record being decoded.
	stream  string
	out     output
	changes []doc.Change
	// merged is a row before conversion, of which a part comes from another.
	merged doc.Doc
}

// NewDecoder returns a decoder of the named envelope within a format.
func NewDecoder(name string, config Config, format doc.Decoder) (doc.Decoder, error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	d := &decoder{format: format, placeholder: newPlaceholder(cmp.Or(config.Unavailable, "__debezium_unavailable_value"))}
	d.zone, _ = values.LoadZone(config.TimeZone)
	switch name {
	case Debezium:
		d.open = d.debezium
	case Canal:
		d.open = d.canal
	case Maxwell:
		d.open = d.maxwell
	default:
		return nil, &cdc.Problem{Cause: fmt.Sprintf("the envelope %q is unknown", name), Remedy: "write debezium, canal or maxwell"}
	}
	return d, nil
}

func (d *decoder) Decode(ctx context.Context, r *record.Record) ([]doc.Change, error) {
	messages, err := d.format.Decode(ctx, r)
	if err != nil {
		return nil, err
	}
	d.out.Reset()
	d.stream, d.changes, d.out.room = r.Stream, d.changes[:0], 0
	for i := range messages {
		if err := d.open(&messages[i]); err != nil {
			return nil, typed.Within("", err)
		}
	}
	return d.changes, nil
}

func isObject(value doc.Doc) bool { return typed.Top(value).Kind == doc.Object }

func has(object doc.Doc, name string) bool { return len(object.Member(name).Nodes) > 0 }

func textOf(object doc.Doc, name string) string { return typed.Top(object.Member(name)).Text }

// timeOf returns the zero time unless a member holds a time after 1970.
func timeOf(object doc.Doc, name string, unit values.Unit) time.Time {
	count, err := whole(typed.Top(object.Member(name)))
	if err != nil || count <= 0 {
		return time.Time{}
	}
	micros, err := values.FromUnix(count, unit)
	if err != nil {
		return time.Time{}
	}
	return time.UnixMicro(micros).UTC()
}

func namesIn(array doc.Doc) (names []string) {
	for name := range typed.Inner(array) {
		names = append(names, name.Nodes[0].Text)
	}
	return names
}

// overlay returns a row in which choose may put the same column of another row in a value's place.
// It is valid until the next call.
func (d *decoder) overlay(row, other doc.Doc, choose func(value, other doc.Doc) (doc.Doc, error)) (doc.Doc, error) {
	others := map[string]doc.Doc{}
	for value := range typed.Inner(other) {
		others[value.Nodes[0].Name] = value
	}
	d.merged.Reset()
	d.merged.Add(doc.Node{Kind: doc.Object})
	for value := range typed.Inner(row) {
		chosen, err := choose(value, others[value.Nodes[0].Name])
		if err != nil {
			return doc.Doc{}, typed.Within(value.Nodes[0].Name, err)
		}
		d.merged.Nodes = append(d.merged.Nodes, chosen.Nodes...)
	}
	d.merged.Close(0)
	return d.merged, nil
}

// put sets the rows of a Put.
func (d *decoder) put(change *doc.Change, t *table, row, changed doc.Doc) (err error) {
	if change.Row, err = t.convert(&d.out, row); err != nil {
		return err
	}
	change.NulledDates = nulled(row, change.Row)
	change.Before, err = d.before(t, row, changed, change.KeyColumns)
	return err
}

// nulled counts the columns that a conversion has made null.
func nulled(written, converted doc.Doc) (count int) {
	i := 1
	for value := range typed.Inner(written) {
		if value.Nodes[0].Kind != doc.Null && converted.Nodes[i].Kind == doc.Null {
			count++
		}
		i += int(converted.Nodes[i].Size) + 1
	}
	return count
}

// before makes a whole old row of the new one and the columns that changed, so that it has all of its key.
func (d *decoder) before(t *table, row, changed doc.Doc, key []string) (doc.Doc, error) {
	if !isObject(changed) {
		return doc.Doc{}, nil
	}
	old, _ := d.overlay(row, changed, func(value, old doc.Doc) (doc.Doc, error) {
		if len(old.Nodes) > 0 && !d.placeholder.is(old) {
			return old, nil
		}
		return value, nil
	})
	return t.convert(&d.out, old, key...)
}
