package typed

import (
	"encoding/base64"
	"fmt"
	"math"
	"strconv"

	"github.com/weir/weir/cdc/internal/values"
	"github.com/weir/weir/cdc/stream/internal/doc"
)

// Names that a schema spells once are spelled for every value, so JSON can be far longer than its record.
const maxJSONBytes = 2 * doc.MaxBytes

var errJSONBytes = fmt.Errorf("the record takes more than %d MiB as JSON", maxJSONBytes>>20)

// Collapse replaces the last value of a doc, which starts at a place, with its JSON text.
func Collapse(d *doc.Doc, place int) error {
	start := len(d.Spelled)
	if d.Spelled = AppendJSON(d.Spelled, d.Nodes[place:]); len(d.Spelled) > maxJSONBytes {
		return errJSONBytes
	}
	d.Nodes = append(d.Nodes[:place], doc.Node{Kind: doc.String, Name: d.Nodes[place].Name, Text: View(d.Spelled[start:])})
	return nil
}

// AppendJSON writes the first value of some nodes, or stops short after more than twice [doc.MaxBytes].
// Bytes are in Base64, times in ISO 8601, and numbers that are not finite in quotes.
func AppendJSON(to []byte, nodes []doc.Node) []byte {
	switch node := &nodes[0]; node.Kind {
	case doc.Null:
		return append(to, "null"...)
	case doc.Bool:
		return strconv.AppendBool(to, node.Int != 0)
	case doc.Number, doc.Decimal:
		return append(to, node.Text...)
	case doc.Int, doc.Long:
		return strconv.AppendInt(to, node.Int, 10)
	case doc.Float:
		return appendFloat(to, node.Int, 32)
	case doc.Double:
		return appendFloat(to, node.Int, 64)
	case doc.Date:
		return append(values.AppendDate(append(to, '"'), int32(node.Int)), '"')
	case doc.Timestamp, doc.TimestampTZ:
		return append(values.AppendTimestamp(append(to, '"'), node.Int, node.Kind == doc.TimestampTZ), '"')
	case doc.Bytes:
		return append(base64.StdEncoding.AppendEncode(append(to, '"'), []byte(node.Text)), '"')
	case doc.Array:
		return append(appendInner(append(to, '['), nodes, false), ']')
	case doc.Object, doc.Map:
		return append(appendInner(append(to, '{'), nodes, true), '}')
	default:
		return appendQuoted(to, node.Text)
	}
}

func appendInner(to []byte, nodes []doc.Node, named bool) []byte {
	for i := 1; i <= int(nodes[0].Size) && len(to) <= maxJSONBytes; i += int(nodes[i].Size) + 1 {
		if i > 1 {
			to = append(to, ',')
		}
		if named {
			to = append(appendQuoted(to, nodes[i].Name), ':')
		}
		to = AppendJSON(to, nodes[i:])
	}
	return to
}

func appendFloat(to []byte, held int64, bits int) []byte {
	value := math.Float64frombits(uint64(held))
	if math.IsNaN(value) || math.IsInf(value, 0) {
		return append(values.AppendFloat(append(to, '"'), value, bits), '"')
	}
	return values.AppendFloat(to, value, bits)
}

func appendQuoted(to []byte, text string) []byte {
	to = append(to, '"')
	for i := range len(text) {
		switch c := text[i]; {
		case c == '"' || c == '\\':
			to = append(to, '\\', c)
		case c < ' ':
			to = fmt.Appendf(to, `\u%04x`, c)
		default:
			to = append(to, c)
		}
	}
	return append(to, '"')
}
