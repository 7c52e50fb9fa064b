package envelope

import (
	"crypto/md5"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/weir/weir/cdc/stream/internal/doc"
	"github.com/weir/weir/cdc/stream/internal/typed"
)

var errUnavailable = errors.New("the message has Debezium's placeholder for a large value that did not change; set REPLICA IDENTITY FULL on the table, or use Debezium's ReselectColumnsPostProcessor")

// placeholder is what Debezium writes for a value that the database did not log, in its forms for each type.
type placeholder struct{ text, base64, hex, uuid, hstore string }

func newPlaceholder(setting string) placeholder {
	text := setting
	if digits, ok := strings.CutPrefix(setting, "hex:"); ok {
		if decoded, err := hex.DecodeString(digits); err == nil && len(decoded) > 0 {
			text = string(decoded)
		}
	}
	// This is Java's UUID.nameUUIDFromBytes.
	id := uuid.UUID(md5.Sum([]byte(text)))
	id[6], id[8] = id[6]&0x0f|0x30, id[8]&0x3f|0x80
	return placeholder{
		text: text, base64: base64.StdEncoding.EncodeToString([]byte(text)), hex: hex.EncodeToString([]byte(text)),
		uuid: id.String(), hstore: `{"` + text + `":"` + text + `"}`,
	}
}

func (p *placeholder) is(value doc.Doc) bool {
	nodes := value.Nodes
	switch {
	case len(nodes) == 0:
		return false
	case len(nodes) == 1:
		text := nodes[0].Text
		return text == p.text || text == p.base64 || text == p.hex || text == p.hstore
	case nodes[0].Kind != doc.Array:
		return len(nodes) == 2 && nodes[1].Name == p.text
	case len(nodes) == 2 && (nodes[1].Text == p.text || nodes[1].Text == p.base64 || nodes[1].Text == p.uuid):
		return true
	}
	// An array of numbers gets the placeholder's bytes.
	rest := p.text
	for element := range typed.Inner(value) {
		if rest == "" || !standsFor(element, int64(int8(rest[0]))) {
			return false
		}
		rest = rest[1:]
	}
	return rest == ""
}

// standsFor reports whether an element is a small number, in any of the encodings of numbers.
func standsFor(element doc.Doc, small int64) bool {
	n := element.Nodes[0]
	if n.Kind == doc.Object {
		n = typed.Top(element.Member("value"))
	}
	if n.Kind == doc.Float || n.Kind == doc.Double {
		return math.Float64frombits(uint64(n.Int)) == float64(small)
	}
	if number, err := whole(n); err == nil {
		return number == small
	}
	// The unscaled value of a decimal has a zero for each digit of its scale.
	digits, err := digitsOf(n, 0)
	zeros, ok := strings.CutPrefix(digits, strconv.FormatInt(small, 10))
	return err == nil && ok && strings.Trim(zeros, "0") == ""
}

func (p *placeholder) isIn(row doc.Doc) bool {
	for value := range typed.Inner(row) {
		if p.is(value) {
			return true
		}
	}
	return false
}

// fill takes the old value for the placeholder. A null is no such value: it stands for a column that was not logged either.
func (p *placeholder) fill(value, old doc.Doc) (doc.Doc, error) {
	if !p.is(value) {
		return value, nil
	}
	if typed.Top(old).Kind == doc.Null || p.is(old) {
		return value, errUnavailable
	}
	return old, nil
}
