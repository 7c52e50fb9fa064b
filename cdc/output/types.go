package output

import (
	"encoding/binary"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weir/weir/cdc"
)

const (
	sridPrefix     = cdc.ReservedPrefix + "srid_"
	fractionDigits = 6
)

// connectTypes maps a table's columns to the types that Debezium gives them.
type connectTypes struct {
	settings Debezium
	schema   *cdc.Schema
	declared []cdc.Declared
}

func (c connectTypes) fields(places []int) (fields []field) {
	for _, place := range places {
		column := c.schema.Columns[place]
		if companion(column) {
			continue
		}
		// A table that is fed by a stream may have nulls in its key.
		t, optional := c.ofLake(column.Type), true
		if i := slices.IndexFunc(c.declared, func(d cdc.Declared) bool { return d.Column.Name == column.Name && d.Column.Type == column.Type }); i >= 0 {
			d := c.declared[i]
			if d.Changed && !slices.Contains(c.schema.Key, column.ID) {
				d = loosened(d)
			}
			t, optional = c.ofMySQL(d), !d.NotNull
			if srid := slices.IndexFunc(c.schema.Columns, func(other cdc.Column) bool { return other.Name == sridPrefix+column.Name }); srid >= 0 {
				fields = append(fields, spatial(d, place, srid))
				continue
			}
		}
		fields = append(fields, t.field(column.Name, place, optional))
	}
	return fields
}

// loosened keeps how values are spelled, and gives up what they may no longer fit.
func loosened(d cdc.Declared) cdc.Declared {
	if d.NotNull = false; slices.Contains([]string{"tinyint", "smallint", "decimal"}, d.Type) {
		d.Type = ""
	}
	return d
}

func (c connectTypes) ofLake(of cdc.Type) connectType {
	switch of.Kind {
	case cdc.Boolean:
		return plain("boolean", booleans)
	case cdc.Int:
		return plain("int32", integers)
	case cdc.Long:
		return plain("int64", integers)
	case cdc.Float:
		return plain("float", floats)
	case cdc.Double:
		return plain("double", floats)
	case cdc.Decimal:
		return c.decimal(of.Precision, of.Scale)
	case cdc.Date:
		return plain("int32", integers).named("io.debezium.time.Date").orElse("0")
	case cdc.Timestamp:
		return plain("int64", integers).named("io.debezium.time.MicroTimestamp").orElse("0")
	case cdc.TimestampTZ:
		return zoned(fractionDigits)
	case cdc.String:
		return plain("string", texts)
	case cdc.Binary:
		return plain("bytes", blobs)
	}
	return c.nested(of)
}

func zoned(digits int) connectType {
	return plain("string", instants(digits)).named("io.debezium.time.ZonedTimestamp").orElse(`"1970-01-01T00:00:00Z"`)
}

const connectDecimal = "org.apache.kafka.connect.data.Decimal"

func (c connectTypes) decimal(precision, scale int) connectType {
	switch c.settings.Decimals {
	case "string":
		return plain("string", decimalTexts(`"`, scale))
	case "double":
		return plain("double", decimalTexts("", scale))
	}
	return plain("bytes", decimalBytes).named(connectDecimal, "scale", strconv.Itoa(scale), "connect.decimal.precision", strconv.Itoa(precision))
}

func (c connectTypes) ofMySQL(d cdc.Declared) connectType {
	t := c.ofLake(d.Column.Type)
	switch {
	case d.Type == "tinyint" && !d.Unsigned:
		return plain("int8", integers)
	case d.Type == "tinyint", d.Type == "smallint" && !d.Unsigned:
		return plain("int16", integers)
	case d.Type == "bigint" && d.Unsigned && c.settings.BigintUnsigned == "precise":
		return plain("bytes", decimalBytes).named(connectDecimal, "scale", "0", "connect.decimal.precision", "20")
	case d.Type == "bigint":
		return plain("int64", integers)
	case d.Type == "decimal":
		return c.decimal(d.Length, d.Scale)
	case d.Type == "bit" && d.Length > 1:
		return plain("bytes", bitStrings(d.Length)).named("io.debezium.data.Bits", "length", strconv.Itoa(d.Length))
	case d.Type == "year":
		return t.named("io.debezium.time.Year")
	case d.Type == "time":
		return t.named("io.debezium.time.MicroTime")
	case d.Type == "datetime" && d.Scale <= 3:
		return plain("int64", milliseconds).named("io.debezium.time.Timestamp").orElse("0")
	case d.Type == "timestamp":
		return zoned(d.Scale)
	case d.Type == "json":
		return t.named("io.debezium.data.Json")
	case d.Type == "enum":
		return t.named("io.debezium.data.Enum", "allowed", allowed(d.Labels))
	case d.Type == "set":
		return t.named("io.debezium.data.EnumSet", "allowed", allowed(d.Labels))
	}
	return t
}

func allowed(labels []string) string {
	escaped := make([]string, len(labels))
	for i, label := range labels {
		escaped[i] = strings.ReplaceAll(label, ",", `\,`)
	}
	return strings.Join(escaped, ",")
}

const (
	geometryFields = `{"type":"bytes","optional":false,"field":"wkb"},{"type":"int32","optional":true,"field":"srid"},` +
		`{"type":"map","keys":{"type":"string","optional":false},"values":{"type":"string","optional":false},"optional":true,"field":"extensions"}`
	pointFields = `{"type":"double","optional":false,"field":"x"},{"type":"double","optional":false,"field":"y"},` +
		`{"type":"bytes","optional":true,"field":"wkb"},{"type":"int32","optional":true,"field":"srid"}`
	// A point is its byte order, which MySQL stores as little-endian, its type, and x and y.
	pointX, pointY, pointBytes = 5, 13, 21
)

// spatial joins a column of WKB with that of its SRIDs.
func spatial(d cdc.Declared, place, sridPlace int) field {
	point := d.Type == "point"
	t := connectType{head: `"type":"struct","fields":[` + geometryFields + "]", tail: `,"name":"io.debezium.data.geometry.Geometry","version":2,"doc":"Geometry"`}
	if point {
		t = connectType{head: `"type":"struct","fields":[` + pointFields + "]", tail: `,"name":"io.debezium.data.geometry.Point","version":1,"doc":"Geometry (POINT)"`}
	}
	f := t.field(d.Column.Name, place, !d.NotNull)
	f.values = func(columns []arrow.Array) printer {
		shapes, srids := columns[place].(*array.Binary), columns[sridPlace]
		srid := wholeNumbers(srids)
		return nullable(shapes, func(to []byte, row int) []byte {
			wkb := shapes.Value(row)
			if to = append(to, '{'); point && len(wkb) == pointBytes {
				to = appendFloat(append(to, `"x":`...), math.Float64frombits(binary.LittleEndian.Uint64(wkb[pointX:])), 64)
				to = append(appendFloat(append(to, `,"y":`...), math.Float64frombits(binary.LittleEndian.Uint64(wkb[pointY:])), 64), ',')
			}
			if to = append(appendBytes(append(to, `"wkb":`...), wkb), `,"srid":`...); srids.IsNull(row) || srid(row) == 0 {
				to = append(to, "null"...)
			} else {
				to = strconv.AppendInt(to, int64(int32(srid(row))), 10)
			}
			if !point {
				to = append(to, `,"extensions":null`...)
			}
			return append(to, '}')
		}, "null")
	}
	return f
}
