package shape

import (
	"encoding/base64"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/weir/weir/cdc/internal/values"
	"github.com/weir/weir/cdc/stream/internal/doc"
)

// Text returns the first of some nodes as a string column holds it: a container as JSON, and bytes that are no text in base64.
func Text(nodes []doc.Node) string {
	switch n := &nodes[0]; n.Kind {
	case doc.String, doc.Cell, doc.Number, doc.Decimal:
		return n.Text
	case doc.Bytes:
		if utf8.ValidString(n.Text) {
			return n.Text
		}
	case doc.Object, doc.Map, doc.Array:
		return string(AppendJSON(nil, nodes))
	default:
	}
	return strings.Trim(string(AppendJSON(nil, nodes)), `"`)
}

// AppendJSON writes the first of some nodes, with all that is below it.
func AppendJSON(to []byte, nodes []doc.Node) []byte {
	switch n := &nodes[0]; n.Kind {
	case doc.Null:
		return append(to, "null"...)
	case doc.Bool:
		return strconv.AppendBool(to, n.Int != 0)
	case doc.Number, doc.Decimal:
		return append(to, n.Text...)
	case doc.Int, doc.Long:
		return strconv.AppendInt(to, n.Int, 10)
	case doc.Float, doc.Double:
		value, bits := math.Float64frombits(uint64(n.Int)), 64
		if n.Kind == doc.Float {
			bits = 32
		}
		if math.IsNaN(value) || math.IsInf(value, 0) {
			return append(values.AppendFloat(append(to, '"'), value, bits), '"')
		}
		return values.AppendFloat(to, value, bits)
	case doc.Date:
		return append(values.AppendDate(append(to, '"'), int32(n.Int)), '"')
	case doc.Timestamp, doc.TimestampTZ:
		return append(values.AppendTimestamp(append(to, '"'), n.Int, n.Kind == doc.TimestampTZ), '"')
	case doc.Bytes:
		return append(base64.StdEncoding.AppendEncode(append(to, '"'), []byte(n.Text)), '"')
	case doc.Array:
		return appendChildren(to, nodes, "[]")
	case doc.Object, doc.Map:
		return appendChildren(to, nodes, "{}")
	default:
		if IsNull(n) {
			return append(to, "null"...)
		}
		return appendQuoted(to, n.Text)
	}
}

func appendChildren(to []byte, nodes []doc.Node, brackets string) []byte {
	to = append(to, brackets[0])
	for i := 1; i <= int(nodes[0].Size); i += int(nodes[i].Size) + 1 {
		if i > 1 {
			to = append(to, ',')
		}
		if brackets == "{}" {
			to = append(appendQuoted(to, nodes[i].Name), ':')
		}
		to = AppendJSON(to, nodes[i:])
	}
	return append(to, brackets[1])
}

func appendQuoted(to []byte, text string) []byte {
	const hex = "0123456789abcdef"
	to = append(to, '"')
	for _, r := range text {
		switch {
		case r == '"' || r == '\\':
			to = append(to, '\\', byte(r))
		case r == '\n':
			to = append(to, `\n`...)
		case r < ' ':
			to = append(to, '\\', 'u', '0', '0', hex[r>>4], hex[r&15])
		default:
			to = utf8.AppendRune(to, r)
		}
	}
	return append(to, '"')
}
