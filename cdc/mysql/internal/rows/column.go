package rows

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/mysql/internal/charset"
	"github.com/weir/weir/cdc/mysql/internal/jsonb"
	"github.com/weir/weir/cdc/mysql/internal/tabledef"
)

// A class is a group of MySQL types whose cells are read in the same way.
type class uint8

const (
	classInteger class = iota
	classYear
	classBit
	classFloat
	classDouble
	classDecimal
	classDate
	classDateTime
	classTimestamp
	classTime
	classText
	classBytes
	classEnum
	classSet
	classJSON
	classSpatial
	// classAddress is MariaDB's UUID, INET4 and INET6: bytes that are shown as text.
	classAddress
)

// A sqlType is what a type's name says about a column.
type sqlType struct {
	name  string
	class class
	wire  wireType
	// bytes is the size of an integer or an address, or of the length before a blob.
	bytes int
}

// sqlTypes is not changed. Spatial types are in the order of their numbers in a table map.
var sqlTypes = [...]sqlType{
	{"tinyint", classInteger, wireTiny, 1},
	{"smallint", classInteger, wireShort, 2},
	{"mediumint", classInteger, wireInt24, 3},
	{"int", classInteger, wireLong, 4},
	{"bigint", classInteger, wireLongLong, 8},
	{"year", classYear, wireYear, 0},
	{"bit", classBit, wireBit, 0},
	{"float", classFloat, wireFloat, 0},
	{"double", classDouble, wireDouble, 0},
	{"decimal", classDecimal, wireDecimal, 0},
	{"date", classDate, wireDate, 0},
	{"datetime", classDateTime, wireDateTime, 0},
	{"timestamp", classTimestamp, wireTimestamp, 0},
	{"time", classTime, wireTime, 0},
	{"char", classText, wireChar, 0},
	{"varchar", classText, wireVarchar, 0},
	{"tinytext", classText, wireBlob, 1},
	{"text", classText, wireBlob, 2},
	{"mediumtext", classText, wireBlob, 3},
	{"longtext", classText, wireBlob, 4},
	{"binary", classBytes, wireChar, 0},
	{"varbinary", classBytes, wireVarchar, 0},
	{"tinyblob", classBytes, wireBlob, 1},
	{"blob", classBytes, wireBlob, 2},
	{"mediumblob", classBytes, wireBlob, 3},
	{"longblob", classBytes, wireBlob, 4},
	{"vector", classBytes, wireVector, 0},
	{"uuid", classAddress, wireChar, 16},
	{"inet4", classAddress, wireChar, 4},
	{"inet6", classAddress, wireChar, 16},
	{"enum", classEnum, wireEnum, 0},
	{"set", classSet, wireSet, 0},
	{"json", classJSON, wireJSON, 0},
	{"geometry", classSpatial, wireSpatial, 0},
	{"point", classSpatial, wireSpatial, 0},
	{"linestring", classSpatial, wireSpatial, 0},
	{"polygon", classSpatial, wireSpatial, 0},
	{"multipoint", classSpatial, wireSpatial, 0},
	{"multilinestring", classSpatial, wireSpatial, 0},
	{"multipolygon", classSpatial, wireSpatial, 0},
	{"geomcollection", classSpatial, wireSpatial, 0},
}

func findType(name string) int {
	if name == "geometrycollection" { // As MySQL 5.7 spells it.
		name = "geomcollection"
	}
	return slices.IndexFunc(sqlTypes[:], func(t sqlType) bool { return t.name == name })
}

const (
	maxLakePrecision  = 38
	maxMySQLPrecision = 65
	maxFractionDigits = 6
	maxBits           = 64
	noCompanion       = -1
)

// A column is a source column with what its cells need from the definition.
type column struct {
	sqlType
	def     *tabledef.Column
	lake    cdc.Type
	storage storage
	// field and companion are places in Layout.Fields.
	field, companion int
	charset          *charset.Charset
	groups           []jsonb.DecimalGroup
	// unordered says that the key's index does not hold this column's whole values in order.
	unordered bool
}

