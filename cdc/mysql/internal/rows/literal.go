package rows

import (
	"encoding/hex"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

// Nothing reaches a statement unless it is in hexadecimal or matches one of these.
var (
	numberPattern  = regexp.MustCompile(`^(-?)0*(\d{1,65}(?:\.\d{1,38})?)$`)
	momentPattern  = regexp.MustCompile(`^\d{4}-\d\d-\d\d( \d\d:\d\d:\d\d(\.\d{1,6})?)?$`)
	timePattern    = regexp.MustCompile(`^-?\d{2,3}:\d\d:\d\d(\.\d{1,6})?$`)
	addressPattern = regexp.MustCompile(`^[0-9a-f:.-]{2,45}$`)
)

// Literal returns SQL for which `column = sql`, or IN, finds the rows that hold
// this value by their index, in the session of [Layout.SelectList]. It also finds
// those that the collation holds equal. It is not ok for null, for a type that
// cannot be compared exactly, or for a value that several cells convert to.
//
// The place may also be that of a [RoleKey] field, with that field's values. Where
// they are not null they give the literal of the column that they accompany.
func (l *Layout) Literal(column int, values arrow.Array, row int) (sql string, ok bool) {
	if column < 0 || column >= len(l.fields) || values.IsNull(row) {
		return "", false
	}
	field := l.fields[column]
	c := &l.columns[field.Source]
	var cell []byte
	switch text, isText := values.(array.StringLike); {
	case field.Role == "":
		cell, ok = c.cellOf(values, row)
	case field.Role == RoleKey && isText && c.class == classText:
		var err error
		cell, err = hex.DecodeString(text.Value(row))
		ok = err == nil
	case field.Role == RoleKey && isText && c.class != classSet:
		cell, ok = []byte(text.Value(row)), true
	}
	if !ok {
		return "", false
	}
	return c.literal(cell)
}

// literal takes a cell as SELECT sends it, but the number of a bit or an enum.
func (c *column) literal(cell []byte) (string, bool) {
	switch c.class {
	case classInteger, classYear, classDecimal, classBit, classEnum:
		return string(numberPattern.ReplaceAll(cell, []byte("$1$2"))), numberPattern.Match(cell)
	case classDate, classDateTime, classTimestamp:
		return "'" + string(cell) + "'", momentPattern.Match(cell)
	case classTime:
		return "'" + string(cell) + "'", timePattern.Match(cell)
	case classAddress:
		return "'" + string(cell) + "'", addressPattern.Match(cell)
	case classText, classBytes:
		// With an introducer and no COLLATE, the column's collation prevails.
		return fmt.Sprintf("_%s X'%X'", c.charsetName(), cell), c.wire != wireVector
	}
	return "", false
}

// cellOf undoes the type mapping. The array may be of a wider type than the column's.
func (c *column) cellOf(values arrow.Array, row int) (cell []byte, ok bool) {
	isNumber := c.class == classInteger || c.class == classYear || c.class == classDecimal || c.class == classBit
	switch a := values.(type) {
	case *array.Boolean:
		return []byte(map[bool]string{false: "0", true: "1"}[a.Value(row)]), isNumber
	case *array.Int32:
		return strconv.AppendInt(nil, int64(a.Value(row)), 10), isNumber
	case *array.Int64:
		if c.class == classTime {
			return c.timeCell(a.Value(row))
		}
		return strconv.AppendInt(nil, a.Value(row), 10), isNumber
	case *array.Decimal128:
		scale := int(a.DataType().(arrow.DecimalType).GetScale())
		text := fmt.Sprintf("%.*d", scale+1, a.Value(row).BigInt())
		point := len(text) - max(scale, 0)
		return []byte(strings.TrimSuffix(text[:point]+"."+text[point:], ".")), isNumber && scale >= 0
	case *array.Date32:
		return a.Value(row).ToTime().AppendFormat(nil, time.DateOnly), c.class == classDate
	case *array.Timestamp:
		moment := a.Value(row).ToTime(a.DataType().(*arrow.TimestampType).Unit)
		return moment.AppendFormat(nil, time.DateTime+".999999"), c.class == classDateTime || c.class == classTimestamp
	case interface{ Value(int) []byte }:
		return a.Value(row), c.class == classBytes
	case array.StringLike:
		return c.textCell(a.Value(row))
	}
	return nil, false
}

func (c *column) textCell(text string) (cell []byte, ok bool) {
	switch c.class {
	case classText:
		return c.charset.Encode(text)
	case classEnum:
		// By number, because the server reads some labels as numbers.
		i := slices.Index(c.def.Labels, text)
		sole := i >= 0 && text != "" && !slices.Contains(c.def.Labels[i+1:], text) && (!c.def.LabelsLossy || !strings.Contains(text, "?"))
		return strconv.AppendInt(nil, int64(i+1), 10), sole || i < 0 && text == ""
	}
	return []byte(text), c.class == classDecimal || c.class == classAddress
}

// timeCell spells exactly the column's digits, because in a list some servers compare times as text.
func (c *column) timeCell(micros int64) (cell []byte, ok bool) {
	size := uint64(max(micros, -micros))
	if micros < 0 {
		cell = []byte{'-'}
	}
	seconds := size / microsPerSecond
	cell = fmt.Appendf(cell, "%02d:%02d:%02d", seconds/3600, seconds/60%60, seconds%60)
	tick := microsPerTick(c.def.Scale)
	if c.def.Scale > 0 {
		cell = fmt.Appendf(cell, ".%0*d", c.def.Scale, size%microsPerSecond/tick)
	}
	return cell, size%tick == 0
}
