package jsonb

import (
	"encoding/binary"
	"encoding/json"
	"math"
	"testing"

	"github.com/stretchr/testify/require"
)

// Package rows compares this one with a real server, on random documents and diffs.

// object is {"a": [1, true], "bb": "x"}.
const object = "\x00\x02\x00\x21\x00" + "\x12\x00\x01\x00\x13\x00\x02\x00" + "\x02\x15\x00\x0c\x1f\x00" + "abb" +
	"\x02\x00\x0a\x00\x05\x01\x00\x04\x01\x00" + "\x01x"

func diff(op byte, path, operand string) string {
	text := string([]byte{op, byte(len(path))}) + path
	if op != opRemove {
		text += string([]byte{byte(len(operand))}) + operand
	}
	return text
}

func TestDoubles(t *testing.T) {
	for want, f := range map[string]float64{
		"3.0": 3, "-0.0": math.Copysign(0, -1), "100000000000000.0": 1e14, "1e15": 1e15, "1234567890123456.8": 1234567890123456.8,
		"0.000000000000001": 1e-15, "1e-16": 1e-16, "-1.5e300": -1.5e300,
	} {
		text, err := Style{}.AppendText(nil, binary.LittleEndian.AppendUint64([]byte{typeDouble}, math.Float64bits(f)))
		require.NoError(t, err)
		require.Equal(t, want, string(text))
	}
}

func TestDiffs(t *testing.T) {
	const seven = "\x05\x07\x00"
	for diffs, want := range map[string]string{
		"":                                  `{"a": [1, true], "bb": "x"}`,
		diff(opInsert, `$."\n"`, seven):     `{"\n": 7, "a": [1, true], "bb": "x"}`,
		diff(opInsert, "$.c", seven):        `{"a": [1, true], "c": 7, "bb": "x"}`,
		diff(opInsert, "$.a[9]", seven):     `{"a": [1, true, 7], "bb": "x"}`,
		diff(opReplace, "$.a[last]", seven): `{"a": [1, 7], "bb": "x"}`,
		diff(opRemove, "$.a[0]", "") + diff(opRemove, "$.bb", ""): `{"a": [true]}`,
	} {
		text, err := Style{}.AppendPatched(nil, []byte(object), []byte(diffs))
		require.NoError(t, err)
		require.Equal(t, want, string(text))
	}
	for diffs, want := range map[string]error{
		diff(opRemove, "$.c", ""):      ErrNoMatch,
		diff(opInsert, "$.a", seven):   ErrNoMatch,
		diff(opReplace, "$[1]", seven): ErrNoMatch,
		diff(opRemove, "$.a[", ""):     ErrCorrupt,
		diff(3, "$", seven):            ErrCorrupt,
	} {
		_, err := Style{}.AppendPatched(nil, []byte(object), []byte(diffs))
		require.ErrorIs(t, err, want)
	}
}

// nested returns arrays within arrays, whose elements are all the same bytes.
func nested(depth, width int) []byte {
	le := binary.LittleEndian
	inner := []byte{0, 0, 4, 0}
	for range depth {
		header := 4 + 3*width
		outer := le.AppendUint16(le.AppendUint16(nil, uint16(width)), uint16(header+len(inner)))
		for range width {
			outer = le.AppendUint16(append(outer, typeSmallArray), uint16(header))
		}
		inner = append(outer, inner...)
	}
	return append([]byte{typeSmallArray}, inner...)
}

func TestLimits(t *testing.T) {
	_, err := Style{}.AppendText(nil, nested(100, 1))
	require.NoError(t, err)
	for _, document := range [][]byte{nested(maxDepth+1, 1), nested(60, 2), []byte(object[:len(object)-1])} {
		_, err = Style{}.AppendText(nil, document)
		require.ErrorIs(t, err, ErrCorrupt)
	}
}

func FuzzDocument(f *testing.F) {
	f.Add([]byte(object), []byte(diff(opInsert, `$."c"`, object)+diff(opRemove, "$.c.a[last-1]", "")))
	f.Add(nested(3, 2), []byte(diff(opReplace, "$[1][0]", "\x0f\xf6\x04\x04\x02\x81\x05")))
	f.Add([]byte("\x0f\x0c\x08\x00\x00\x00\x00\x00\x42\xa5\x19"), []byte{})
	f.Fuzz(func(t *testing.T, document, diffs []byte) {
		text, err := Style{}.AppendPatched(nil, document, diffs)
		require.True(t, err != nil || json.Valid(text), "%q", text)
	})
}

func BenchmarkAppendText(b *testing.B) {
	document, text := []byte(object), []byte(nil)
	b.SetBytes(int64(len(document)))
	for b.Loop() {
		text, _ = Style{}.AppendText(text[:0], document)
	}
}
