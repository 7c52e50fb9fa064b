package rows

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
)

// Constant returns an array of rows equal values: those that a column holds when
// it is filled with text, which is spelled as in a ddl.Fill. The place may also be
// that of the column's companion.
func (l *Layout) Constant(column int, text []byte, rows int) (arrow.Array, error) {
	if column < 0 || column >= len(l.fields) || rows < 0 {
		return nil, errors.New("a constant was asked for that the table cannot have")
	}
	field := l.fields[column]
	c := &l.columns[field.Source]
	if storageOf(field.Type.Kind) == storeBytes && rows > 0 && len(text) > math.MaxInt32/rows {
		return nil, ErrFull
	}
	var im images
	im.start(l)
	for ; im.rows < rows; im.rows++ {
		if !im.putConstant(c, text) {
			return nil, c.impossibleValue()
		}
	}
	if im.full {
		return nil, ErrFull
	}
	if field.Role == RoleKey && !c.knowsCompanion(string(text)) {
		return nil, fmt.Errorf("%w: the default of key column %q can be stored in several ways", ErrIncomplete, c.def.Name)
	}
	return im.vectors[column].take(field.Type.Arrow(), rows), nil
}

func (im *images) putConstant(c *column, text []byte) bool {
	switch c.class {
	case classText, classEnum, classSet, classJSON:
		v := &im.vectors[c.field]
		im.endString(v, append(v.data, text...))
		im.putNoCompanion(c)
		return utf8.Valid(text)
	case classFloat, classDouble:
		if f, err := strconv.ParseFloat(string(text), 64); err == nil && c.def.Length > 0 {
			text = strconv.AppendFloat(nil, roundAsServer(f, c.def.Scale), 'e', -1, 64)
		}
	}
	return im.putTextCell(c, text)
}

// knowsCompanion reports whether putConstant is right about the companion.
func (c *column) knowsCompanion(text string) bool {
	if c.class == classText {
		_, sure := c.charset.Encode(text)
		return sure
	}
	return c.class != classSet || text == ""
}

// roundAsServer follows the server's arithmetic for a DOUBLE(m,d), which can end
// one bit away from the nearest double.
func roundAsServer(f float64, scale int) float64 {
	whole, unit := math.Floor(f), math.Pow10(scale)
	return whole + math.RoundToEven((f-whole)*unit)/unit
}
