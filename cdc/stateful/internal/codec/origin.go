package codec

import (
	"encoding/json"
	"strings"

	"github.com/weir/weir/cdc"
)

// PartitionOf returns the "stream/partition" of a record's position, or "" for another kind of position.
func PartitionOf(position string) string {
	return position[:max(0, strings.LastIndexByte(position, '@'))]
}

// StreamOf returns the stream of such a partition.
func StreamOf(partition string) string {
	return partition[:max(0, strings.LastIndexByte(partition, '/'))]
}

// Origins returns the origin of each row.
func Origins(images cdc.Images) []cdc.Origin {
	all := make([]cdc.Origin, 0, images.Len())
	for _, origin := range images.Origins {
		for range origin.Rows {
			all = append(all, cdc.Origin{Rows: 1, Position: origin.Position, UnixMicros: origin.UnixMicros})
		}
	}
	for len(all) < images.Len() {
		all = append(all, cdc.Origin{Rows: 1})
	}
	return all
}

// AppendQuoted appends a JSON string.
func AppendQuoted[T ~string | ~[]byte](to []byte, text T) []byte {
	for i := range len(text) {
		if c := text[i]; c < ' ' || c > '~' || c == '"' || c == '\\' {
			quoted, _ := json.Marshal(string(text)) // Strings always encode.
			return append(to, quoted...)
		}
	}
	return append(append(append(to, '"'), text...), '"')
}
