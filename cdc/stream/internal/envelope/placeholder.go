package envelope

import (
	"crypto/md5"
	"encoding/base64"
	"encoding/hex"
	"errors"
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
	case len(nodes) == 1:
		text := nodes[0].Text
		return text == p.text || text == p.base64 || text == p.hex || text == p.hstore
	case len(nodes) == 2 && nodes[0].Kind == doc.Array:
		if text := nodes[1].Text; text == p.text || text == p.base64 || text == p.uuid {
			return true
		}
	case len(nodes) == 2:
		return nodes[1].Name == p.text
	}
	// An array of numbers gets the placeholder's bytes.
	if len(nodes) != len(p.text)+1 || nodes[0].Kind != doc.Array {
		return false
	}
	for i, node := range nodes[1:] {
		if number, err := whole(node); err != nil || number != int64(int8(p.text[i])) {
			return false
		}
	}
	return true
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
