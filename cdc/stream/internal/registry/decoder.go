package registry

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/stream/internal/doc"
	"github.com/weir/weir/cdc/stream/internal/jsondoc"
	"github.com/weir/weir/cdc/stream/internal/record"
	"github.com/weir/weir/cdc/stream/internal/typed"
)

// Format is one kind of schema.
type Format struct {
	Kind sr.SchemaType
	// Compile's error says why a schema cannot be used.
	Compile func(*Source) (Reader, error)
}

// Reader reads what follows a schema's id.
type Reader interface {
	// Read adds one value to an empty doc, and returns its schema, which is the same pointer
	// for the same type. An error says what is wrong with the record, and holds none of its values.
	Read(into *doc.Doc, payload []byte) (*doc.Schema, error)
}

const (
	prefixBytes = 5
	// ValueColumn holds a record's value if that has no fields.
	ValueColumn = "value"

	maxCached      = 1024
	maxCachedBytes = 32 << 20
	// missingFor spares the registry a request for each record of a bad producer, and lets a replay find a schema that has been restored.
	missingFor = 5 * time.Second
)

type cached struct {
	reader   Reader
	kind     sr.SchemaType
	declared map[*doc.Schema]*cdc.Type
	bytes    int
	// bad is set instead, and holds until expires unless that is zero.
	bad     error
	expires time.Time
}

type decoder struct {
	client    *client
	formats   []Format
	plainKeys bool
	now       func() time.Time

	schemas  map[int]*cached
	bytes    int
	row, key doc.Doc
	changes  [1]doc.Change
}

// NewDecoder returns a decoder of values in one format. A key may also be in one of the others, or have no schema.
func NewDecoder(config Config, values Format, others ...Format) (doc.Decoder, error) {
	c, err := newClient(config)
	if err != nil {
		return nil, err
	}
	return &decoder{client: c, formats: append([]Format{values}, others...), plainKeys: config.PlainKeys, now: time.Now, schemas: map[int]*cached{}}, nil
}

func (d *decoder) Decode(ctx context.Context, r *record.Record) ([]doc.Change, error) {
	if max(len(r.Key), len(r.Value)) > doc.MaxBytes {
		return nil, &doc.Bad{Reason: fmt.Sprintf("the record is larger than %d MiB", doc.MaxBytes>>20)}
	}
	change := &d.changes[0]
	*change = doc.Change{Op: doc.Delete}
	if r.Value != nil {
		if err := d.readValue(ctx, change, r.Value); err != nil {
			return nil, err
		}
	}
	if err := d.readKey(ctx, change, r.Key); err != nil {
		if bad, ok := errors.AsType[*doc.Bad](err); ok {
			err = &doc.Bad{Path: bad.Path, Reason: "in the key, " + bad.Reason + "; if keys have no schema, set registry.plain_keys"}
		}
		return nil, err
	}
	return d.changes[:], nil
}

// idOf returns 0, which no schema has, for bytes without the prefix.
func idOf(framed []byte) int {
	if len(framed) < prefixBytes || framed[0] != 0 {
		return 0
	}
	return max(0, int(int32(binary.BigEndian.Uint32(framed[1:]))))
}

func (d *decoder) readValue(ctx context.Context, change *doc.Change, value []byte) error {
	id := idOf(value)
	if id == 0 {
		return &doc.Bad{Reason: "the record does not start with a zero byte and the id of its schema"}
	}
	schema, err := d.schema(ctx, id)
	if err != nil {
		return err
	}
	if wanted := d.formats[0].Kind; schema.kind != wanted {
		return &doc.Bad{Reason: fmt.Sprintf("schema %d is of the type %s, and the pipeline reads %s", id, schema.kind, wanted)}
	}
	d.row.Reset()
	if change.Schema, err = schema.reader.Read(&d.row, value[prefixBytes:]); err != nil {
		return typed.Within("", err)
	}
	fieldless := change.Schema.Type.Kind != cdc.Struct
	if fieldless {
		d.row.Nodes[0].Name = ValueColumn
		d.row.Nodes = slices.Insert(d.row.Nodes, 0, doc.Node{Kind: doc.Object, Size: int32(len(d.row.Nodes))})
	} else if d.row.Nodes[0].Kind != doc.Object {
		return &doc.Bad{Reason: "the record's value is null or has no fields, and its schema gives it some"}
	}
	if change.Declared = schema.declared[change.Schema]; change.Declared == nil && (fieldless || len(change.Schema.Inner) > 0) {
		declared := change.Schema.Declared()
		if fieldless {
			declared = cdc.Type{Kind: cdc.Struct, Fields: cdc.FieldsOf(cdc.Column{Name: ValueColumn, Type: declared})}
		}
		change.Declared, schema.declared[change.Schema] = &declared, &declared
	}
	change.Op, change.Row = doc.Put, d.row
	return nil
}

func (d *decoder) readKey(ctx context.Context, change *doc.Change, key []byte) error {
	if id := idOf(key); id == 0 || d.plainKeys {
		jsondoc.ParseKey(&d.key, key)
	} else {
		schema, err := d.schema(ctx, id)
		if err != nil {
			return err
		}
		d.key.Reset()
		if change.KeySchema, err = schema.reader.Read(&d.key, key[prefixBytes:]); err != nil {
			return typed.Within("", err)
		}
	}
	change.Key = d.key
	return nil
}

func (d *decoder) schema(ctx context.Context, id int) (*cached, error) {
	entry := d.schemas[id]
	if entry != nil && (entry.expires.IsZero() || d.now().Before(entry.expires)) {
		return entry, entry.bad
	}
	source, err := d.client.source(ctx, id)
	if _, definite := errors.AsType[*doc.Bad](err); definite {
		entry = &cached{bad: err, expires: d.now().Add(missingFor)}
	} else if err != nil {
		return nil, err
	} else {
		entry = d.compile(id, source)
	}
	d.remember(id, entry)
	return entry, entry.bad
}

func (d *decoder) compile(id int, source *Source) *cached {
	entry := &cached{kind: source.kind, declared: map[*doc.Schema]*cdc.Type{}, bytes: source.bytes}
	err := fmt.Errorf("it is of the type %s", source.kind)
	if i := slices.IndexFunc(d.formats, func(f Format) bool { return f.Kind == source.kind }); i >= 0 {
		entry.reader, err = d.formats[i].Compile(source)
	}
	if err != nil {
		entry = &cached{bad: &doc.Bad{Reason: fmt.Sprintf("schema %d cannot be used: %.300s", id, err)}}
	}
	return entry
}

// remember forgets refusals first, so that garbage does not push out the schemas that carry a stream through an outage.
func (d *decoder) remember(id int, entry *cached) {
	for _, refusalsOnly := range []bool{true, false} {
		for other, old := range d.schemas {
			if len(d.schemas) < maxCached && d.bytes+entry.bytes <= maxCachedBytes {
				break
			}
			if old.bad != nil || !refusalsOnly {
				d.bytes -= old.bytes
				delete(d.schemas, other)
			}
		}
	}
	d.schemas[id] = entry
	d.bytes += entry.bytes
}
