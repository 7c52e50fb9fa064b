package rows

import (
	"bytes"
	"fmt"

	"github.com/weir/weir/cdc"
)

// maxColumns is MySQL's limit.
const maxColumns = 4096

// TableMap is the event that tells how the rows events after it encode a table.
type TableMap struct {
	ID    uint64
	Table cdc.TableName
	// MySQL57 is for the caller to set before Bind if that version wrote the
	// event, because its SELECT spells some JSON differently.
	MySQL57 bool
	// MariaDB is for the caller to set before Bind or Definition if that server
	// wrote the event, because its metadata differs.
	MariaDB bool

	columns []mappedColumn
	// signs has a bit for each numeric column, from the top of the first byte.
	signs []byte
	// named says that the metadata is FULL.
	named bool
	key   []keyPart
}

// A mappedColumn has zero values for what the optional metadata does not say.
type mappedColumn struct {
	encoding
	nullable bool
	name     string
	// collation is as MySQL counts the columns that have one, and mariaCollation
	// as MariaDB does, which includes the spatial ones.
	collation, mariaCollation int
	// labels are in the column's character set.
	labels     [][]byte
	shape      string
	dimensions int
}

type keyPart struct{ column, prefix int }

// ParseTableMap reads an event's body, without header or checksum. It keeps no
// reference to body.
func ParseTableMap(body []byte) (*TableMap, error) {
	r := reader{data: bytes.Clone(body)}
	name := func() string {
		text := r.take(r.fixed(1))
		r.take(1)
		return string(text)
	}
	m := &TableMap{ID: r.fixed(6)}
	r.take(2)
	m.Table = cdc.TableName{Namespace: name(), Name: name()}
	types := r.counted()
	meta := reader{data: r.counted()}
	nullable := r.take(uint64(bitmapBytes(len(types))))
	if r.failed || len(types) == 0 || len(types) > maxColumns {
		return nil, fmt.Errorf("%w: a table map is cut short or has an impossible number of columns", ErrCorrupt)
	}
	m.columns = make([]mappedColumn, len(types))
	for i, wire := range types {
		e, ok := readEncoding(wireType(wire), &meta)
		if !ok || meta.failed {
			return nil, fmt.Errorf("%w: column %d of %s has type %d, which is unknown or has impossible sizes", ErrCorrupt, i+1, m.Table, wire)
		}
		m.columns[i] = mappedColumn{encoding: e, nullable: bitSet(nullable, i)}
	}
	for r.more() {
		kind := r.fixed(1)
		field := reader{data: r.counted()}
		if m.readOptional(kind, &field); r.failed || field.failed {
			return nil, fmt.Errorf("%w: field %d of the table map of %s", ErrCorrupt, kind, m.Table)
		}
	}
	return m, nil
}
