package letters

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
)

// point is where a record first came in.
type point struct {
	checkpoint uint64
	position   string
	unixMicros int64
}

func (r Row) point() point { return point{r.Checkpoint, r.Position, r.UnixMicros} }

func (p packed) point(at point) packed {
	return p.numbers(int64(at.checkpoint), at.unixMicros).texts(at.position)
}

func (p *packed) takePoint() point {
	return point{checkpoint: uint64(p.number()), unixMicros: p.number(), position: p.text()}
}

// splitPosition parts a record's position into what names its partition, and its offset.
func splitPosition(position string) (partition string, offset uint64, ok bool) {
	partition = strings.TrimRight(position, "0123456789")
	offset, err := strconv.ParseUint(position[len(partition):], 10, 64)
	return partition, offset, err == nil
}

// compareOffsets returns 0 unless the two are different records of one partition.
func (p point) compareOffsets(other point) int {
	partition, offset, ok := splitPosition(p.position)
	otherPartition, otherOffset, otherOK := splitPosition(other.position)
	if !ok || !otherOK || partition != otherPartition {
		return 0
	}
	return cmp.Compare(offset, otherOffset)
}

// isRecordOf reports whether two are of one record, which may have come in twice.
func (p point) isRecordOf(other point) bool {
	return p.position == other.position && p.unixMicros == other.unixMicros
}

// compare returns 0 where the order cannot be told. Checkpoints go first, since offsets start again in a topic that is made again.
func (p point) compare(other point) int {
	order := cmp.Or(cmp.Compare(p.checkpoint, other.checkpoint), p.compareOffsets(other))
	if order == 0 && p.position != other.position && p.unixMicros != 0 && other.unixMicros != 0 {
		return cmp.Compare(p.unixMicros, other.unixMicros)
	}
	return order
}

// keyText spells a key by its values alone, so that it survives a widening. The columns are sorted by name.
func keyText(columns []arrow.Array, row int) string {
	var text packed
	for _, column := range columns {
		if column.IsNull(row) {
			text = text.blobs(nil)
		} else {
			text = text.texts(column.ValueStr(row))
		}
	}
	return string(text)
}

// rowKeyText is keyText for a letter's RowKey. The two agree on integers and texts.
func rowKeyText(rowKey string) string {
	var values map[string]any
	decoder := json.NewDecoder(strings.NewReader(rowKey))
	if decoder.UseNumber(); decoder.Decode(&values) != nil {
		return rowKey
	}
	var text packed
	for _, name := range slices.Sorted(maps.Keys(values)) {
		text = text.texts(fmt.Sprint(values[name]))
	}
	return string(text)
}
