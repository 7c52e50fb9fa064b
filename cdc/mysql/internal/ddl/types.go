package ddl

import (
	"cmp"
	"errors"
	"math"
	"strings"

	"github.com/weir/weir/cdc/mysql/internal/tabledef"
)

// A family is the types among which a value can move unchanged.
type family int

const (
	familyOther family = iota
	familyInteger
	familyDecimal
	familyFloat
	familyText
	familyBinary
	familyLabels
	familyTemporal
	familySpatial
)

func familyOf(dataType string) family {
	switch dataType {
	case "tinyint", "smallint", "mediumint", "int", "bigint":
		return familyInteger
	case "decimal":
		return familyDecimal
	case "float", "double":
		return familyFloat
	case "char", "varchar", "tinytext", "text", "mediumtext", "longtext":
		return familyText
	case "binary", "varbinary", "tinyblob", "blob", "mediumblob", "longblob":
		return familyBinary
	case "enum", "set":
		return familyLabels
	case "date", "time", "datetime", "timestamp":
		return familyTemporal
	case "geometry", "point", "linestring", "polygon", "multipoint", "multilinestring", "multipolygon",
		"geomcollection", "geometrycollection":
		return familySpatial
	}
	return familyOther
}

func isString(c tabledef.Column) bool {
	return familyOf(c.Type) == familyText || familyOf(c.Type) == familyBinary
}

// largeCapacity returns the bytes that a TEXT or BLOB holds, or 0 for other types.
func largeCapacity(dataType string) int {
	switch dataType {
	case "tinytext", "tinyblob":
		return 1<<8 - 1
	case "text", "blob":
		return 1<<16 - 1
	case "mediumtext", "mediumblob":
		return 1<<24 - 1
	case "longtext", "longblob":
		return math.MaxUint32
	}
	return 0
}

// largeType returns the smallest TEXT or BLOB that holds so many bytes.
func largeType(of family, bytes int) string {
	base := "text"
	if of == familyBinary {
		base = "blob"
	}
	for _, size := range []string{"tiny", "", "medium"} {
		if bytes <= largeCapacity(size+base) {
			return size + base
		}
	}
	return "long" + base
}

// typeName reads the words of a type and resolves synonyms.
func (p *parser) typeName(c *columnSpec) string {
	if p.accept("NATIONAL") || p.at("NCHAR", "NVARCHAR") {
		c.encoding.charset = "utf8mb3"
	}
	switch {
	case p.accept("CHAR VARYING", "CHARACTER VARYING", "NCHAR VARYING", "NCHAR VARCHAR", "NVARCHAR", "VARCHARACTER"):
		return "varchar"
	case p.accept("CHARACTER", "NCHAR"):
		return "char"
	case p.accept("LONG VARBINARY"):
		return "mediumblob"
	case p.accept("LONG VARCHAR", "LONG VARCHARACTER", "LONG CHAR VARYING", "LONG CHARACTER VARYING", "LONG"):
		return "mediumtext"
	case p.accept("INT1", "BOOL", "BOOLEAN"):
		return "tinyint"
	case p.accept("INT2"):
		return "smallint"
	case p.accept("INT3", "MIDDLEINT"):
		return "mediumint"
	case p.accept("INT4", "INTEGER"):
		return "int"
	case p.accept("INT8"):
		return "bigint"
	case p.accept("SERIAL"):
		c.Unsigned = true
		c.makeSerial()
		return "bigint"
	case p.accept("DEC", "NUMERIC", "FIXED"):
		return "decimal"
	case p.accept("FLOAT4"), p.session.has(modeRealAsFloat) && p.accept("REAL"):
		return "float"
	case p.accept("FLOAT8 PRECISION", "FLOAT8", "DOUBLE PRECISION", "REAL"):
		return "double"
	case p.accept("SQL_TSI_YEAR"):
		return "year"
	case p.accept("GEOMCOLLECTION", "GEOMETRYCOLLECTION"):
		if p.session.mysqlSince(80011) {
			return "geomcollection"
		}
		return "geometrycollection"
	case p.session.MariaDB && p.accept("JSON"):
		c.encoding, c.binaryCollation = encoding{charset: "utf8mb4"}, true
		return "longtext"
	}
	return strings.ToLower(p.name())
}

func (p *parser) dataType(c *columnSpec) {
	if !p.shown && p.session.has(modeMaxDB) || p.session.MariaDB && p.session.has(modeOracle) {
		p.fail(errors.New("sql_mode gives types the meanings of another database"))
	}
	c.Type = p.typeName(c)
	if familyOf(c.Type) == familyLabels {
		p.list(func() { c.labels = append(c.labels, p.text()) })
		return
	}
	var sizes []int
	if p.at("(") {
		p.list(func() { sizes = append(sizes, p.integer()) })
	}
	given := len(sizes)
	sizes = append(sizes, 0, 0)
	switch c.Type {
	case "decimal":
		c.Length, c.Scale = cmp.Or(sizes[0], 10), sizes[1]
	case "float", "double":
		const floatBits = 24
		if given == 2 {
			c.Length, c.Scale = sizes[0], sizes[1]
		} else if sizes[0] > floatBits {
			c.Type = "double"
		}
	case "char", "varchar", "binary", "varbinary", "bit":
		if c.Length = sizes[0]; given == 0 {
			c.Length = 1
		}
	case "vector":
		c.Length = cmp.Or(sizes[0], 2048)
	case "text", "blob":
		if c.wantedChars = sizes[0]; given > 0 && p.session.mysqlSince(80000) {
			c.wantedChars = max(sizes[0], 1) // Older servers ignore a zero.
		}
	case "time", "datetime", "timestamp":
		c.Scale = sizes[0]
	case "year":
		if sizes[0] == 2 && p.session.MariaDB {
			c.Length = 2
		}
	case "json", "uuid", "inet4", "inet6":
	default:
		if familyOf(c.Type) == familyOther {
			p.fail(errors.New("the type of column " + c.Name + " is not known"))
		}
	}
}
