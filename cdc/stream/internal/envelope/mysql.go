package envelope

import (
	"encoding/binary"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/stream/internal/doc"
	"github.com/weir/weir/cdc/stream/internal/typed"
)

var (
	errLatin1 = errors.New("the text has a character that stands for no byte")
	errLabel  = errors.New("the number stands for no label of the column's type")
)

// mysqlColumn reads what Canal writes for a type, which is spelled as in DDL. What it does not know stays text.
func mysqlColumn(spelled string, zone *time.Location) *column {
	head, arguments, _ := strings.Cut(spelled, "(")
	tail := ""
	if end := strings.LastIndexByte(arguments, ')'); end >= 0 {
		arguments, tail = arguments[:end], arguments[end+1:]
	}
	name, more, _ := strings.Cut(strings.ToLower(strings.TrimSpace(head)+" "+tail), " ")
	unsigned := strings.Contains(more, "unsigned") || strings.Contains(more, "zerofill")
	first, second, two := strings.Cut(arguments, ",")
	length, scale := smallNumber(first), smallNumber(second)

	switch name {
	case "tinyint", "smallint", "mediumint", "int1", "int2", "int3", "middleint", "bool", "boolean", "year":
		return plain(cdc.Int, readInt)
	case "int", "integer", "int4":
		if unsigned {
			return plain(cdc.Long, readLong)
		}
		return plain(cdc.Int, readInt)
	case "bigint", "int8", "serial":
		if unsigned || name == "serial" {
			return decimalFromText(unsigned64.Precision, 0)
		}
		return plain(cdc.Long, readLong)
	case "decimal", "numeric", "dec", "fixed":
		// Without arguments it is text, since some writers leave them out whatever they are.
		return decimalFromText(length, scale)
	case "float", "float4":
		if length > 24 && !two {
			return floating(cdc.Double)
		}
		return floating(cdc.Float)
	case "double", "real", "float8":
		return floating(cdc.Double)
	case "bit":
		return bitColumn(length, readUnsigned)
	case "date":
		return calendar(cdc.Date, time.UTC)
	case "datetime":
		return calendar(cdc.Timestamp, time.UTC)
	case "timestamp":
		return calendar(cdc.TimestampTZ, zone)
	case "time":
		return plain(cdc.Long, readClock)
	case "enum", "set":
		return labelled(labelsIn(arguments), name == "set")
	case "binary":
		return padded(max(1, length))
	case "varbinary", "tinyblob", "blob", "mediumblob", "longblob":
		return padded(0)
	case "geometry", "point", "linestring", "polygon", "multipoint", "multilinestring", "multipolygon", "geometrycollection", "geomcollection":
		return &column{schema: typed.Of("", cdc.Binary), spatial: storedSpatial}
	}
	return plain(cdc.String, readString)
}

// smallNumber returns 0 for all that is not a length of a number or of a BINARY.
func smallNumber(text string) int {
	number, err := strconv.ParseUint(strings.TrimSpace(text), 10, 8)
	if err != nil {
		return 0
	}
	return int(number)
}

func readUnsigned(n doc.Node) (uint64, error) {
	if value, err := strconv.ParseUint(n.Text, 10, 64); err == nil {
		return value, nil
	}
	value, err := whole(n) // Java has no unsigned long.
	return uint64(value), err
}

// latin1 undoes Canal's way with bytes, which is a character for each.
func latin1(n doc.Node) ([]byte, error) {
	if !isText(n) {
		return nil, errType
	}
	content := make([]byte, 0, len(n.Text))
	for _, c := range n.Text {
		if c > 0xff {
			return nil, errLatin1
		}
		content = append(content, byte(c))
	}
	return content, nil
}

// padded puts back the zeros that the binlog leaves off a BINARY.
func padded(length int) *column {
	return plain(cdc.Binary, func(n doc.Node) (doc.Node, error) {
		content, err := latin1(n)
		return doc.Node{Kind: doc.Bytes, Text: typed.View(append(content, make([]byte, max(0, length-len(content)))...))}, err
	})
}

func storedSpatial(value doc.Doc) (wkb string, srid int64, err error) {
	const sridBytes = 4
	content, err := latin1(value.Nodes[0])
	if len(content) < sridBytes {
		return "", 0, err
	}
	return typed.View(content[sridBytes:]), int64(binary.LittleEndian.Uint32(content)), nil
}

// labelled turns the numbers of the binlog into labels. Other text is taken for the labels themselves.
func labelled(labels []string, set bool) *column {
	return plain(cdc.String, func(n doc.Node) (doc.Node, error) {
		number, err := readUnsigned(n)
		if err != nil || len(labels) == 0 {
			return readString(n)
		}
		var chosen []string
		switch {
		case set && number>>len(labels) != 0, !set && number > uint64(len(labels)):
			return n, errLabel
		case set:
			for i, label := range labels {
				if number>>i&1 == 1 {
					chosen = append(chosen, label)
				}
			}
		case number > 0:
			chosen = labels[number-1 : number]
		}
		return doc.Node{Kind: doc.String, Text: strings.Join(chosen, ",")}, nil
	})
}

// labelsIn reads a list of MySQL's string literals.
func labelsIn(list string) (labels []string) {
	for i := 0; i < len(list); i++ {
		quote := list[i]
		if quote != '\'' && quote != '"' {
			continue
		}
		var label []byte
		for i++; i < len(list); i++ {
			c := list[i]
			if c == '\\' && i+1 < len(list) {
				i++
				c = list[i]
				if at := strings.IndexByte("0bnrtZ", c); at >= 0 {
					c = "\x00\b\n\r\t\x1a"[at]
				}
			} else if c == quote {
				if i+1 == len(list) || list[i+1] != quote {
					break
				}
				i++
			}
			label = append(label, c)
		}
		labels = append(labels, strings.TrimRight(string(label), " "))
	}
	return labels
}
