package shape

import (
	"encoding/base64"
	"math"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/internal/values"
	"github.com/weir/weir/cdc/stream/internal/doc"
)

// scalar is a value as its column stores it. A float is in word, as the bits of its own width.
type scalar struct {
	word int64
	wide decimal128.Num
	text string
}

// IsNull reports whether a node has no value, as an empty cell has none.
func IsNull(n *doc.Node) bool { return n.Kind == doc.Null || n.Kind == doc.Cell && n.Text == "" }

// convert reports whether the first of some nodes is a value of a field that is not nested. Where
// that is loose, a value of another type is one too if nothing is lost.
func (f *field) convert(nodes []doc.Node, loose bool, zone *time.Location, v *scalar) bool {
	n := &nodes[0]
	loose = loose || f.Loose
	var err error
	switch f.Kind {
	case cdc.String:
		if n.Kind == doc.Bytes && f.cover == cdc.Shown && !utf8.ValidString(n.Text) {
			return false
		}
		if loose || n.Kind == doc.String || n.Kind == doc.Cell {
			v.text = Text(nodes)
			return true
		}
	case cdc.Long, cdc.Int, cdc.Decimal, cdc.Float, cdc.Double:
		return f.convertNumber(nodes, loose, v)
	case cdc.TimestampTZ, cdc.Timestamp, cdc.Date:
		return f.convertTime(nodes, loose, zone, v)
	case cdc.Boolean:
		if v.word = n.Int; n.Kind == doc.Bool {
			return true
		}
		if loose || n.Kind == doc.Cell && isTruth(n.Text) {
			truth, err := values.ParseBoolean(Text(nodes))
			if v.word = 0; truth {
				v.word = 1
			}
			return err == nil
		}
	case cdc.Binary:
		if v.text = n.Text; loose && n.Kind == doc.String {
			var decoded []byte
			decoded, err = base64.StdEncoding.DecodeString(n.Text)
			v.text = string(decoded)
			return err == nil
		}
		return n.Kind == doc.Bytes || n.Kind == doc.Cell
	default:
	}
	return false
}

func (f *field) convertNumber(nodes []doc.Node, loose bool, v *scalar) bool {
	n := &nodes[0]
	text := n.Text
	switch n.Kind {
	case doc.Number, doc.Decimal:
	case doc.Cell, doc.String:
		if !loose && (n.Kind == doc.String || !isNumeral(text)) {
			return false
		}
	case doc.Int, doc.Long:
		if v.word = n.Int; f.Kind == cdc.Long || f.Kind == cdc.Int && n.Int == int64(int32(n.Int)) {
			return true
		}
		text = Text(nodes)
	case doc.Float, doc.Double:
		if v.word = n.Int; f.Kind == cdc.Double {
			return true
		}
		if v.word = int64(math.Float32bits(float32(math.Float64frombits(uint64(n.Int))))); f.Kind == cdc.Float && n.Kind == doc.Float {
			return true
		}
		text = Text(nodes)
	default:
		return false
	}
	var err error
	var float float64
	switch f.Kind {
	case cdc.Decimal:
		v.wide, err = values.ParseDecimal(text, f.Precision, f.Scale)
	case cdc.Double:
		float, err = values.ParseFloat(text, 64)
		v.word = int64(math.Float64bits(float))
	case cdc.Float:
		float, err = values.ParseFloat(text, 32)
		v.word = int64(math.Float32bits(float32(float)))
	default:
		if v.word, err = values.ParseLong(text); err == nil && f.Kind == cdc.Int {
			_, err = values.Int(v.word)
		}
	}
	return err == nil
}

func isTruth(text string) bool {
	return strings.EqualFold(text, "true") || strings.EqualFold(text, "false")
}

func countDigits(text string) (count int) {
	for count < len(text) && text[count]-'0' <= 9 {
		count++
	}
	return count
}

// isNumeral reports whether a cell starts as a number does, and not as a code such as 007 or +4930.
func isNumeral(text string) bool {
	text = strings.TrimPrefix(text, "-")
	whole := countDigits(text)
	return whole == 1 || whole > 1 && text[0] != '0' || strings.HasPrefix(text, ".") && countDigits(text[1:]) > 0
}