func newColumn(def *tabledef.Column, place int) (column, error) {
	c := column{def: def, field: place, companion: noCompanion}
	if i := findType(def.Type); i >= 0 {
		c.sqlType = sqlTypes[i]
		c.lake = c.lakeType()
	}
	if c.lake.Kind == "" || c.isTemporal() && (def.Scale < 0 || def.Scale > maxFractionDigits) {
		return c, unsupported(def, fmt.Sprintf("the type %s with length %d and scale %d", def.Type, def.Length, def.Scale))
	}
	c.storage = storageOf(c.lake.Kind)
	switch c.class {
	case classDecimal:
		c.groups = jsonb.AppendDecimalGroups(nil, def.Length, def.Scale)
	case classText, classEnum, classSet, classJSON:
		var err error
		if c.charset, err = charset.Lookup(c.charsetName()); err != nil {
			return c, unsupported(def, fmt.Sprintf("the character set %q", def.Charset))
		}
	}
	return c, nil
}

func (c *column) isTemporal() bool { return c.class >= classDate && c.class <= classTime }

func (c *column) quoted() string { return "`" + strings.ReplaceAll(c.def.Name, "`", "``") + "`" }

func unsupported(def *tabledef.Column, what string) error {
	return &cdc.Problem{
		Cause:     fmt.Sprintf("column %q has %s, which Weir cannot copy", def.Name, what),
		Remedy:    "alter the column, or leave the table out of source.tables",
		Permanent: true,
	}
}

func (c *column) charsetName() string {
	switch {
	case c.class == classJSON:
		return "utf8mb4"
	case c.class == classBytes, c.class != classText && c.def.Charset == "":
		return charset.Binary
	}
	return c.def.Charset
}

// lakeType is the type mapping. It has no kind if the column's sizes are impossible.
func (c *column) lakeType() cdc.Type {
	length, scale := c.def.Length, c.def.Scale
	var kind cdc.Kind
	switch c.class {
	case classInteger:
		bits := 8*c.bytes - 1
		if c.def.Unsigned {
			bits++
		}
		if bits >= 32 {
			return wholeNumber(bits)
		}
		kind = cdc.Int
	case classBit:
		if length == 1 {
			kind = cdc.Boolean
		} else if length > 1 && length <= maxBits {
			return wholeNumber(length)
		}
	case classDecimal:
		if length < 1 || length > maxMySQLPrecision || scale < 0 || scale > length {
			break
		}
		if length <= maxLakePrecision {
			return cdc.Type{Kind: cdc.Decimal, Precision: length, Scale: scale}
		}
		kind = cdc.String
	case classYear:
		if length != 2 { // SELECT does not show the century of a YEAR(2).
			kind = cdc.Int
		}
	case classFloat:
		kind = cdc.Float
	case classDouble:
		kind = cdc.Double
	case classDate:
		kind = cdc.Date
	case classDateTime:
		kind = cdc.Timestamp
	case classTimestamp:
		kind = cdc.TimestampTZ
	case classTime:
		kind = cdc.Long
	case classText, classEnum, classSet, classJSON, classAddress:
		kind = cdc.String
	case classBytes, classSpatial:
		kind = cdc.Binary
	}
	return cdc.Type{Kind: kind}
}

func wholeNumber(bits int) cdc.Type {
	if bits < maxBits {
		return cdc.Type{Kind: cdc.Long}
	}
	return cdc.Type{Kind: cdc.Decimal, Precision: 20}
}

// blurs reports whether two different cells can become the same value.
func (c *column) blurs() bool {
	switch c.class {
	case classDate, classDateTime, classTimestamp:
		return true
	case classText:
		return !c.charset.OneToOne
	case classEnum, classSet:
		return slices.Contains(c.def.Labels, "")
	}
	return false
}
