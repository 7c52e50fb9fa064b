package column

import (
	"encoding/base64"
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weir/weir/cdc"
)

var (
	errObject    = errors.New("the JSON value is not an object")
	errArray     = errors.New("the JSON value is not an array")
	errScalar    = errors.New("the JSON value is an object or an array")
	errBase64    = errors.New("the JSON value is not in base64")
	errSameField = errors.New("the JSON object has the field twice")
)

// decoder makes a column of valid JSON values. An empty one is missing.
type decoder func(raws []string, fail Fail) arrow.Array

// ParseJSON reads a column of strings or binaries. It splits the documents into columns
// of text, a level at a time, and casts those, so a number keeps its digits.
func ParseJSON(to cdc.Type) Kernel {
	decode := decoderOf(to)
	return func(in arrow.Array, fail Fail) arrow.Array {
		texts, raws := relabel(arrow.BinaryTypes.String)(in, fail).(*array.String), make([]string, in.Len())
		offsets, bytes := offsetsOf(in), bytesOf(in)
		for row := range raws {
			if in.IsNull(row) {
				continue
			}
			if err := checkJSON(bytes[offsets[row]:offsets[row+1]]); err != nil {
				fail(row, err)
			} else {
				raws[row], _ = cutValue(texts.Value(row))
			}
		}
		return decode(raws, fail)
	}
}

func decoderOf(to cdc.Type) decoder {
	switch to.Kind {
	case cdc.Struct:
		return structDecoder(to)
	case cdc.List, cdc.Map:
		return listDecoder(to)
	}
	kernel := fromText(to)
	return func(raws []string, fail Fail) arrow.Array {
		bytes := 0
		for _, raw := range raws {
			bytes += len(raw)
		}
		return kernel(write(arrow.BinaryTypes.String, len(raws), bytes, given(raws), fail, func(text []byte, row int) ([]byte, error) {
			switch raw := raws[row]; {
			case raw[0] == '"' && to.Kind == cdc.Binary:
				text, err := base64.StdEncoding.AppendDecode(text, []byte(unquote(raw)))
				if err != nil {
					return nil, errBase64
				}
				return text, nil
			case to.Kind == cdc.Binary:
				return nil, errBase64
			case raw[0] == '"':
				return append(text, unquote(raw)...), nil
			case (raw[0] == '{' || raw[0] == '[') && to.Kind != cdc.String:
				return nil, errScalar
			default:
				return append(text, raw...), nil
			}
		}), fail)
	}
}

func given(raws []string) (valid validity) {
	for row, raw := range raws {
		if raw == "" || raw == "null" {
			valid.clear(row, len(raws))
		}
	}
	return valid
}

func structDecoder(to cdc.Type) decoder {
	of, fields := to.Arrow(), to.Fields.All()
	places, decoders := map[string]int{}, make([]decoder, len(fields))
	for i, field := range fields {
		places[field.Name], decoders[i] = i, decoderOf(field.Type)
	}
	return func(raws []string, fail Fail) arrow.Array {
		failField := func(i int) Fail {
			return func(row int, reason error) { fail(row, fmt.Errorf("field %s: %w", fields[i].Name, reason)) }
		}
		valid, rows := given(raws), len(raws)
		inner := make([]string, rows*len(fields))
		for row, raw := range raws {
			if !valid.has(row) {
				continue
			}
			if raw[0] != '{' {
				fail(row, errObject)
				continue
			}
			for key, value := range members(raw) {
				if i, wanted := places[unquote(key)]; wanted {
					if inner[i*rows+row] != "" {
						failField(i)(row, errSameField)
					}
					inner[i*rows+row] = value
				}
			}
		}
		children := make([]arrow.Array, len(fields))
		for i, decode := range decoders {
			children[i] = decode(inner[i*rows:(i+1)*rows], failField(i))
		}
		return assemble(of, rows, valid, nil, children...)
	}
}

func listDecoder(to cdc.Type) decoder {
	of, fields := to.Arrow(), to.Fields.All()
	decodeItems := decoderOf(fields[len(fields)-1].Type)
	var decodeKeys decoder
	opening, wrong := byte('['), errArray
	if to.Kind == cdc.Map {
		opening, wrong, decodeKeys = '{', errObject, decoderOf(fields[0].Type)
	}
	return func(raws []string, fail Fail) arrow.Array {
		valid, offsets := given(raws), make([]int32, len(raws)+1)
		var keys, items []string
		for row, raw := range raws {
			if valid.has(row) && raw[0] != opening {
				fail(row, wrong)
			} else if valid.has(row) {
				for key, value := range members(raw) {
					if items = append(items, value); key != "" {
						keys = append(keys, key)
					}
				}
			}
			offsets[row+1] = int32(len(items))
		}
		inner := failOwner(offsets, fail)
		if to.Kind == cdc.List {
			return lists(of, valid, offsets, decodeItems(items, inner))
		}
		return maps(of, valid, offsets, decodeKeys(keys, inner), decodeItems(items, inner), fail)
	}
}
